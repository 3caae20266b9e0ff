"""What a kind of jail provides. Each launches the same guest."""

import asyncio
from typing import Protocol

from .runs import Mounts


class Guest(Protocol):
    """A launched supervisor: its stdout, its stdin, and the means to end it."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def end(self) -> str:
        """Kill the whole jail, wait until it is gone, and give what it wrote to stderr."""


class Backend(Protocol):
    name: str
    abilities: str

    def prepare(self, mounts: Mounts) -> None:
        """Make the folders usable from inside. Runs in a thread before each run."""

    async def launch(self, mounts: Mounts) -> Guest: ...

    def remedy(self, complaint: str) -> str:
        """What the operator can do about a failed self-test."""
