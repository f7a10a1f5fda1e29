"""Sparse rows of sums and peaks. Merging them gives the same result in any order."""

from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Keys = NDArray[np.int64]


class Table(msgspec.Struct, frozen=True, eq=False, gc=False):
    """One row for each key, in order. The first `sums` columns add up; the others keep a peak."""

    keys: Keys
    values: NDArray[np.float32]
    sums: int

    @classmethod
    def empty(cls, sums: int, peaks: int = 0) -> Self:
        return cls(np.empty(0, np.int64), np.empty((0, sums + peaks), np.float32), sums)

    @classmethod
    def grouped(cls, keys: Keys, rows: NDArray[np.floating], sums: int) -> Self:
        """Combine the rows that have the same key."""
        if not len(keys):
            return cls.empty(sums, rows.shape[1] - sums)
        order = keys.argsort(kind="stable")
        keys, rows = keys[order], rows.take(order, axis=0)
        starts = _edges(keys)[:-1]
        values = np.add.reduceat(rows, starts).astype(np.float32)
        if sums < rows.shape[1]:
            values[:, sums:] = np.maximum.reduceat(rows[:, sums:], starts)
        return cls(keys[starts], values, sums)

    @classmethod
    def counted(cls, keys: Keys) -> Self:
        if not len(keys):
            return cls.empty(1)
        # `np.unique` takes several times as long over the few samples of a live container.
        keys = np.sort(keys)
        edges = _edges(keys)
        counts = (edges[1:] - edges[:-1]).astype(np.float32)
        return cls(keys[edges[:-1]], counts.reshape(-1, 1), 1)

    def __len__(self) -> int:
        return len(self.keys)

    def __add__(self, other: "Table") -> "Table":
        if not (len(self.keys) and len(other.keys)):
            return self if len(self.keys) else other
        # A few new samples mostly fall into rows that are there already.
        at = self.keys.searchsorted(other.keys)
        if self.keys.take(at, mode="clip").tobytes() == other.keys.tobytes():
            return self._combined(at, other.values)
        keys = np.concatenate((self.keys, other.keys))
        return self.grouped(keys, np.concatenate((self.values, other.values)), self.sums)

    def between(self, first: int, end: int | None = None) -> "Table":
        """Return the rows from the key `first` up to, but without, `end`."""
        keys = self.keys
        if not len(keys) or (keys.item(0) >= first and (end is None or keys.item(-1) < end)):
            return self
        rows = slice(keys.searchsorted(first), None if end is None else keys.searchsorted(end))
        # A slice would keep the dropped rows in memory.
        return Table(keys[rows].copy(), self.values[rows].copy(), self.sums)

    def _combined(self, at: NDArray[np.intp], rows: NDArray[np.float32]) -> "Table":
        values = self.values.copy("K")
        known = values.take(at, axis=0)
        combined = known + rows
        if self.sums < rows.shape[1]:
            combined[:, self.sums :] = np.maximum(known, rows)[:, self.sums :]
        values[at] = combined
        return Table(self.keys, values, self.sums)


def _edges(keys: Keys) -> NDArray[np.intp]:
    """Return where each run of equal keys starts, and then where the last one ends."""
    is_edge = np.empty(len(keys) + 1, np.bool_)
    is_edge[0] = is_edge[-1] = True
    np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
    return is_edge.nonzero()[0]
