"""QQ, through any OneBot v11 implementation (the "protocol end"), such as NapCat or Lagrange."""

from ..discovery import Host
from .platform import OneBot


def create(host: Host) -> OneBot:
    # It has no settings of its own, and stays idle unless the bot registers the adapter.
    return OneBot(host.alerts)
