"""Joins the app to the NoneBot process that loaded it."""

from functools import cache

import nonebot
from fastapi import FastAPI
from nonebot import logger

from ..cli.exposure import exposure
from ..config import GLOBAL, Config, read_environment
from ..errors import ModelNotConfigured, StartError
from ..storage import DataFolder
from .core import App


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
