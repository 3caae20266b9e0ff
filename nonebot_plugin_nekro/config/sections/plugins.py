from typing import Annotated

from pydantic import Field, SecretStr

from ..fields import About, Count, Section, Words


class PluginSettings(Section):
    """Plugins / 插件"""

    plugin_dirs: Annotated[
        Words,
        About(
            "Folders whose children are plugins, loaded and enabled.",
            "插件目录，其中每个文件或文件夹都作为插件加载并启用。",
            "start",
        ),
    ] = ()
    plugins: Annotated[
        Words,
        About(
            "Plugins to switch on, or with a minus off: `moderation,-web`. The last entry wins.",
            "要启用的插件，加减号表示停用，如 `moderation,-web`。以最后一项为准。",
            adds=True,
        ),
    ] = ()
    plugins_declined: Annotated[
        Words,
        About("Plugins that a chat's admins switched off.", "会话管理员自行停用的插件。"),
    ] = ()
    plugin_timeout: Annotated[
        float,
        Field(gt=0),
        About("Seconds for one method call or command.", "单次方法调用或命令的时限（秒）。"),
    ] = 300
    plugin_hook_timeout: Annotated[
        float,
        Field(gt=0),
        About(
            "Seconds for a hook that a message or a turn waits for.",
            "消息或回合等待单个插件钩子的时限（秒）。",
            "global",
        ),
    ] = 5
    plugin_token: Annotated[
        SecretStr | None,
        About(
            "The token for plugins' routes and webhooks. While unset, only public ones answer.",
            "插件路由和 Webhook 的访问令牌。未设置时只有公开的接口可用。",
            "global",
        ),
    ] = None
    method_chars: Annotated[
        Count,
        Field(ge=500),
        About(
            "Characters of the prompt for methods. Past that they are summarised.",
            "提示词中方法说明的字符预算，超出后改为摘要。",
        ),
    ] = 9000
    approval_seconds: Annotated[
        float,
        Field(gt=0),
        About("How long a call waits for `/nekro approve`.", "调用等待 `/nekro approve` 的秒数。"),
    ] = 120
    reach_chats: Annotated[
        Words,
        About(
            "Keys of other chats that turns here may reach; `*` is all.",
            "本会话的回合可以访问的其他会话，`*` 表示全部。",
        ),
    ] = ()
