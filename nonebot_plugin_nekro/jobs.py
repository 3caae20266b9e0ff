"""Background tasks with an owner, who cancels them on the way out."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from nonebot import logger


class Jobs:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def __len__(self) -> int:
        return len(self._tasks)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        # A fresh context, or the job would inherit its caller's grant and open transaction.
        task = asyncio.create_task(work, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def repeat(self, work: Callable[[], Awaitable[object]], seconds: float) -> None:
        """Run `work` shortly and then at this interval. A failure costs one run."""

        async def loop() -> None:
            await asyncio.sleep(min(seconds, 60))
            while True:
                try:
                    await work()
                except Exception:
                    logger.exception("A periodic job failed")
                await asyncio.sleep(seconds)

        self.spawn(loop())

    async def wait(self, timeout: float | None = None) -> None:
        """Wait for the jobs that are running now."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=timeout)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self.wait()

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.opt(exception=error).error("A background job failed")
