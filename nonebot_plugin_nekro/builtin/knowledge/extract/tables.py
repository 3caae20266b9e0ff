"""Writes each row of a table with its columns' names, so that it can be understood alone."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

HEADER_ROWS = 10


def records(table: Iterable[list[str]]) -> Iterator[str]:
    rows = filter(any, ([" ".join(cell.split()) for cell in row] for row in table))
    top = list(islice(rows, HEADER_ROWS))
    at = _header(top)
    for n, row in enumerate(chain(top, rows)):
        names = top[at] if at is not None and n > at else []
        named = zip(chain(names, [""] * len(row)), row, strict=False)
        yield " | ".join(f"{name}: {cell}" if name else cell for name, cell in named if cell)


def _header(top: list[list[str]]) -> int | None:
    # A title above the header fills few cells, or repeats itself across merged ones.
    widths = [len(set(row) - {""}) for row in top]
    at = next((n for n, width in enumerate(widths) if width > max(1, max(widths) / 2)), None)
    if at is None:
        return None
    # Titles of groups of columns have a fuller row of words below them, and then figures.
    figures = [any(map(str.isdigit, "".join(row))) for row in top[at + 1 : at + 3]]
    grouped = top[at][0] and figures == [False, True] and widths[at + 1] > widths[at]
    return at + 1 if grouped else at
