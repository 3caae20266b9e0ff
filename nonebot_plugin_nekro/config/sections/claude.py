import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from ..fields import About, AnyCase, Count, Section, WebAddress
from .models import ApiKey, Price

ANTHROPIC = "https://api.anthropic.com"


def _root(url: str) -> str:
    """People paste it with or without the API's own path."""
    return re.sub(r"(/v1(/messages)?)?/*$", "", url, count=1) or ANTHROPIC


Place = Annotated[Path | None, BeforeValidator(lambda value: value or None)]


class ClaudeSettings(Section):
    """Claude Code"""

    claude_api_key: Annotated[
        ApiKey,
        About(
            "The key for Claude Code jobs, which are off without it. It never enters a jail.",
            "Claude Code 任务使用的密钥，未设置则不启用。密钥不会进入沙盒。",
            "global",
            goes_to=("claude_base_url",),
        ),
    ] = SecretStr("")
    claude_base_url: Annotated[
        WebAddress,
        AfterValidator(_root),
        About(
            "Anthropic's Messages API, or a provider that is compatible with it.",
            "Anthropic Messages API 或与其兼容的服务地址。",
            "global",
            vital=True,
        ),
    ] = ANTHROPIC
    claude_model: Annotated[
        str,
        About(
            "The one model that jobs use, by its full name; Claude Code chooses if unset.",
            "任务使用的唯一模型（完整名称）；未设置时由 Claude Code 选择。",
        ),
    ] = ""
    claude_input_price: Annotated[
        Price,
        About(
            "Its price for a million input tokens, for the dashboard.",
            "每百万输入 token 的价格，用于仪表盘。",
            "global",
        ),
    ] = None
    claude_cached_price: Annotated[
        Price,
        About(
            "The same for cached input; the input price if unset.",
            "每百万缓存命中 token 的价格，默认同输入价格。",
            "global",
        ),
    ] = None
    claude_output_price: Annotated[
        Price, About("The same for output.", "每百万输出 token 的价格。", "global")
    ] = None
    claude_access: Annotated[
        Literal["member", "admin", "owner", "off"],
        AnyCase,
        About(
            "Who may start a job: any `member`, an `admin`, an `owner`, or `off`.",
            "谁可以发起任务：`member` 所有成员，`admin` 管理员，`owner` 主人，`off` 关闭。",
            vital=True,
        ),
    ] = "admin"
    claude_job_tokens: Annotated[
        Count,
        Field(ge=0),
        About(
            "Tokens for one job, cached ones included; 0 is no limit. Daily budgets apply too.",
            "单个任务的 token 上限（含缓存命中），0 为不限。每日预算同样生效。",
        ),
    ] = 1_000_000
    claude_memory_mb: Annotated[
        Count,
        Field(ge=256),
        About("Memory for all of a job's processes, in MB.", "单个任务所有进程的内存上限（MB）。"),
    ] = 1024
    claude_jobs: Annotated[
        Count,
        Field(ge=1),
        About("Jobs at once; further ones wait.", "同时运行的任务数，超出的排队。", "start"),
    ] = 1
    claude_cli: Annotated[
        Place,
        About(
            "Claude Code's native Linux program; the one in the `claude` extra if unset.",
            "Claude Code 的 Linux 原生程序路径；默认使用 `claude` 可选依赖自带的。",
            "start",
        ),
    ] = None
    claude_folder: Annotated[
        Place,
        About(
            "Holds `CLAUDE.md`, `settings.json` and `skills/`; `claude` in the data folder if "
            "unset.",
            "存放 `CLAUDE.md`、`settings.json` 和 `skills/` 的目录；默认为数据目录下的 `claude`。",
            "start",
        ),
    ] = None
