"""A History as a few kilobytes, for memory and for checkpoints. This is part of their format."""

import math
import zlib

import msgspec
import numpy as np

from nodesmith.errors import InputError
from nodesmith.optimize.usage.history import History, OomKill
from nodesmith.optimize.usage.table import Table

_TABLES = ("hours", "days", "cpu_hours", "cpu_days", "memory_days", "throttled")
# Above the largest History that there can be.
_MAX_BYTES = 2 << 20
_SHAPES: list[Table] = [getattr(History(), name) for name in _TABLES]
_KEY, _VALUE = np.dtype("<i8"), np.dtype("<f4")


class _Packed(msgspec.Struct, array_like=True):
    first: float
    last: float
    oom_kills: tuple[OomKill, ...]
    # The steps between keys, and the values by column, of each table.
    tables: list[tuple[bytes, bytes]]


_DECODER = msgspec.msgpack.Decoder(_Packed)


def pack(history: History) -> bytes:
    tables = []
    for name in _TABLES:
        table: Table = getattr(history, name)
        steps = table.keys.astype(_KEY)
        steps[1:] -= table.keys[:-1]
        tables.append((_planes(steps), _planes(table.values.T.astype(_VALUE).ravel())))
    packed = _Packed(history.first, history.last, history.oom_kills, tables)
    return zlib.compress(msgspec.msgpack.encode(packed), 1)


def unpack(data: bytes) -> History:
    """Raises InputError for anything that `pack` did not make."""
    packed = _opened(data)
    tables = (_table(shape, *parts) for shape, parts in zip(_SHAPES, packed.tables, strict=True))
    return History(packed.first, packed.last, packed.oom_kills, *tables)


def check(data: bytes) -> None:
    """Raise what `unpack` would, in half of its time."""
    _opened(data)


def _opened(data: bytes) -> _Packed:
    try:
        inflater = zlib.decompressobj()
        content = inflater.decompress(data, _MAX_BYTES)
        if not inflater.eof:
            raise ValueError("it is cut short, or too large")
        packed = _DECODER.decode(content)
        for name, shape, (steps, values) in zip(_TABLES, _SHAPES, packed.tables, strict=True):
            rows, rest = divmod(len(steps), _KEY.itemsize)
            if rest or len(values) != rows * shape.values.shape[1] * _VALUE.itemsize:
                raise ValueError(f"the keys and the values of its {name} do not match")
            if name == "days" and rows and not math.isfinite(packed.last - packed.first):
                raise ValueError("its samples have no time")
    except (zlib.error, msgspec.DecodeError, ValueError) as error:
        raise InputError(f"a history is damaged: {error}") from error
    return packed


def _table(shape: Table, steps: bytes, values: bytes) -> Table:
    if not steps:
        return shape
    keys = np.add.accumulate(_numbers(steps, _KEY))
    return Table(keys, _numbers(values, _VALUE).reshape(-1, len(keys)).T, shape.sums)


def _planes(numbers: np.ndarray) -> bytes:
    """All first bytes, then all second bytes: those of neighbouring numbers are alike."""
    return numbers.view(np.uint8).reshape(-1, numbers.itemsize).T.tobytes()


def _numbers(planes: bytes, kind: np.dtype) -> np.ndarray:
    by_byte = np.ndarray((kind.itemsize, len(planes) // kind.itemsize), np.uint8, planes)
    return np.frombuffer(by_byte.tobytes("F"), kind)
