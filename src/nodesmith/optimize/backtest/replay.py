"""Each day, every estimator sees the 8 days before, and is scored on that day.

Use is replayed as it was recorded: a low request does not lower it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nodesmith.errors import InputError
from nodesmith.optimize.sizing import peers
from nodesmith.optimize.sizing.estimator import WINDOW_DAYS, estimate
from nodesmith.optimize.usage.history import DAY, HOUR, History
from nodesmith.optimize.usage.table import Floats
from nodesmith.optimize.usage_csv import Samples

ESTIMATORS = ("nodesmith", "VPA", "KRR")


class Score(NamedTuple):
    """The demand for CPU is each sample, and that for memory each workload's daily peak."""

    # The total of the requests on each day, in millicores or bytes.
    daily: Floats
    # How many demands were above their request, and their share of all.
    over: int
    over_share: float
    # Demand above the request, as a share of all demand.
    short_share: float

    @property
    def reserved(self) -> float:
        return float(self.daily.mean())


@dataclass(frozen=True, slots=True)
class Backtest:
    workloads: int
    workload_days: int
    # When each scored day began.
    days: Floats
    cpu: dict[str, Score]
    memory: dict[str, Score]


class _Tally:
    """One resource's sums, by estimator."""

    def __init__(self) -> None:
        self._daily: dict[float, Floats] = {}
        self._over = np.zeros(len(ESTIMATORS), np.int64)
        self._short = np.zeros(len(ESTIMATORS))
        self._count, self._demand = 0, 0.0

    @property
    def days(self) -> list[float]:
        return sorted(self._daily)

    def add(self, day: float, requests: Sequence[int], demand: Floats) -> None:
        asked = np.array(requests, np.float64)
        excess = np.maximum(demand - asked[:, None], 0)
        self._daily[day] = self._daily.get(day, 0) + asked
        self._over += np.count_nonzero(excess, axis=1)
        self._short += excess.sum(axis=1)
        self._count += len(demand)
        self._demand += float(demand.sum())

    def scores(self) -> dict[str, Score]:
        daily = np.array([self._daily[day] for day in self.days]).T
        sums = zip(ESTIMATORS, daily, self._over.tolist(), self._short.tolist(), strict=True)
        return {
            name: Score(totals, over, over / self._count, short / (self._demand or 1))
            for name, totals, over, short in sums
        }


def replay(workloads: Sequence[Samples]) -> Backtest:
    """Days count from the earliest sample. A last one that is not whole is left out."""
    first = min(float(each.times[0]) for each in workloads)
    last = max(float(each.times[-1]) for each in workloads)
    cpu, memory = _Tally(), _Tally()
    scored = []
    for samples in workloads:
        days = np.unique((samples.times - first) // DAY)
        starts = first + DAY * days[(days >= WINDOW_DAYS) & (days < (last + HOUR - first) // DAY)]
        scored.append(sum(_score_day(samples, start, cpu, memory) for start in starts.tolist()))
    if not any(scored):
        raise InputError(
            f"a backtest needs CPU and memory on a whole day after the first {WINDOW_DAYS}, and "
            f"in the {WINDOW_DAYS} before it: this history spans {(last - first) / DAY:.1f} days"
        )
    workload_count = sum(map(bool, scored))
    return Backtest(workload_count, sum(scored), np.array(cpu.days), cpu.scores(), memory.scores())


def _score_day(samples: Samples, start: float, cpu: _Tally, memory: _Tally) -> bool:
    edges = samples.times.searchsorted((start - WINDOW_DAYS * DAY, start, start + DAY))
    past, day = slice(*edges[:2]), slice(*edges[1:])

    def known(part: slice) -> Iterator[tuple[Floats, Floats]]:
        for values in (samples.cpu[part], samples.memory[part]):
            has = ~np.isnan(values)
            yield start - samples.times[part][has], values[has]

    (past_cpu, past_memory), ((_, used), (_, held)) = known(past), known(day)
    if not all(map(len, (past_cpu[1], past_memory[1], used, held))):
        return False
    history = History.from_samples(samples.times[past], samples.cpu[past], samples.memory[past])
    ours = estimate(history, start)
    cpu.add(start, (ours.cpu_millis, peers.vpa_cpu(*past_cpu), peers.krr_cpu(*past_cpu)), used)
    requests = (ours.memory_bytes, peers.vpa_memory(*past_memory), peers.krr_memory(*past_memory))
    memory.add(start, requests, held.max(keepdims=True))
    return True
