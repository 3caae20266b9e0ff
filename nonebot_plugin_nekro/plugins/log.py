"""The logger that plugins get. It writes no secret."""

from typing import TYPE_CHECKING

import nonebot

from .home import Home

if TYPE_CHECKING:
    from loguru import Record


def _redact(record: "Record") -> None:
    if (home := Home.current) is None:
        return
    record["message"] = home.config.redact(record["message"])
    if (raised := record["exception"]) and raised.value:
        # Loguru would write the traceback by itself, out of our reach.
        record["message"] += f"\n{home.config.trace(raised.value)}"
        record["exception"] = None


logger = nonebot.logger.patch(_redact)
