"""The binary framing that both routes share."""

import struct
import zlib
from collections.abc import Iterator
from enum import IntEnum

import brotli

HEADER = struct.Struct(">IHHII")
MAX_BYTES = 4 * 2**20
"""Of one message, once unpacked."""
ZLIB, BROTLI = 2, 3


class Operation(IntEnum):
    HEARTBEAT = 2
    HEARTBEAT_REPLY = 3
    EVENT = 5
    AUTH = 7
    AUTH_REPLY = 8


def pack(operation: Operation, body: str) -> bytes:
    data = body.encode()
    return HEADER.pack(HEADER.size + len(data), HEADER.size, 1, operation, 1) + data


def unpack(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Each packet's operation and body. Raises `ValueError` at a broken one."""
    room = MAX_BYTES
    for version, operation, body in _packets(message):
        if operation == Operation.EVENT and version in (ZLIB, BROTLI):
            inner = _inflate(version, body, room)
            room -= len(inner)
            yield from ((operation, body) for _, operation, body in _packets(inner))
        else:
            yield operation, body


def _packets(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    start = 0
    while start < len(data):
        if len(data) - start < HEADER.size:
            raise ValueError("a header is cut short")
        length, header, version, operation, _ = HEADER.unpack_from(data, start)
        if not HEADER.size <= header <= length <= len(data) - start:
            raise ValueError("a packet's length is wrong")
        yield version, operation, data[start + header : start + length]
        if operation == Operation.HEARTBEAT_REPLY:
            return  # Our heartbeat's body is echoed after it, outside the stated length.
        start += length


def _inflate(version: int, body: bytes, room: int) -> bytes:
    try:
        if version == ZLIB:
            stream = zlib.decompressobj()
            data, whole = stream.decompress(body, room + 1), stream.eof
        else:
            decoder = brotli.Decompressor()
            data, whole = decoder.process(body, output_buffer_limit=room + 1), decoder.is_finished()
    except (zlib.error, brotli.error):
        data, whole = b"", False
    if len(data) > room:
        raise ValueError(f"it unpacks to more than {MAX_BYTES >> 20} MB")
    if not whole:
        raise ValueError("a packet cannot be decompressed")
    return data
