"""Gives each line the headings above it as its place."""

import re
from collections.abc import Iterable, Iterator

from .passages import PLACE_CHARS, Line

Ranked = tuple[int, str]
"""A heading's level, or 0 for any other line, and its text."""


def under_headings(lines: Iterable[Ranked]) -> Iterator[Line]:
    trail: dict[int, str] = {}
    for level, text in lines:
        if level:
            title = " ".join(text.split())[:PLACE_CHARS]
            trail = {n: name for n, name in trail.items() if n < level} | {level: title}
        yield " > ".join(trail.values()), text


def markdown(lines: list[str]) -> Iterator[Ranked]:
    lines = [line.strip() for line in lines]
    # Front matter ends in what would otherwise underline a heading.
    start = lines.index("---", 1) if _has_front_matter(lines) else 0
    yield from ((0, line) for line in lines[1:start])
    fence = ""
    for line, below in zip(lines[start:], [*lines[start + 1 :], ""], strict=False):
        if fence:
            fence = "" if line.startswith(fence) else fence
            yield 0, line
        elif opening := re.fullmatch(r"(`{3,}+)[^`]*|(~{3,}+)[^~]*", line):
            fence = opening[1] or opening[2]
            yield 0, line
        elif not _is_rule(line):
            yield _ranked(line, below)


def _has_front_matter(lines: list[str]) -> bool:
    return lines[:1] == ["---"] and "---" in lines[1:] and bool(re.match(r"[\w-]+:", lines[1]))


def _is_rule(line: str) -> bool:
    return bool(re.fullmatch(r"={3,}|-{3,}", line))


def _ranked(line: str, below: str) -> Ranked:
    if found := re.fullmatch(r"(#{1,6})\s(.+)", line):
        return len(found[1]), re.sub(r"\s#+$", "", found[2]).strip()
    if line and _is_rule(below) and not line.startswith(("-", "*", "|")):
        return 1 if below[0] == "=" else 2, line
    return 0, line
