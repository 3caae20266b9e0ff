"""A task that goes on after its turn has ended, and then wakes the agent."""

import asyncio

from nonebot_plugin_nekro.api import (
    AgentCtx,
    AsyncTaskHandle,
    NekroPlugin,
    SandboxMethodType,
    TaskCtl,
    task,
)

plugin = NekroPlugin("Countdown", "countdown", "Counts down.", "0.1.0", author="example", url="")


@plugin.mount_async_task("countdown")
async def count(handle: AsyncTaskHandle, seconds: float):
    for step in range(10):
        yield TaskCtl.report_progress("Counting", step * 10)
        await asyncio.sleep(seconds / 10)
    await handle.notify_agent("The countdown has reached zero. Tell the chat.")
    yield TaskCtl.success()


@plugin.mount_sandbox_method(SandboxMethodType.TOOL, "Start a countdown")
async def start_countdown(ctx: AgentCtx, seconds: float) -> None:
    """Start this chat's countdown. You are told when it ends."""
    await task.start("countdown", ctx.chat_key, ctx.chat_key, plugin, seconds)
