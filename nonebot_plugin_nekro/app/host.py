"""Joins the app to the NoneBot process that loaded it."""

import asyncio
from functools import cache

import nonebot
from fastapi import FastAPI
from nonebot import logger

from ..cli.exposure import exposure
from ..config import GLOBAL, Config, read_environment
from ..errors import DatabaseAway, ModelNotConfigured, StartError
from ..jobs import Jobs
from ..storage import DataFolder
from .core import App

RETRY_SECONDS = 3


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
    for part in app.parts:
        part.install(driver)
    if isinstance(server := getattr(driver, "server_app", None), FastAPI):
        server.router.routes.extend(app.web.routes)

    waiting = Jobs()

    @driver.on_startup
    async def start() -> None:
        if await _start(app):
            waiting.spawn(_await_database(app))

    driver.on_shutdown(app.__aexit__)
    driver.on_shutdown(waiting.close)
    return app


async def _start(app: App, *, again: bool = False) -> bool:
    """Whether to try again. Nothing that is wrong with us may stop the rest of the bot."""
    try:
        await app.__aenter__()
    except DatabaseAway as error:
        if not again:
            logger.error(app.config.redact(f"The agent waits for its database. {error}"))
        return True
    except Exception as error:
        reason = str(error) if isinstance(error, StartError) else app.config.trace(error)
        logger.error(f"The agent did not start: {app.config.redact(reason)}")
        return False
    await app.serve()
    _advise(app)
    return False


async def _await_database(app: App) -> None:
    while True:
        await asyncio.sleep(RETRY_SECONDS)
        if not await _start(app, again=True):
            return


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
