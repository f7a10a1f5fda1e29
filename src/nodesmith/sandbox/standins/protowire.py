"""Protocol Buffers by field number. The stand-ins share no schema with the code that they check."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5

Value = int | str | bytes


def encode(fields: dict[int, Value | Sequence[Value]]) -> bytes:
    """A message within a message is its bytes, and a repeated field is a list."""
    data = bytearray()
    for number, given in fields.items():
        for value in [given] if isinstance(given, Value) else given:
            if isinstance(value, int):
                data += _varint(number << 3 | _VARINT) + _varint(value)
            else:
                raw = value.encode() if isinstance(value, str) else value
                data += _varint(number << 3 | _BYTES) + _varint(len(raw)) + raw
    return bytes(data)


class Message:
    """Raises ValueError for bytes that are no message."""

    def __init__(self, data: bytes) -> None:
        self._numbers: dict[int, int] = {}
        self._bytes: dict[int, list[bytes]] = defaultdict(list)
        rest = iter(data)
        try:
            for first in rest:
                self._read_field(*divmod(_read_varint(first, rest), 8), rest)
        except StopIteration:
            raise ValueError("a protobuf message ends within a field") from None

    def number(self, field: int) -> int:
        return self._numbers.get(field, 0)

    def raw(self, field: int) -> bytes:
        return (self._bytes[field] or [b""])[-1]

    def text(self, field: int) -> str:
        return self.raw(field).decode()

    def texts(self, field: int) -> tuple[str, ...]:
        return tuple(each.decode() for each in self._bytes[field])

    def message(self, field: int) -> "Message":
        return Message(self.raw(field))

    def messages(self, field: int) -> list["Message"]:
        return [Message(each) for each in self._bytes[field]]

    def _read_field(self, field: int, kind: int, rest: Iterator[int]) -> None:
        if kind == _VARINT:
            self._numbers[field] = _read_varint(next(rest), rest)
        elif kind in (_BYTES, _FIXED64, _FIXED32):
            length = {_FIXED64: 8, _FIXED32: 4}.get(kind) or _read_varint(next(rest), rest)
            self._bytes[field].append(bytes([next(rest) for _ in range(length)]))
        else:
            raise ValueError(f"a protobuf field has the unknown wire type {kind}")


def _varint(number: int) -> bytes:
    higher, lowest = divmod(number, 128)
    return bytes([lowest | 128]) + _varint(higher) if higher else bytes([lowest])


def _read_varint(byte: int, rest: Iterator[int]) -> int:
    number, shift = byte & 127, 7
    while byte & 128:
        byte = next(rest)
        number |= (byte & 127) << shift
        shift += 7
    return number
