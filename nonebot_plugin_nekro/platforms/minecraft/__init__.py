"""Minecraft servers, through the QueQiao plugin and RCON."""

from ...chat.platform import Platform
from ...text import Phrase
from ..discovery import Host

SETUP = Phrase(
    "Minecraft: install QueQiao on the server, then set NEKRO_MINECRAFT_URL and "
    "NEKRO_MINECRAFT_TOKEN.",
    "Minecraft：在服务器上安装鹊桥，然后设置 NEKRO_MINECRAFT_URL 和 NEKRO_MINECRAFT_TOKEN。",
)


def create(host: Host) -> Platform | None:
    if not host.config.settings.all_minecraft_servers:
        return None
    from .methods import make_plugin
    from .platform import Minecraft

    platform = Minecraft(host)
    host.add_plugin(make_plugin(platform))
    return platform
