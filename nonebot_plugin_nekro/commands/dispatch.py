"""Recognises `/nekro VERB`, checks the sender's role, and always answers."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial

from nonebot import logger

from ..chat import triggers
from ..chat.chats import Chat
from ..chat.events import MENTION, Event, Role
from ..chat.outbox import Outbox
from ..chat.outcomes import Outcome
from ..chat.rates import Rates
from ..config import Config
from ..text import Phrase, storable

NEEDS = {
    Role.ADMIN: Phrase("Only this chat's admins may do that.", "只有管理员可以这样做。"),
    Role.OWNER: Phrase("Only the bot's owner may do that.", "只有机器人的主人可以这样做。"),
}
BLOCKED = Phrase("You are blocked here.", "你已被屏蔽。")
FAILED = Phrase("That did not work. The log says why.", "执行失败，原因见日志。")
UNKNOWN = Phrase("No such command. Try /nekro help", "没有这个命令，请发送 /nekro 帮助")


class Refusal(Exception):
    """Ends a command with these words."""

    def __init__(self, phrase: Phrase) -> None:
        self.phrase = phrase


@dataclass(frozen=True)
class Request:
    chat: Chat
    event: Event
    argument: str

    @property
    def role(self) -> Role:
        """People run their own private chat."""
        role = self.event.sender.role
        return max(role, Role.ADMIN) if self.chat.address.private else role

    def require(self, role: Role) -> None:
        if self.role < role:
            raise Refusal(NEEDS[role])


@dataclass(frozen=True)
class Verb:
    name: Phrase
    about: Phrase
    run: Callable[[Request], Awaitable[Phrase]]
    """The chat's later events wait for it, so it must be quick."""
    role: Role = Role.MEMBER


def lines(phrases: Iterable[Phrase]) -> Phrase:
    return Phrase(*map("\n".join, zip(*phrases, strict=True)))


class Commands:
    def __init__(self, config: Config, outbox: Outbox, verbs: Iterable[Verb]) -> None:
        self._config = config
        self._outbox = outbox
        self._rates = Rates()
        help_ = Verb(Phrase("help", "帮助"), Phrase("this list", "显示本列表"), self._help)
        self._verbs = [help_, *verbs]
        self._by_name = {name: verb for verb in self._verbs for name in verb.name}
        starts = "|".join(map(re.escape, {"/", "／", *config.command_start}))
        self._pattern = re.compile(rf"(?:{starts})nekro(?![!-~])\s*([^\s\[]*)\s*(.*)", re.I | re.S)

    def recognise(self, event: Event) -> Callable[[Chat], Awaitable[None]] | None:
        text = event.text.strip()
        # Quoting someone puts a mention of them in front.
        while (found := MENTION.match(text)) and (event.quote or found[1] == event.address.account):
            text = text[found.end() :].lstrip()
        if found := self._pattern.fullmatch(text):
            return partial(self._answer, event, (found[1] or "help").lower(), found[2] or "")
        return None

    async def _answer(self, event: Event, word: str, argument: str, chat: Chat) -> None:
        if triggers.is_blocked(event.sender, chat.settings):
            self._outbox.announce(chat, BLOCKED, once_in=60)
            return
        # Answers share the chat's pace, so one member may use only half of it.
        limit = 0 if event.sender.role else (chat.settings.sends_per_minute + 1) // 2
        if not self._rates.allow((chat.key, event.sender.id), limit, 60):
            self._outbox.announce(chat, Outcome.RATE_LIMITED.phrase, once_in=60)
            return
        try:
            if (verb := self._by_name.get(word)) is None:
                raise Refusal(UNKNOWN)
            request = Request(chat, event, storable(argument))
            request.require(verb.role)
            answer = await verb.run(request)
        except Refusal as refusal:
            answer = refusal.phrase
        except Exception as error:
            logger.error(f"/nekro {word} failed in {chat.key}: {self._config.trace(error)}")
            answer = FAILED
        self._outbox.announce(chat, answer if word.isascii() else answer.zh)

    async def _help(self, request: Request) -> Phrase:
        marks = {
            Role.MEMBER: Phrase("", ""),
            Role.ADMIN: Phrase(" (admins)", "（管理员）"),
            Role.OWNER: Phrase(" (owner)", "（主人）"),
        }
        entries = (
            Phrase(
                f"/nekro {verb.name.en}: {verb.about.en}{marks[verb.role].en}",
                f"/nekro {verb.name.en} | {verb.name.zh}：{verb.about.zh}{marks[verb.role].zh}",
            )
            for verb in self._verbs
        )
        # With a heading, or another bot in the group would take the list for a command.
        return lines([Phrase("Commands:", "命令："), *entries])
