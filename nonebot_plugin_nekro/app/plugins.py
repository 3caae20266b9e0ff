from typing import TYPE_CHECKING

from .. import builtin
from ..api import AgentCtx
from ..commands.approvals import Approving
from ..commands.dispatch import Verb
from ..config import GLOBAL
from ..plugins.approvals import Approvals
from ..plugins.home import Home
from .part import Part

if TYPE_CHECKING:
    from .core import App


class PluginsPart(Part):
    topic = "plugins"

    def __init__(self, app: "App") -> None:
        super().__init__(app)
        app.registry.home = Home(app.config, app.data.root, app.chats, AgentCtx.of)
        self.approvals = app.gate.approver = Approvals(app.outbox, app.alerts)
        for plugin in builtin.plugins():
            app.registry.add(plugin)

    def verbs(self) -> list[Verb]:
        return Approving(self.approvals).verbs()

    async def start(self) -> None:
        Home.current = self.app.registry.home
        await self.app.registry.ready(GLOBAL)

    async def close(self) -> None:
        await self.app.registry.close()
        Home.current = None
