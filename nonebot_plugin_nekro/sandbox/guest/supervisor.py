"""PID 1 of a jail: forks each run, stands between it and the host, and cleans up after it."""

import gc
import json
import os
import select
import socket
import sys
from contextlib import suppress
from typing import Any

from . import process, wire
from .usage import Watch
from .wire import Kind

_CHUNK = 1 << 16


class Link:
    """Frames over descriptors that never block, so that a slow peer cannot stall the watch."""

    def __init__(self, source: int, sink: int) -> None:
        self.source, self.sink = source, sink
        self.frames = wire.Decoder()
        self.pending = bytearray()
        os.set_blocking(sink, False)

    def receive(self) -> bool:
        """False at the end of the stream."""
        try:
            data = os.read(self.source, _CHUNK)
        except (ConnectionError, BlockingIOError):
            return False
        self.frames.feed(data)
        return bool(data)

    def send(self, kind: Kind, body: bytes = b"") -> None:
        self.pending += wire.frame(kind, body)

    def flush(self) -> None:
        try:
            del self.pending[: os.write(self.sink, self.pending)]
        except BlockingIOError:
            pass
        except ConnectionError:
            self.pending.clear()


class Supervised:
    """One run, from its fork until nothing of it is left."""

    def __init__(self, host: Link, request: dict[str, Any]) -> None:
        self._host = host
        self._watch = Watch(request["memory"], request["disk"])
        self._socket, theirs = socket.socketpair()
        self._output, their_output = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            self._socket.detach()
            process.become_run(request, theirs, their_output, may_write=not self._watch.full)
        theirs.close()
        os.close(their_output)
        self._script = Link(self._socket.fileno(), self._socket.fileno())
        self._sources = {self._output, self._script.source}
        self._limit = ""

    def finish(self) -> dict[str, Any]:
        while (code := process.reap(self._pid)) is None and not self._limit:
            self._relay()
            self._limit = self._limit or self._watch.exceeded()
        process.kill_all()
        while self._sources:
            self._read(set(self._sources))
        self._socket.close()
        os.close(self._output)
        process.clear_scratch()
        overfilled = self._watch.trim()
        limit = self._limit or ("disk" if overfilled else "")
        return {"exit": code, "limit": limit, "full": self._watch.full}

    def _relay(self) -> None:
        host, script = self._host, self._script
        # While the host is behind, the script waits instead of filling our memory.
        sources = [host.source, *(self._sources if len(host.pending) < _CHUNK else ())]
        sinks = [link.sink for link in (host, script) if link.pending]
        # A run that has closed its descriptors is most likely about to end.
        pause = self._watch.pause if self._sources else 0.0005
        readable, writable, _ = select.select(sources, sinks, [], pause)
        for link in (host, script):
            if link.sink in writable:
                link.flush()
        if host.source in readable and not host.receive():
            sys.exit()
        for kind, body in host.frames:
            if kind == Kind.KILL:
                self._limit = "killed"
            elif len(script.pending) > wire.MAX_FRAME:
                self._limit = "channel"
            else:
                script.send(Kind.ANSWER, body)
        self._read(self._sources.intersection(readable))

    def _read(self, ready: set[int]) -> None:
        if self._output in ready:
            if data := os.read(self._output, _CHUNK):
                self._host.send(Kind.OUTPUT, data)
            else:
                self._sources.remove(self._output)
        if self._script.source in ready:
            if not self._script.receive():
                self._sources.remove(self._script.source)
            try:
                for kind, body in self._script.frames:
                    if kind not in (Kind.CALL, Kind.ERROR):
                        raise wire.BadFrame
                    self._host.send(Kind(kind), body)
            except wire.BadFrame:
                self._limit = "channel"
                self._sources.discard(self._script.source)


def main() -> None:
    """The optional argument is the uid to take, for a backend that has to start us as root."""
    process.harden(int(sys.argv[1]) if sys.argv[1:] else None)
    host = Link(os.dup(0), os.dup(1))
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    sys.path[:] = [*(path for path in sys.path if path != "/opt/nekro"), wire.KIT]
    pristine = process.traces()
    gc.freeze()
    while True:
        # Anything else is an answer or a kill that came after its run had ended.
        for kind, body in host.frames:
            if kind == Kind.PING:
                host.send(Kind.PING)
            elif kind == Kind.RUN:
                outcome = Supervised(host, json.loads(body)).finish()
                outcome["reusable"] = False
                with suppress(OSError):
                    outcome["reusable"] = process.traces() == pristine
                host.send(Kind.DONE, wire.encode(outcome))
        sinks = [host.sink] if host.pending else []
        readable, writable, _ = select.select([host.source], sinks, [])
        if writable:
            host.flush()
        if readable and not host.receive():
            return
