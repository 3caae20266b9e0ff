"""A Bilibili Live room, with a stage for OBS and a Live2D model in VTube Studio."""

from ...chat.platform import Platform
from ...text import Phrase
from ..discovery import Host

SETUP = Phrase(
    "Bilibili Live: set NEKRO_BILIBILI_ROOM, and NEKRO_BILIBILI_COOKIE or NEKRO_STAGE_KEY.",
    "B 站直播：设置 NEKRO_BILIBILI_ROOM，再设置 NEKRO_BILIBILI_COOKIE 或 NEKRO_STAGE_KEY。",
)


def create(host: Host) -> Platform | None:
    settings = host.config.settings
    if not (settings.bilibili_room or settings.bilibili_code):
        return None
    from .methods import make_plugin
    from .platform import Bilibili

    platform = Bilibili(host)
    if platform.stage or platform.studio:
        host.add_plugin(make_plugin(platform.stage, platform.studio, host.config))
    return platform
