from typing import Annotated

from pydantic import Field, SecretStr

from ..fields import About, AsJson, Count, Section


class WorkspaceSettings(Section):
    """Workspaces / 工作区"""

    workspace_tasks: Annotated[
        Count,
        Field(ge=1),
        About(
            "Tasks that run at once in a workspace that has no quota of its own.",
            "单个工作区同时运行的任务数（未单独设置配额时）。",
            "global",
        ),
    ] = 3
    workspace_daily_tokens: Annotated[
        Count,
        Field(ge=0),
        About(
            "Tokens a day for all chats of such a workspace; `0` for no limit.",
            "单个工作区所有会话每天的 token 上限（未单独设置配额时）；`0` 为不限。",
            "global",
        ),
    ] = 0
    workspace_idle_minutes: Annotated[
        float,
        Field(gt=0),
        About(
            "Minutes without a turn or a task until a workspace's MCP servers are stopped.",
            "工作区闲置多少分钟后停止其 MCP 服务器。",
            "global",
        ),
    ] = 60
    workspace_secrets: Annotated[
        dict[str, SecretStr],
        AsJson,
        About(
            'Secrets that every workspace has besides its own, as `{"NAME": "value"}`.',
            '所有工作区共有的密钥，格式为 `{"NAME": "value"}`。',
        ),
    ] = {}
