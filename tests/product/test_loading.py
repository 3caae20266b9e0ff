"""The plugin as a guest in other people's bots."""

import pytest

from nonebot_plugin_nekro.testing.model import ScriptedModel
from tests.support.onebot import OneBotPeer
from tests.support.process import ROOT, BotProcess, model_settings, run_python

# Like the store's: it claims to be a server and a client, and fails at any use.
FAKE_DRIVER = """
from nonebot import logger
from nonebot.drivers import ASGIMixin, Driver as Base, HTTPClientMixin, WebSocketClientMixin

def refuse(*args, **kwargs):
    raise NotImplementedError

class Driver(Base, ASGIMixin, HTTPClientMixin, WebSocketClientMixin):
    type, logger, server_app, asgi = "fake", logger, None, property(refuse)
    run = setup_http_server = setup_websocket_server = refuse
    request = stream_request = get_session = websocket = refuse
"""
STORE_TEST = """
import sys, nonebot
nonebot.init(driver="fake")
plugin = nonebot.load_plugin("nonebot_plugin_nekro")
meta = plugin.metadata
assert meta.type == "application" and meta.homepage and meta.usage and len(meta.name) <= 50
assert meta.config.model_json_schema() and nonebot.get_plugin_config(meta.config)
assert not plugin.matcher and not nonebot.get_adapters()
assert not {"openai", "httpx2", "PIL", "nonebot.adapters.onebot"} & set(sys.modules)
"""
PLAIN_BOT = """
import nonebot
from nonebot.adapters.onebot.v11 import Adapter
{}
nonebot.run()
"""
INIT = "nonebot.init()"
IMPORT = "import nonebot_plugin_nekro"
LOAD = "assert nonebot.load_plugin('nonebot_plugin_nekro')"
REGISTER = "nonebot.get_driver().register_adapter(Adapter)"
NEIGHBOUR = """
ping = nonebot.on_fullmatch("ping")

@ping.handle()
async def _():
    await ping.send("pong")
"""


def plain_bot(folder, *steps, **settings):
    (folder / "bot.py").write_text(PLAIN_BOT.format("\n".join(steps)))
    return BotProcess(folder, "bot.py", **settings)


def test_it_passes_the_plugin_stores_load_test(tmp_path):
    (tmp_path / "fake.py").write_text(FAKE_DRIVER)

    result = run_python(tmp_path, "-c", STORE_TEST)

    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    "steps",
    [(IMPORT, INIT, REGISTER, LOAD), (INIT, LOAD, IMPORT, REGISTER)],
    ids=["imported first", "loaded first"],
)
async def test_it_answers_once_whatever_the_order_of_loading(tmp_path, group, steps):
    async with (
        ScriptedModel() as model,
        plain_bot(tmp_path, *steps, **model_settings(model)) as bot,
        OneBotPeer(bot) as qq,
    ):
        for count, word in enumerate(("one", "two"), 1):
            model.will_write(f'send_msg_text(_ck, "{word}")')
            await qq.ask(group, "count")
            await qq.replies(group, count)

    assert [call.text for call in qq.sent_to(group)] == ["one", "two"]
    assert "Traceback" not in bot.log


async def test_a_wrong_setting_is_named_and_the_agent_goes_on(tmp_path, group):
    (tmp_path / ".env").write_text("NEKRO_SANDBOX_TIMEOUT=soon\nNEKRO_MODLE=x\n")
    async with (
        ScriptedModel() as model,
        plain_bot(tmp_path, INIT, REGISTER, LOAD, **model_settings(model)) as bot,
        OneBotPeer(bot) as qq,
    ):
        model.will_write('send_msg_text(_ck, "Here.")')
        await qq.ask(group, "hello")

        assert [call.text for call in await qq.replies(group)] == ["Here."]
    assert "NEKRO_SANDBOX_TIMEOUT is wrong" in bot.log
    assert "Did you mean NEKRO_MODEL?" in bot.log


async def test_a_setting_that_stops_the_agent_stops_nothing_else(tmp_path, group):
    url = "mysql://bot:hunter2-hunter2@localhost/bot"
    async with (
        plain_bot(tmp_path, INIT, REGISTER, LOAD, NEIGHBOUR, NEKRO_DATABASE_URL=url) as bot,
        OneBotPeer(bot) as qq,
    ):
        await qq.say(group, "ping")

        assert [call.text for call in await qq.replies(group)] == ["pong"]
    assert "NEKRO_DATABASE_URL is wrong" in bot.log
    assert "hunter2" not in bot.log
    assert "Traceback" not in bot.log


async def test_with_no_model_it_starts_and_says_what_to_set(tmp_path, group):
    (tmp_path / ".env").write_bytes((ROOT / ".env.example").read_bytes())
    async with BotProcess(tmp_path) as bot, OneBotPeer(bot) as qq:
        await bot.logs("NEKRO_MODEL_BASE_URL")
        await qq.ask(group, "/nekro help")

        assert "status" in (await qq.replies(group))[0].text
    assert "Traceback" not in bot.log
