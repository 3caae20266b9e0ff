"""What `nekro doctor` finds, short of calling the chat models."""

import asyncio
import time
from collections.abc import Awaitable

from pydantic import BaseModel

from ..chat.outcomes import Outcome
from ..config import GLOBAL
from ..errors import ModelError
from ..text import Language, Phrase
from .web import Agent

FRESH_SECONDS = 60
PATIENCE_SECONDS = 20

TOPICS = {
    "model": Phrase("Models", "模型"),
    "sandbox": Phrase("Sandbox", "沙盒"),
    "database": Phrase("Database", "数据库"),
    "platform": Phrase("Platforms", "平台"),
    "mcp": Phrase("MCP", "MCP"),
    "memory": Phrase("Memory", "记忆"),
    "plugins": Phrase("Plugins", "插件"),
}


class Check(BaseModel):
    topic: str
    title: str
    ok: bool
    text: str


class Health:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._lock = asyncio.Lock()
        self._found: list[tuple[str, bool, str]] = []
        self._fresh_until = 0.0

    async def checks(self, language: Language, *, fresh: bool = False) -> list[Check]:
        """The faults first."""
        agent = self._agent
        found = [("model", *self._models(language)), ("sandbox", *await self._sandbox(language))]
        if agent.writer.failure:
            found.append(("database", False, repr(agent.writer.failure)))
        found += await self._parts(fresh)
        return [
            Check(
                topic=topic,
                title=TOPICS.get(topic, Phrase(topic.title(), topic)).say(language),
                ok=ok,
                text=agent.config.redact(text.say(language) if isinstance(text, Phrase) else text),
            )
            for topic, ok, text in sorted(found, key=lambda each: each[1])
        ]

    def _models(self, language: Language) -> tuple[bool, str]:
        try:
            endpoints = self._agent.models.endpoints(GLOBAL)
        except ModelError as error:
            return False, str(error)
        if alert := self._agent.alerts.active.get(Outcome.MODEL_FAILED):
            return False, alert.say(language)
        return True, " → ".join(endpoint.model for endpoint in endpoints.values())

    async def _sandbox(self, language: Language) -> tuple[bool, str]:
        status = await self._agent.sandbox.status()
        name = status.backend
        if name is None:
            return False, " ".join(status.problems) or Outcome.SANDBOX_FAILED.phrase.say(language)
        return True, Phrase(f"{name} passed its self-test", f"{name} 已通过自检").say(language)

    async def _parts(self, fresh: bool) -> list[tuple[str, bool, str]]:
        # Some of these ask a remote service, so opening the dashboard again does not repeat them.
        async with self._lock:
            if fresh or time.monotonic() > self._fresh_until:
                each = (_examine(part.topic, part.examine()) for part in self._agent.parts)
                self._found = [found for part in await asyncio.gather(*each) for found in part]
                self._fresh_until = time.monotonic() + FRESH_SECONDS
        return self._found


async def _examine(
    topic: str, examining: Awaitable[list[tuple[bool, str]]]
) -> list[tuple[str, bool, str]]:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return [(topic, ok, text) for ok, text in await examining]
    except Exception as error:
        return [(topic, False, f"The check did not finish: {error!r}")]
