"""The order of severities."""

from enum import StrEnum


class Severity(StrEnum):
    INFO = "info"
    UNKNOWN = "unknown"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


_RANKS = {"info": 0, "unknown": 1, "low": 1, "medium": 2, "high": 3}


def rank(severity: str) -> int:
    """A word of somebody's own, such as `critical`, ranks as high, so that no gate misses it."""
    return _RANKS.get(severity.lower() or Severity.UNKNOWN, _RANKS[Severity.HIGH])
