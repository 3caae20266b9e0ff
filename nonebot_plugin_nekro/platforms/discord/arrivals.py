"""Lets an edit or a deletion wait for its message.

The adapter handles each event in a task of its own, and a message takes the longest: the adapter
fetches what it replies to, and other plugins answer it.
"""

import asyncio
from functools import partial

from nonebot.adapters import Event as BotEvent
from nonebot.adapters.discord import Bot, Event


def kind_of(event: BotEvent) -> str:
    return str(getattr(getattr(event, "__type__", None), "value", ""))


def changed_messages(event: BotEvent) -> tuple[str, ...]:
    """The ids of the messages that this event edits or deletes."""
    match kind_of(event):
        case "MESSAGE_UPDATE" | "MESSAGE_DELETE":
            return (str(getattr(event, "id", "")),)
        case "MESSAGE_DELETE_BULK":
            return tuple(map(str, getattr(event, "ids", ())))
    return ()


class Arrivals:
    def __init__(self) -> None:
        self._under_way: dict[tuple[str, str], asyncio.Event] = {}

    def watch(self, bot: Bot) -> None:
        vars(bot)["handle_event"] = partial(self._handle, bot)

    async def wait(self, account: str, message_ids: tuple[str, ...]) -> None:
        for message_id in message_ids:
            if arrived := self._under_way.get((account, message_id)):
                await arrived.wait()

    async def _handle(self, bot: Bot, event: Event) -> None:
        key = bot.self_id, str(getattr(event, "id", ""))
        if kind_of(event) != "MESSAGE_CREATE" or key in self._under_way:
            return await type(bot).handle_event(bot, event)
        self._under_way[key] = asyncio.Event()
        try:
            return await type(bot).handle_event(bot, event)
        finally:
            self._under_way.pop(key).set()
