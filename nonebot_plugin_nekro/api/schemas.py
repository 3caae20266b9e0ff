"""The context that a plugin's functions are given."""

from dataclasses import dataclass
from types import ModuleType
from typing import Self

from ..chat.chats import Chat
from ..chat.events import Role, Sender
from ..plugins.grant import Grant
from . import message
from .files import FileSystem
from .runtime import reach


@dataclass(frozen=True)
class AgentCtx:
    """The chat and the asker. Both come from the host, never from a script."""

    chat_key: str
    channel_id: str
    channel_name: str
    channel_type: str
    """`group` or `private`."""
    adapter_key: str
    from_platform_userid: str | None = None
    role: Role = Role.MEMBER
    """The least role among those who asked."""

    @classmethod
    def of(cls, chat: Chat, asker: Sender | None = None) -> Self:
        address, asker = chat.address, asker or Sender("")
        kind = "private" if address.private else "group"
        return cls(
            chat.key,
            address.channel,
            chat.row.name,
            kind,
            address.platform,
            asker.id or None,
            asker.role,
        )

    @classmethod
    def for_grant(cls, grant: Grant) -> Self:
        return cls.of(grant.chat, grant.asker)

    @classmethod
    async def create_by_chat_key(cls, chat_key: str) -> Self:
        return cls.of(await reach(chat_key))

    @property
    def from_chat_key(self) -> str:
        return self.chat_key

    @property
    def fs(self) -> FileSystem:
        return FileSystem(self.chat_key)

    @property
    def ms(self) -> ModuleType:
        return message

    async def send_text(self, content: str, *, record: bool = True) -> None:
        await message.send_text(self.chat_key, content, record=record)

    async def send_image(self, file_path: message.Source, *, record: bool = True) -> None:
        await message.send_image(self.chat_key, file_path, record=record)

    async def send_file(self, file_path: message.Source, *, record: bool = True) -> None:
        await message.send_file(self.chat_key, file_path, record=record)

    async def push_system(self, message: str, trigger_agent: bool = False) -> None:
        await self.ms.push_system(self.chat_key, message, trigger_agent=trigger_agent)
