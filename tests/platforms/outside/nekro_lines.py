"""A platform from another package: JSON lines over TCP, and nothing but short text."""

import asyncio
import json
import os
import time
from contextlib import closing

from nonebot_plugin_nekro.chat.events import Address, Event, Kind, Sender, typed
from nonebot_plugin_nekro.chat.platform import Abilities
from nonebot_plugin_nekro.platforms import OwnPlatform, Refused
from nonebot_plugin_nekro.text import Phrase

ROOM = Address("lines", "room", "bot")


class Lines(OwnPlatform):
    name, title = "lines", "Lines"
    abilities = Abilities(max_text=200, unit="bytes")

    async def start(self):
        self.connection("bot").keep(self._serve)

    async def _serve(self):
        reader, self._writer = await asyncio.open_connection("127.0.0.1", os.environ["LINES_PORT"])
        with closing(self._writer):
            async for line in reader:
                id, text = json.loads(line)
                if text == "refused":
                    raise Refused(Phrase("The password is wrong.", "密码错误。"), wait=0.1)
                self.connection("bot").up()
                if id:
                    alice = Sender("alice", "Alice")
                    said = typed(text)
                    self.publish(
                        Event(ROOM, Kind.MESSAGE, alice, time.time(), said, id, to_me=True)
                    )

    async def send(self, to, message):
        self._writer.write(json.dumps(message.plain_text).encode() + b"\n")
        return ""


def create(host):
    return Lines(host)
