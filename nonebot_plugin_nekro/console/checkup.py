"""The findings about core services that the dashboard and `nekro doctor` share."""

import asyncio
from typing import TYPE_CHECKING

from ..chat.outcomes import Outcome
from ..sandbox.guest.toolbox import font_in
from ..text import Phrase

if TYPE_CHECKING:
    from ..app import App
    from ..app.part import Finding

FONTS = "/usr/share/fonts"
NO_FONT = Phrase(
    f"{FONTS} has no Chinese font, so charts cannot show Chinese. Install WenQuanYi or Noto Sans "
    "CJK, for example with `apt install fonts-wqy-microhei`.",
    f"{FONTS} 中没有中文字体，图表无法显示中文。请安装文泉驿或 Noto Sans CJK，"
    "例如 `apt install fonts-wqy-microhei`。",
)


async def examine_sandbox(app: "App", fonts: str = FONTS) -> list["Finding"]:
    status = await app.sandbox.status()
    if (name := status.backend) is None:
        return [(False, each) for each in status.problems] or [
            (False, Outcome.SANDBOX_FAILED.phrase)
        ]
    found: list[Finding] = [(True, Phrase(f"{name} passed its self-test", f"{name} 已通过自检"))]
    # Docker's image brings its own, and Monty draws nothing.
    if name == "bubblewrap" and not await asyncio.to_thread(font_in, fonts):
        found.append((False, NO_FONT))
    return [*found, *((True, problem) for problem in status.problems)]
