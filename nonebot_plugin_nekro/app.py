"""The one place that builds, starts and stops the services."""

import asyncio
import shutil
from contextlib import AsyncExitStack
from functools import cache
from typing import Self

import nonebot
from nonebot import logger

from . import builtin, platforms
from .agent.personas import Personas
from .agent.records import Records
from .agent.runner import Runner
from .agent.scheduler import Scheduler
from .agent.turn import Means
from .api import AgentCtx, runtime
from .chat.alerts import Alerts
from .chat.chats import Chats
from .chat.events import Event
from .chat.inbox import Inbox
from .chat.outbox import Outbox
from .chat.platform import Platform
from .chat.uploads import Uploads
from .cli.exposure import exposure
from .cli.server import JobServer
from .commands.choices import Choices
from .commands.control import Control
from .commands.dispatch import Commands
from .commands.reports import Reports
from .config import GLOBAL, Config, read_environment
from .errors import ModelNotConfigured, StartError
from .jobs import Jobs
from .llm import Ledger, Models
from .plugins.gate import Gate
from .plugins.registry import Registry
from .sandbox import Sandbox
from .storage import Database, DataFolder, StoredSettings, Writer
from .workspaces import Workspaces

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
        self.ledger = Ledger(config, self.writer)
        self.models = Models(config, self.ledger)
        self.sandbox = Sandbox(config, data)
        self.workspaces = Workspaces(data, self.uploads)

        self.registry = Registry()
        for plugin in builtin.plugins():
            self.registry.add(plugin)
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
        self.scheduler = Scheduler(config, Runner(means, self.records, self.alerts), self.outbox)
        self.inbox.subscribe(self.scheduler.hear)

        verbs = [
            *Reports(self.scheduler, self.records, self.ledger, self.sandbox).verbs(),
            *Control(config, self.stored, self.scheduler).verbs(),
            *Choices(config, self.stored, self.personas).verbs(),
        ]
        self.inbox.commands = Commands(config, self.outbox, verbs)

        host = platforms.Host(config, data, self.alerts, self.receive)
        self.platforms |= {platform.name: platform for platform in platforms.discover(host)}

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
        for platform in self.platforms.values():
            self._stack.push_async_callback(platform.close)
            try:
                await platform.start()
            except Exception:
                logger.exception(f"{platform.title} did not start")

    async def receive(self, event: Event) -> None:
        if self.running:
            await self.inbox.receive(event)

    async def drain(self) -> None:
        """Wait until every turn has ended and every notice is out."""
        await self.scheduler.drain()
        await self.outbox.drain()
        await self.alerts.drain()

    async def _open_storage(self, stack: AsyncExitStack) -> None:
        await self.database.open()
        stack.push_async_callback(self.database.close)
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
        upkeep, server = Jobs(), JobServer(self)
        # They stop in the reverse of this order.
        for service in (
            self.alerts,
            self.chats,
            self.outbox,
            self.models,
            self.sandbox,
            self.scheduler,
            upkeep,
            server,
        ):
            stack.push_async_callback(service.close)
        self.models.start()
        self.sandbox.start()
        upkeep.repeat(self.records.expire, UPKEEP_SECONDS)
        upkeep.repeat(self.uploads.expire, UPKEEP_SECONDS)
        await server.start()


@cache
def install() -> App:
    """The app of this NoneBot process, joined to its driver and its events."""
    nonebot.require("nonebot_plugin_localstore")
    import nonebot_plugin_localstore as store

    driver = nonebot.get_driver()
    host = driver.config
    config = Config(
        read_environment(host), owners=host.superusers, command_start=host.command_start
    )
    app = App(config, DataFolder(store.get_plugin_data_dir(), store.get_plugin_cache_dir()))
    platforms.listen(list(app.platforms.values()), app.receive)

    @driver.on_startup
    async def start() -> None:
        # Nothing that is wrong with us may stop the rest of the bot.
        try:
            await app.__aenter__()
        except Exception as error:
            reason = str(error) if isinstance(error, StartError) else config.trace(error)
            logger.error(f"The agent did not start: {config.redact(reason)}")
            return
        await app.serve()
        _advise(app)

    driver.on_shutdown(app.__aexit__)
    return app


def _advise(app: App) -> None:
    logger.info(f"The agent is running. Its data is in {app.data.root}")
    for problem in app.config.problems:
        logger.error(f"{problem} It is ignored.")
    for risk in exposure():
        logger.warning(risk)
    try:
        app.models.endpoints(GLOBAL)
    except ModelNotConfigured as error:
        logger.warning(str(error))
