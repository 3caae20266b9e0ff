"""One bot's calls to the Bot API, and the names of its chats."""

import json
import logging
import re
from dataclasses import dataclass, field
from typing import Any

from ...chat.events import Address
from ...chat.platform import File
from ...errors import DownloadError, MethodError, SendFailed, TooLarge
from ..rest import SECONDS, UPLOAD_SECONDS, Fields, Rejected, Rest
from ..state import State

NAME = "telegram"
MAX_DOWNLOAD = 20 * 2**20
GENERAL_TOPIC = 1

_CHANNEL = re.compile(r"(?:group|private)_(-?\d+)(?:_topic_(\d+))?")
_TOKEN = re.compile(r"/bot\d+(:|%3A)[\w-]+")


@dataclass(frozen=True)
class Api:
    rest: Rest
    server: str
    token: str = field(repr=False)

    async def call(self, method: str, /, *, seconds: float = SECONDS, **params: Any) -> Any:
        answer = await self.rest.call("POST", self._url(method), seconds, json=params)
        return answer.get("result")

    async def upload(self, method: str, slot: str, file: File, params: Fields) -> Any:
        form = {name: json.dumps(value) for name, value in params.items()}
        body = {"data": form, "files": {slot: (file.name, file.data)}}
        return (await self.rest.call("POST", self._url(method), UPLOAD_SECONDS, **body))["result"]

    async def fetch(self, media: Fields, limit: int) -> bytes:
        if media.get("file_size", 0) > limit:
            raise TooLarge("The file", limit)
        try:
            path = (await self.call("getFile", file_id=media["file_id"]))["file_path"]
        except MethodError as error:
            if isinstance(error, Rejected) and "too big" in error.reason:
                raise TooLarge("For a Telegram bot, the file", MAX_DOWNLOAD) from None
            raise DownloadError(str(error)) from None
        return await self.rest.download(self._url(path, "file/"), limit)

    def _url(self, path: str, prefix: str = "") -> str:
        return f"{self.server.rstrip('/')}/{prefix}bot{self.token}/{path}"


def hide_tokens(record: logging.LogRecord) -> bool:
    """httpx logs each URL, which shows as soon as any plugin turns on standard logging."""
    record.msg, record.args = _TOKEN.sub("/bot[secret]", record.getMessage()), ()
    return True


class Chats:
    """A group that becomes a supergroup gets a new id, and numbers its messages afresh.

    It keeps its first id in our chat key, and with it its history, settings and timers.
    """

    def __init__(self, upgrades: State) -> None:
        self.upgrades = upgrades

    async def upgrade(self, old: int, new: int) -> None:
        if self.upgrades.get(str(old)) != new:
            self.upgrades[str(old)] = new
            await self.upgrades.save()

    def address(self, account: str, message: Fields) -> Address:
        chat = message["chat"]
        id = next((old for old, new in self.upgrades.items() if new == chat["id"]), chat["id"])
        private = chat["type"] == "private"
        channel = f"{'private' if private else 'group'}_{id}"
        # Replies outside forums have a thread id too.
        if message.get("is_topic_message") and message["message_thread_id"] != GENERAL_TOPIC:
            channel += f"_topic_{message['message_thread_id']}"
        return Address(NAME, channel, account, private)

    def target(self, chat: Address) -> Fields:
        if (found := _CHANNEL.fullmatch(chat.channel)) is None:
            raise SendFailed(f"{chat.key} is not a Telegram chat.")
        params = {"chat_id": self.chat_id(chat)}
        if found[2] and int(found[2]) != GENERAL_TOPIC:
            params["message_thread_id"] = int(found[2])
        return params

    def chat_id(self, chat: Address) -> int:
        first = found[1] if (found := _CHANNEL.fullmatch(chat.channel)) else "0"
        return int(self.upgrades.get(first) or first)

    def message_id(self, chat_id: int, number: int) -> str:
        return f"s{number}" if chat_id in self.upgrades.values() else str(number)

    def number(self, chat: Address, message_id: str) -> int:
        """0 if Telegram no longer knows the message by that id."""
        digits = message_id.removeprefix("s")
        known = digits.isdecimal() and self.message_id(self.chat_id(chat), int(digits))
        return int(digits) if known == message_id else 0
