"""A container's stdin, stdout and stderr, which the Docker engine sends down one stream."""

import socket
import struct
import threading
from contextlib import suppress
from typing import Any

from .guest import wire

_STREAM_HEADER = struct.Struct("!BxxxI")


def close_stream(stream: Any) -> None:
    # The SDK hangs its response on the stream. Closed second, it complains on Python 3.13.
    if (response := getattr(stream, "_response", None)) is not None:
        response.close()
    stream.close()


class Attachment:
    """Joins the SDK's blocking socket, or its named pipe on Windows, to one that asyncio takes."""

    def __init__(self, stream: Any, local: socket.socket) -> None:
        self.complaint = b""
        self._stream = stream
        self._remote = getattr(stream, "_sock", stream)
        self._remote.settimeout(None)
        self._local = local
        self._pumps = [threading.Thread(target=f, daemon=True) for f in (self._send, self._receive)]
        for pump in self._pumps:
            pump.start()

    def close(self) -> None:
        for pump in self._pumps:
            pump.join(5)
        close_stream(self._stream)
        for end in (self._local, self._remote):
            end.close()

    def _send(self) -> None:
        with suppress(Exception):  # A named pipe has errors of its own.
            while data := self._local.recv(wire.CHUNK):
                self._remote.sendall(data)

    def _receive(self) -> None:
        with suppress(Exception):
            while True:
                origin, size = _STREAM_HEADER.unpack(self._take(_STREAM_HEADER.size))
                if origin == 1:
                    self._local.sendall(self._take(size))
                else:
                    self.complaint = (self.complaint + self._take(size))[-500:]
        with suppress(OSError):
            self._local.shutdown(socket.SHUT_RDWR)

    def _take(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self._remote.recv(size - len(data))):
                raise EOFError
            data += more
        return data
