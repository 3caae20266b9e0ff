"""The whole product: a bot process, a OneBot peer, a model server and the jail."""

import base64
import json
import re

import pytest
import pytest_asyncio

from nonebot_plugin_nekro.testing.model import ScriptedModel
from tests.support.onebot import ALICE, BOB, BOT, OneBotPeer, at, segment
from tests.support.process import ROOT, BotProcess, model_settings, until

pytestmark = pytest.mark.asyncio(loop_scope="module")
shared = pytest_asyncio.fixture(scope="module", loop_scope="module")

KEY = "sk-planted-0123456789abcdef"
OWNER = 30001
NEIGHBOUR = """
from nonebot import on_keyword, on_message

weather = on_keyword({"weather"}, priority=50, block=False)
listener = on_message(priority=1, block=False)

@weather.handle()
async def _():
    await weather.send("Sunny.")

@listener.handle()
async def _():
    pass
"""
HOST = f"""
import runpy, nonebot
runpy.run_path({str(ROOT / "bot.py")!r})
assert nonebot.load_plugin("neighbour")
nonebot.run()
"""


@shared
async def model():
    async with ScriptedModel() as model:
        yield model


@shared
async def bot(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("bot")
    (folder / "neighbour.py").write_text(NEIGHBOUR)
    (folder / "host.py").write_text(HOST)
    settings = model_settings(model, KEY) | {"SUPERUSERS": OWNER, "NEKRO_MODEL_COOLDOWN": 0}
    (folder / ".env").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
    async with BotProcess(folder, "host.py") as bot:
        yield bot


@shared
async def qq(bot):
    async with OneBotPeer(bot) as peer:
        yield peer


async def test_qr_codes_arrive_zipped(qq, model, play_qr_scene):
    await play_qr_scene(qq, model)


async def test_the_prompt_shows_who_said_what_to_whom(qq, model, group):
    model.will_write('send_msg_text(_ck, "It is on Friday.")')

    said = await qq.say(group, "The picnic is on Sunday", user=BOB)
    await qq.say(group, segment("reply", id=said), at(BOT), " is he right?", user=ALICE)

    assert [call.text for call in await qq.replies(group)] == ["It is on Friday."]
    lines = model.prompts[-1].splitlines()
    claim = next(line for line in lines if "The picnic is on Sunday" in line)
    question = next(line for line in lines if "is he right?" in line)
    assert re.search(f"Bob.*{BOB}", claim)
    assert re.search(f"Alice.*{ALICE}.*replying to.*Bob.*{BOB}.*Sunday.*@you is he right", question)


async def test_a_members_file_reaches_the_script_with_no_shared_disk(qq, model, group):
    qq.answers["get_file"] = {"base64": base64.b64encode(b"2\n40\n").decode()}
    model.will_write(
        "import glob\n"
        "[path] = glob.glob('./uploads/*')\n"
        "send_msg_text(_ck, str(sum(map(int, open(path)))))"
    )

    await qq.say(group, segment("file", file="numbers.txt", file_id="f1", file_size=5))
    await qq.ask(group, "add these up")

    assert [call.text for call in await qq.replies(group)] == ["42"]


async def test_it_leaves_a_message_to_the_plugin_that_answers_it(qq, model, group):
    asked = len(model.requests)
    model.will_write('send_msg_text(_ck, "Hello.")')

    await qq.ask(group, "weather")
    await qq.replies(group)
    await qq.ask(group, "say hello")

    assert [call.text for call in await qq.replies(group, 2)] == ["Sunny.", "Hello."]
    [prompt] = model.prompts[asked:]
    assert "say hello" in prompt


async def test_a_muted_bot_spends_nothing(qq, model, group):
    asked = len(model.requests)
    ban = {"group_id": group, "user_id": BOT, "operator_id": BOB}
    await qq.notice("group_ban", sub_type="ban", duration=600, **ban)
    await qq.ask(group, "can you hear me?")
    await qq.say(None, "/nekro status", user=OWNER)
    await qq.replies(OWNER)

    model.will_write('send_msg_text(_ck, "Free.")')
    await qq.notice("group_ban", sub_type="lift_ban", duration=0, **ban)
    await qq.ask(group, "and now?")

    assert [call.text for call in await qq.replies(group)] == ["Free."]
    [prompt] = model.prompts[asked:]
    assert "and now?" in prompt


async def test_a_key_in_a_providers_error_reaches_no_chat_log_or_prompt(bot, qq, model, group):
    model.will_fail(401, f"Incorrect API key provided: {KEY}")

    await qq.ask(group, "hello")
    [notice] = await qq.replies(group)
    await until(lambda: any("Incorrect" in call.text for call in qq.sent_to(OWNER)))
    model.will_write('send_msg_text(_ck, "Back.")')
    await qq.ask(group, "again")
    await qq.replies(group, 2)

    assert model.headers[-1]["authorization"] == f"Bearer {KEY}"
    assert "Incorrect" not in notice.text
    assert "Incorrect" in bot.log
    assert KEY not in json.dumps([call.params for call in qq.calls] + model.requests) + bot.log
