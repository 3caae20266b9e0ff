from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, ConfigDict, SecretStr

from ...text import Phrase
from ..fields import About, AnyCase, AsJson, Section, Words
from ..reasons import Invalid
from .addresses import SocketAddress, address

SAFE_COMMANDS = (
    *("data get", "effect", "execute", "experience", "fill", "give", "list", "locate", "particle"),
    *("playsound", "setblock", "summon", "teleport", "time", "tp", "weather", "xp"),
)


def _host_and_port(value: str) -> str:
    if not value:
        return value
    advice = Phrase(
        "it must be a host and a port, such as 127.0.0.1:25575",
        "必须是主机和端口，例如 127.0.0.1:25575",
    )
    parts = urlsplit(address(f"rcon://{value}", ("rcon",), advice))
    # The system would take a port alone for an IP address.
    if parts.path or parts.netloc.isdecimal():
        raise Invalid(*advice)
    return parts.netloc


HostAndPort = Annotated[str, AfterValidator(_host_and_port)]


class MinecraftServer(Section):
    """With a `url` it is dialled. Without one it dials us, and must show its token."""

    model_config = ConfigDict(extra="forbid")

    url: SocketAddress = ""
    token: SecretStr = SecretStr("")
    rcon: HostAndPort = ""
    rcon_password: SecretStr = SecretStr("")


class MinecraftSettings(Section):
    """Minecraft"""

    minecraft_url: Annotated[
        SocketAddress,
        About(
            "QueQiao's WebSocket server, such as `ws://127.0.0.1:8081`.",
            "鹊桥的 WebSocket 服务地址，例如 `ws://127.0.0.1:8081`。",
            "start",
        ),
    ] = ""
    minecraft_token: Annotated[
        SecretStr,
        About(
            "QueQiao's `access_token`. With no URL, the bot waits for QueQiao to connect.",
            "鹊桥的 `access_token`。未填地址时，机器人等待鹊桥来连接。",
            "start",
        ),
    ] = SecretStr("")
    minecraft_name: Annotated[
        str, About("QueQiao's `server_name`.", "鹊桥的 `server_name`。", "start")
    ] = "Server"
    minecraft_rcon: Annotated[
        HostAndPort,
        About(
            "RCON's address, such as `127.0.0.1:25575`. If unset, commands go through QueQiao.",
            "RCON 地址，例如 `127.0.0.1:25575`。不填则通过鹊桥执行命令。",
            "start",
        ),
    ] = ""
    minecraft_rcon_password: Annotated[
        SecretStr, About("The server's `rcon.password`.", "服务器的 `rcon.password`。", "start")
    ] = SecretStr("")
    minecraft_servers: Annotated[
        dict[str, MinecraftServer],
        AsJson,
        About(
            "More servers, as JSON by name, each with `url`, `token`, `rcon` and `rcon_password`.",
            "更多服务器（JSON，以名称为键），可填 `url`、`token`、`rcon`、`rcon_password`。",
            "start",
        ),
    ] = {}
    minecraft_commands: Annotated[
        Words,
        About(
            "The commands that the agent may run. `data get` allows only that form of `data`.",
            "允许执行的命令。`data get` 表示只允许 `data` 的这一种用法。",
        ),
    ] = SAFE_COMMANDS
    minecraft_command_role: Annotated[
        Literal["member", "admin", "owner"],
        AnyCase,
        About(
            "For whom the agent runs commands and builds: `member`, `admin` (ops) or `owner`.",
            "谁可以让机器人执行命令和建造：`member`、`admin`（OP）或 `owner`。",
        ),
    ] = "admin"
    minecraft_data_tags: Annotated[
        bool,
        About(
            "Allow `{...}` in commands. A sign or a book can then carry any other command.",
            "允许命令中出现 `{...}`。开启后，告示牌或书可以夹带任意命令。",
        ),
    ] = False

    @property
    def all_minecraft_servers(self) -> dict[str, MinecraftServer]:
        if not (self.minecraft_url or self.minecraft_token):
            return self.minecraft_servers
        first = MinecraftServer(
            url=self.minecraft_url,
            token=self.minecraft_token,
            rcon=self.minecraft_rcon,
            rcon_password=self.minecraft_rcon_password,
        )
        return {self.minecraft_name: first, **self.minecraft_servers}
