"""Cuts text with mention markup into messages that fit a platform, losing nothing."""

from collections.abc import Iterator

from .events import MENTION
from .platform import Mention

Parts = tuple[str | Mention, ...]

EVERYONE = ("all", "everyone", "here", "")
MENTION_CHARS = 32
BREAKS = ("\n\n", "\n", "。", ". ", "！", "？", "；", "，", " ")


def split(text: str, limit: int) -> list[Parts]:
    messages: list[list[str | Mention]] = [[]]
    room = limit
    for part in _parts(text):
        if isinstance(part, Mention):
            if room < MENTION_CHARS:
                messages.append([])
                room = limit
            messages[-1].append(part)
            room -= MENTION_CHARS
            continue
        while len(part) > room:
            cut = _break(part, max(room, 0))
            messages[-1].append(part[:cut])
            messages.append([])
            part, room = part[cut:], limit
        messages[-1].append(part)
        room -= len(part)
    kept = (tuple(part for part in parts if part != "") for parts in messages)
    return [parts for parts in kept if any(not isinstance(p, str) or p.strip() for p in parts)]


def _parts(text: str) -> Iterator[str | Mention]:
    position = 0
    for found in MENTION.finditer(text):
        yield text[position : found.start()]
        # Nothing the model writes may ping a whole group.
        everyone = found[1].lower().lstrip("0+") in EVERYONE
        yield f"＠{found[2] or found[1]}" if everyone else Mention(found[1], found[2] or "")
        position = found.end()
    yield text[position:]


def _break(text: str, room: int) -> int:
    for mark in BREAKS:
        if (at := text.rfind(mark, room // 2, room)) >= 0:
            return at + len(mark)
    return room
