"""Finds the fenced blocks in a reply."""

import re
from typing import NamedTuple

from .reasoning import COMMENT, STRING

PYTHON = {"python", "python3", "py", "py3", "tool_code"}

# A fence opens on a line of its own, or with its label at the end of a sentence.
_OPENING = re.compile(
    r"(?:^[ \t]*+|(?<!`)(?=`{3,}+py))(?P<fence>`{3,}+|~{3,}+)"
    r"[ \t]*+(?P<label>[\w+#-]*+)[ \t]*+(?:\n|\Z)",
    re.MULTILINE | re.IGNORECASE,
)
_CLOSING = r"(?P<fence>(?<!`)`{3,}+|(?<!~)~{3,}+)[ \t]*+$"
_IN_TEXT = re.compile(_CLOSING, re.MULTILINE)
_IN_PYTHON = re.compile(rf"{STRING}|{COMMENT}|{_CLOSING}", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    label: str
    code: str


def split_blocks(text: str) -> tuple[list[Block], str]:
    """The blocks, and the text around them. A fence in a Python string closes nothing."""
    blocks, around, start = [], [], 0
    while opening := _OPENING.search(text, start):
        around.append(text[start : opening.start()])
        label = opening["label"].lower()
        pattern = _IN_PYTHON if label in PYTHON or not label else _IN_TEXT
        matches = pattern.finditer(text, opening.end())
        closers = (each for each in matches if (each["fence"] or "").startswith(opening["fence"]))
        closing = next(closers, None)
        end, start = closing.span() if closing else (len(text), len(text))
        blocks.append(Block(label, text[opening.end() : end]))
    return blocks, "\n".join([*around, text[start:]]).strip()
