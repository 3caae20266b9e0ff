"""QQ, through any OneBot v11 implementation (the "protocol end"), such as NapCat or Lagrange."""

from ...text import Phrase
from ..discovery import Host
from .platform import OneBot

SETUP = Phrase(
    "QQ: point NapCat's reverse WebSocket at this bot's /onebot/v11/ws.",
    "QQ：在 NapCat 中添加反向 WebSocket，指向本机器人的 /onebot/v11/ws。",
)


def create(host: Host) -> OneBot:
    # It has no settings of its own, and stays idle unless the bot registers the adapter.
    return OneBot(host.alerts)
