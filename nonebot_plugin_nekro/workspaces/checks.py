"""What may be set in a workspace. Each function gives the value to store, or refuses."""

import re
import unicodedata

from ..errors import Refused
from ..text import storable
from .workspace import QUOTAS, BoundSecret

MAX_QUOTA = 10**12
MAX_INSTRUCTION_CHARS = 3000
MAX_VALUES = 50
MAX_VALUE_CHARS = 8000
# Shorter ones are not redacted, since that would mangle ordinary words.
MIN_SECRET_CHARS = 8

_RESERVED = re.compile(r"PATH|HOME|TZ|(PYTHON|LD_).*|.*_PROXY", re.IGNORECASE)


def plain_name(typed: str) -> str:
    """Capitals, full-width letters and quotes make no other name."""
    return unicodedata.normalize("NFKC", typed).strip().strip("\"'“”「」").casefold()


def checked_name(typed: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,39}", name := plain_name(typed)):
        raise Refused(
            "A name is 1 to 40 letters, digits, dots, dashes or underscores, without spaces.",
            "名称须为 1 到 40 个文字、数字、点、短横线或下划线，不能含空格。",
        )
    return name


def checked_instructions(text: str) -> str:
    if len(text := storable(text).replace("\r\n", "\n").strip()) > MAX_INSTRUCTION_CHARS:
        raise Refused(
            f"Instructions may have {MAX_INSTRUCTION_CHARS} characters.",
            f"指令最多 {MAX_INSTRUCTION_CHARS} 字。",
        )
    return text


def with_host(
    hosts: dict[str, BoundSecret], typed: str, bound: BoundSecret | None, secrets: dict[str, str]
) -> dict[str, BoundSecret]:
    """The hosts with one set, or with None removed."""
    host = plain_name(typed).removeprefix("https://").rstrip("/.")
    if bound is None:
        if host not in hosts:
            raise Refused("No secret is bound to that host.", "该主机没有绑定密钥。")
        return {key: old for key, old in hosts.items() if key != host}
    if len(host) > 200 or not re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+", host):
        raise Refused(
            "Give an HTTPS host such as api.github.com, without a port or a path.",
            "请填写 HTTPS 主机名，如 api.github.com，不带端口和路径。",
        )
    if not re.fullmatch(r"[A-Za-z0-9_-]{0,64}", bound["header"]):
        raise Refused("Give a header's name, such as X-Api-Key.", "请填写请求头名，如 X-Api-Key。")
    if bound["secret"] not in secrets:
        raise Refused("Set that secret first, and give its name.", "请先设置密钥，再填写其名称。")
    if not secrets[bound["secret"]].isprintable():
        raise Refused("A header takes only a secret of one line.", "请求头只能使用单行的密钥。")
    if len(changed := hosts | {host: bound}) > MAX_VALUES:
        raise Refused(f"There is room for {MAX_VALUES} hosts.", f"最多 {MAX_VALUES} 个主机。")
    return changed


def with_value(values: dict[str, str], name: str, value: str | None) -> dict[str, str]:
    """Variables or secrets with one set, or with None removed."""
    if value is None:
        if name not in values:
            raise Refused("Nothing of that name is set.", "没有设置过这个名称。")
        return {key: old for key, old in values.items() if key != name}
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name) or _RESERVED.fullmatch(name):
        raise Refused(
            "Use a name such as API_TOKEN, and none that the sandbox needs, such as PATH.",
            "名称须形如 API_TOKEN，且不能是 PATH 等沙盒保留的名称。",
        )
    changed = values | {name: storable(value.strip())}
    if len(changed) > MAX_VALUES or len(value) > MAX_VALUE_CHARS:
        raise Refused(
            f"There is room for {MAX_VALUES} values of {MAX_VALUE_CHARS} characters.",
            f"最多 {MAX_VALUES} 项，每项最多 {MAX_VALUE_CHARS} 个字符。",
        )
    return changed


def with_secret(secrets: dict[str, str], name: str, value: str | None) -> dict[str, str]:
    if value is not None and len(value.strip()) < MIN_SECRET_CHARS:
        raise Refused(
            f"A secret needs {MIN_SECRET_CHARS} characters, or it cannot be kept out of text.",
            f"密钥至少需要 {MIN_SECRET_CHARS} 个字符，否则无法在文本中隐藏。",
        )
    return with_value(secrets, name, value)


def with_quota(quotas: dict[str, int], name: str, value: int | None) -> dict[str, int]:
    if name not in QUOTAS or not (value is None or (name != "tokens") <= value <= MAX_QUOTA):
        raise Refused(
            "The quotas are disk (MB, from 1), tasks (from 1) and tokens (0 for no limit).",
            "配额有 disk（MB，至少 1）、tasks（至少 1）和 tokens（0 为不限）。",
        )
    return {key: each for key, each in (quotas | {name: value}).items() if each is not None}
