"""Groups and direct chats on WeCom, through its smart bot's long connection."""

from ...chat.platform import Platform
from ...text import Phrase
from ..discovery import Host

SETUP = Phrase(
    "WeCom: make a smart bot in API mode with a long connection, and set NEKRO_WECOM_BOT_ID and "
    "NEKRO_WECOM_SECRET.",
    "企业微信：创建 API 模式、使用长连接的智能机器人，"
    "设置 NEKRO_WECOM_BOT_ID 和 NEKRO_WECOM_SECRET。",
)


def create(host: Host) -> Platform | None:
    if not host.config.settings.wecom_bot_id:
        return None
    from .platform import WeCom

    return WeCom(host)
