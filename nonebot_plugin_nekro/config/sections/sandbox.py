from typing import Annotated, Literal

from pydantic import Field

from ..fields import About, AnyCase, Section


class SandboxSettings(Section):
    """Sandbox"""

    sandbox: Annotated[
        Literal["auto", "bubblewrap"],
        AnyCase,
        About("The backend; `auto` takes the first that works.", "沙盒后端。", "start"),
    ] = "auto"
    sandbox_timeout: Annotated[
        float, Field(gt=0), About("Seconds for one run.", "单次运行的时限（秒）。")
    ] = 60
