"""Sizing: our estimator beside VPA's and KRR's, on seeded workloads shaped like containers."""

import numpy as np

from benchmarks.report import Figure
from nodesmith.optimize.backtest.replay import replay
from nodesmith.optimize.usage.history import DAY
from nodesmith.optimize.usage_csv import Name, Samples

SHAPES = ("daily", "growth", "batch", "sidecar")
EACH = 20
DAYS = 22
_START = 1_767_225_600
_STEP = 300
_MIB = 2**20


def workload(shape: str, seed: int, days: int = DAYS) -> Samples:
    chance = np.random.default_rng([SHAPES.index(shape), seed])
    day = np.arange(0, days * DAY, _STEP) / DAY
    today = day.astype(int)

    def noise(of_samples: float, of_days: float) -> np.ndarray:
        return chance.lognormal(0, of_samples, len(day)) * chance.lognormal(0, of_days, days)[today]

    cpu, memory = np.exp(chance.uniform(np.log((50, 100)), np.log((2000, 4000))))
    cycle = 1 + chance.uniform(0.3, 0.8) * np.sin(2 * np.pi * (day + chance.random()))
    if shape == "daily":
        load = cycle * np.where(today % 7 >= 5, 0.6, 1)
        cpu, memory = cpu * load, memory * (0.8 + 0.2 * load)
    elif shape == "growth":
        grown = (1 + chance.uniform(0.01, 0.04)) ** day
        # A leak, which a restart ends every few days.
        leak = 1 + 0.08 * (day % chance.uniform(2, 6))
        cpu, memory = cpu * cycle * grown, memory * grown * leak
    elif shape == "batch":
        # For half an hour to three hours, on four days of five, and not always as large.
        runs = (day + chance.random()) % 1 < chance.uniform(0.5, 3) / 24
        size = runs * ((chance.random(days) < 0.8) * chance.lognormal(0, 0.2, days))[today]
        cpu, memory = cpu * (0.05 + size), memory * (0.25 + size)
    else:
        cpu, memory = chance.uniform(1, 10) * cycle, chance.uniform(10, 60)
    return Samples(
        Name("", f"{shape}-{seed}", ""),
        _START + np.round(day * DAY),
        cpu * noise(0.2, 0.08),
        memory * noise(0.02, 0.02) * _MIB,
    )


async def measure() -> list[Figure]:
    figures = []
    for shape in SHAPES:
        found = replay([workload(shape, seed) for seed in range(EACH)])
        for resource, scores, unit, size in (
            ("CPU", found.cpu, "cores", 1000),
            ("memory", found.memory, "GiB", 2**30),
        ):
            for peer in ("VPA", "KRR"):
                ours, theirs, name = scores["nodesmith"], scores[peer], f"{shape}: {resource}"
                figures += [
                    Figure(name, ours.reserved / size, unit, theirs.reserved / size, peer),
                    Figure(
                        f"{name} over", 100 * ours.over_share, "%", 100 * theirs.over_share, peer
                    ),
                    Figure(
                        f"{name} short", 100 * ours.short_share, "%", 100 * theirs.short_share, peer
                    ),
                ]
    return figures
