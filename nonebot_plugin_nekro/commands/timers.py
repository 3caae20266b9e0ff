"""Seeing and cancelling a chat's timers, which must work without a model."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo

from ..errors import Refused
from ..tasks.timers import Timer, Timers, may_cancel
from ..text import Phrase
from .dispatch import Request, Verb, lines

SHOWN_CHARS = 60
CANCEL = re.compile(r"(?:cancel|取消)\s*#?(\d{1,18})", re.IGNORECASE)
USAGE = Phrase("To cancel one: /nekro timers cancel NUMBER", "取消方法：/nekro 定时 取消 编号")
NONE = Phrase("There are no timers here.", "这里没有定时任务。")
UNKNOWN = Phrase("There is no such timer here.", "这里没有这个定时任务。")
NOT_YOURS = Phrase("That timer is not yours to cancel.", "你无权取消这个定时任务。")


@dataclass(frozen=True)
class TimerCommands:
    timers: Timers

    def verbs(self) -> list[Verb]:
        about = Phrase("list the timers, or `cancel NUMBER`", "查看定时任务，或“取消 编号”")
        return [Verb(Phrase("timers", "定时"), about, self._run)]

    async def _run(self, request: Request) -> Phrase:
        if found := CANCEL.fullmatch(request.argument.strip()):
            return await self._cancel(request, int(found[1]))
        if request.argument:
            raise Refused(*USAGE)
        zone = request.chat.settings.zone
        listed = [_line(timer, zone) for timer in self.timers.pending(request.chat.key)]
        return lines([*listed, USAGE]) if listed else NONE

    async def _cancel(self, request: Request, number: int) -> Phrase:
        timer = self.timers.get(request.chat.key, number)
        if timer is None:
            raise Refused(*UNKNOWN)
        if not may_cancel(timer, request.event.sender.id, request.role):
            raise Refused(*NOT_YOURS)
        await self.timers.cancel(timer.chat_key, number)
        return Phrase(f"Timer {number} is cancelled.", f"已取消定时任务 {number}。")


def _line(timer: Timer, zone: tzinfo) -> Phrase:
    when = f"{datetime.fromtimestamp(timer.trigger_time, zone):%Y-%m-%d %H:%M}"
    repeat = f" ({timer.cron})" if timer.cron else ""
    text = f"{timer.id}. {when}{repeat} {' '.join(timer.event_desc.split())[:SHOWN_CHARS]}"
    return Phrase(text, text)
