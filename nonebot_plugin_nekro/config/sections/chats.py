from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import regex
from pydantic import AfterValidator, BeforeValidator, Field
from tzlocal import get_localzone

from ...text import Language
from ..fields import About, AnyCase, Count, Section, Words
from ..reasons import Invalid

ChatMode = Literal["active", "observe", "off"]


def _pattern(value: str) -> str:
    try:
        regex.compile(value)
    except regex.error as error:
        raise Invalid(
            f"it is not a regular expression ({error})", f"不是有效的正则表达式（{error}）"
        ) from None
    return value


def _zone(name: str) -> str:
    try:
        return name and ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise Invalid(
            "it must name a time zone, such as Asia/Shanghai", "必须是时区名称，例如 Asia/Shanghai"
        ) from None


def _language(value: object) -> str:
    return str(value).lower().replace("_", "-").partition("-")[0]


class ChatSettings(Section):
    """Chats and triggers / 会话与触发"""

    chat_mode: Annotated[
        ChatMode,
        AnyCase,
        About(
            "`active` answers, `observe` only keeps history, `off` keeps nothing that is said.",
            "`active` 回答，`observe` 只记录，`off` 不保存任何内容。",
            vital=True,
        ),
    ] = "active"
    chat_mode_ceiling: Annotated[
        ChatMode | None,
        AnyCase,
        About(
            "The highest mode that a chat's admins may choose; `NEKRO_CHAT_MODE` if unset. An "
            "owner's `/nekro on`, `observe` or `off` sets it.",
            "群管理员可选择的最高模式，默认同 `NEKRO_CHAT_MODE`。主人用命令切换模式时会一并设置。",
        ),
    ] = None
    language: Annotated[
        Language,
        BeforeValidator(_language),
        About("The language of commands and notices: `zh` or `en`.", "命令和提示的语言。"),
    ] = "zh"
    timezone: Annotated[
        str,
        AfterValidator(_zone),
        About(
            "The time zone, such as `Asia/Shanghai`; the machine's if unset.",
            "时区，例如 `Asia/Shanghai`；默认使用本机时区。",
        ),
    ] = ""
    trigger_on_name: Annotated[
        bool,
        About("Answer messages that contain the persona's name.", "消息包含人设名字时回答。"),
    ] = True
    trigger_regex: Annotated[
        str,
        AfterValidator(_pattern),
        About("Answer messages in which this pattern is found.", "消息匹配此正则时回答。"),
    ] = ""
    trigger_chance: Annotated[
        float,
        Field(ge=0, le=1),
        About("The chance, 0 to 1, of joining in unasked.", "随机插话的概率（0 到 1）。"),
    ] = 0
    trigger_notices: Annotated[
        Words,
        About(
            "Notices that start a turn, such as `poke` (of the bot), `join` and `leave`.",
            "触发回答的通知，例如 `poke`（戳机器人）、`join`、`leave`。",
        ),
    ] = ("poke",)
    ignore_prefixes: Annotated[
        Words | None,
        About(
            "Prefixes of other plugins' commands; NoneBot's `COMMAND_START` if unset.",
            "其他插件的命令前缀；默认取 NoneBot 的 `COMMAND_START`。",
        ),
    ] = None
    yield_to_plugins: Annotated[
        bool,
        About(
            "Keep quiet when another NoneBot plugin answered or blocked the message.",
            "其他 NoneBot 插件已回复或拦截消息时保持沉默。",
        ),
    ] = True
    blocked_users: Annotated[
        Words, About("Ids of people whose messages are dropped.", "被屏蔽的用户 ID。", adds=True)
    ] = ()
    known_bots: Annotated[
        Words,
        About(
            "Ids of other bots: read, but never answered.",
            "其他机器人的 ID：只记录，不回答。",
            adds=True,
        ),
    ] = ()
    max_message_age: Annotated[
        float,
        Field(ge=0),
        About(
            "Seconds after which a message is too old to answer; 0 is no limit.",
            "消息超过此秒数后不再回答，0 为不限。",
        ),
    ] = 300
    max_message_chars: Annotated[
        Count,
        Field(ge=100),
        About(
            "The longest message taken in or sent. A longer one is refused.",
            "收发消息的最大字数，超出则拒绝。",
        ),
    ] = 12_000
    max_file_mb: Annotated[
        float,
        Field(gt=0),
        About("The largest file taken in or sent.", "收发文件的大小上限（MB）。"),
    ] = 30
    uploads_mb: Annotated[
        float,
        Field(gt=0),
        About(
            "Room for one chat's received files; the oldest go first.",
            "每个会话保存收到文件的空间（MB），超出时先删最旧的。",
        ),
    ] = 200
    sends_per_minute: Annotated[
        Count,
        Field(ge=0),
        About(
            "Messages a minute to one chat, and five times that from one account; 0 is no limit.",
            "每分钟向单个会话发送的消息数（单个账号为其五倍），0 为不限。",
        ),
    ] = 20

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone) if self.timezone else get_localzone()

    @property
    def max_file_bytes(self) -> int:
        return int(self.max_file_mb * 2**20)
