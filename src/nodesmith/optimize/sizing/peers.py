"""The algorithms of the Vertical Pod Autoscaler and of KRR, with their defaults, for backtests.

Each takes samples without gaps, and their ages in seconds. CPU is in millicores, memory in bytes.
"""

import math

import numpy as np

from nodesmith.optimize.usage.history import DAY
from nodesmith.optimize.usage.table import Floats

_MIB = 2**20
_MARGIN = 1.15
_BUCKET_GROWTH = 1.05


def vpa_cpu(ages: Floats, cpu: Floats) -> int:
    return max(25, _vpa_target(ages / DAY, cpu, first_bucket=10))


def vpa_memory(ages: Floats, memory: Floats) -> int:
    days, day_of = np.unique(np.ceil(ages / DAY), return_inverse=True)
    peaks = np.zeros(len(days))
    np.maximum.at(peaks, day_of, memory)
    return max(250 * _MIB, _vpa_target(days, peaks, first_bucket=1e7))


def krr_cpu(ages: Floats, cpu: Floats) -> int:
    return max(10, math.ceil(np.percentile(cpu, 95)))


def krr_memory(ages: Floats, memory: Floats) -> int:
    return max(100, math.ceil(memory.max() * _MARGIN / _MIB)) * _MIB


def _vpa_target(days_old: Floats, values: Floats, first_bucket: float) -> int:
    """Take the end of the 90th percentile's bucket, where weights halve each day."""
    unit = first_bucket / (_BUCKET_GROWTH - 1)
    buckets = (np.log1p(values / unit) / math.log(_BUCKET_GROWTH)).astype(np.int64)
    below = np.bincount(buckets, np.exp2(-days_old)).cumsum()
    bucket = int(below.searchsorted(0.9 * below[-1]))
    return int(int(unit * (_BUCKET_GROWTH ** (bucket + 1) - 1)) * _MARGIN)
