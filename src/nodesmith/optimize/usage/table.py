"""Sparse rows of sums and peaks. Merging them gives the same result in any order."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Keys = NDArray[np.int64]


@dataclass(frozen=True, slots=True, eq=False)
class Table:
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
        starts = np.concatenate(([True], keys[1:] != keys[:-1])).nonzero()[0]
        values = np.add.reduceat(rows, starts).astype(np.float32)
        if sums < rows.shape[1]:
            values[:, sums:] = np.maximum.reduceat(rows[:, sums:], starts)
        return cls(keys[starts], values, sums)

    @classmethod
    def counted(cls, keys: Keys) -> Self:
        distinct, counts = np.unique(keys, return_counts=True)
        return cls(distinct, counts.astype(np.float32).reshape(-1, 1), 1)

    def __len__(self) -> int:
        return len(self.keys)

    def __add__(self, other: "Table") -> "Table":
        if not (len(self) and len(other)):
            return self if len(self) else other
        keys = np.concatenate((self.keys, other.keys))
        return self.grouped(keys, np.concatenate((self.values, other.values)), self.sums)

    def between(self, first: int, end: int | None = None) -> "Table":
        """Return the rows from the key `first` up to, but without, `end`."""
        if end is None and (not len(self) or self.keys[0] >= first):
            return self
        start = self.keys.searchsorted(first)
        stop = len(self) if end is None else self.keys.searchsorted(end)
        if stop - start == len(self):
            return self
        # A slice would keep the dropped rows in memory.
        return Table(self.keys[start:stop].copy(), self.values[start:stop].copy(), self.sums)
