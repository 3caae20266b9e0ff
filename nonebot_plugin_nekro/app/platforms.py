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
        host = platforms.Host(
            app.config, app.data, app.alerts, app.receive, app.web, app.registry.add
        )
        app.platforms |= {platform.name: platform for platform in platforms.discover(host)}
        self._started: list[Platform] = []

    def install(self, driver: Driver) -> None:
        for platform in self.app.platforms.values():
            try:
                if isinstance(platform, platforms.AdapterPlatform):
                    platform.install(driver)
            except Exception as error:
                logger.error(f"{platform.title} was not set up: {self.app.config.trace(error)}")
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
            platform = self._started.pop()
            try:
                await platform.close()
            except Exception as error:
                logger.error(f"{platform.title} did not stop: {self.app.config.trace(error)}")

    async def examine(self) -> list[Finding]:
        findings: list[Finding] = []
        for platform in self.app.platforms.values():
            problems = platform.problems()
            findings += [(False, problem.en) for problem in problems]
            for state in platform.accounts():
                account = f"{platform.title} account {state.account}"
                if state.connected and state.online is not False:
                    findings.append((True, f"{account} is connected"))
                elif not problems:
                    findings.append((False, f"{account} is offline. Check its client."))
        return findings
