"""Cuts the seconds that the adapter idles before each login, for the bot that imports this."""

import asyncio
from types import SimpleNamespace

from nonebot.adapters.discord import adapter


async def sleep(seconds):
    await asyncio.sleep(0.1 if seconds in (5, adapter.RECONNECT_INTERVAL) else seconds)


adapter.asyncio = SimpleNamespace(**vars(asyncio) | {"sleep": sleep})
