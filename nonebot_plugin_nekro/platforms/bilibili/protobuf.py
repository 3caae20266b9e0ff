"""Just enough of Protocol Buffers to read the web route's newer gift packets."""

import io
from collections import defaultdict


class Fields:
    """One message, read without a schema. Raises `ValueError` if it is cut short."""

    def __init__(self, data: bytes) -> None:
        self._numbers: dict[int, int] = {}
        self._chunks: defaultdict[int, list[bytes]] = defaultdict(list)
        stream = io.BytesIO(data)
        while stream.tell() < len(data):
            field, wire = divmod(_varint(stream), 8)
            if wire == 0:
                self._numbers[field] = _varint(stream)
                continue
            size = _varint(stream) if wire == 2 else {1: 8, 5: 4}.get(wire, len(data))
            if size > len(data) - stream.tell():
                raise ValueError("a protobuf field is cut short")
            self._chunks[field].append(stream.read(size))

    def number(self, field: int) -> int:
        return self._numbers.get(field, 0)

    def text(self, field: int) -> str:
        return b"".join(self._chunks[field][-1:]).decode(errors="replace")

    def messages(self, field: int) -> list["Fields"]:
        return [Fields(chunk) for chunk in self._chunks[field]]


def _varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := stream.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise ValueError("a protobuf number is cut short")
