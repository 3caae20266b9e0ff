from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from ..fields import About, Count, Section, WebAddress
from .models import ApiKey


def _site(url: str) -> str:
    # People paste the address of a search.
    return url.partition("?")[0].rstrip("/").removesuffix("/search")


SearchSite = Annotated[WebAddress, AfterValidator(_site)]


class BuiltinSettings(Section):
    """Built-in plugins / 内置插件"""

    max_timers: Annotated[
        Count,
        Field(ge=1),
        About(
            "Timers in one chat. A member of a group may hold half of them.",
            "单个会话的定时任务上限，普通群成员最多占一半。",
        ),
    ] = 20
    min_repeat_minutes: Annotated[
        Count,
        Field(ge=1),
        About(
            "The shortest interval of a repeating timer, in minutes.",
            "重复定时任务的最短间隔（分钟）。",
        ),
    ] = 10
    searxng_url: Annotated[
        SearchSite,
        About(
            "A SearXNG server for web search, with its `json` format switched on.",
            "用于网页搜索的 SearXNG 地址，需开启 `json` 格式。",
            "global",
        ),
    ] = ""
    tavily_api_key: Annotated[
        ApiKey,
        About(
            "A Tavily key for web search, used if SearXNG is unset or fails.",
            "用于网页搜索的 Tavily 密钥，未配置 SearXNG 或其失败时使用。",
            "global",
            goes_to=("tavily_url",),
        ),
    ] = SecretStr("")
    tavily_url: Annotated[
        SearchSite, About("The address of Tavily's API.", "Tavily 接口地址。", "global")
    ] = "https://api.tavily.com"
