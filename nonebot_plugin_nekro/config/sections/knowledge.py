from typing import Annotated

from pydantic import Field

from ..fields import About, Count, Section


class KnowledgeSettings(Section):
    """Knowledge base and stickers / 知识库与表情包"""

    max_passages: Annotated[
        Count,
        Field(ge=1),
        About(
            "Passages, of up to 800 characters, in one chat's knowledge base or the shared one.",
            "单个会话的知识库（或共享知识库）的片段上限，每段最多 800 字。",
            "global",
        ),
    ] = 5000
    max_stickers: Annotated[
        Count,
        Field(ge=1),
        About(
            "Stickers of one chat, or shared ones.",
            "单个会话的表情包（或共享表情包）数量上限。",
            "global",
        ),
    ] = 200
    share_stickers: Annotated[
        bool,
        About(
            "Stickers saved from now on can be sent in every chat, wherever they came from.",
            "此后收藏的表情包，无论来自哪个会话，都可以在所有会话中发送。",
            "global",
        ),
    ] = False
