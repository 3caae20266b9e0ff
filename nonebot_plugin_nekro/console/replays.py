"""Runs one replay at a time, and keeps the latest for their turns' pages."""

import asyncio
import time
from dataclasses import dataclass

from ..agent.prompt import Message
from ..agent.records import Round
from ..agent.replay import Replay
from ..agent.runner import outcome_of
from ..chat.outcomes import Outcome
from ..errors import NekroError
from ..storage.models.chats import MessageRow
from ..storage.models.turns import TurnRow
from .web import Agent, Problem

KEPT = 10


@dataclass(frozen=True)
class Replayed:
    model: str
    persona: str
    outcome: Outcome
    detail: str
    milliseconds: int
    prompt: list[Message]
    rounds: list[Round]
    files_left_out: bool
    """The workspace was too large to be copied whole."""


class Replays:
    def __init__(self, agent: Agent) -> None:
        self.latest: dict[int, Replayed] = {}
        self._agent = agent
        self._lock = asyncio.Lock()

    async def run(self, record: TurnRow, model: str, persona: str) -> Replayed:
        """An empty `model` or `persona` is the chat's own."""
        agent = self._agent
        chat = await agent.chats.open(record.chat_key)
        settings = chat.settings
        model, persona = model or settings.chat_model, persona or settings.persona
        if not record.prompt:
            raise Problem("This turn has no prompt to replay.", "该回合没有可重放的提示词。")
        if model not in settings.endpoints:
            raise Problem("There is no such model.", "没有这个模型。", field="model")
        if persona != settings.persona and persona not in agent.personas.stored:
            raise Problem("There is no such persona.", "没有这个人设。", field="persona")
        asked = await MessageRow.filter(id__in=record.message_ids).order_by("id")
        if self._lock.locked():
            raise Problem("Another replay is running.", "另一个重放正在进行。", status=409)

        replay = Replay(agent.runner.means, chat, asked, record, model=model, persona=persona)
        started, detail = time.monotonic(), ""
        try:
            async with self._lock, asyncio.timeout(settings.turn_timeout):
                outcome = await replay.rehearse(agent.data.scratch)
        except (NekroError, TimeoutError) as error:
            outcome = outcome_of(error)
            detail = agent.config.redact(str(error))
        self.latest.pop(record.id, None)
        self.latest[record.id] = replayed = Replayed(
            model=model,
            persona=persona,
            outcome=outcome,
            detail=detail,
            milliseconds=int((time.monotonic() - started) * 1000),
            prompt=replay.messages[:2],
            rounds=replay.rounds,
            files_left_out=replay.files_left_out,
        )
        if len(self.latest) > KEPT:
            del self.latest[next(iter(self.latest))]
        return replayed
