import numpy as np
import pytest

from benchmarks.sizing import SHAPES, workload
from nodesmith.optimize.sizing.estimator import MIB, Estimate, estimate
from nodesmith.optimize.usage.history import DAY, HOUR, History

NOW = 20_000 * DAY
TIMES = np.arange(NOW - 8 * DAY, NOW, 300)
AGES = NOW - TIMES


def sized(cpu=100, mebibytes=100, times=TIMES, now=NOW):
    return estimate(History.from_samples(times, cpu, np.multiply(mebibytes, MIB)), now)


@pytest.mark.parametrize(
    ("cpu", "mebibytes", "cpu_millis", "most_mebibytes"),
    [(0, 0, 10, 16), (2, 20, 10, 40), (250, 300, 255, 340), (16_000, 64_000, 16_005, 68_500)],
)
def test_steady_use_gets_a_small_margin(cpu, mebibytes, cpu_millis, most_mebibytes):
    found = sized(cpu, mebibytes)
    assert found.cpu_millis == cpu_millis
    assert mebibytes < found.memory_bytes / MIB <= most_mebibytes


def test_a_resource_without_samples_has_no_estimate():
    assert estimate(History(), NOW) == Estimate(0, 0, ())
    assert (sized(cpu=np.nan).cpu_millis, sized(mebibytes=np.nan).memory_bytes) == (0, 0)
    assert sized(cpu=np.nan).memory_bytes == sized().memory_bytes


def test_the_evidence_gives_the_figures():
    assert sized(0, 0).evidence == (
        "CPU over 8.0 days: median 0m, p95 0m, peak 0m; 0.0% of the samples are above 10m",
        "Memory over 8.0 days: median 0Mi, highest daily peak 0Mi, likely next peak 0Mi",
    )


@pytest.mark.parametrize(("burst", "cpu_millis"), [(130, 135), (8000, 110)])
def test_rare_bursts_are_covered_only_if_that_is_cheap(burst, cpu_millis):
    cpu = np.where(AGES % (4 * HOUR) == 2 * HOUR, burst, 100)
    assert sized(cpu).cpu_millis == pytest.approx(cpu_millis, abs=5)


def test_cpu_follows_a_rise_within_hours():
    assert sized(np.where(AGES <= 3 * HOUR, 900, 100)).cpu_millis >= 900


@pytest.mark.parametrize("days_ago", [0.5, 6.5])
def test_yesterdays_peak_and_that_of_the_weekday_to_come_are_covered(days_ago):
    memory = np.where(np.equal(AGES, days_ago * DAY), 4000, 500)
    assert sized(mebibytes=memory).memory_bytes > 4000 * MIB


def test_another_days_peak_is_covered_in_part():
    memory = np.where(np.equal(AGES, 3.5 * DAY), 4000, 500)
    assert 2000 < sized(mebibytes=memory).memory_bytes / MIB < 3000


def test_use_before_the_window_is_forgotten():
    times = np.arange(NOW - 20 * DAY, NOW, 300)
    use = np.where(times < NOW - 10 * DAY, 5000, 100)
    assert sized(use, use, times) == sized(times=times)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(100, 105))
def test_properties(shape, seed):
    used = workload(shape, seed, days=8)
    now = used.times[-1]
    columns = np.array((used.times, used.cpu, used.memory))
    found = estimate(History.from_samples(*columns), now)

    assert np.median(used.cpu) < found.cpu_millis <= max(10, used.cpu.max() + 7)
    assert used.memory[-288:].max() < found.memory_bytes <= 1.05 * used.memory.max() + 417 * MIB
    shuffled = np.random.default_rng(seed).permutation(columns, axis=1)
    assert estimate(History.from_samples(*shuffled), now) == found
    two_replicas = History.from_samples(*columns) + History.from_samples(*columns)
    assert estimate(two_replicas, now) == found
    assert estimate(History.from_samples(*columns), now + 30 * DAY) == found
    doubled = estimate(History.from_samples(used.times, 2 * used.cpu, 2 * used.memory), now)
    # Not so for CPU, where a burst that doubles may no longer be worth covering.
    assert doubled.memory_bytes > found.memory_bytes
