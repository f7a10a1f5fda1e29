"""Histograms whose buckets grow by 4%, so that they suit a sidecar and a database alike."""

import math
from dataclasses import dataclass

import numpy as np

from nodesmith.optimize.usage.table import Floats, Keys

BUCKETS = 512
_LOG_GROWTH = math.log(1.04)


class Scale:
    """Buckets are about 4% of `unit` wide near zero, and 4% of their value far above it."""

    def __init__(self, unit: float) -> None:
        self._unit = unit
        self.edges: Floats = unit * np.expm1(np.arange(BUCKETS + 1) * _LOG_GROWTH)

    def buckets(self, values: Floats) -> Keys:
        found = np.minimum(np.log1p(values / self._unit) / _LOG_GROWTH, BUCKETS - 1)
        return found.astype(np.int64)


CPU_SCALE = Scale(5)
MEMORY_SCALE = Scale(2**20)


@dataclass(frozen=True, slots=True, eq=False)
class Distribution:
    """Weighted samples. It is false if there are none. `a + b * 0.5` mixes two."""

    scale: Scale
    weights: Floats
    # The largest sample, exactly.
    peak: float

    def __bool__(self) -> bool:
        return bool(self.weights.any())

    def __add__(self, other: "Distribution") -> "Distribution":
        return Distribution(self.scale, self.weights + other.weights, max(self.peak, other.peak))

    def __mul__(self, weight: float) -> "Distribution":
        return Distribution(self.scale, self.weights * weight, self.peak)

    @property
    def count(self) -> float:
        return float(self.weights.sum())

    @property
    def centres(self) -> Floats:
        """The value that stands for each of `weights`."""
        edges = self.scale.edges
        return np.minimum((edges[:-1] + edges[1:]) / 2, self.peak)

    @property
    def mean(self) -> float:
        return float(self.weights @ self.centres) / self.count if self else math.nan

    def percentile(self, percent: float) -> float:
        """Return the value that `percent` of 100 samples do not exceed, or NaN without samples."""
        below = self.weights.cumsum()
        if not below[-1]:
            return math.nan
        if percent >= 100:
            return self.peak
        wanted = below[-1] * percent / 100
        bucket = below.searchsorted(wanted, "left" if wanted else "right")
        low, high = self.scale.edges[bucket : bucket + 2]
        inside = 1 - (below[bucket] - wanted) / self.weights[bucket]
        return min(float(low + (high - low) * inside), self.peak)
