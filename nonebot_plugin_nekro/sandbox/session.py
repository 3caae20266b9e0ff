"""One run in a jail, as the host sees it: the clock, the output, the calls and the outcome."""

import asyncio
import codecs
import json
import signal
import time
from contextlib import suppress
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from ..text import storable
from .calls import answer, brief
from .guest import wire
from .guest.wire import Kind
from .jail import Jail, JailLost
from .runs import Result, Run, Status, StopRun

MAX_CODE = 1_000_000
_FLOOD_BYTES = 8 * 2**20
# Calls stop the run's clock, so an endless loop of slow calls needs an end of its own.
_MAX_WAITING = 1800
_KILL_SECONDS = 5

Outcome = tuple[Status, str]


class Output:
    """Keeps the head and the tail of a stream."""

    def __init__(self, limit: int) -> None:
        self.received = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._tail = limit // 3
        self._head = limit - self._tail
        self._text = ""
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self.received += len(data)
        self._text += self._decoder.decode(data)
        if (excess := len(self._text) - self._head - self._tail) > 0:
            self._text = self._text[: self._head] + self._text[self._head + excess :]
            self._dropped += excess

    def __str__(self) -> str:
        gap = f"…[{self._dropped} characters left out]…" if self._dropped else ""
        return storable(self._text[: self._head] + gap + self._text[self._head :])


class Session:
    def __init__(self, jail: Jail, run: Run) -> None:
        self._jail = jail
        self._run = run
        self._settings = run.settings
        self._output = Output(run.settings.sandbox_output_chars)
        self._traceback = ""

    async def result(self) -> Result:
        self._jail.reusable = False  # Until the supervisor says otherwise.
        self._jail.send(Kind.RUN, wire.encode(self._request()))
        try:
            status, error = await self._serve()
        except JailLost:
            status, error = "crashed", "The sandbox ended while the script was running."
        return Result(status, str(self._output), brief(error), jailed=True)

    def _request(self) -> dict[str, Any]:
        settings = self._settings
        return {
            "code": self._run.code,
            "functions": list(self._run.functions),
            "variables": dict(self._run.variables),
            "zone": _tz(settings.zone),
            "memory": settings.sandbox_memory_mb * 2**20,
            "processes": settings.sandbox_processes,
            "file": int(settings.sandbox_file_mb * 2**20),
            "disk": int(settings.sandbox_disk_mb * 2**20),
        }

    async def _serve(self) -> Outcome:
        limit = self._settings.sandbox_timeout
        started, waited = time.monotonic(), 0.0
        while (left := started + limit + min(waited, _MAX_WAITING) - time.monotonic()) > 0:
            try:
                async with asyncio.timeout(left):
                    kind, body = await self._receive()
            except TimeoutError:
                break
            if self._output.received > _FLOOD_BYTES:
                reason = f"The script printed over {_FLOOD_BYTES >> 20} MB. Print only a summary."
                return await self._kill("output", reason)
            if kind == Kind.DONE:
                return self._judge(json.loads(body))
            if kind == Kind.CALL:
                asked = time.monotonic()
                try:
                    self._jail.send(Kind.ANSWER, await answer(self._run.call, body))
                except StopRun:
                    return await self._kill("stopped", "")
                waited += time.monotonic() - asked
                await asyncio.sleep(0)  # A burst of calls must not hold up other chats.
        reason = f"The script ran for over {limit:g} seconds. Do less, or split the work."
        return await self._kill("timeout", reason)

    async def _receive(self) -> tuple[int, bytes]:
        kind, body = await self._jail.receive()
        if kind == Kind.OUTPUT:
            self._output.add(body)
        elif kind == Kind.ERROR:
            self._traceback = body.decode(errors="replace")
        elif kind == Kind.DONE:
            self._jail.reusable = json.loads(body)["reusable"]
        return kind, body

    async def _kill(self, status: Status, reason: str) -> Outcome:
        """End the run and collect its last output. If that fails, the pool ends the jail."""
        self._jail.send(Kind.KILL)
        with suppress(TimeoutError, JailLost):
            async with asyncio.timeout(_KILL_SECONDS):
                while (await self._receive())[0] != Kind.DONE:
                    pass
        return status, reason

    def _judge(self, done: dict[str, Any]) -> Outcome:
        settings, code = self._settings, done["exit"]
        if done["limit"] == "memory" or code == wire.EXIT_MEMORY:
            limit = settings.sandbox_memory_mb
            return "memory", f"The script needed over {limit} MB of memory. Work in smaller pieces."
        if done["limit"] == "disk":
            return "error", (
                f"./shared/ may hold {settings.sandbox_disk_mb:g} MB, so this script's largest "
                "new files were removed. Write less, or delete files first."
            )
        if done["limit"]:
            return "crashed", "The script wrote to the sandbox's own channel."
        if code < 0:
            return "crashed", f"The script was ended by a signal: {signal.strsignal(-code)}."
        if code == 0:
            return "ok", ""
        error = self._traceback or f"The script exited with status {code}."
        return "error", error + self._hint(full=done["full"])

    def _hint(self, *, full: bool) -> str:
        """The kernel's words for a limit do not say what the limit is."""
        settings, last = self._settings, self._traceback.rpartition("\n")[2]
        if "File too large" in last and full:
            return f"\n./shared/ holds over {settings.sandbox_disk_mb:g} MB: delete files first."
        if "File too large" in last:
            return f"\nA file may hold {settings.sandbox_file_mb:g} MB."
        if "temporarily unavailable" in last or "can't start new thread" in last:
            return (
                f"\nA script may have at most {settings.sandbox_processes} processes and threads."
            )
        if "Read-only file system" in last:
            return "\nWrite files in ./shared/."
        return ""


def _tz(zone: ZoneInfo) -> str:
    """A value for TZ. A machine's zone may lack a name; POSIX counts its offset westward."""
    if zone.key not in (None, "local"):
        return zone.key
    offset = datetime.now(zone).strftime("%z")
    return f"<{offset}>{'-' if offset[0] == '+' else '+'}{offset[1:3]}:{offset[3:5]}"
