import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from ..fields import About, Count, Section, WebAddress, Words
from ..reasons import Invalid
from .addresses import SocketAddress


def _room(value: object) -> object:
    """People paste the room's link. The number in any other link is not a room's."""
    if not isinstance(value, str) or "/" not in value:
        return value
    if found := re.search(r"live\.bilibili\.com/(?:\w+/)?(\d+)", value):
        return found[1]
    raise Invalid(
        "it must be the room's number, or its link at live.bilibili.com",
        "必须是直播间号，或 live.bilibili.com 的直播间链接",
    )


def cookies_in(header: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in header.split(";"))
    return {name.split()[-1]: value.strip() for name, _, value in pairs if name.strip() and value}


def _cookie(cookie: SecretStr) -> SecretStr:
    text = cookie.get_secret_value().replace("；", ";").strip()
    if text and not {"SESSDATA", "bili_jct"} <= cookies_in(text).keys():
        raise Invalid(
            "it must hold both cookies, as in SESSDATA=...; bili_jct=...",
            "必须包含两个 Cookie：SESSDATA=...; bili_jct=...",
        )
    if not (text.isascii() and text.isprintable()):
        raise Invalid(
            "it holds a character that no cookie has. Copy it again, in full",
            "含有 Cookie 中不会出现的字符，请重新完整复制",
        )
    return SecretStr(text)


def _long_enough(key: SecretStr) -> SecretStr:
    if 0 < len(key) < 12:
        raise Invalid("it must have at least 12 characters", "至少需要 12 个字符")
    return key


class BilibiliSettings(Section):
    """Bilibili Live / B 站直播"""

    bilibili_room: Annotated[
        int,
        BeforeValidator(_room),
        Field(ge=0),
        About(
            "The room's number or link, for the web route.", "直播间号或链接（网页接口）。", "start"
        ),
    ] = 0
    bilibili_cookie: Annotated[
        SecretStr,
        AfterValidator(_cookie),
        About(
            "The login that sends danmaku and sees viewers' ids: `SESSDATA=...; bili_jct=...`.",
            "用于发送弹幕、识别观众的登录 Cookie：`SESSDATA=...; bili_jct=...`。",
            "start",
        ),
    ] = SecretStr("")
    bilibili_code: Annotated[
        SecretStr,
        About(
            "The streamer's identity code. With it, events come from the open platform.",
            "主播身份码。填写后通过开放平台接收事件。",
            "start",
        ),
    ] = SecretStr("")
    bilibili_app_id: Annotated[
        int, Field(ge=0), About("The open platform's project id.", "开放平台的项目 ID。", "start")
    ] = 0
    bilibili_access_key: Annotated[
        SecretStr, About("Its `access_key_id`.", "开放平台的 `access_key_id`。", "start")
    ] = SecretStr("")
    bilibili_access_secret: Annotated[
        SecretStr, About("Its access key's secret.", "开放平台的 access key 密钥。", "start")
    ] = SecretStr("")
    bilibili_turn_seconds: Annotated[
        float,
        Field(ge=0),
        About("The least time from one turn to the next.", "两个回合之间的最短间隔（秒）。"),
    ] = 10
    bilibili_sample: Annotated[
        Count,
        Field(ge=1, le=16),
        About("Events picked for one turn.", "每个回合抽取的事件数。"),
    ] = 8
    bilibili_answer_all: Annotated[
        bool,
        About("Also answer danmaku that do not address the bot.", "也回答没有提到机器人的弹幕。"),
    ] = True
    bilibili_danmaku: Annotated[
        bool,
        About("Send replies as danmaku, when logged in.", "登录后以弹幕发送回复。"),
    ] = True
    bilibili_danmaku_chars: Annotated[
        Count,
        Field(ge=10),
        About("The longest danmaku that the account may send.", "账号可发送的弹幕字数上限。"),
    ] = 20
    bilibili_danmaku_seconds: Annotated[
        float, Field(ge=0), About("The pause between two danmaku.", "两条弹幕之间的间隔（秒）。")
    ] = 1.5
    bilibili_open_url: Annotated[
        WebAddress, About("The open platform's API.", "开放平台接口地址。", "start")
    ] = "https://live-open.biliapi.com"
    bilibili_site_url: Annotated[
        WebAddress, About("The site, which gives a device cookie.", "主站地址。", "start")
    ] = "https://www.bilibili.com"
    bilibili_api_url: Annotated[
        WebAddress, About("The account API.", "账号接口地址。", "start")
    ] = "https://api.bilibili.com"
    bilibili_live_url: Annotated[WebAddress, About("The live API.", "直播接口地址。", "start")] = (
        "https://api.live.bilibili.com"
    )
    stage_key: Annotated[
        SecretStr,
        AfterValidator(_long_enough),
        About(
            "Switches on the stage for OBS, at `/nekro/stage#KEY`. At least 12 characters.",
            "启用供 OBS 使用的舞台页面 `/nekro/stage#密钥`，至少 12 个字符。",
            "start",
        ),
    ] = SecretStr("")
    stage_speech: Annotated[
        bool,
        About(
            "Read every reply aloud on the stage, if `NEKRO_SPEECH_MODEL` is set.",
            "设置了 `NEKRO_SPEECH_MODEL` 时，在舞台上朗读每条回复。",
        ),
    ] = True
    vtube_url: Annotated[
        SocketAddress,
        About(
            "VTube Studio's API, such as `ws://127.0.0.1:8001`.",
            "VTube Studio 的 API 地址，例如 `ws://127.0.0.1:8001`。",
            "start",
        ),
    ] = ""
    vtube_hotkeys: Annotated[
        Words | None,
        About(
            "The hotkeys that the agent may press; those for animations and expressions if unset.",
            "允许触发的热键；默认只允许动画和表情类热键。",
            "global",
        ),
    ] = None
