"""All settings as one model, and the check of a single value."""

import difflib
import json
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, SecretStr, TypeAdapter, ValidationError

from .fields import About, Section
from .masks import hidden_in, masked
from .reasons import WrongSetting, reason_of
from .sections.bilibili import BilibiliSettings
from .sections.builtin import BuiltinSettings
from .sections.chats import ChatSettings
from .sections.claude import ClaudeSettings
from .sections.console import ConsoleSettings
from .sections.email import EmailSettings
from .sections.knowledge import KnowledgeSettings
from .sections.market import MarketSettings
from .sections.mcp import McpSettings
from .sections.memory import MemorySettings
from .sections.minecraft import MinecraftSettings
from .sections.models import ModelSettings
from .sections.operations import OperationSettings
from .sections.platforms import PlatformSettings
from .sections.plugins import PluginSettings
from .sections.sandbox import SandboxSettings
from .sections.sse import SseSettings
from .sections.storage import StorageSettings
from .sections.tasks import TaskSettings
from .sections.turns import TurnSettings
from .sections.wechat import WeChatSettings
from .sections.workspaces import WorkspaceSettings


class Settings(
    ModelSettings,
    ChatSettings,
    TurnSettings,
    SandboxSettings,
    StorageSettings,
    PluginSettings,
    McpSettings,
    BuiltinSettings,
    MemorySettings,
    PlatformSettings,
    MinecraftSettings,
    BilibiliSettings,
    WeChatSettings,
    EmailSettings,
    SseSettings,
    WorkspaceSettings,
    TaskSettings,
    ClaudeSettings,
    KnowledgeSettings,
    ConsoleSettings,
    MarketSettings,
    OperationSettings,
):
    model_config = ConfigDict(alias_generator=lambda name: f"nekro_{name}", validate_by_name=True)

    @classmethod
    def sections(cls) -> list[type[Section]]:
        return [base for base in cls.__bases__ if issubclass(base, Section)]


def canonical(name: str) -> str:
    """The field behind `NEKRO_MODEL`, `model` or `chat-mode`."""
    field = name.lower().replace("-", "_").removeprefix("nekro_")
    if field in Settings.model_fields:
        return field
    close = difflib.get_close_matches(field, Settings.model_fields, n=1)
    if not close:
        en, zh = "`nekro settings` lists them.", "`nekro settings` 可列出全部设置。"
    else:
        meant = f"NEKRO_{close[0].upper()}"
        en, zh = f"Did you mean {meant}?", f"是不是想写 {meant}？"
    raise WrongSetting(field, f"is not a setting. {en}", f"不是设置项。{zh}")


def about(name: str) -> About:
    return next(item for item in Settings.model_fields[name].metadata if isinstance(item, About))


def parse(name: str, value: object) -> Any:
    """The typed value of one setting. The error never repeats the value, which may be secret."""
    try:
        return _adapter(name).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        place, (en, zh) = ".".join(map(str, first["loc"])), reason_of(first)
        at, within = (f" at {place}", f"的 {place} ") if place else ("", "")
        raise WrongSetting(name, f"is wrong{at}: {en}.", f"{within}填写有误：{zh}。") from None


@cache
def is_secret(name: str) -> bool:
    """Whether a value of this setting can hold a secret."""
    return "writeOnly" in str(_adapter(name).json_schema())


def secrets_in(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, str):
        yield from hidden_in(value)
    elif isinstance(value, BaseModel):
        yield from secrets_in(vars(value))
        yield from hidden_in(vars(value))
    elif isinstance(value, dict | tuple | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from secrets_in(item)


def show(name: str, value: object) -> str:
    """A value as one would type it, with secrets masked."""
    plain = masked(_adapter(name).dump_python(value, mode="json"))
    if isinstance(plain, list) and all(isinstance(item, str) for item in plain):
        return ",".join(plain)
    if plain is None or isinstance(plain, str):
        return plain or ""
    return json.dumps(plain, ensure_ascii=False, separators=(",", ":")).removesuffix(".0")


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    field = Settings.model_fields[name]
    shape: Any = Annotated[(field.annotation, *field.metadata)]
    config = ConfigDict(**Section.model_config)
    return TypeAdapter(shape, config=config)
