from typing import Annotated

from pydantic import Field

from ..fields import About, Count, Section, Words


class MarketSettings(Section):
    """Market and plugin generator / 市场与插件生成器"""

    market_indexes: Annotated[
        Words,
        About(
            "The market's indexes: addresses of JSON files, git repositories or folders.",
            "市场的索引：JSON 文件的网址、git 仓库或本地文件夹。",
            "global",
        ),
    ] = ()
    generator_model: Annotated[
        str,
        About(
            "The endpoint that writes plugins; the chat model if unset.",
            "编写插件的模型端点；未设置时使用聊天模型。",
            "global",
        ),
    ] = ""
    generator_apply_model: Annotated[
        str,
        About(
            "A cheaper endpoint, to apply a change that does not match the file exactly.",
            "修改无法精确匹配文件时，用来应用修改的较便宜的模型端点。",
            "global",
        ),
    ] = ""
    generator_repairs: Annotated[
        Count,
        Field(ge=0, le=5),
        About(
            "How often a draft's errors go back to the model before you are asked.",
            "草稿出错时自动交回模型修复的次数。",
            "global",
        ),
    ] = 2
