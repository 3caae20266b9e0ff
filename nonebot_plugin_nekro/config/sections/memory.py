from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from ..fields import About, Count, Section, WebAddress
from .models import ApiKey


def _base(url: str) -> str:
    return url.rstrip("/").removesuffix("/embeddings").removesuffix("/rerank")


BaseUrl = Annotated[WebAddress, AfterValidator(_base)]


class MemorySettings(Section):
    """Memory / 记忆"""

    memory_tokens: Annotated[
        Count,
        Field(ge=0, le=1000),
        About("Tokens of recalled items in a prompt.", "提示词中回忆内容的 token 预算。"),
    ] = 400
    memory_deadline: Annotated[
        float,
        Field(gt=0, le=4),
        About(
            "Seconds for which recall may delay a reply.", "回忆最多让回复延迟的秒数。", "global"
        ),
    ] = 1.5
    memory_model: Annotated[
        str,
        About(
            "The endpoint that distils; the chat's own if unset.",
            "用于提炼记忆的模型；默认与会话相同。",
        ),
    ] = ""
    memory_daily_tokens: Annotated[
        Count,
        Field(ge=0),
        About(
            "Tokens a day for distilling, over all chats; 0 turns distilling off.",
            "每天用于提炼记忆的 token 上限（全部会话合计），0 为不提炼。",
            "global",
        ),
    ] = 100_000
    memory_retention_days: Annotated[
        float,
        Field(ge=0),
        About(
            "Days for which a distilled memory is kept at most; 0 is until it fades.",
            "提炼出的记忆最多保留的天数，0 为保留到自然淡忘。",
        ),
    ] = 0
    embedding_model: Annotated[
        str,
        About(
            "An embedding model's name at its provider, or `local` or `local:NAME` to run one "
            "here. Unset, recall goes by keywords.",
            "向量模型的名称；填 `local` 或 `local:名称` 则在本机运行。不设置则只用关键词检索。",
            "global",
        ),
    ] = ""
    embedding_base_url: Annotated[
        BaseUrl,
        About(
            "Its OpenAI-compatible address, if not the default model's.",
            "向量模型的 OpenAI 兼容地址；默认与默认模型相同。",
            "global",
        ),
    ] = ""
    embedding_api_key: Annotated[
        ApiKey,
        About(
            "The key for that address.",
            "该地址的接口密钥。",
            "global",
            goes_to=("embedding_base_url", "model_base_url"),
        ),
    ] = SecretStr("")
    embedding_dimensions: Annotated[
        Annotated[Count, Field(gt=0)] | None,
        About("The size of its vectors; sent only if set.", "向量维度，设置后才发送。", "global"),
    ] = None
    rerank_model: Annotated[
        str,
        About(
            "A reranking model at the embedding address, or `local:NAME`.",
            "重排模型的名称（使用向量模型的地址），或 `local:名称`。",
            "global",
        ),
    ] = ""
    embedded_messages: Annotated[
        Count,
        Field(ge=0),
        About(
            "How many of the latest messages have vectors in the embedded Qdrant.",
            "内置 Qdrant 中保留向量的最新消息条数。",
            "global",
        ),
    ] = 10_000
    qdrant_url: Annotated[
        WebAddress,
        About(
            "A Qdrant server; embedded in the data folder if unset.",
            "Qdrant 服务器地址；默认使用数据目录中的内置 Qdrant。",
            "start",
        ),
    ] = ""
    qdrant_api_key: Annotated[
        ApiKey, About("Its API key, if it needs one.", "Qdrant 的密钥（如需要）。", "start")
    ] = SecretStr("")
