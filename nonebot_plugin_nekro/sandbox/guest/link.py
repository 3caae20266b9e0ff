"""Frames over descriptors that never block, so that a slow peer cannot stall the watch."""

import os

from . import wire


class Link:
    def __init__(self, source: int, sink: int) -> None:
        self.source, self.sink = source, sink
        self.frames = wire.Decoder()
        self.pending = bytearray()
        os.set_blocking(sink, False)

    def receive(self) -> bool:
        """False at the end of the stream."""
        try:
            data = os.read(self.source, wire.CHUNK)
        except (ConnectionError, BlockingIOError):
            return False
        self.frames.feed(data)
        return bool(data)

    def send(self, kind: int, body: bytes = b"") -> None:
        self.pending += wire.frame(kind, body)

    def flush(self) -> None:
        try:
            del self.pending[: os.write(self.sink, self.pending)]
        except BlockingIOError:
            pass
        except ConnectionError:
            self.pending.clear()
