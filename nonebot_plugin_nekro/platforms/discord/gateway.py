"""Runs the adapter's gateway connection, after checking what would make it fail for ever.

Left alone, the adapter gives up if its first call fails, and otherwise retries every few seconds,
though Discord resets a token that logs in a thousand times in a day.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from nonebot.adapters.discord import Adapter
from nonebot.adapters.discord.config import BotInfo
from nonebot.drivers import URL

from ...errors import MethodError, SendFailed
from ...text import Phrase
from ..connection import Refused
from ..rest import Rejected
from .api import Api

CONTENT_FLAGS = 1 << 18 | 1 << 19
PATIENCE = 30
"""Seconds for which the adapter may try by itself."""
SHARD_SECONDS = 5

WRONG_TOKEN = Phrase(
    "Discord rejects the token. Reset it on the Developer Portal's Bot page and restart.",
    "Discord 拒绝了该 token。请在开发者门户的 Bot 页面重置后重启。",
)
NO_LOGINS = Phrase("Today's logins are used up.", "今日的登录次数已用完。")
NOT_GRANTED = Phrase(
    "Discord hides every message that does not mention the bot. Turn on Message Content Intent on "
    "the Developer Portal's Bot page and restart.",
    "Discord 会隐藏未 @ 机器人的消息。请在开发者门户开启 Message Content Intent 后重启。",
)
NOT_ASKED = Phrase(
    "Discord hides every message that does not mention the bot. Ask for the Message Content Intent "
    'in DISCORD_BOTS: "intent": {"message_content": true}.',
    "Discord 会隐藏未 @ 机器人的消息。请在 DISCORD_BOTS 中申请 Message Content Intent："
    '"intent": {"message_content": true}。',
)


async def serve(
    adapter: Adapter,
    info: BotInfo,
    api: Api,
    checked: Callable[[str, Phrase | None], None],
) -> None:
    """`checked` is given the bot's id, and what is wrong with its intents."""
    try:
        account = str((await api.call("GET", "users/@me"))["id"])
        gateway = await api.call("GET", "gateway/bot")
    except Rejected as error:
        if error.status == 401:
            raise Refused(WRONG_TOKEN) from None
        raise
    if (logins := gateway.get("session_start_limit", {})).get("remaining") == 0:
        raise Refused(NO_LOGINS, wait=logins["reset_after"] / 1000)
    info, problem = await _intents(info, api)
    checked(account, problem)

    count = gateway.get("shards") or 1
    shards = [info.shard] if info.shard else [(index, count) for index in range(count)]
    async with asyncio.TaskGroup() as tasks:
        for index, shard in enumerate(shards):
            await asyncio.sleep(SHARD_SECONDS if index else 0)
            tasks.create_task(adapter._forward_ws(info, URL(gateway["url"]), shard))
        down = 0
        while down < PATIENCE:
            await asyncio.sleep(1)
            down = 0 if account in adapter.bots else down + 1
        raise SendFailed("Its gateway does not accept the connection. The log says why.")


async def _intents(info: BotInfo, api: Api) -> tuple[BotInfo, Phrase | None]:
    """Discord hangs up on a bot that asks for an intent that it was not granted."""
    if not info.intent.message_content:
        return info, NOT_ASKED
    with suppress(MethodError):
        if not (await api.call("GET", "applications/@me")).get("flags", -1) & CONTENT_FLAGS:
            intent = info.intent.model_copy(update={"message_content": False})
            return info.model_copy(update={"intent": intent}), NOT_GRANTED
    return info, None
