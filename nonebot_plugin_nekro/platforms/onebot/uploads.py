"""NapCat reports a file twice, as a message and as a notice, and ours too. One report counts."""

import time
from typing import Literal

from ...chat.events import Address
from ..recent import Recent

Route = Literal["message", "notice", "us"]
Upload = tuple[Address, str, str, int]
"""Chat, sender, name and size: the two reports need not agree on the file's id."""

SECONDS = 300


class Uploads:
    def __init__(self) -> None:
        self._seen: Recent[Upload, tuple[Route, str, float]] = Recent(1000)
        self._aliases: Recent[tuple[Address, str], str] = Recent(1000)

    def is_new(self, upload: Upload, route: Route, message_id: str = "") -> bool:
        now = time.monotonic()
        earlier, earlier_id, when = self._seen.get(upload, (route, "", now))
        if route in (earlier, "us") or now - when > SECONDS:
            self._seen[upload] = route, message_id, now
            return True
        if earlier == "notice":
            self._aliases[upload[0], message_id] = earlier_id
        if earlier != "us":
            del self._seen[upload]
        return False

    def known_as(self, chat: Address, message_id: str) -> str:
        """The id in the history, for a quote or recall of the message that was dropped."""
        return self._aliases.get((chat, message_id), message_id)
