import asyncio
from typing import TYPE_CHECKING

from nonebot import logger
from nonebot.drivers import Driver
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ..chat.rates import Rates
from ..console.credentials import Credentials
from .part import Part

if TYPE_CHECKING:
    from fastapi import FastAPI

    from .core import App


class ConsolePart(Part):
    topic = "console"

    def __init__(self, app: "App") -> None:
        super().__init__(app)
        self.credentials = Credentials(app.config)
        self.tries = Rates()
        self._address = ""
        self._site: FastAPI | None = None
        self._building = asyncio.Lock()
        if app.config.settings.console:
            app.web.add_route("/nekro", _add_slash)
            app.web.mount("/nekro", self._serve)

    def install(self, driver: Driver) -> None:
        host, port = driver.config.host, driver.config.port
        name = "127.0.0.1" if host.is_unspecified else f"[{host}]" if host.version == 6 else host
        if self.app.config.settings.console and "fastapi" in driver.type:
            self._address = f"http://{name}:{port}/nekro/"

    async def serve(self) -> None:
        if not self._address:
            return
        if password := await self.credentials.first_password():
            logger.warning(f"The console is at {self._address} with the password {password}")
        else:
            logger.info(f"The console is at {self._address}")

    async def site(self) -> "FastAPI":
        """Built at the first request, so that a bot whose console stays shut pays nothing."""
        async with self._building:
            self._site = self._site or await asyncio.to_thread(self._build)
        return self._site

    def _build(self) -> "FastAPI":
        from ..console.site import build

        return build(self.app)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        down = "The agent is not running; the log says why. 智能体未运行，原因见日志。"
        site: ASGIApp = await self.site() if self.app.running else PlainTextResponse(down, 503)
        await site(scope, receive, send)


async def _add_slash(request: Request) -> Response:
    return RedirectResponse("nekro/")
