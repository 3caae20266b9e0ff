import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from ..fields import About, Count, Listed, Section
from ..reasons import Invalid

LEVELS = ("member", "confirm", "admin", "owner", "off")


def _rule(text: str) -> str:
    found = re.fullmatch(rf"\s*([^=＝]+?)\s*[=＝]\s*({'|'.join(LEVELS)})\s*", text, re.I)
    if not found:
        raise Invalid(
            f"write SERVER=LEVEL or SERVER__TOOL=LEVEL, with {', '.join(LEVELS)}",
            f"请写成 服务器=级别 或 服务器__工具=级别，级别有 {'、'.join(LEVELS)}",
        )
    return f"{found[1]}={found[2].lower()}"


class McpSettings(Section):
    """MCP"""

    mcp_config: Annotated[
        Path | None,
        BeforeValidator(lambda value: value or None),
        About(
            "A JSON file of `mcpServers`; `mcp.json` in the data folder if unset.",
            "`mcpServers` 格式的 JSON 文件；默认为数据目录下的 `mcp.json`。",
            "start",
        ),
    ] = None
    mcp_access: Annotated[
        tuple[Annotated[str, AfterValidator(_rule)], ...],
        Listed,
        About(
            "Who may use what, such as `github=admin,files__delete*=off`.",
            "MCP 服务器与工具的权限，例如 `github=admin,files__delete*=off`。",
            vital=True,
            adds=True,
        ),
    ] = ()
    mcp_timeout: Annotated[
        float, Field(gt=0), About("Seconds for one tool call.", "单次工具调用的时限（秒）。")
    ] = 60
    mcp_connect_timeout: Annotated[
        float,
        Field(gt=0),
        About(
            "Seconds for a server to start, including what `npx` or `uvx` downloads.",
            "服务器启动的时限（秒），包括 `npx`、`uvx` 的下载时间。",
            "global",
        ),
    ] = 120
    mcp_wait_seconds: Annotated[
        float,
        Field(ge=0),
        About(
            "For how long after a server is first started turns wait for its tools.",
            "服务器首次启动后，回合等待其工具就绪的最长秒数。",
            "global",
        ),
    ] = 15
    mcp_result_chars: Annotated[
        Count,
        Field(ge=1000, le=1_000_000),
        About("A longer result becomes a file.", "超过此字符数的结果会保存为文件。"),
    ] = 100_000
