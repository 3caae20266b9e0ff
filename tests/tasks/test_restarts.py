"""The bot stops during the turn that a timer or a flow has started."""

import asyncio
import time

import pytest

from nonebot_plugin_nekro.api import timer
from nonebot_plugin_nekro.storage.models.timers import TimerRow
from tests.support.scenes import saying, until
from tests.tasks.scenes import Steps, add, drain, step

spoken_or_not = pytest.mark.parametrize(("spoken", "again"), [(False, ["Now."]), (True, [])])


def stall(agent, spoken):
    """The next turn hangs in the model, before or after it has said something."""
    stalled = asyncio.Event()

    async def hang(request):
        stalled.set()
        await asyncio.Event().wait()

    agent.model.will_write(*[f"{saying('Now.')}\nmissing()"] * spoken)
    agent.model.will(hang)
    return stalled


@spoken_or_not
@pytest.mark.parametrize("cron", ["", "0 9 1 7 *"])
async def test_a_timer_fires_again_unless_its_turn_has_spoken(start, spoken, again, cron):
    agent = await start()
    await timer.schedule(agent.chat().key, "tea", at=time.time() + 3600, cron=cron)
    await TimerRow.all().update(trigger_time=int(time.time()) - 5)
    agent = await start()
    agent.chat()
    stalled = stall(agent, spoken)
    await agent.app.timers.serve()
    await until(stalled.is_set)

    agent = await start()
    group, timers = agent.chat(), agent.app.timers.service
    agent.model.otherwise(saying("Now."))
    await agent.app.timers.serve()
    async with asyncio.timeout(60):
        while await TimerRow.exists(trigger_time__lt=time.time()):
            await asyncio.sleep(0.02)

    assert group.replies == again
    assert await TimerRow.all().count() == len(timers.pending()) == bool(cron)


@spoken_or_not
async def test_a_flow_is_reported_again_unless_its_turn_has_spoken(start, steps, spoken, again):
    agent = await start(steps.plugin)
    stalled = stall(agent, spoken)
    flow = await add(agent, agent.chat(), {"a": step("a")})
    await until(stalled.is_set)

    agent = await start(Steps().plugin)
    group = agent.chat()
    agent.model.otherwise(saying("Now."))
    await agent.app.tasks.serve()
    await drain(agent)

    assert group.replies == again
    assert (await agent.app.tasks.flows.get(flow.id)).row.closed
