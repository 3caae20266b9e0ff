"""The core services, and the order in which they and the parts start and stop."""

import asyncio
import shutil
import time
from contextlib import AsyncExitStack
from functools import partial
from typing import Self

from fastapi import APIRouter
from nonebot import logger

from ..agent.personas import Personas
from ..agent.records import Records
from ..agent.runner import Runner
from ..agent.scheduler import Scheduler
from ..agent.turn import Means
from ..api import AgentCtx, runtime
from ..chat.alerts import Alerts
from ..chat.backlog import Backlog
from ..chat.chats import Chats
from ..chat.events import Event
from ..chat.inbox import Inbox
from ..chat.outbox import Outbox
from ..chat.platform import Platform
from ..chat.uploads import Uploads
from ..cli.server import JobServer
from ..commands.choices import Choices
from ..commands.control import Control
from ..commands.dispatch import Commands
from ..commands.reports import Reports
from ..config import Config
from ..errors import StartError
from ..jobs import Jobs
from ..llm import Ledger, Models
from ..plugins.gate import Gate
from ..plugins.registry import Registry
from ..sandbox import Sandbox
from ..storage import Database, DataFolder, StoredSettings, Writer, backup
from ..workspaces import Workspaces
from .claude import ClaudePart
from .console import ConsolePart
from .mcp import McpPart
from .memory import MemoryPart
from .operations import OperationsPart
from .part import Part
from .platforms import PlatformsPart
from .plugins import PluginsPart
from .tasks import TasksPart
from .timers import TimersPart
from .workspaces import WorkspacesPart

UPKEEP_SECONDS = 3600


class App:
    """Building it does no I/O. `async with` runs it; `serve` also connects the platforms."""

    def __init__(self, config: Config, data: DataFolder) -> None:
        self.config = config
        self.data = data
        self.running = False
        self._stack = AsyncExitStack()

        url = config.settings.database_url
        self.database = Database(url.get_secret_value() if url else data.root / "nekro.sqlite3")
        self.writer = Writer()
        self.stored = StoredSettings(config)

        self.platforms: dict[str, Platform] = {}
        self.alerts = Alerts(config, self.platforms)
        self.chats = Chats(config, self.writer)
        self.uploads = Uploads(config, data)
        self.outbox = Outbox(config, self.platforms, self.alerts)
        self.inbox = Inbox(config, self.chats, self.uploads, self.outbox)
        self.backlog = Backlog(self.inbox.receive)
        self.ledger = Ledger(config, self.writer)
        self.models = Models(config, self.ledger)
        self.sandbox = Sandbox(config, data)
        self.workspaces = Workspaces(config, data, self.uploads)

        self.registry = Registry()
        self.gate = Gate(config, self.registry, self.inbox, AgentCtx.for_grant)

        self.personas = Personas()
        self.records = Records(config, self.writer)
        means = Means(
            config,
            self.models,
            self.sandbox,
            self.gate,
            self.registry,
            self.outbox,
            self.workspaces,
            self.personas,
        )
        self.runner = Runner(means, self.records, self.alerts)
        self.scheduler = Scheduler(config, self.runner, self.outbox)
        self.inbox.subscribe(self.scheduler.hear)

        self.web = APIRouter(include_in_schema=False)
        """Routes added while the parts are built are served by the bot's own server."""
        self.plugins = PluginsPart(self)
        self.timers = TimersPart(self)
        self.memory = MemoryPart(self)
        self.mcp = McpPart(self)
        self.spaces = WorkspacesPart(self)
        self.tasks = TasksPart(self)
        self.claude = ClaudePart(self)
        self.operations = OperationsPart(self)
        self.connections = PlatformsPart(self)
        # Last, because it answers whatever else lies under /nekro/.
        self.console = ConsolePart(self)
        self.parts: list[Part] = [
            *(self.timers, self.memory, self.mcp, self.spaces, self.plugins, self.connections),
            *(self.claude, self.tasks, self.operations, self.console),
        ]

        verbs = [
            *Reports(self.scheduler, self.records, self.ledger, self.sandbox).verbs(),
            *Control(config, self.stored, self.scheduler).verbs(),
            *Choices(config, self.stored, self.personas).verbs(),
            *(verb for part in self.parts for verb in part.verbs()),
        ]
        self.inbox.commands = Commands(config, self.outbox, verbs)

    async def __aenter__(self) -> Self:
        if fatal := self.config.fatal_problems:
            raise StartError(" ".join(map(str, fatal)))
        async with AsyncExitStack() as stack:
            stack.callback(self.data.lock().release)
            await asyncio.to_thread(shutil.rmtree, self.data.scratch, ignore_errors=True)
            await self._open_storage(stack)
            await self._start_services(stack)
            self._stack = stack.pop_all()
        self.running = True
        return self

    async def __aexit__(self, *_: object) -> None:
        self.running = False
        await self._stack.aclose()

    async def serve(self) -> None:
        for part in self.parts:
            await part.serve()

    async def receive(self, event: Event) -> None:
        if self.running:
            await self.backlog.receive(event)

    async def drain(self) -> None:
        """Wait until every turn has ended and every notice is out."""
        await self.scheduler.drain()
        await self.outbox.drain()
        await self.alerts.drain()

    async def _open_storage(self, stack: AsyncExitStack) -> None:
        saved = self.data.root / time.strftime("backups/before-migration-%Y%m%d-%H%M%S.tar.gz")
        await self.database.open(
            partial(backup.back_up, self.database, self.data, saved, files=False)
        )
        stack.push_async_callback(self.database.close)
        if (self.data.root / backup.PENDING).exists():
            replaced = await backup.restore(self.database, self.data)
            logger.warning(f"The backup is restored. What it replaced is in {replaced}")
        self.writer.start()
        stack.push_async_callback(self.writer.close)
        await self.stored.load()
        await self.personas.load()
        await self.ledger.load()
        await self.chats.start()
        await self.records.start()

    async def _start_services(self, stack: AsyncExitStack) -> None:
        runtime.attach(self)
        stack.callback(runtime.attach, None)
        # They stop in the reverse of this order.
        for service in (self.alerts, self.chats, self.models, self.sandbox):
            stack.push_async_callback(service.close)
        self.models.start()
        self.sandbox.start()
        for part in self.parts:
            stack.push_async_callback(part.close)
            await part.start()
        upkeep, server = Jobs(), JobServer(self)
        for user in (self.outbox, self.scheduler, self.backlog, upkeep, server):
            stack.push_async_callback(user.close)
        upkeep.repeat(self.records.expire, UPKEEP_SECONDS)
        upkeep.repeat(self.uploads.expire, UPKEEP_SECONDS)
        await server.start()
