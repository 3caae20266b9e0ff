"""Commands that only tell: the state, the tokens used, and what became of a message."""

from dataclasses import dataclass

from ..agent.records import Records
from ..agent.scheduler import Scheduler
from ..chat.events import Kind, Role
from ..chat.outcomes import Outcome, Trigger
from ..llm import Ledger, Usage
from ..sandbox import Sandbox
from ..storage.models.chats import MessageRow
from ..text import Phrase
from .control import MODES
from .dispatch import Request, Verb, lines


@dataclass(frozen=True)
class Reports:
    scheduler: Scheduler
    records: Records
    ledger: Ledger
    sandbox: Sandbox

    def verbs(self) -> list[Verb]:
        why = Phrase(
            "what became of your last message, or of the one you quote",
            "查看你上一条（或引用的）消息的处理结果",
        )
        return [
            Verb(Phrase("status", "状态"), Phrase("the state here", "当前状态"), self._status),
            Verb(Phrase("usage", "用量"), Phrase("today's tokens", "今日 token 用量"), self._usage),
            Verb(Phrase("why", "为什么"), why, self._why),
        ]

    async def _status(self, request: Request) -> Phrase:
        chat, settings = request.chat, request.chat.settings
        endpoint = settings.endpoints.get(settings.chat_model)
        model = f"{settings.chat_model} ({endpoint.model})" if endpoint else None
        backend = (await self.sandbox.status()).backend
        told = [
            MODES[settings.chat_mode],
            Phrase(f"Chat: {chat.key}", f"会话：{chat.key}"),
            Phrase(f"Persona: {settings.persona}", f"人设：{settings.persona}"),
            Phrase(f"Model: {model or 'not set up'}", f"模型：{model or '未配置'}"),
            Phrase(f"Sandbox: {backend or 'not working'}", f"沙盒：{backend or '不可用'}"),
        ]
        if self.scheduler.askers(chat):
            told.append(Outcome.RUNNING.phrase)
        return lines(told)

    async def _usage(self, request: Request) -> Phrase:
        settings = request.chat.settings
        here = self.ledger.today(request.chat.key)
        told = [_spent(Phrase("This chat", "本会话"), here, settings.chat_daily_tokens)]
        if request.role >= Role.OWNER:
            told.append(
                _spent(Phrase("All chats", "全部会话"), self.ledger.today(), settings.daily_tokens)
            )
        return lines(told)

    async def _why(self, request: Request) -> Phrase:
        row = await _meant(request)
        if row is None:
            return Phrase("I have not received that message.", "我没有收到那条消息。")
        told = [Outcome(row.outcome).phrase]
        turn = await self.records.get(row.turn_id) if row.turn_id else None
        if turn and turn.outcome != Outcome.RUNNING:
            trigger, seconds = Trigger(turn.trigger).phrase, turn.milliseconds / 1000
            rounds, tokens = len(turn.rounds), turn.prompt_tokens + turn.completion_tokens
            told.append(
                Phrase(
                    f"Turn {turn.id}, started by {trigger.en}: "
                    f"{rounds} round(s), {tokens} tokens, {seconds:.1f} s.",
                    f"回合 {turn.id}（{trigger.zh}）："
                    f"{rounds} 轮，{tokens} token，{seconds:.1f} 秒。",
                )
            )
            # Errors never reach a group.
            confidential = request.role >= Role.OWNER and request.chat.address.private
            if turn.detail and (confidential or turn.outcome == Outcome.UNREACHABLE):
                told.append(Phrase(turn.detail, turn.detail))
        return lines(told)


async def _meant(request: Request) -> MessageRow | None:
    chat, event = request.chat, request.event
    if event.quote:
        return await chat.find(event.address.account, event.quote.message_id)
    said = {"kind": Kind.MESSAGE.value, "outcome__not": Outcome.COMMAND.value}
    return await chat.latest(sender_id=event.sender.id, **said) or await chat.latest(**said)


def _spent(who: Phrase, usage: Usage, limit: int) -> Phrase:
    amount = f"{'≈' if usage.estimated else ''}{usage.total:,}" + (f" / {limit:,}" if limit else "")
    return Phrase(
        f"{who.en} today: {amount} tokens ({usage.cached:,} cached)",
        f"{who.zh}今日：{amount} token（缓存命中 {usage.cached:,}）",
    )
