import asyncio
import json
from pathlib import Path

import pytest_asyncio

from tests.platforms.conformance import Conformance, Peer, Sent, in_module_loop, running
from tests.platforms.outside.nekro_lines import Lines
from tests.support.onebot import new_id
from tests.support.process import until

pytestmark = in_module_loop


class LineServer(Peer):
    user = "alice"

    async def __aenter__(self):
        self.sent, self.writer, self.greeting = [], None, "welcome"
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        return self

    async def __aexit__(self, *_):
        self._server.close()

    def settings(self):
        port = self._server.sockets[0].getsockname()[1]
        return {"LINES_PORT": port, "PYTHONPATH": Path(__file__).parent}

    async def connect(self, bot=None):
        await until(lambda: self.writer)

    async def say(self, text):
        self._last = json.dumps([str(new_id()), text]).encode() + b"\n"
        await self.repeat()

    async def repeat(self):
        self.writer.write(self._last)

    async def drop(self):
        self.writer.close()
        self.writer = None
        await self.connect()

    async def _serve(self, reader, writer):
        if self.greeting:
            writer.write(json.dumps(["", self.greeting]).encode() + b"\n")
            self.writer = writer
            async for line in reader:
                self.sent.append(Sent(json.loads(line)))
        writer.close()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines")
    async with running(LineServer(), folder, SUPERUSERS="20001") as scene:
        yield scene


class TestAnOutsidePlatform(Conformance):
    abilities = Lines.abilities
