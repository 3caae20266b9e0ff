"""The host's end of one jail's channel."""

import asyncio
from contextlib import suppress

from ..errors import SandboxError
from .backend import Guest
from .guest import wire
from .guest.wire import Kind

_PATIENCE = 20


class JailLost(Exception):
    pass


class Jail:
    def __init__(self, guest: Guest, folders: object) -> None:
        self.folders = folders
        """Identifies what is mounted."""
        self.reusable = True
        self._guest = guest
        self._decoder = wire.Decoder()
        self._reading = asyncio.Lock()
        self._ending: asyncio.Task[str] | None = None

    def send(self, kind: Kind, body: bytes = b"") -> None:
        # No need to drain: the supervisor always reads, and ends a run that leaves answers unread.
        if not self._guest.writer.is_closing():
            self._guest.writer.write(wire.frame(kind, body))

    async def receive(self) -> tuple[int, bytes]:
        with suppress(wire.BadFrame, OSError):
            while not self._ending:
                if received := next(iter(self._decoder), None):
                    return received
                async with self._reading:
                    data = await self._guest.reader.read(1 << 16)
                if not data:
                    break
                self._decoder.feed(data)
        raise JailLost

    async def check(self) -> None:
        """Make sure that the supervisor is there and idle, or end the jail."""
        with suppress(JailLost, TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                self.send(Kind.PING)
                if await self.receive() == (Kind.PING, b""):
                    return
        raise SandboxError(await self.end() or "the jail does not answer")

    async def end(self) -> str:
        self.reusable = False
        self._ending = self._ending or asyncio.create_task(self._end())
        return await asyncio.shield(self._ending)

    async def _end(self) -> str:
        # The supervisor exits when its stdin closes, which frees a run that is still reading.
        self._guest.writer.close()
        async with self._reading:
            return await self._guest.end()
