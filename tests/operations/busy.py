"""A real bot with all under way that could keep it from stopping."""

import asyncio
import json
import time
from contextlib import AsyncExitStack, asynccontextmanager

import httpx2

from nonebot_plugin_nekro.platforms.sse.wire import PATH
from nonebot_plugin_nekro.testing.model import ScriptedModel
from tests.mcp.servers import SAMPLE, alive, noting_pid
from tests.operations.scenes import data_of
from tests.support.onebot import OneBotPeer, new_id
from tests.support.process import BotProcess, descendants, model_settings, until
from tests.support.scenes import HeldAnswer

KEY = "a-key-for-the-event-stream"
STUBBORN = """
import asyncio
from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from nonebot_plugin_nekro.api import NekroPlugin

plugin = NekroPlugin("stubborn", "stubborn", "For a test.", "1", "tests", "")

async def ticks():
    while True:
        yield "tick"
        await asyncio.sleep(0.5)

@plugin.mount_router(public=True)
def routes():
    router = APIRouter()
    router.get("/ticks")(lambda: StreamingResponse(ticks()))
    return router
"""
HALF_A_LOGIN = (
    b"POST /nekro/login HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 100\r\n"
    b"Content-Type: application/x-www-form-urlencoded\r\n\r\npassword="
)


def endless(mark):
    return f"""
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if not os.fork():
    os.setsid()
open("shared/{mark}", "w").close()
while True:
    time.sleep(0.1)
"""


@asynccontextmanager
async def busy_bot(folder, url=""):
    """Yields the bot, its QQ client, and the group in which it is idle."""
    data, pid = data_of(folder), folder / "mcp.pid"
    (data / "plugins").mkdir(parents=True)
    (data / "plugins" / "stubborn.py").write_text(STUBBORN)
    (data / "mcp.json").write_text(json.dumps({"mcpServers": {"s": noting_pid(SAMPLE, pid)}}))
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        model = await enter(ScriptedModel())
        settings = {"NEKRO_DATABASE_URL": url, "NEKRO_SSE_KEY": KEY, "NEKRO_SANDBOX_TIMEOUT": 200}
        bot = await enter(BotProcess(folder, **model_settings(model), **settings))
        qq, web = await enter(OneBotPeer(bot)), await enter(httpx2.AsyncClient(timeout=None))

        idle = new_id()
        model.will_write(f"start_flow(_ck, 'work', {{'a': {endless('flow')!r}}})", endless("turn"))
        for group, mark in ((idle, "flow"), (new_id(), "turn")):
            await qq.ask(group, "go on for ever")
            await until(lambda m=mark: list(data.glob(f"workspaces/*/shared/{m}")), lambda: bot.log)
        model.otherwise(stalled := HeldAnswer("pass"))
        await qq.ask(new_id(), "think for ever")
        await stalled.asked.wait()
        await until(pid.exists)

        _, console = await asyncio.open_connection("127.0.0.1", bot.port)
        stack.callback(console.close)
        console.write(HALF_A_LOGIN)
        assert (await web.get(f"{bot.url}/nekro/login")).status_code == 200
        for path in (f"{PATH}?access_key={KEY}", "/plugins/tests.stubborn/ticks"):
            assert (await enter(web.stream("GET", bot.url + path))).status_code == 200
        yield bot, qq, idle


async def terminate(bot):
    """Send SIGTERM. Returns the seconds until it ended, and until all its children had."""
    children, began = descendants(bot.process.pid), time.monotonic()
    assert len(children) >= 5, "two jails with their scripts, and the MCP server"
    bot.process.terminate()
    await until(lambda: bot.process.poll() is not None, lambda: bot.log[-3000:])
    ended = time.monotonic() - began
    await until(lambda: not any(map(alive, children)), lambda: f"Left: {children}")
    return ended, time.monotonic() - began
