"""Choosing the chat whose memories, documents or stickers a page shows."""

from collections.abc import Iterable
from typing import Annotated

from fastapi import Query

from ..storage.models.chats import KEY_LENGTH, ChatRow
from .web import missing

MAX_CHOICES = 300

Key = Annotated[str, Query(max_length=KEY_LENGTH, pattern=r"^[^\x00]*$")]


async def choices(also: Iterable[str] = ()) -> list[tuple[str, str]]:
    """Keys and labels: the chats that were active last, and those in `also`."""
    rows = await ChatRow.all().order_by("-active_at").limit(MAX_CHOICES)
    rows += await ChatRow.filter(key__in=[*also])
    return [*{r.key: f"{r.name} ({r.key})" if r.name else r.key for r in rows}.items()]


async def known(chat_key: str) -> str:
    if not await ChatRow.exists(key=chat_key):
        raise missing()
    return chat_key
