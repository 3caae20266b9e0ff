"""Answers the HTTP requests that a jail sends to the host, one on each connection."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any

import h11

from ...sandbox import Route

AT_ONCE = 4


class Exchange:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.method = self.path = self.query = ""
        self.headers: dict[bytes, bytes] = {}
        self.body = bytearray()
        self.begun = False
        self._reader = reader
        self._writer = writer
        self._http = h11.Connection(h11.SERVER)

    async def receive(self, limit: int) -> bool:
        """False if the body is longer than `limit`."""
        while not isinstance(event := self._http.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Request):
                self.method, self.headers = event.method.decode(), dict(event.headers)
                self.path, _, self.query = event.target.decode().partition("?")
            elif isinstance(event, h11.Data):
                self.body += event.data
            elif event is h11.NEED_DATA:
                self._http.receive_data(await self._reader.read(2**16))
            else:
                raise ConnectionResetError
            if max(len(self.body), int(self.headers.get(b"content-length", 0))) > limit:
                return False
        return True

    async def begin(self, status: int, headers: Iterable[tuple[bytes, bytes]] = ()) -> None:
        self.begun = True
        closing = [*headers, (b"connection", b"close")]
        await self._send(h11.Response(status_code=status, headers=closing))

    async def write(self, data: bytes) -> None:
        await self._send(h11.Data(data))

    async def end(self) -> None:
        await self._send(h11.EndOfMessage())

    async def reply(self, status: int, value: Any = None) -> None:
        await self.begin(status, [(b"content-type", b"application/json")])
        await self.write(b"" if value is None else json.dumps(value).encode())
        await self.end()

    async def refuse(self, status: int, message: str) -> None:
        """In the shape of the Messages API's errors."""
        kind = "api_error" if status >= 500 else "invalid_request_error"
        await self.reply(status, {"type": "error", "error": {"type": kind, "message": message}})

    async def _send(self, event: h11.Event) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        self._writer.write(self._http.send(event) or b"")
        await self._writer.drain()


def route(answer: Callable[[Exchange], Awaitable[None]], limit: int) -> Route:
    """It takes only POST. A few at once, which bounds memory and what can be overspent."""
    slots = asyncio.Semaphore(AT_ONCE)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async with slots:
            exchange = Exchange(reader, writer)
            with suppress(h11.ProtocolError):
                if not await exchange.receive(limit):
                    await exchange.refuse(413, f"A request may have {limit >> 20} MB.")
                elif exchange.method != "POST":
                    await exchange.refuse(405, "Only POST is served here.")
                else:
                    await answer(exchange)

    return serve
