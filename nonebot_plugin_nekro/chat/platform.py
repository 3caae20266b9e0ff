"""What the core asks of a platform."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from ..text import Phrase
from .events import Address, MediaKind


@dataclass(frozen=True, slots=True)
class Mention:
    user_id: str
    name: str = ""


@dataclass(frozen=True, slots=True)
class File:
    kind: MediaKind
    name: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Outgoing:
    """One message that fits the platform: text with mentions, or a file.

    Strings are plain text, never to be parsed as the platform's own markup.
    """

    parts: tuple[str | Mention, ...] = ()
    file: File | None = None
    quote_id: str = ""

    @property
    def plain_text(self) -> str:
        """For where mentions do not exist."""
        return "".join(
            part if isinstance(part, str) else f"@{part.name or part.user_id}"
            for part in self.parts
        )


@dataclass(frozen=True, slots=True)
class Abilities:
    max_text: int = 4000
    """Characters in one message. The outbox splits longer text."""
    markdown: bool = False

    @property
    def advice(self) -> str:
        """What the prompt tells the model about writing for this platform."""
        return "Markdown is shown." if self.markdown else "Write plain text, not Markdown."


@dataclass(slots=True)
class AccountState:
    """A socket can be up while the account is logged out, so each fact stands alone."""

    account: str
    connected: bool
    online: bool | None = None
    last_received: float | None = None
    last_sent: float | None = None


class Platform(ABC):
    name: str
    """The first part of its chat keys, without a hyphen."""
    title: str
    """What people call it."""
    abilities = Abilities()

    @abstractmethod
    async def send(self, to: Address, message: Outgoing) -> str:
        """Deliver it and return its id, or "" if it has none.

        Raises `SendFailed` or `TooLarge` if it did not arrive, `SendUnknown` if it may have.
        """

    def unreachable(self, to: Address) -> Phrase | None:
        """Why nothing can be delivered now (offline, muted), so that no model call is wasted."""
        return None

    def accounts(self) -> list[AccountState]:
        return []

    def owner_chats(self, owners: Iterable[str]) -> list[Address]:
        """Private chats in which these `SUPERUSERS` can be alerted."""
        return []

    async def start(self) -> None:  # noqa: B027
        """Called once the services are up. It must not wait for the remote side."""

    async def close(self) -> None:  # noqa: B027
        """Undo `start`."""
