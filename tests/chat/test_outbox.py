import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nonebot_plugin_nekro.api import MethodError, message
from nonebot_plugin_nekro.chat.events import Kind
from nonebot_plugin_nekro.chat.platform import Abilities, Mention
from nonebot_plugin_nekro.chat.rates import Rates
from nonebot_plugin_nekro.chat.splitting import split
from nonebot_plugin_nekro.errors import SendUnknown
from tests.support.scenes import until

PIECES = ["word ", "汉字", "。", "🙂", "\n", "x" * 70, "[@id:7@]"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=200).map("".join), st.integers(40, 200))
def test_splitting_fits_the_limit_and_loses_nothing(text, limit):
    messages = [
        "".join(part if isinstance(part, str) else f"<@{part.user_id}>" for part in parts)
        for parts in split(text, Abilities(limit, mentions=True))
    ]

    assert all(len(each) <= limit and each.strip() for each in messages)
    assert "".join("".join(messages).split()) == "".join(text.replace("[@id:7@]", "<@7>").split())


@pytest.mark.parametrize("everyone", ["all", "ALL", "0", "000", "everyone"])
def test_nothing_pings_everyone(everyone):
    (parts,) = split(f"[@id:{everyone}@] and [@id:10;nickname:Bob@]", Abilities(mentions=True))

    assert [part for part in parts if isinstance(part, Mention)] == [Mention("10", "Bob")]


async def test_long_text_arrives_in_order_and_quotes_once(group):
    text = "".join(f"line {n}\n" for n in range(1000))

    await message.send_text(group.key, text, ref_msg_id="m1")

    assert "".join(group.replies) == text
    assert [each.quote_id for each in group.sent] == ["m1", "", ""]


@pytest.mark.parametrize("text", ["", " \n", "x" * 12_001])
async def test_blank_and_oversized_text_is_refused(group, text):
    with pytest.raises(MethodError, match=r"blank|limit of 12000"):
        await message.send_text(group.key, text)
    assert group.sent == []


async def test_sends_past_the_pace_wait_without_holding_up_other_chats(start):
    agent = await start(sends_per_minute=2)
    group, other = agent.chat(), agent.chat("other")

    sends = [asyncio.create_task(message.send_text(group.key, str(n))) for n in range(3)]
    await until(lambda: len(group.sent) == 2)
    await message.send_text(other.key, "free")

    assert (len(group.sent), other.replies) == (2, ["free"])
    for send in sends:
        send.cancel()
    await asyncio.wait(sends)


def test_a_rate_frees_up_as_its_window_passes():
    now = [0]
    rates = Rates(lambda: now[0])
    assert [rates.allow("chat", 2, 60) for _ in range(3)] == [True, True, False]

    now[0] = 45
    assert rates.delay("chat", 2, 60) == 15
    now[0] = 60
    assert rates.allow("chat", 2, 60)


async def test_an_echo_of_our_own_message_is_recorded_once(agent, group, model):
    model.will_write("pass")
    await message.send_text(group.key, "announcement")
    await message.send_text(group.key, "unrecorded", record=False)
    chat = await agent.app.chats.open(group.key)

    for number, text in ((1, "announcement"), (2, "unrecorded")):
        sent = await chat.message(number)
        await group.say(text, kind=Kind.OWN, message_id=sent.message_id)
    await group.say("@bot hello")

    assert model.prompts[0].count("announcement") == 1
    assert "unrecorded" not in model.prompts[0]


async def test_repeated_unconfirmed_sends_raise_an_alert_until_one_arrives(agent, group):
    def time_out(message):
        raise SendUnknown("no answer")

    with agent.app.platforms["local"].screen("unsure", time_out):
        for n in range(3):
            assert not agent.app.alerts.active
            await message.send_text("local-unsure", str(n))
    assert list(agent.app.alerts.active) == ["unconfirmed local"]

    await message.send_text(group.key, "fine")
    assert not agent.app.alerts.active
