import asyncio
import json
from pathlib import Path

import aiohttp
import pytest_asyncio

from tests.platforms.conformance import Conformance, Peer, Sent, in_module_loop, running, sending
from tests.platforms.outside.nekro_lines import Lines
from tests.support.onebot import ALICE, OneBotPeer, new_id
from tests.support.process import until

pytestmark = in_module_loop
SETTINGS = {"SUPERUSERS": ALICE, "NEKRO_PUBLIC_URL": "https://bot.example"}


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
    async with running(LineServer(), folder, **SETTINGS) as scene:
        yield scene


class TestAnOutsidePlatform(Conformance):
    abilities = Lines.abilities


async def test_a_package_that_cannot_be_imported_is_named(scene):
    assert "The platform broken could not be loaded" in scene.bot.log


async def test_a_file_becomes_a_link_that_a_browser_only_downloads(scene):
    page = b"<html><script>alert(1)</script>"
    prompt, sent = await scene.turn("a page, please", sending(page))
    url = scene.bot.url + sent[0].text.partition("https://bot.example")[2]

    assert "No files show here." in prompt
    async with aiohttp.request("GET", url) as response:
        assert await response.read() == page
        assert response.content_type == "application/octet-stream"
        assert response.content_disposition.type == "attachment"
    async with aiohttp.request("GET", url[:-32] + "0" * 32) as response:
        assert response.status == 404


async def test_the_owner_hears_on_qq_of_an_outage_and_of_its_end(scene):
    async with OneBotPeer(scene.bot) as qq:
        scene.peer.greeting = ""
        back = asyncio.create_task(scene.peer.drop())
        [down] = await qq.replies(ALICE)
        scene.peer.greeting = "welcome"
        await back
        _, up = await qq.replies(ALICE, 2)

    assert "Lines bot is not connected" in down.text
    assert "Lines bot is connected again" in up.text


async def test_an_alert_that_reached_nobody_is_told_once_qq_connects(scene):
    scene.peer.greeting = "refused"
    await scene.peer.drop()
    await scene.bot.logs("The password is wrong.")

    async with OneBotPeer(scene.bot) as qq:
        await scene.until(lambda: any("password is wrong" in c.text for c in qq.sent_to(ALICE)))
        scene.peer.greeting = "welcome"
        await scene.until(lambda: "Lines bot is connected again" in qq.sent_to(ALICE)[-1].text)
