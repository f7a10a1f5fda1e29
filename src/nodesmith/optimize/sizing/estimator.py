"""Our estimate of a container's requests, for workloads that no policy binds.

CPU can be borrowed, so its request is the one that costs least: what it reserves, plus a price for
the time and the demand above it. A fixed percentile pays the same for a tail that is cheap to
cover as for one that is not. Memory cannot be borrowed, so its request follows daily peaks.
"""

import math
from dataclasses import dataclass

import numpy as np

from nodesmith.optimize.usage.distribution import Distribution
from nodesmith.optimize.usage.history import DAY, HOUR, History

WINDOW_DAYS = 8
MIB = 2**20

# Beside the whole window's weight of 1, that of the last so many hours.
_RECENT_WEIGHTS = {24: 0.3, 6: 0.35, 1: 0.12}
# In millicores reserved: being above the request all the time, and each millicore of excess.
_PRICE_OF_TIME = 3000
_PRICE_OF_EXCESS = 8.5
_CPU_MARGIN = 5
_LEAST_CPU = 10

# The share of the highest peak; the rest is that of the peak which is likely to come again.
_HIGHEST_SHARE = 0.4
_MEMORY_GROWTH = 1.05
# Room for spikes, as a share of how far the highest peak lies above the median.
_SPIKE_SHARE = 0.7
_MOST_SPIKE_ROOM = 400 * MIB
_MEMORY_MARGIN = 16 * MIB


@dataclass(frozen=True, slots=True)
class Estimate:
    """A resource without samples is estimated at 0, which is no recommendation."""

    cpu_millis: int
    memory_bytes: int
    evidence: tuple[str, ...]


def estimate(history: History, now: float) -> Estimate:
    """After a gap, the window ends at the last sample: silence says nothing of need."""
    if not history.samples:
        return Estimate(0, 0, ())
    now = min(now, history.last)
    cpu, cpu_evidence = _cpu(history, now)
    memory, memory_evidence = _memory(history, now)
    return Estimate(cpu, memory, tuple(filter(None, (cpu_evidence, memory_evidence))))


def _cpu(history: History, now: float) -> tuple[int, str]:
    window = history.cpu(now - WINDOW_DAYS * DAY)
    if not window:
        return 0, ""
    expected = window * (1 / window.count)
    for hours, weight in _RECENT_WEIGHTS.items():
        if recent := history.recent_cpu(now - hours * HOUR + 1):
            expected += recent * (weight / recent.count)
    request = max(_LEAST_CPU, math.ceil(_cheapest_request(expected)) + _CPU_MARGIN)
    above = window.weights[window.centres > request].sum() / window.count
    return request, (
        f"CPU over {_span(history, now)}: median {window.percentile(50):.0f}m, "
        f"p95 {window.percentile(95):.0f}m, peak {window.peak:.0f}m; "
        f"{above:.1%} of the samples are above {request}m"
    )


def _cheapest_request(expected: Distribution) -> float:
    shares = expected.weights / expected.count
    requests = np.minimum(expected.scale.edges[1:], expected.peak)
    demand = shares * expected.centres
    time_above = 1 - shares.cumsum()
    excess = demand.sum() - demand.cumsum() - time_above * requests
    costs = requests + _PRICE_OF_TIME * time_above + _PRICE_OF_EXCESS * excess
    return float(requests[costs.argmin()])


def _memory(history: History, now: float) -> tuple[int, str]:
    peaks = history.memory_peaks(now, WINDOW_DAYS)
    if np.isnan(peaks).all():
        return 0, ""
    highest = float(np.nanmax(peaks))
    # The last day's, and that of the weekday to come. One that is unknown may be the highest.
    likely = float(np.nan_to_num(peaks[[0, 6]], nan=highest).max())
    median = history.memory(now - WINDOW_DAYS * DAY).percentile(50)
    base = _MEMORY_GROWTH * (_HIGHEST_SHARE * highest + (1 - _HIGHEST_SHARE) * likely)
    spike_room = min(_MOST_SPIKE_ROOM, _SPIKE_SHARE * max(0, highest - median))
    request = math.ceil((base + spike_room + _MEMORY_MARGIN) / MIB) * MIB
    return request, (
        f"Memory over {_span(history, now)}: median {median / MIB:.0f}Mi, "
        f"highest daily peak {highest / MIB:.0f}Mi, likely next peak {likely / MIB:.0f}Mi"
    )


def _span(history: History, now: float) -> str:
    seconds = min(WINDOW_DAYS * DAY, history.coverage(now - WINDOW_DAYS * DAY))
    return f"{seconds / DAY:.1f} days" if seconds >= DAY else f"{seconds / HOUR:.1f} hours"
