"""One container's usage, pooled over its workload's replicas. No I/O.

A History is immutable, and `a + b` holds the samples of both. Its size depends on neither the
number of replicas nor that of samples. Times are Unix seconds, days are UTC's, CPU is in
millicores and memory in bytes. A time without samples is a gap, never a zero.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from nodesmith.errors import InputError
from nodesmith.optimize.usage.distribution import (
    BUCKETS,
    CPU_SCALE,
    MEMORY_SCALE,
    Distribution,
    Scale,
)
from nodesmith.optimize.usage.kills import OomKill as OomKill
from nodesmith.optimize.usage.table import Floats, Table

HOUR = 3600
DAY = 24 * HOUR
# How far back each part reaches from the newest sample.
KEPT_DAYS = 90
KEPT_HOURS = 15 * 24
RECENT_HOURS = 24
THROTTLING_HOURS = 48
MAX_THROTTLING_ROWS = 4 * THROTTLING_HOURS
MAX_OOM_KILLS = 16

_END_OF_TIME = 2**34
_LARGEST_VALUE = 2.0**60
_LIMITS = 2**24
# The columns of `hours` and `days`.
_CPU_COUNT, _MEMORY_COUNT, _CPU_SUM, _CPU_PEAK, _MEMORY_PEAK = range(5)


class Throttling(NamedTuple):
    """Time spent throttled, in percent of the time spent throttled or running."""

    percent: float
    peak_percent: float


class Hourly(NamedTuple):
    """A value an hour, the oldest first, with NaN for a gap."""

    cpu_mean: Floats
    cpu_peak: Floats
    memory_peak: Floats


class History(msgspec.Struct, frozen=True, eq=False):
    # The times of the oldest and the newest sample. Without any, they are infinite.
    first: float = math.inf
    last: float = -math.inf
    # The oldest first.
    oom_kills: tuple[OomKill, ...] = ()
    hours: Table = Table.empty(3, 2)
    days: Table = Table.empty(3, 2)
    # Counts, by period and bucket.
    cpu_hours: Table = Table.empty(1)
    cpu_days: Table = Table.empty(1)
    memory_days: Table = Table.empty(1)
    # Seconds throttled, seconds used and the worst step's share, by hour and CPU limit.
    throttled: Table = Table.empty(2, 1)

    @classmethod
    def from_samples(
        cls, timestamps: ArrayLike, cpu_millis: ArrayLike, memory_bytes: ArrayLike
    ) -> "History":
        """Samples may come in any order. A value that is NaN, infinite or negative is a gap."""
        times, cpu, memory = _columns(timestamps, cpu_millis, memory_bytes)
        has_cpu, has_memory = _is_value(cpu), _is_value(memory)
        if np.count_nonzero(kept := has_cpu | has_memory) < len(kept):
            return cls.from_samples(times[kept], cpu[kept], memory[kept])
        if not len(times):
            return cls()
        cpu, memory = np.where(has_cpu, cpu, 0.0), np.where(has_memory, memory, 0.0)
        rows = np.array((has_cpu, has_memory, cpu, cpu, memory), np.float64).T
        first, last = times.item(times.argmin()), times.item(times.argmax())
        hours = times.astype(np.int64) // HOUR
        days = hours // 24
        cpu_buckets, day_keys = CPU_SCALE.buckets(cpu), days * BUCKETS
        recent = has_cpu & (hours >= int(last // HOUR) - RECENT_HOURS)
        return cls(
            first=first,
            last=last,
            hours=Table.grouped(hours, rows, 3),
            days=Table.grouped(days, rows, 3),
            cpu_hours=Table.counted((hours * BUCKETS + cpu_buckets)[recent]),
            cpu_days=Table.counted((day_keys + cpu_buckets)[has_cpu]),
            memory_days=Table.counted((day_keys + MEMORY_SCALE.buckets(memory))[has_memory]),
        )._bounded()

    @classmethod
    def from_throttling(
        cls,
        timestamps: ArrayLike,
        throttled_seconds: ArrayLike,
        used_seconds: ArrayLike,
        limit_millis: ArrayLike,
    ) -> "History":
        """Each step says how much one replica's counters grew, and under which limit."""
        times, lost, used, limit = _columns(
            timestamps, throttled_seconds, used_seconds, limit_millis
        )
        kept = _is_value(lost) & _is_value(used) & (limit > 0) & (limit < _LIMITS)
        times, lost, used, limit = times[kept], lost[kept], used[kept], limit[kept]
        keys = (times // HOUR * _LIMITS + limit.round()).astype(np.int64)
        rows = np.column_stack((lost, used, lost / np.maximum(lost + used, 1e-9)))
        return cls(throttled=Table.grouped(keys, rows, 2))._bounded()

    @classmethod
    def from_oom_kills(cls, kills: Iterable[OomKill]) -> Self:
        """A kill that is reported twice counts once, at the smaller size: a resize came later."""
        once = {(kill.at, kill.pod): kill for kill in sorted(kills, reverse=True)}
        return cls(oom_kills=tuple(sorted(once.values())[-MAX_OOM_KILLS:]))

    def __add__(self, other: "History") -> "History":
        return History(
            min(self.first, other.first),
            max(self.last, other.last),
            self.from_oom_kills((*self.oom_kills, *other.oom_kills)).oom_kills,
            self.hours + other.hours,
            self.days + other.days,
            self.cpu_hours + other.cpu_hours,
            self.cpu_days + other.cpu_days,
            self.memory_days + other.memory_days,
            self.throttled + other.throttled,
        )._bounded()

    def __bool__(self) -> bool:
        return bool(len(self.days) or self.oom_kills or len(self.throttled))

    def since(self, start: float) -> "History":
        """Forget the hours and the days that ended by `start`, and the kills before it."""
        hour, day = int(start // HOUR), int(start // DAY)
        days = self.days.between(day)
        return History(
            max(self.first, float(days.keys[0] * DAY)) if len(days) else math.inf,
            self.last if len(days) else -math.inf,
            tuple(kill for kill in self.oom_kills if kill.at >= start),
            self.hours.between(hour),
            days,
            self.cpu_hours.between(hour * BUCKETS),
            self.cpu_days.between(day * BUCKETS),
            self.memory_days.between(day * BUCKETS),
            self.throttled.between(hour * _LIMITS),
        )

    @property
    def last_seen(self) -> float:
        """The time of the newest sample or kill."""
        return max((self.last, *(kill.at for kill in self.oom_kills)))

    @property
    def samples(self) -> int:
        counts = self.days.values[:, [_CPU_COUNT, _MEMORY_COUNT]]
        return int(counts.max(axis=1).sum(dtype=np.float64))

    def coverage(self, since: float = 0) -> float:
        """Return the seconds that have samples: whole hours and, beyond those, whole days."""
        if not len(self.days):
            return 0
        older = self.days.between(int(since // DAY), (self._last_hour - KEPT_HOURS) // 24)
        hours = self.hours.between(int(since // HOUR))
        return max(0, min(len(older) * DAY + len(hours) * HOUR, self.last - max(self.first, since)))

    def cpu(self, since: float = 0, until: float = _END_OF_TIME) -> Distribution:
        """Return the samples of the days that overlap this time."""
        return _distribution(CPU_SCALE, self.cpu_days, self.days, _CPU_PEAK, DAY, since, until)

    def recent_cpu(self, since: float, until: float = _END_OF_TIME) -> Distribution:
        """Like `cpu`, by the hour. It reaches back `RECENT_HOURS`."""
        since = max(since, self.last - RECENT_HOURS * HOUR)
        return _distribution(CPU_SCALE, self.cpu_hours, self.hours, _CPU_PEAK, HOUR, since, until)

    def memory(self, since: float = 0, until: float = _END_OF_TIME) -> Distribution:
        """Like `cpu`. For sizing, `memory_peaks` is safer: one sample over the limit kills."""
        return _distribution(
            MEMORY_SCALE, self.memory_days, self.days, _MEMORY_PEAK, DAY, since, until
        )

    def hourly(self, now: float, hours: int) -> Hourly:
        """Return the hours up to `now`. They reach back `KEPT_HOURS`."""
        end = self._end_hour(now)
        found = self.hours.between(end - hours, end)
        rows = np.full((hours, found.values.shape[1]), np.nan)
        rows[found.keys - (end - hours)] = found.values
        rows[rows[:, _CPU_COUNT] == 0] = np.nan
        mean = rows[:, _CPU_SUM] / rows[:, _CPU_COUNT]
        return Hourly(mean, rows[:, _CPU_PEAK], _memory_peaks(self.hours, end - hours, end))

    def memory_peaks(self, now: float, days: int) -> Floats:
        """Return the peak of the 24 hours up to `now`, of the 24 before, and so on, or NaN.

        Beyond `KEPT_HOURS`, the UTC day in which those hours end stands in for them.
        """
        end = self._end_hour(now)
        by_hour = min(max((end - self._last_hour + KEPT_HOURS) // 24, 0), days)
        hourly = _memory_peaks(self.hours, end - by_hour * 24, end).reshape(by_hour, 24)
        tomorrow = (end - 1) // 24 + 1
        older = _memory_peaks(self.days, tomorrow - days, tomorrow - by_hour)
        return np.concatenate((older, np.fmax.reduce(hourly, axis=1)))[::-1]

    def throttling(self, limit_millis: int, since: float = 0) -> Throttling | None:
        """Return what was measured under this CPU limit. Other limits say nothing about it."""
        table = self.throttled.between(int(since // HOUR) * _LIMITS)
        # The kernel's quota is in microseconds of a period, which can round a limit.
        rows = table.values[abs(table.keys % _LIMITS - limit_millis) <= 1].astype(np.float64)
        if not len(rows):
            return None
        lost, used, _ = rows.sum(axis=0).tolist()
        return Throttling(100 * lost / (lost + used) if lost else 0, 100 * float(rows[:, 2].max()))

    def throttling_limits(self) -> list[int]:
        """Return the CPU limits under which throttling was measured."""
        return sorted(set((self.throttled.keys % _LIMITS).tolist()))

    @property
    def _last_hour(self) -> int:
        return int(max(self.last, 0) // HOUR)

    def _end_hour(self, now: float) -> int:
        """On the stroke of an hour, that hour counts only if it has a sample already."""
        return max(math.ceil(now / HOUR), min(self._last_hour, int(now // HOUR)) + 1)

    def _bounded(self) -> "History":
        hour, throttled = self._last_hour, self.throttled
        if len(throttled):
            oldest = (throttled.keys[-1] // _LIMITS - THROTTLING_HOURS) * _LIMITS
            throttled = throttled.between(max(oldest, throttled.keys[-MAX_THROTTLING_ROWS:][0]))
        start = self.last - KEPT_DAYS * DAY
        kept = self.since(start) if self.first < start else self
        return replace(
            kept,
            hours=self.hours.between(hour - KEPT_HOURS),
            cpu_hours=self.cpu_hours.between((hour - RECENT_HOURS) * BUCKETS),
            throttled=throttled,
            oom_kills=self.oom_kills,
        )


def _columns(timestamps: ArrayLike, *values: ArrayLike) -> tuple[Floats, ...]:
    columns = tuple(
        np.array(each, np.float64, copy=None, ndmin=1) for each in (timestamps, *values)
    )
    if len({each.shape for each in columns}) > 1:
        columns = np.broadcast_arrays(*columns)
    if not (is_time := (columns[0] >= 0) & (columns[0] < _END_OF_TIME)).all():
        raise InputError(f"{columns[0][~is_time][0]:.0f} is not a time in seconds since 1970")
    return columns


def _is_value(values: Floats) -> np.typing.NDArray[np.bool_]:
    return (values >= 0) & (values < _LARGEST_VALUE)


def _memory_peaks(totals: Table, first: int, end: int) -> Floats:
    found, peaks = totals.between(first, end), np.full(end - first, np.nan)
    if len(found):
        counts, values = found.values[:, _MEMORY_COUNT], found.values[:, _MEMORY_PEAK]
        peaks[found.keys - first] = np.where(counts, values, np.nan)
    return peaks


def _distribution(
    scale: Scale, counts: Table, totals: Table, column: int, period: int, since: float, until: float
) -> Distribution:
    first, end = int(since // period), math.ceil(until / period)
    found = counts.between(first * BUCKETS, end * BUCKETS)
    weights = np.bincount(found.keys % BUCKETS, found.values[:, 0], BUCKETS).astype(np.float64)
    peak = totals.between(first, end).values[:, column].max(initial=0)
    return Distribution(scale, weights, float(peak))
