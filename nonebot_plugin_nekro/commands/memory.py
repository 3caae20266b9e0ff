"""Commands by which people see what is known about them, and have it erased."""

from dataclasses import dataclass
from datetime import datetime, tzinfo

from ..chat.chats import column
from ..errors import Refused
from ..memory.kinds import is_claim
from ..memory.service import Memory
from ..storage.models.memory import MemoryRow
from ..text import Phrase
from .dispatch import Request, Verb, lines

PAGE = 10
HERE = ("me", "我")
EVERYWHERE = ("meeverywhere", "我全部")

ANONYMOUS = Phrase(
    "You are anonymous here, so nothing is kept about you.", "你在这里是匿名的，没有关于你的记忆。"
)
HOW = Phrase(
    "/nekro forget me erases your messages and all I know about you here, for good. "
    "/nekro forget me everywhere does so in every chat.",
    "发送 /nekro 忘记 我 可永久删除你在这里的消息和关于你的记忆；"
    "/nekro 忘记 我 全部 则删除所有会话中的。",
)


@dataclass(frozen=True)
class Remembrance:
    memory: Memory

    def verbs(self) -> list[Verb]:
        known = Phrase("what I know about you", "查看关于你的记忆")
        erase = Phrase("`forget me` erases your data", "“忘记 我”删除你的数据")
        return [
            Verb(Phrase("memory", "记忆"), known, self._show),
            Verb(Phrase("forget", "忘记"), erase, self._forget),
        ]

    async def _show(self, request: Request) -> Phrase:
        rows = await self.memory.about(request.chat.key, _user(request))
        if not rows:
            none = Phrase(
                "I have noted nothing about you, but I can search what you have said here.",
                "还没有关于你的记忆，但我可以检索你在这里说过的话。",
            )
            return lines([none, Phrase(f"To erase that: {HOW.en}", HOW.zh)])
        pages, typed = -(-len(rows) // PAGE), request.argument.strip()[:6]
        page = max(1, min(int(typed), pages)) if typed.isdecimal() else 1
        told = [Phrase("What I know about you:", "关于你的记忆：")]
        zone = request.chat.settings.zone
        told += [_entry(row, zone) for row in rows[(page - 1) * PAGE : page * PAGE]]
        if page < pages:
            told.append(Phrase(f"More: /nekro memory {page + 1}", f"更多：/nekro 记忆 {page + 1}"))
        return lines(told)

    async def _forget(self, request: Request) -> Phrase:
        whom = "".join(request.argument.lower().split()).rstrip(".。!！")
        if whom not in HERE + EVERYWHERE:
            return Phrase(f"Usage: {HOW.en}", HOW.zh)
        messages, memories = await self.memory.forget_person(
            request.chat.key, _user(request), everywhere=whom in EVERYWHERE
        )
        return Phrase(
            f"Erased: {messages} message(s) of yours and {memories} memory item(s).",
            f"已删除你的 {messages} 条消息和 {memories} 条记忆。",
        )


def _user(request: Request) -> str:
    if not request.event.sender.id:
        raise Refused(*ANONYMOUS)
    return column(request.event.sender.id)


def _entry(row: MemoryRow, zone: tzinfo) -> Phrase:
    text = f"m{row.id} {datetime.fromtimestamp(row.time, zone):%Y-%m-%d} {row.text}"
    if not is_claim(row):
        return Phrase(text, text)
    who = " ".join(row.speaker_name.split()) or row.speaker_id or "?"
    return Phrase(f"{text} (according to {who})", f"{text}（据 {who} 所说）")
