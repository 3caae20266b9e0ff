"""Finds the platforms, and hands each what it needs."""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nonebot import logger

from ..chat.events import Event
from ..chat.platform import Platform
from ..config import Config

if TYPE_CHECKING:
    from ..chat.alerts import Alerts
    from ..storage.paths import DataFolder

Receive = Callable[[Event], Awaitable[None]]


@dataclass(frozen=True)
class Host:
    config: Config
    data: "DataFolder"
    alerts: "Alerts"
    receive: Receive


def discover(host: Host) -> list[Platform]:
    """Every folder is imported, so its `__init__` must put off heavy imports."""
    platforms = []
    for folder in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if not folder.ispkg:
            continue
        try:
            if platform := importlib.import_module(f".{folder.name}", __package__).create(host):
                platforms.append(platform)
        except Exception:
            logger.exception(f"The platform {folder.name} could not be loaded; the others go on")
    return platforms
