"""One run in a jail, as the host sees it: the clock, the output, the calls and the outcome."""

import asyncio
import json
import signal
import time
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from . import limits, proxy
from .calls import answer, brief
from .guest import wire
from .guest.wire import Kind
from .jail import Jail, JailLost
from .limits import Outcome, Output
from .runs import Result, Run, Status, StopRun
from .tunnels import Tunnels

_KILL_SECONDS = 5
_SIGKILL = 9


class Session:
    def __init__(self, jail: Jail, run: Run) -> None:
        self._jail = jail
        self._run = run
        self._settings = run.settings
        self._output = Output(run.settings.sandbox_output_chars)
        self._traceback = ""
        self._tunnels = Tunnels(jail.send, partial(proxy.serve, run))

    async def result(self) -> Result:
        self._jail.reusable = False  # Until the supervisor says otherwise.
        self._jail.send(Kind.RUN, wire.encode(self._request()))
        try:
            status, error = await self._serve()
        except JailLost:
            status, error = limits.LOST
        finally:
            await self._tunnels.close()
        return Result(status, str(self._output), brief(error), jailed=True)

    def _request(self) -> dict[str, Any]:
        settings, memory = self._settings, self._settings.sandbox_memory_mb * 2**20
        return {
            "code": self._run.code,
            "functions": list(self._run.functions),
            "variables": dict(self._run.variables),
            "zone": _tz(settings.zone),
            "environment": dict(self._run.environment),
            "memory": memory,
            # Other programs than Python reserve far more than they use.
            "data": None if self._run.mounts.programs else memory,
            # Containers share a user, whose processes the kernel would count together.
            "tasks": None if self._jail.has_cgroup else settings.sandbox_processes + 1,
            "file": int(settings.sandbox_file_mb * 2**20),
            "disk": int(settings.sandbox_disk_mb * 2**20),
        }

    async def _serve(self) -> Outcome:
        limit = self._settings.sandbox_timeout
        started, waited = time.monotonic(), 0.0
        while (left := started + limit + min(waited, limits.MAX_WAITING) - time.monotonic()) > 0:
            try:
                async with asyncio.timeout(left):
                    kind, body = await self._receive()
            except TimeoutError:
                break
            if self._output.received > limits.FLOOD_BYTES and not self._run.stream:
                return await self._kill(*limits.FLOOD)
            if kind == Kind.DONE:
                return self._judge(json.loads(body))
            try:
                if kind == Kind.OUTPUT and self._run.stream:
                    await self._run.stream(body)
                elif kind == Kind.CALL:
                    asked = time.monotonic()
                    self._jail.send(Kind.ANSWER, await answer(self._run.call, body))
                    waited += time.monotonic() - asked
                    await asyncio.sleep(0)  # A burst of calls must not hold up other chats.
            except StopRun:
                return await self._kill("stopped", "")
        return await self._kill(*limits.timeout(self._settings))

    async def _receive(self) -> tuple[int, bytes]:
        kind, body = await self._jail.receive()
        if kind == Kind.OUTPUT:
            self._output.add(body)
        elif kind == Kind.ERROR:
            self._traceback = body.decode(errors="replace")
        elif kind in (Kind.DATA, Kind.TAKEN):
            self._tunnels.deliver(kind, body)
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
        # Where the kernel holds the limit, it may strike before the supervisor has looked.
        struck = code == -_SIGKILL and self._jail.has_cgroup
        if done["limit"] == "memory" or code == wire.EXIT_MEMORY or struck:
            return limits.memory(settings)
        if done["limit"] == "disk":
            return limits.disk(settings)
        if done["limit"]:
            return "crashed", "The script wrote to the sandbox's own channel."
        if code < 0:
            return "crashed", f"The script was ended by a signal: {_signal_name(-code)}."
        if code == 0:
            return "ok", ""
        error = self._traceback or f"The script exited with status {code}."
        return "error", error + limits.hint(error, settings, full=done["full"])


def _signal_name(number: int) -> str:
    with suppress(ValueError):  # Windows knows few of them.
        return signal.strsignal(number) or str(number)
    return str(number)


def _tz(zone: ZoneInfo) -> str:
    """A value for TZ. A machine's zone may lack a name; POSIX counts its offset westward."""
    if zone.key not in (None, "local"):
        return zone.key
    offset = datetime.now(zone).strftime("%z")
    return f"<{offset}>{'-' if offset[0] == '+' else '+'}{offset[1:3]}:{offset[3:5]}"
