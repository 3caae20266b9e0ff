"""A program of its own: a document's bytes in, its passages or a fault's name out, as JSON.

Parsers can be made to eat any amount of time and memory, so they never run in the bot's process.
"""

import csv
import io
import json
import logging
import re
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, time
from itertools import chain, groupby, islice
from typing import Any

MAX_MEMORY_MB = 400
MAX_UNPACKED_MB = 100
MAX_CHARS = 2_000_000
PASSAGE_CHARS = 800
PLACE_CHARS = 120
HEADER_ROWS = 10

Line = tuple[str, str]
"""Its place (a page, a sheet or a heading) and its text."""


class Fault(Exception):
    """Carries a key of `reading.FAULTS`."""


def _decoded(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Fault("encoding") from None
    if "\0" in text:
        raise Fault("encoding")
    return text


def _text(data: bytes) -> Iterator[Line]:
    return (("", line) for line in _decoded(data).splitlines())


def _markdown(data: bytes) -> Iterator[Line]:
    return _under_headings(_decoded(data).splitlines())


def _under_headings(lines: list[str]) -> Iterator[Line]:
    trail: dict[int, str] = {}
    fence = ""
    for line, below in zip(lines, [*lines[1:], ""], strict=False):
        line = line.strip()
        if fence or line.startswith(("```", "~~~")):
            fence = "" if fence and line.startswith(fence) else fence or line[:3]
        elif _is_rule(line):
            continue
        elif heading := _heading(line, below.strip()):
            level, title = heading
            trail = {n: name for n, name in trail.items() if n < level} | {level: title}
            line = title
        yield " > ".join(trail.values()), line


def _is_rule(line: str) -> bool:
    return bool(re.fullmatch(r"={3,}|-{3,}", line))


def _heading(line: str, below: str) -> tuple[int, str] | None:
    if found := re.fullmatch(r"(#{1,6})\s(.+)", line):
        return len(found[1]), found[2].strip("# \t\xa0\u3000")[:PLACE_CHARS]
    if line and _is_rule(below) and not line.startswith(("-", "*", "|")):
        return 1 if below[0] == "=" else 2, line[:PLACE_CHARS]
    return None


def _html(data: bytes) -> Iterator[Line]:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(data, "html.parser")
    for tag in soup(["head", "script", "style", "nav", "template", "svg"]):
        tag.extract()
    converter = MarkdownConverter(
        heading_style="atx", strip=["img"], escape_underscores=False, escape_asterisks=False
    )
    return _under_headings(converter.convert_soup(soup).splitlines())


def _pdf(data: bytes) -> Iterator[Line]:
    from pypdf import PdfReader

    reader, has_text = PdfReader(io.BytesIO(data)), False
    if reader.is_encrypted and not reader.decrypt(""):
        raise Fault("locked")
    for number, page in enumerate(reader.pages, 1):
        text = page.extract_text()
        has_text |= bool(text.strip())
        yield from ((f"p. {number}", line) for line in text.splitlines())
    if not has_text:
        raise Fault("scanned")


def _office(data: bytes) -> io.BytesIO:
    if data.startswith(b"\xd0\xcf\x11\xe0"):  # The container of old and of encrypted files.
        raise Fault("locked")
    # zipfile reads no more of a member than its declared size.
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_MB * 2**20:
            raise Fault("unpacked")
    return io.BytesIO(data)


def _docx(data: bytes) -> Iterator[Line]:
    import docx
    from docx.table import Table

    lines: list[str] = []
    levels: dict[str | None, str] = {}
    for block in docx.Document(_office(data)).iter_inner_content():
        if isinstance(block, Table):
            lines += _records([cell.text for cell in row.cells] for row in block.rows)
            continue
        # Looking a style up is slow, so each is looked up once.
        if (style := block._p.style) not in levels:
            found = re.fullmatch(r"Heading ([1-6])", (block.style and block.style.name) or "")
            levels[style] = "#" * int(found[1]) + " " if found else ""
        lines += (levels[style] + block.text).splitlines() if block.text.strip() else []
    return _under_headings(lines)


def _xlsx(data: bytes) -> Iterator[Line]:
    import openpyxl

    for sheet in openpyxl.load_workbook(_office(data), read_only=True, data_only=True).worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # Many programs declare wrong ones.
            rows = ([_shown(cell) for cell in row] for row in sheet.iter_rows())
            yield from ((sheet.title, record) for record in _records(rows))


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if type(value) in (int, float):
        return f"{value * 100:.15g}%" if "%" in cell.number_format else f"{value:.15g}"
    return "" if value is None else str(value)


def _csv(data: bytes) -> Iterator[Line]:
    text = _decoded(data)
    declared = re.match(r"sep=(.)[\r\n]", text)
    text = text[declared.end() :] if declared else text

    def rows(delimiter: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)

    def split_rows(delimiter: str) -> tuple[int, int]:
        widths = [len(row) for row in islice(rows(delimiter), 50) if len(row) > 1]
        return max(((widths.count(width), width) for width in widths), default=(0, 0))

    csv.field_size_limit(len(text) + 1)
    delimiter = declared[1] if declared else max(",;\t|", key=split_rows)
    return (("", record) for record in _records(rows(delimiter)))


def _records(table: Iterable[list[str]]) -> Iterator[str]:
    """Each row with its columns' names, so that it can be understood alone."""
    rows = filter(any, ([" ".join(cell.split()) for cell in row] for row in table))
    top = list(islice(rows, HEADER_ROWS))
    # A title above the header fills few cells, or repeats itself across merged ones.
    widths = [len(set(row) - {""}) for row in top]
    at = next((n for n, width in enumerate(widths) if width > max(1, max(widths) / 2)), None)
    header = [] if at is None else top[at]
    for n, row in enumerate(chain(top, rows)):
        names = header if at is not None and n > at else []
        named = zip(chain(names, [""] * len(row)), row, strict=False)
        yield " | ".join(f"{name}: {cell}" if name else cell for name, cell in named if cell)


READERS: dict[str, Callable[[bytes], Iterator[Line]]] = {
    ".md": _markdown,
    ".markdown": _markdown,
    ".txt": _text,
    ".pdf": _pdf,
    ".docx": _docx,
    ".xlsx": _xlsx,
    ".csv": _csv,
    ".tsv": _csv,
    ".html": _html,
    ".htm": _html,
}


def _pieces(line: str) -> Iterator[str]:
    """A long line is cut after a sentence, or else after a word."""
    most = PASSAGE_CHARS - 1
    ways = rf".{{1,{PASSAGE_CHARS}}}$|.{{200,{most}}}(?:[。！？；]|(?<=[.!?]) )|.{{200,{most}}} "
    for found in re.finditer(rf"{ways}|.{{{PASSAGE_CHARS}}}", " ".join(line.split())):
        yield found[0].strip()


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


def _confine(seconds: int) -> None:
    # openpyxl would import it for nothing, and its threads reserve more than the limit.
    sys.modules["numpy"] = None  # type: ignore[assignment]
    if sys.platform == "linux":
        import os
        import resource

        os.nice(5)
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_MB * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))  # In case the bot dies first.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _answer(suffix: str, most: int) -> list[Line] | str:
    try:
        # One too many, by which the caller knows that there is no room.
        return list(islice(passages(READERS[suffix](sys.stdin.buffer.read())), most + 1)) or "empty"
    except Fault as fault:
        return str(fault)
    except MemoryError:
        return "heavy"
    except ImportError:
        raise
    except Exception:
        return "damaged"


if __name__ == "__main__":
    logging.disable()  # A damaged file can draw warnings without end.
    _confine(int(sys.argv[3]))
    print(json.dumps(_answer(sys.argv[1], int(sys.argv[2]))))
