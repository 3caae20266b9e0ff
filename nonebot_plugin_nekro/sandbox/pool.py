"""A bounded number of warm jails, one for each key."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from weakref import WeakSet, WeakValueDictionary

from ..errors import SandboxError
from ..jobs import Jobs
from .backend import Backend
from .jail import Jail
from .runs import Mounts


class Pool:
    def __init__(self, backend: Backend, packages: Path, size: int, idle_seconds: float) -> None:
        self.backend = backend
        self._packages = packages
        self._size = size
        self._idle_seconds = idle_seconds
        self._slots = asyncio.Semaphore(size)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._idle: dict[str, tuple[Jail, float]] = {}
        self._busy: set[str] = set()
        self._live: WeakSet[Jail] = WeakSet()
        self._forgotten: set[str] = set()
        self._closed = False
        self._jobs = Jobs()
        self._jobs.repeat(self._sweep, min(idle_seconds, 30))

    @asynccontextmanager
    async def lease(self, key: str, mounts: Mounts) -> AsyncIterator[Jail]:
        """Waits its turn. A key queues for a slot once at a time, so it cannot crowd others out."""
        async with self._turns.setdefault(key, asyncio.Lock()), self._slots:
            if self._closed:
                raise SandboxError("The sandbox has been closed.")
            self._busy.add(key)
            jail = self._idle.pop(key)[0] if key in self._idle else None
            try:
                folders = await asyncio.to_thread(self._prepare, mounts)
                if jail and jail.folders == folders:
                    with suppress(SandboxError):
                        await jail.check()
                if not (jail and jail.reusable and jail.folders == folders):
                    await self._make_room(jail)
                    jail = await self._launch(mounts, folders)
                    await jail.check()
                yield jail
            except BaseException:
                if jail:
                    jail.reusable = False
                raise
            finally:
                await self._release(key, jail)

    async def forget(self, key: str) -> None:
        """End this key's jail: now if it is idle, or else when its run ends."""
        if key in self._idle:
            await self._idle.pop(key)[0].end()
        elif key in self._busy:
            self._forgotten.add(key)

    async def close(self) -> None:
        self._closed = True
        await self._jobs.close()
        for jail in list(self._live):
            await jail.end()

    def _prepare(self, mounts: Mounts) -> object:
        folders = (mounts.shared, mounts.uploads, self._packages)
        try:
            for folder in folders:
                folder.mkdir(parents=True, exist_ok=True)
            self.backend.prepare(mounts)
            # A folder that was deleted and made again is another folder to a jail.
            return [(folder, folder.stat().st_ino) for folder in folders]
        except OSError as error:
            raise SandboxError(f"The jail's folders cannot be used: {error}") from error

    async def _make_room(self, stale: Jail | None) -> None:
        if stale:
            await stale.end()
        while self._idle and len(self._idle) + len(self._busy) > self._size:
            await self.forget(next(iter(self._idle)))

    async def _launch(self, mounts: Mounts, folders: object) -> Jail:
        # A launch that is cut short could leave processes that nobody knows of.
        launching = asyncio.create_task(self.backend.launch(mounts))
        try:
            jail = Jail(await asyncio.shield(launching), folders)
        except asyncio.CancelledError:
            with suppress(SandboxError, OSError):
                await (await launching).end()
            raise
        except OSError as error:
            raise SandboxError(f"The jail could not be launched: {error}") from error
        self._live.add(jail)
        return jail

    async def _release(self, key: str, jail: Jail | None) -> None:
        keep = not self._closed and key not in self._forgotten
        self._forgotten.discard(key)
        self._busy.remove(key)
        if jail and jail.reusable and keep:
            self._idle[key] = jail, time.monotonic()
        elif jail:
            await jail.end()

    async def _sweep(self) -> None:
        for key in list(self._idle):
            if key in self._idle and time.monotonic() - self._idle[key][1] >= self._idle_seconds:
                await self.forget(key)
