from typing import Annotated

from pydantic import SecretStr

from ..fields import About, Section


class ConsoleSettings(Section):
    """Console / 控制台"""

    console: Annotated[
        bool,
        About("Serve the admin console at `/nekro/`.", "在 `/nekro/` 提供管理控制台。", "start"),
    ] = True
    admin_password: Annotated[
        SecretStr | None,
        About(
            "The console's password; generated and printed at start if unset.",
            "控制台密码；未设置时在启动时生成并打印。",
            "start",
        ),
    ] = None
