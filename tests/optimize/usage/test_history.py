import math
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace

from nodesmith.errors import InputError
from nodesmith.optimize.api.action import Target
from nodesmith.optimize.usage.history import DAY, HOUR, MAX_OOM_KILLS, History, OomKill
from nodesmith.optimize.usage.packing import check, pack, unpack
from nodesmith.optimize.usage.store import ContainerKey, UsageStore
from nodesmith.optimize.usage.table import Table

START = 20_000 * DAY
WEB = Target(api_version="apps/v1", kind="Deployment", namespace="shop", name="web")
KEY = ContainerKey.of(WEB, "app")
TABLES = ("hours", "days", "cpu_hours", "cpu_days", "memory_days", "throttled")


def assert_same(one, other):
    assert (one.first, one.last, one.oom_kills) == (other.first, other.last, other.oom_kills)
    for name in TABLES:
        np.testing.assert_array_equal(getattr(one, name).keys, getattr(other, name).keys)
        np.testing.assert_allclose(getattr(one, name).values, getattr(other, name).values, 1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_samples_in_bulk_and_one_by_one_give_the_same_history(seed):
    random = np.random.default_rng(seed)
    span = (HOUR, 3 * DAY, 20 * DAY, 200 * DAY)[seed % 4]
    times = START + random.integers(0, span, 300)
    cpu, memory, lost = random.lognormal((4, 19, 1), 2, (300, 3)).T.copy()
    cpu[random.random(300) < 0.1] = memory[random.random(300) < 0.1] = math.nan
    steps = np.array((times, lost, cpu, random.integers(1, 9, 300) * 100))
    bulk = History.from_samples(times, cpu, memory) + History.from_throttling(*steps)
    folded, store = History(), UsageStore()
    for sample, step in zip(zip(times, cpu, memory, strict=True), steps.T, strict=True):
        folded += History.from_samples(*sample) + History.from_throttling(*step)
        store.record(KEY, sample, step)
    for other in (folded, store.get(WEB, "app"), unpack(pack(bulk))):
        assert_same(bulk, other)


@pytest.mark.parametrize("median", [3, 200, 60_000])
def test_percentiles_are_within_a_bucket_and_the_peak_is_exact(median):
    cpu = np.random.default_rng(0).lognormal(math.log(median), 1, 5000)
    found = History.from_samples(START + np.arange(5000) * 60, cpu, 1).cpu()
    for percent in (50, 90, 99):
        assert found.percentile(percent) == pytest.approx(np.percentile(cpu, percent), 0.04, 0.2)
    assert found.percentile(100) == pytest.approx(cpu.max())
    assert found.mean == pytest.approx(cpu.mean(), 0.01)


def test_a_gap_is_not_a_zero():
    times = [START, START + 60, START + 120, START + 2 * DAY]
    history = History.from_samples(times, [100, math.nan, -1, 100], [7, 9, math.inf, math.nan])
    assert (history.cpu().count, history.memory().count, history.samples) == (2, 2, 3)
    assert history.cpu().percentile(0) > 95
    np.testing.assert_array_equal(history.memory_peaks(history.last, 3), [math.nan, math.nan, 9])
    assert history.coverage() == 2 * HOUR
    assert not History.from_samples([START], [math.nan], [math.nan])
    assert math.isnan(History().cpu().percentile(90))


def test_daily_peaks_are_counted_back_from_now_and_not_from_midnight():
    now = START + 22 * HOUR
    history = History.from_samples([now - DAY - 1, now - DAY, now - 1], 1, [5, 3, 2])
    assert history.memory_peaks(now, 2).tolist() == [3, 5]
    assert (history + History.from_samples(now, 1, 8)).memory_peaks(now, 1).tolist() == [8]


def test_no_old_peak_is_lost_where_hours_give_way_to_days():
    now = START + 40 * DAY + 7 * HOUR
    for hours_ago in range(13 * 24, 18 * 24, 5):
        history = History.from_samples([now - hours_ago * HOUR, now - 1], 1, [9, 1])
        assert np.nanmax(history.memory_peaks(now, 30)) == 9


def test_recent_cpu_has_only_the_hours_asked_for():
    times = START + np.arange(0, 2 * DAY, 300)
    history = History.from_samples(times, np.where(times < START + 42 * HOUR, 900, 100), 1)
    recent = history.recent_cpu(START + 42 * HOUR)
    assert (recent.count, recent.peak, history.cpu().peak) == (72, 100, 900)


def test_size_is_bounded_whatever_the_replicas_and_the_uptime():
    random = np.random.default_rng(0)
    times = START + random.integers(0, 400 * DAY, 500_000)
    history = History.from_samples(times, *random.lognormal((5, 20), 5, (len(times), 2)).T)
    history += History.from_throttling(times, 1, 1, random.integers(1, 9999, len(times)))
    assert len(history.days) == 91
    assert history.first >= history.last - 91 * DAY
    assert len(pack(history)) < 128 * 1024


def test_throttling_is_summed_over_replicas_under_one_limit():
    history = History.from_throttling(START, [10, 0, 90], [30, 60, 10], [500, 500, 200])
    assert history.throttling(500) == (10, 25)
    assert history.throttling(1000) is None


def test_an_oom_kill_counts_once_at_the_size_that_it_had():
    store, woken = UsageStore(), []
    with store.on_oom_kill(woken.append):
        assert store.add_oom_kill(WEB, "app", OomKill(START, "web-1", 100))
        assert not store.add_oom_kill(WEB, "app", OomKill(START, "web-1", 200))
    assert woken == [WEB]
    assert store.get(WEB, "app").oom_kills == (OomKill(START, "web-1", 100),)
    many = History.from_oom_kills(OomKill(START + n) for n in range(99))
    assert (len(many.oom_kills), many.last_seen) == (MAX_OOM_KILLS, START + 98)


def test_a_copy_of_the_store_does_not_change():
    store = UsageStore()
    store.record(KEY, (START, 1, 1))
    copy = store.copy()
    store.record(KEY, (START + 60, 1, 1))
    assert (copy.get(WEB, "app").samples, store.get(WEB, "app").samples) == (1, 2)


@pytest.mark.parametrize("time", [-1, math.nan, START * 1000])
def test_a_time_that_is_none_is_refused(time):
    with pytest.raises(InputError, match="not a time in seconds"):
        History.from_samples([START, time], 1, 1)


@pytest.mark.parametrize("read", [unpack, check])
def test_damage_is_noticed(read):
    history = History.from_samples(START + np.arange(99), np.arange(99), 1)
    packed = pack(history)
    for damaged in (
        b"",
        packed[:-1],
        packed[:40] + bytes([packed[40] ^ 1]) + packed[41:],
        pack(replace(history, last=math.nan)),
        pack(replace(history, hours=history.cpu_hours)),
        pack(replace(history, days=Table(history.days.keys[:0], history.days.values, 3))),
    ):
        with pytest.raises(InputError, match="damaged"):
            read(damaged)


def test_collecting_does_not_load_numpy():
    code = "import sys, nodesmith.optimize.controllers.usage; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
