"""How long to wait before trying again."""

import random
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Backoff:
    """Delays in seconds that double with each failure in a row, up to a ceiling."""

    first: float
    ceiling: float

    def delay(self, failures: int) -> float:
        # Bounding the exponent keeps a key that fails for years from overflowing a float.
        return min(self.first * 2.0 ** min(failures - 1, 64), self.ceiling)


def jittered(seconds: float, spread: float = 0.2) -> float:
    """Return a delay up to `spread` longer, so that thousands of agents do not act in step."""
    return seconds * (1 + random.random() * spread)
