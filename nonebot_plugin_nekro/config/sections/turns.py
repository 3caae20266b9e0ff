from typing import Annotated

from pydantic import Field

from ..fields import About, Count, Section


class TurnSettings(Section):
    """Turns and persona / 回合与人设"""

    persona: Annotated[
        str,
        Field(min_length=1, max_length=64),
        About(
            "The persona's name. If one is stored under this name, its text is used.",
            "人设的名字。若已保存同名人设，则使用其内容。",
        ),
    ] = "Nekro"
    persona_prompt: Annotated[
        str,
        About("The persona's text, when none is stored.", "未保存同名人设时使用的人设内容。"),
    ] = "A friendly, capable member of the chat. You keep messages short and natural."
    debounce_seconds: Annotated[
        float,
        Field(ge=0),
        About(
            "How long to wait for the asker to finish; 0 starts a turn at once.",
            "等待提问者说完的秒数，0 为立即回答。",
        ),
    ] = 1
    debounce_max_seconds: Annotated[
        float, Field(ge=0), About("The longest such wait.", "上述等待的最长秒数。")
    ] = 6
    max_concurrent_turns: Annotated[
        Count,
        Field(ge=1),
        About("Turns running at once, over all chats.", "所有会话同时进行的回合数。", "start"),
    ] = 16
    turns_per_minute: Annotated[
        Count,
        Field(ge=0),
        About(
            "The loop breaker: turns a minute in one chat. One sender gets three times as many "
            "in ten minutes. 0 is no limit.",
            "防循环：单个会话每分钟的回合数；单个发送者十分钟内为其三倍。0 为不限。",
        ),
    ] = 12
    turn_timeout: Annotated[
        float, Field(gt=0), About("Seconds for one whole turn.", "单个回合的总时限（秒）。")
    ] = 600
    max_rounds: Annotated[
        Count, Field(ge=1), About("Model answers in one turn.", "单个回合最多调用模型的次数。")
    ] = 5
    max_sends: Annotated[
        Count, Field(ge=1), About("Messages sent in one turn.", "单个回合最多发送的消息数。")
    ] = 10
    history_tokens: Annotated[
        Count,
        Field(ge=100),
        About("Tokens of chat history in a prompt.", "提示词中聊天记录的 token 预算。"),
    ] = 3000
    max_images: Annotated[
        Count, Field(ge=0), About("Images shown to the model in a turn.", "单个回合的图片数上限。")
    ] = 3
