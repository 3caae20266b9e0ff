"""A OneBot v11 protocol end that dials a bot's reverse WebSocket, as NapCat does."""

import asyncio
import base64
import itertools
import time
from dataclasses import dataclass

import aiohttp

from .process import until

BOT, ALICE, BOB = 10001, 20001, 20002
NAMES = {BOT: "Bot", ALICE: "Alice", BOB: "Bob"}
SENDS = ("send_msg", "send_group_msg", "send_private_msg")
UPLOADS = ("upload_group_file", "upload_private_file")
NO_ANSWER = object()

_ids = itertools.count(1000)


def new_id():
    """For a group, user or message that no other test uses."""
    return next(_ids)


def segment(kind, /, **data):
    return {"type": kind, "data": data}


def at(user):
    return segment("at", qq=str(user))


def array(*parts):
    return [segment("text", text=part) if isinstance(part, str) else part for part in parts]


@dataclass
class Failure:
    message: str
    retcode: int = 1200


@dataclass
class Call:
    action: str
    params: dict

    @property
    def text(self):
        parts = self.params.get("message", [])
        return "".join(part["data"]["text"] for part in parts if part["type"] == "text")

    @property
    def file(self):
        return base64.b64decode(self.params["file"].removeprefix("base64://"), validate=True)


class OneBotPeer:
    """Use it with `async with`.

    `answers` maps an action to its data, a `Failure`, `NO_ANSWER`, or a function of the parameters.
    """

    def __init__(self, bot, account=BOT, token=""):
        self.account = account
        self.calls = []
        self.answers = {}
        self._bot = bot
        self._token = token
        self._messages = {}

    async def __aenter__(self):
        headers = {"X-Self-ID": str(self.account), "Authorization": f"Bearer {self._token}"}
        self._session = aiohttp.ClientSession(headers=headers)
        try:
            url = f"{self._bot.url}/onebot/v11/ws"
            self._socket = await self._session.ws_connect(url, max_msg_size=2**24)
        except BaseException:
            await self._session.close()
            raise
        self._serving = asyncio.create_task(self._serve())
        await self.post("meta_event", meta_event_type="lifecycle", sub_type="connect")
        return self

    async def __aexit__(self, *_):
        await self._socket.close()
        await self._session.close()
        await self._serving

    async def post(self, post_type, **fields):
        head = {"post_type": post_type, "time": int(time.time()), "self_id": self.account}
        await self._socket.send_json(head | fields)

    async def say(self, group, *parts, user=ALICE, role="member", **fields):
        """Post a message, in private if `group` is None, and return its id."""
        message = {
            "post_type": "message",
            "time": int(time.time()),
            "message_type": "group" if group else "private",
            "sub_type": "normal" if group else "friend",
            "message_id": new_id(),
            "user_id": user,
            "sender": {"user_id": user, "nickname": NAMES.get(user, "Someone"), "role": role},
            "message": array(*parts),
            "raw_message": "",
            "font": 0,
            **({"group_id": group} if group else {}),
            **fields,
        }
        self._messages[message["message_id"]] = message | {"real_id": message["message_id"]}
        await self.post(**message)
        return message["message_id"]

    async def ask(self, group, text, **fields):
        return await self.say(group, at(self.account), f" {text}", **fields)

    async def notice(self, notice_type, **fields):
        await self.post("notice", notice_type=notice_type, **fields)

    async def heartbeat(self, online):
        status = {"online": online, "good": True}
        await self.post("meta_event", meta_event_type="heartbeat", status=status, interval=30_000)

    def called(self, action):
        return [call.params for call in self.calls if call.action == action]

    def sent_to(self, chat):
        """Messages and files for this group or user."""
        sends = (call for call in self.calls if call.action in SENDS + UPLOADS)
        return [c for c in sends if (c.params.get("group_id") or c.params["user_id"]) == chat]

    async def replies(self, chat, count=1):
        await until(lambda: len(self.sent_to(chat)) >= count, lambda: self._bot.log[-8000:])
        return self.sent_to(chat)

    async def _serve(self):
        async for frame in self._socket:
            call = frame.json()
            self.calls.append(Call(call["action"], call["params"]))
            answer = self.answers.get(call["action"]) or self._usual(call["action"])
            answer = answer(call["params"]) if callable(answer) else answer
            if isinstance(answer, Failure):
                result = {"status": "failed", "data": None, **vars(answer)}
            else:
                result = {"status": "ok", "retcode": 0, "data": answer}
            if answer is not NO_ANSWER and not self._socket.closed:
                await self._socket.send_json(result | {"echo": call["echo"]})

    def _usual(self, action):
        if action in SENDS:
            return {"message_id": new_id()}
        if action in UPLOADS:
            return None
        if action == "get_msg":
            return lambda params: self._messages.get(params["message_id"], Failure("no message"))
        if action in ("get_group_member_info", "get_stranger_info"):
            return lambda params: {"nickname": NAMES.get(params["user_id"]), "role": "member"}
        return Failure("unsupported action", 1404)
