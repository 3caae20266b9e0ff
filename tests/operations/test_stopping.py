"""SIGTERM, with work under way. benchmarks/kills.py measures how long it takes."""

from tests.operations.busy import busy_bot, terminate
from tests.operations.scenes import query


async def test_sigterm_records_the_running_turns_and_leaves_no_child(tmp_path):
    async with busy_bot(tmp_path) as (bot, qq, group):
        await qq.say(group, "a last word")
        await bot.logs("a last word")
        await terminate(bot)

    turns = await query(tmp_path, "", "SELECT outcome FROM nekro_turn ORDER BY id")
    assert turns[1:] == [("interrupted",), ("interrupted",)]
    assert ("a last word",) in await query(tmp_path, "", "SELECT text FROM nekro_message")
    assert "Application shutdown complete" in bot.log
    assert "Traceback" not in bot.log


async def test_a_database_that_has_stopped_answering_does_not_hold_up_sigterm(tmp_path, postgres):
    async with busy_bot(tmp_path, postgres.new_database()) as (bot, qq, group):
        with postgres.frozen():
            await qq.say(group, "a last word")
            await bot.logs("a last word")
            await terminate(bot)

    assert "Application shutdown complete" in bot.log
    assert "without waiting for Writer.close" in bot.log
