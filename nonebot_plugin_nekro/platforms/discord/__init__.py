"""Discord, through nonebot-adapter-discord."""

from ...chat.platform import Platform
from ...text import Phrase
from ..borrowed import host_has
from ..discovery import Host

SETUP = Phrase(
    "Discord: make a bot in the Developer Portal, turn on its Message Content Intent and set "
    "NEKRO_DISCORD_TOKEN.",
    "Discord：在开发者门户创建机器人，开启 Message Content Intent，再设置 NEKRO_DISCORD_TOKEN。",
)


def create(host: Host) -> Platform | None:
    if not (host.config.settings.discord_token or host_has("discord_bots")):
        return None
    from .platform import Discord

    return Discord(host)
