"""Choosing a chat's persona and model."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..agent.personas import MAX_NAME_CHARS, MAX_PROMPT_CHARS, Personas
from ..chat.events import Role
from ..config import Config
from ..errors import Refused
from ..storage import StoredSettings
from ..text import Phrase
from .dispatch import Request, Verb


@dataclass(frozen=True)
class Choices:
    config: Config
    stored: StoredSettings
    personas: Personas

    def verbs(self) -> list[Verb]:
        persona = Phrase(
            "list personas; NAME picks one (admins); NAME TEXT stores one (owner)",
            "列出人设；加名字则切换（管理员）；加名字和内容则保存（主人）",
        )
        model = Phrase("list models; NAME picks one (owner)", "列出模型；加名字则切换（主人）")
        return [
            Verb(Phrase("persona", "人设"), persona, self._persona),
            Verb(Phrase("model", "模型"), model, self._model),
        ]

    async def _persona(self, request: Request) -> Phrase:
        chat, name = request.chat, request.argument
        known = dict.fromkeys(
            [self.config.of(chat.address.platform).persona, *self.personas.stored]
        )
        if not name:
            return _listing(chat.settings.persona, known)
        request.require(Role.ADMIN)
        if name not in known:
            name, *text = name.split(maxsplit=1)
            if not text:
                raise Refused(*_unknown(known))
            # Every chat can pick a stored persona, so only the owner writes them.
            request.require(Role.OWNER)
            await self._store(name, text[0])
        await self.stored.set("persona", name, chat.key)
        return Phrase(f"I am now {name}.", f"已切换为人设 {name}。")

    async def _store(self, name: str, text: str) -> None:
        try:
            await self.personas.save(name, text)
        except ValueError as error:
            chinese = f"名字最多 {MAX_NAME_CHARS} 字，内容最多 {MAX_PROMPT_CHARS} 字。"
            raise Refused(str(error), chinese) from None

    async def _model(self, request: Request) -> Phrase:
        settings, name = request.chat.settings, request.argument
        if not name:
            return _listing(settings.chat_model, settings.endpoints)
        request.require(Role.OWNER)  # The owner pays for it.
        if name not in settings.endpoints:
            raise Refused(*_unknown(settings.endpoints))
        await self.stored.set("chat_model", name, request.chat.key)
        return Phrase(f"This chat now uses {name}.", f"本会话已切换到模型 {name}。")


def _listing(current: str, names: Iterable[str]) -> Phrase:
    listed = ", ".join(names) or "-"
    return Phrase(f"Now: {current}\nAvailable: {listed}", f"当前：{current}\n可选：{listed}")


def _unknown(names: Iterable[str]) -> Phrase:
    listed = ", ".join(names) or "-"
    return Phrase(f"No such name. Available: {listed}", f"没有这个名字。可选：{listed}")
