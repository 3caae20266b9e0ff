import httpx2
from prometheus_client.parser import text_string_to_metric_families

from nonebot_plugin_nekro.chat.outcomes import Outcome
from nonebot_plugin_nekro.storage.models.chats import MessageRow
from tests.support.console import admin, visitor
from tests.support.process import BotProcess
from tests.support.scenes import saying, until


async def test_metrics_need_a_token_and_count_turns(agent, group, model):
    model.will_write(saying("hi"), "pass")
    for _ in range(2):
        await group.say("@bot hello")

    refused = await visitor(agent.app).get("metrics")
    text = (await (await admin(agent.app)).get("metrics")).text

    figures = {
        (s.name, *s.labels.values()): s.value
        for f in text_string_to_metric_families(text)
        for s in f.samples
    }
    assert refused.status_code == 401
    assert figures["nekro_turns_total", "answered"] == figures["nekro_turns_total", "silent"] == 1
    assert figures["nekro_messages_total",] == 3
    assert figures["nekro_tokens_today", "prompt"] > 0


async def test_a_low_disk_raises_an_alert_until_there_is_room(agent):
    async def health():
        await agent.app.operations.watch()
        return (await visitor(agent.app).get("health")).json()["status"], list(
            agent.app.alerts.active
        )

    agent.app.config.override("low_disk_mb", 2**40)
    assert await health() == ("degraded", ["disk"])
    agent.app.config.override("low_disk_mb", 0)
    assert await health() == ("ok", [])


async def test_a_new_chats_message_waits_for_the_database_and_is_answered(start, postgres):
    agent = await start(database_url=postgres.new_database())
    agent.model.will_write(saying("here"))
    known, new = agent.chat("known"), agent.chat("new")
    await known.say("before")

    postgres.stop()
    try:
        await known.say("during")
        event = await new.say("@bot hello")
        await until(lambda: agent.app.writer.failure)
        assert (await visitor(agent.app).get("health")).status_code == 503
    finally:
        postgres.start()
    await until(lambda: new.replies)
    await agent.app.drain()

    assert await new.outcome(event) is Outcome.ANSWERED
    await agent.app.writer.flush()
    assert await MessageRow.all().count() == 4


async def test_a_bot_that_starts_before_its_database_waits_for_it(tmp_path, postgres):
    url = postgres.new_database()
    postgres.stop()
    async with BotProcess(tmp_path, NEKRO_DATABASE_URL=url) as bot, httpx2.AsyncClient() as client:
        try:
            down = await client.get(f"{bot.url}/nekro/health")
        finally:
            postgres.start()
        await bot.logs("The agent is running")
        up = await client.get(f"{bot.url}/nekro/health")

    assert (down.status_code, up.status_code) == (503, 200)
