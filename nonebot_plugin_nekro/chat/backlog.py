"""Holds events whose chat cannot be read from the database, until it can."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from nonebot import logger

from ..jobs import Jobs
from ..storage.database import is_outage
from .events import Event

MAX_EVENTS = 10_000
RETRY_SECONDS = 2


class Backlog:
    def __init__(self, take: Callable[[Event], Awaitable[None]]) -> None:
        self.dropped = 0
        self._take = take
        self._events: deque[Event] = deque()
        self._jobs = Jobs()

    def __len__(self) -> int:
        return len(self._events)

    async def close(self) -> None:
        await self._jobs.close()

    async def receive(self, event: Event) -> None:
        try:
            await self._take(event)
        except Exception as error:
            if not is_outage(error):
                raise
            if not self._events:
                logger.error(f"Events wait until the database answers again: {error!r}")
                self._jobs.spawn(self._retry())
            if len(self._events) < MAX_EVENTS:
                self._events.append(event)
            else:
                self.dropped += 1

    async def _retry(self) -> None:
        while self._events:
            try:
                await self._take(self._events[0])
            except Exception as error:
                if is_outage(error):
                    await asyncio.sleep(RETRY_SECONDS)
                    continue
                logger.exception("An event could not be taken in")
            self._events.popleft()
