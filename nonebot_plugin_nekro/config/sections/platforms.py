import re
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from ..fields import About, Section, WebAddress
from ..reasons import Invalid
from .addresses import Proxy


def _token(token: SecretStr) -> SecretStr:
    # The prefixes are those of Discord's header and of Telegram's URL.
    text = re.sub(r"^(Bot |bot(?=\d+:))", "", token.get_secret_value().replace("：", ":"))
    if not text.isascii() or any(mark.isspace() or mark in "/?#" for mark in text):
        raise Invalid(
            "it must be the token alone, with no spaces or other text",
            "只填 token 本身，不要带空格或其他文字",
        )
    return SecretStr(text)


def _without_bot(url: str) -> str:
    """Other bot programs want the server's address with `/bot` at its end."""
    return re.sub(r"(?<!/)/bot/?$", "", url)


Token = Annotated[SecretStr, AfterValidator(_token)]


class PlatformSettings(Section):
    """Platforms / 平台"""

    public_url: Annotated[
        WebAddress,
        About(
            "Where people reach this bot's server. A file that a platform cannot carry is then "
            "sent as a link.",
            "外部访问本机器人的地址。设置后，平台无法发送的文件会改为发送链接。",
            "global",
        ),
    ] = ""
    link_hours: Annotated[
        float,
        Field(gt=0),
        About("Hours for which such a link works.", "文件链接的有效小时数。", "global"),
    ] = 24
    discord_token: Annotated[
        Token | None, About("The Discord bot's token.", "Discord 机器人的 token。", "start")
    ] = None
    discord_api_url: Annotated[
        WebAddress,
        About(
            "In place of `https://discord.com/api/v10`.",
            "用于替代 `https://discord.com/api/v10`。",
            "start",
        ),
    ] = ""
    telegram_token: Annotated[
        Token | None, About("The token from @BotFather.", "@BotFather 给出的 token。", "start")
    ] = None
    telegram_api_url: Annotated[
        WebAddress,
        AfterValidator(_without_bot),
        About("The Bot API server.", "Bot API 服务器地址。", "start"),
    ] = "https://api.telegram.org"
    platform_proxy: Annotated[
        Proxy | None,
        About(
            "An HTTP proxy for Discord and Telegram, such as `http://127.0.0.1:7890`.",
            "Discord 和 Telegram 使用的 HTTP 代理，例如 `http://127.0.0.1:7890`。",
            "start",
        ),
    ] = None
