"""What a timer does unless told otherwise: it wakes the agent with an event."""

from collections.abc import Awaitable, Callable

from ..chat.chats import Chat
from ..chat.events import MENTION, Kind, mention
from ..chat.inbox import Inbox
from ..chat.outbox import Outbox
from ..chat.outcomes import Outcome
from ..jobs import Jobs
from ..text import Phrase, shorten
from . import times
from .timers import Firing

NOTICE_SECONDS = 6 * 3600
NOTICE_CHARS = 300
FAILURES = (
    Outcome.RATE_LIMITED,
    Outcome.OVERLOADED,
    Outcome.NO_MODEL,
    Outcome.OVER_BUDGET,
    Outcome.MODEL_FAILED,
    Outcome.GAVE_UP,
    Outcome.SANDBOX_FAILED,
    Outcome.TIMED_OUT,
    Outcome.CRASHED,
)


class Reminders:
    def __init__(
        self, inbox: Inbox, outbox: Outbox, finish: Callable[[Chat], Awaitable[None]]
    ) -> None:
        """`finish` waits until a chat has nothing left to answer."""
        self._inbox = inbox
        self._outbox = outbox
        self._finish = finish
        self._watchers = Jobs()

    async def close(self) -> None:
        await self._watchers.close()

    async def wake(self, firing: Firing) -> None:
        chat, before = firing.chat, firing.chat.last_number
        await self._inbox.push(chat.key, _event(firing), wake=True, sender=firing.sender)
        if firing.sender.id and not firing.timer.temporary:
            self._watchers.spawn(self._watch(firing, before))

    async def _watch(self, firing: Firing, before: int) -> None:
        """Someone relies on this timer, so if its turn fails the chat still hears of it."""
        chat = firing.chat
        await self._finish(chat)
        row = await chat.latest(
            number__gt=before, kind=Kind.SYSTEM.value, text__startswith=_label(firing)
        )
        if row and (outcome := Outcome(row.outcome)) in FAILURES:
            what = MENTION.sub(lambda found: f"@{found[2] or found[1]}", firing.timer.event_desc)
            what, who = shorten(what, NOTICE_CHARS), firing.sender.name or firing.sender.id
            notice = Phrase(
                f"A timer of {who} is due: {what}\nI could not act on it. {outcome.phrase.en}",
                f"{who} 的定时任务到时间了：{what}\n我没能处理它：{outcome.phrase.zh}",
            )
            self._outbox.announce(chat, notice, once_in=NOTICE_SECONDS)


def _label(firing: Firing) -> str:
    return f"Timer {firing.timer.id} "


def _event(firing: Firing) -> str:
    timer, sender = firing.timer, firing.sender
    whose = f"of {mention(sender.id, sender.name)} " if sender.id else ""
    due = times.local(timer.trigger_time, firing.chat.settings.zone)
    when = f"is late (say so): it was due {due}" if firing.late else "is due"
    again = " and repeats by itself" if timer.cron else ""
    return f"{_label(firing)}{whose}{when}{again}. Do it now: {timer.event_desc}"
