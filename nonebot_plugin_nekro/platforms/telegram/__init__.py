"""Telegram, through nonebot-adapter-telegram."""

from ...chat.platform import Platform
from ...text import Phrase
from ..borrowed import host_has
from ..discovery import Host

SETUP = Phrase(
    "Telegram: make a bot with @BotFather, turn off its /setprivacy and set NEKRO_TELEGRAM_TOKEN.",
    "Telegram：向 @BotFather 申请机器人，关闭 /setprivacy，再设置 NEKRO_TELEGRAM_TOKEN。",
)


def create(host: Host) -> Platform | None:
    if not (host.config.settings.telegram_token or host_has("telegram_bots")):
        return None
    from .platform import Telegram

    return Telegram(host)
