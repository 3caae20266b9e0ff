"""Direct chats on personal WeChat, through its official iLink API."""

from ...chat.platform import Platform
from ...text import Phrase
from ..discovery import Host

SETUP = Phrase(
    "WeChat: set NEKRO_WECHAT_ENABLED=true, then run `nekro wechat login` and scan the code.",
    "微信：设置 NEKRO_WECHAT_ENABLED=true，再运行 `nekro wechat login` 扫码。",
)


def create(host: Host) -> Platform | None:
    if not host.config.settings.wechat_enabled:
        return None
    from .platform import WeChat

    return WeChat(host)
