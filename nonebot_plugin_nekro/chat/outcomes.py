"""What became of an event, so that "why didn't it answer?" always has an answer."""

from enum import StrEnum
from typing import Self

from ..text import Phrase


class _Explained(StrEnum):
    """The value is stored; the phrase is shown."""

    phrase: Phrase

    def __new__(cls, value: str, en: str = "", zh: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.phrase = Phrase(en, zh)
        return member


class Trigger(_Explained):
    MENTION = "mention", "a mention", "被提及"
    PRIVATE = "private", "a private message", "私聊"
    NAME = "name", "the persona's name", "提到了人设名字"
    REGEX = "regex", "the trigger pattern", "匹配触发正则"
    CHANCE = "chance", "chance", "随机触发"
    NOTICE = "notice", "a notice", "通知事件"
    PLUGIN = "plugin", "a plugin", "插件触发"
    FORCED = "forced", "a plugin's message hook", "插件的消息钩子"

    @property
    def addressed(self) -> bool:
        """Someone is waiting for an answer."""
        return self not in (Trigger.CHANCE, Trigger.NOTICE, Trigger.PLUGIN)


class Outcome(_Explained):
    # Decided on arrival.
    NOT_ADDRESSED = "not_addressed", "It was not addressed to me.", "这条消息不是对我说的。"
    OWN = "own", "I sent it myself.", "这是我自己发的消息。"
    COMMAND = "command", "It was a /nekro command.", "这是一条 /nekro 命令。"
    CHAT_OFF = "chat_off", "I was switched off here.", "我当时在这里处于关闭状态。"
    OBSERVING = "observing", "I was only observing here.", "我当时在这里只旁听。"
    BLOCKED = "blocked", "The sender is blocked.", "发送者已被屏蔽。"
    FROM_BOT = "from_bot", "It came from another bot.", "它来自另一个机器人。"
    OTHER_PLUGIN = "other_plugin", "It was for another plugin.", "它由其他插件处理。"
    PLUGIN_HELD = "plugin_held", "A plugin kept me from answering.", "有插件阻止了回答。"
    PLUGIN_DROPPED = "plugin_dropped", "A plugin filtered it out.", "它被插件过滤了。"
    TOO_OLD = "too_old", "It arrived too late to answer.", "它送达得太晚了。"
    TOO_LONG = "too_long", "It was too long.", "它太长了。"
    # Decided by the scheduler.
    WAITING = "waiting", "It is waiting for its turn.", "正在排队。"
    RATE_LIMITED = "rate_limited", "Too many requests came too quickly.", "请求过于频繁。"
    OVERLOADED = "overloaded", "I was too busy to get to it.", "我太忙，没来得及处理。"
    RECALLED = "recalled", "It was recalled.", "它被撤回了。"
    # Decided by the turn.
    RUNNING = "running", "I am working on it.", "正在处理。"
    ANSWERED = "answered", "I answered it.", "我已回答。"
    ACTED = "acted", "I acted on it without a message.", "我已处理，但没有发消息。"
    SILENT = "silent", "The model chose to stay silent.", "模型选择了不回答。"
    UNREACHABLE = "unreachable", "I could not have sent a reply.", "我当时无法发送消息。"
    NO_MODEL = "no_model", "No model is set up yet.", "还没有配置模型。"
    OVER_BUDGET = "over_budget", "Today's token budget is used up.", "今天的 token 额度已用完。"
    MODEL_FAILED = "model_failed", "The model could not be reached.", "模型调用失败。"
    REFUSED = "refused", "The model's provider refused it.", "模型服务商拒绝了这个请求。"
    GAVE_UP = "gave_up", "The model did not get it to work.", "模型多次尝试后仍未成功。"
    SANDBOX_FAILED = "sandbox_failed", "The sandbox is not working.", "沙盒不可用。"
    SEND_FAILED = "send_failed", "The platform refused my reply.", "平台拒绝了我的回复。"
    SEND_UNKNOWN = "send_unknown", "My reply was not confirmed.", "回复已发出，但未得到确认。"
    TIMED_OUT = "timed_out", "It took too long.", "处理超时。"
    STOPPED = "stopped", "Someone stopped it.", "处理被手动停止。"
    INTERRUPTED = "interrupted", "The bot shut down meanwhile.", "处理期间机器人退出了。"
    CRASHED = "crashed", "I hit an internal error.", "发生了内部错误。"
