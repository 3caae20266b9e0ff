"""The readable text of a web page. The parser builds no tree, so nesting costs nothing."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser

import webencodings

from ..text import storable

TITLE_CHARS = 200
HEAD_BYTES = 4096
UNREAD = {"script", "style", "template", "noscript", "svg", "select", "nav", "footer"}
BLOCKS = re.compile(r"p|div|br|hr|li|d[dt]|tr|h[1-6]|pre|section|article|blockquote|table|[ou]l")

_CHARSET = re.compile(rb"""(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


@dataclass(frozen=True)
class Page:
    title: str
    text: str


def page_of(data: bytes) -> Page:
    """Anything but markup, such as JSON or plain text, is kept as it is."""
    declared = data[:HEAD_BYTES].lstrip().startswith(b"<") and _CHARSET.search(data[:HEAD_BYTES])
    encoding = webencodings.lookup(declared[1].decode()) if declared else None
    source = storable(webencodings.decode(data, encoding or webencodings.UTF8)[0])
    if not source.lstrip().startswith("<"):
        return Page("", source.strip())
    reader = _Reader()
    # Feeds keep their text in CDATA. Any other marked section can make the parser raise.
    reader.feed(source.replace("<![CDATA[", "").replace("]]><", "<").replace("<![", "<!"))
    lines = (line.rstrip() for line in "".join(reader.text).splitlines())
    return Page(" ".join(reader.title.split()), "\n".join(filter(None, lines)))


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.title = ""
        self.text = ["\n"]
        self._in_title = False
        self._in_pre = False
        self._unread: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in UNREAD:
            self._unread.append(tag)
        elif tag in ("td", "th") and not self._unread and self.text[-1] != "\n":
            self.text.append(" | ")
        self._mark(tag, inside=True)

    def handle_endtag(self, tag: str) -> None:
        if self._unread[-1:] == [tag]:
            self._unread.pop()
        self._mark(tag, inside=False)

    def handle_data(self, data: str) -> None:
        if self._unread:
            return
        if self._in_title:
            self.title = (self.title + data)[:TITLE_CHARS]
        elif self._in_pre:
            self.text.append(data)
        elif words := re.sub(r"\s+", " ", data.lstrip() if self.text[-1][-1:] in " \n" else data):
            self.text.append(words)

    def _mark(self, tag: str, *, inside: bool) -> None:
        if tag == "title":
            self._in_title = inside and not self.title
        elif tag == "pre":
            self._in_pre = inside
        if BLOCKS.fullmatch(tag):
            self.text.append("\n")
