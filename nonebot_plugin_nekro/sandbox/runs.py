"""What goes into the sandbox and what comes out."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..config import Settings

Status = Literal["ok", "error", "stopped", "timeout", "memory", "output", "crashed"]
Call = Callable[[str, list[Any], dict[str, Any]], Awaitable[Any]]


class StopRun(Exception):
    """Raise this from `Run.call` to end the run. The script cannot catch it."""


@dataclass(frozen=True)
class Mounts:
    shared: Path
    """Writable, at /app/shared."""
    uploads: Path
    """Read-only, at /app/uploads."""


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
