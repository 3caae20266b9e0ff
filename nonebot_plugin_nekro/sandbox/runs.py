"""What goes into the sandbox and what comes out."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ..config import Settings
from ..errors import Denied

Status = Literal["ok", "error", "stopped", "timeout", "memory", "output", "crashed"]
Call = Callable[[str, list[Any], dict[str, Any]], Awaitable[Any]]
Route = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
"""Serves one connection, like the callback of `asyncio.start_server`."""

_LAUNCHER = """\
import subprocess, sys
with subprocess.Popen(argv, cwd="shared", stdin=subprocess.PIPE, stderr=subprocess.PIPE) as child:
    complaint = child.communicate(stdin.encode())[1].decode(errors="replace")
if child.returncode:
    sys.exit(f"status {child.returncode}: {complaint[-1000:]}")
"""


class StopRun(Exception):
    """Raise this from `Run.call` to end the run. The script cannot catch it."""


@dataclass(frozen=True)
class Mounts:
    shared: Path
    """Writable, at /app/shared."""
    uploads: Path
    """Read-only, at /app/uploads."""
    extra: Mapping[str, Path] = field(default_factory=dict)
    """Read-only files and folders, by their path in the jail, which should be under /opt."""
    programs: bool = False
    """Whether bubblewrap shows the system's shell and tools. Docker's image has its own."""


@dataclass(frozen=True)
class Run:
    key: str
    """Names the jail. Runs with one key take turns."""
    code: str
    mounts: Mounts
    functions: Collection[str]
    call: Call
    """Answers the script's calls, in the caller's task. A script can send it any name."""
    variables: Mapping[str, Any]
    settings: Settings
    environment: Mapping[str, str] = field(default_factory=dict)
    """Added to the script's, for this run alone."""
    routes: Mapping[str, Route] = field(default_factory=dict)
    """Host names that the proxy hands to the bot's own code, whatever the network policy."""
    stream: Callable[[bytes], Awaitable[None]] | None = None
    """Takes the output as it comes, and then there is no limit on it. Not on Monty."""


@dataclass(frozen=True)
class Command:
    """A program to run in ./shared/. If it fails, the result's error ends with its stderr."""

    argv: Sequence[str]
    mounts: Mounts
    settings: Settings
    """Gives the limits and the network policy."""
    stream: Callable[[bytes], Awaitable[None]]
    """Takes its stdout as it comes. `StopRun` ends the program."""
    stdin: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    routes: Mapping[str, Route] = field(default_factory=dict)

    def as_run(self) -> Run:
        async def refuse(name: str, args: list[Any], kwargs: dict[str, Any]) -> None:
            raise Denied("A program has no methods.")

        return Run(
            key="",
            code=_LAUNCHER,
            mounts=replace(self.mounts, programs=True),
            functions=(),
            call=refuse,
            variables={"argv": list(self.argv), "stdin": self.stdin},
            settings=self.settings,
            environment=self.environment,
            routes=self.routes,
            stream=self.stream,
        )


@dataclass(frozen=True)
class Result:
    status: Status
    output: str
    error: str
    """What went wrong, written for the model."""
    jailed: bool


@dataclass(frozen=True)
class SandboxStatus:
    backend: str | None
    problems: list[str]
    """Why backends were passed over, each with its remedy."""
    abilities: str
    """For the model's prompt."""
