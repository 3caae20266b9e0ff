from typing import TYPE_CHECKING

from nonebot import logger
from nonebot.drivers import Driver

from .. import platforms
from ..chat.platform import Platform
from .part import Finding, Part

if TYPE_CHECKING:
    from .core import App


class PlatformsPart(Part):
    topic = "platform"

    def __init__(self, app: "App") -> None:
        super().__init__(app)
        host = platforms.Host(app.config, app.data, app.alerts, app.receive)
        app.platforms |= {platform.name: platform for platform in platforms.discover(host)}
        self._started: list[Platform] = []

    def install(self, driver: Driver) -> None:
        platforms.listen(list(self.app.platforms.values()), self.app.receive)

    async def serve(self) -> None:
        for platform in self.app.platforms.values():
            self._started.append(platform)
            try:
                await platform.start()
            except Exception as error:
                logger.error(f"{platform.title} did not start: {self.app.config.trace(error)}")

    async def close(self) -> None:
        while self._started:
            await self._started.pop().close()

    async def examine(self) -> list[Finding]:
        return [
            (True, f"{platform.title} account {state.account} is connected")
            if state.connected and state.online is not False
            else (False, f"{platform.title} account {state.account} is offline. Check its client.")
            for platform in self.app.platforms.values()
            for state in platform.accounts()
        ]
