"""Packs a document's lines into passages, each from one place."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

MAX_CHARS = 2_000_000
PASSAGE_CHARS = 800
PLACE_CHARS = 120

Line = tuple[str, str]
"""Its place (a page, a sheet or a heading) and its text."""


class Fault(Exception):
    """Carries a key of `reading.FAULTS`."""


def passages(lines: Iterable[Line]) -> Iterator[Line]:
    room = MAX_CHARS
    for place, group in groupby(lines, key=lambda line: line[0][-PLACE_CHARS:]):
        passage = ""
        for piece in (piece for _, line in group for piece in _pieces(line)):
            if (room := room - len(piece)) < 0:
                raise Fault("long")
            if passage and len(passage) + len(piece) >= PASSAGE_CHARS:
                yield place, passage
                passage = ""
            passage = f"{passage}\n{piece}" if passage else piece
        if passage:
            yield place, passage


def _pieces(line: str) -> Iterator[str]:
    """A long line is cut after a sentence, or else after a word."""
    most = PASSAGE_CHARS - 1
    ways = rf".{{1,{PASSAGE_CHARS}}}$|.{{200,{most}}}(?:[。！？；]|(?<=[.!?]) )|.{{200,{most}}} "
    for found in re.finditer(rf"{ways}|.{{{PASSAGE_CHARS}}}", " ".join(line.split())):
        yield found[0].strip()
