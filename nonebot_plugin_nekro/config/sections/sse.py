from typing import Annotated

from pydantic import Field, SecretStr

from ..fields import About, Section


class SseSettings(Section):
    """SSE"""

    sse_key: Annotated[
        SecretStr | None,
        About(
            "The access key of SSE clients; SSE is off if unset. Use letters and digits.",
            "SSE 客户端的访问密钥，不设置则不启用 SSE。请使用字母和数字。",
            "start",
        ),
    ] = None
    sse_response_seconds: Annotated[
        float,
        Field(gt=0),
        About(
            "How long an SSE client has to confirm a message.",
            "等待 SSE 客户端确认消息的秒数。",
            "global",
        ),
    ] = 15
