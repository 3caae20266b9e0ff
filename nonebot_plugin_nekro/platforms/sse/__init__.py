"""Any chat that a bridge speaks for, over HTTP and server-sent events."""

from ...chat.platform import Platform
from ...text import Phrase
from ..discovery import Host

SETUP = Phrase(
    "SSE: set NEKRO_SSE_KEY, and give a bridge this bot's address and that key.",
    "SSE：设置 NEKRO_SSE_KEY，再把本机器人的地址和该密钥填入桥接程序。",
)


def create(host: Host) -> Platform | None:
    key = host.config.settings.sse_key
    if not key:
        return None
    from .platform import Sse

    return Sse(host, key.get_secret_value())
