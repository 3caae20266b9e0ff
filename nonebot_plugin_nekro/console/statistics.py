"""Turns, latency, tokens and cost: by day, by chat and by model."""

import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from tortoise.expressions import Q
from tortoise.functions import Count, Sum

from ..chat.outcomes import Outcome
from ..storage.models.turns import TurnRow, UsageRow
from .common import chat_names
from .messages import TROUBLE
from .web import Agent

MAX_DAYS = 90
TOP_CHATS = 8
SETTLED_SECONDS = 3600
SPENT = ("requests", "prompt_tokens", "completion_tokens", "cached_tokens")


@dataclass
class Figures:
    key: str = ""
    """The day, the chat's key or the endpoint's name."""
    name: str = ""
    turns: int = 0
    failed: int = 0
    milliseconds: int = 0
    """Of all the turns together."""
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    """At today's prices, for the endpoints that have them."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def add_turns(self, turns: int, failed: int, milliseconds: int) -> None:
        self.turns += turns
        self.failed += failed
        self.milliseconds += milliseconds

    def add_usage(self, spent: list[int], cost: float | None) -> None:
        for name, count in zip(SPENT, spent, strict=True):
            setattr(self, name, getattr(self, name) + count)
        if cost is not None:
            self.cost = (self.cost or 0) + cost


@dataclass
class Report:
    total: Figures
    days: list[Figures]
    chats: list[Figures]
    """Those that used the most tokens."""
    models: list[Figures]


class Statistics:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        # Turn records are large, so a day that is over is added up only once. By its first second.
        self._settled: dict[int, list[tuple[Any, ...]]] = {}

    async def report(self, days: int, chat: str = "", model: str = "") -> Report:
        """`model` narrows tokens and cost only, since one turn may use several."""
        await self._agent.writer.flush()
        today = datetime.now(self._agent.config.settings.zone).date()
        dates = [today - timedelta(back) for back in reversed(range(days))]
        total, by_day = Figures(), {str(day): Figures(str(day)) for day in dates}
        by_chat: defaultdict[str, Figures] = defaultdict(Figures)
        by_model: defaultdict[str, Figures] = defaultdict(Figures)

        for day in dates:
            for key, *counts in await self._turns(day):
                if chat in ("", key):
                    for figures in (total, by_day[str(day)], by_chat[key]):
                        figures.add_turns(*map(int, counts))

        wanted = {"chat_key": chat, "endpoint": model}
        usage = Q(day__in=list(by_day), **{name: value for name, value in wanted.items() if value})
        for key, endpoint, spent, cost in await self._usage(usage, "day"):
            for figures in (total, by_day[key], by_model[endpoint]):
                figures.add_usage(spent, cost)
        for key, _, spent, cost in await self._usage(usage, "chat_key"):
            by_chat[key].add_usage(spent, cost)

        chats = _ranked(by_chat)[:TOP_CHATS]
        names = await chat_names(figures.key for figures in chats)
        for figures in chats:
            figures.name = names[figures.key]
        return Report(total, list(by_day.values()), chats, _ranked(by_model))

    async def _turns(self, day: date) -> list[tuple[Any, ...]]:
        zone = self._agent.config.settings.zone
        start, end = (
            int(datetime.combine(each, datetime.min.time(), zone).timestamp())
            for each in (day, day + timedelta(1))
        )
        if start in self._settled:
            return self._settled[start]
        rows = await (
            TurnRow.filter(time__gte=start, time__lt=end, outcome__not=Outcome.RUNNING.value)
            .annotate(
                turns=Count("time"),
                failed=Count("time", _filter=Q(outcome__in=TROUBLE)),
                took=Sum("milliseconds"),
            )
            .group_by("chat_key")
            .values_list("chat_key", "turns", "failed", "took")
        )
        if end < time.time() - SETTLED_SECONDS:
            self._settled[start] = rows
            if len(self._settled) > MAX_DAYS:
                del self._settled[min(self._settled)]
        return rows

    async def _usage(self, wanted: Q, by: str) -> list[tuple[str, str, list[int], float | None]]:
        sums = {f"all_{name}": Sum(name) for name in SPENT}
        rows = UsageRow.filter(wanted).annotate(**sums).group_by(by, "endpoint")
        endpoints, found = self._agent.config.settings.endpoints, []
        for key, name, *counts in await rows.values_list(by, "endpoint", *sums):
            spent = list(map(int, counts))
            cost = endpoints[name].cost(*spent[1:]) if name in endpoints else None
            found.append((key, name, spent, cost))
        return found


def _ranked(groups: dict[str, Figures]) -> list[Figures]:
    for key, figures in groups.items():
        figures.key = figures.name = key
    return sorted(groups.values(), key=lambda each: (each.tokens, each.turns), reverse=True)
