"""Durations as Go writes them, such as `90s` and `1h30m`.

Go counts nanoseconds and a timedelta microseconds, so parsing rounds to the nearest microsecond.
"""

import re
from datetime import timedelta
from fractions import Fraction

from nodesmith.errors import InputError

_NANOSECONDS = {
    "ns": 1,
    "us": 10**3,
    "\N{MICRO SIGN}s": 10**3,
    "\N{GREEK SMALL LETTER MU}s": 10**3,
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
}
_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_NANOSECONDS)})")
_DURATION = re.compile(rf"[-+]?(?:0|(?:{_PART.pattern})+)")
_MAX_LENGTH = 256


def parse_duration(text: str) -> timedelta:
    """Read what Go's `time.ParseDuration` reads. Anything else raises InputError."""
    if len(text) > _MAX_LENGTH:
        raise InputError(f"a duration has at most {_MAX_LENGTH} characters, not {len(text)}")
    if not _DURATION.fullmatch(text):
        raise InputError(
            f"{text!r} is not a duration: write numbers with the units h, m, s, ms, us or ns, "
            "such as 90s or 1h30m"
        )
    total = sum(int(Fraction(number) * _NANOSECONDS[unit]) for number, unit in _PART.findall(text))
    if text.startswith("-"):
        total = -total
    if not -(2**63) <= total < 2**63:
        raise InputError(f"duration {text!r} is too long: the limit is about 292 years")
    return timedelta(microseconds=round(Fraction(total, 1000)))


def format_duration(duration: timedelta) -> str:
    """Write what Go's `Duration.String` writes, such as `1h0m0s` or `1.5ms`."""
    if not duration:
        return "0s"
    sign = "-" if duration < timedelta(0) else ""
    micros = abs(duration) // timedelta(microseconds=1)
    if micros < 10**3:
        return f"{sign}{micros}\N{MICRO SIGN}s"
    if micros < 10**6:
        return f"{sign}{_decimal(micros, places=3)}ms"
    minutes, micros = divmod(micros, 60 * 10**6)
    hours, minutes = divmod(minutes, 60)
    larger = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
    return f"{sign}{larger}{_decimal(micros, places=6)}s"


def _decimal(scaled: int, *, places: int) -> str:
    whole, fraction = divmod(scaled, 10**places)
    return f"{whole}.{fraction:0{places}}".rstrip("0").removesuffix(".")
