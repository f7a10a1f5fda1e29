import asyncio
import itertools
from datetime import timedelta

import pytest
from prometheus_client import REGISTRY

from nodesmith.errors import InputError
from nodesmith.kube.errors import TransportError
from nodesmith.kube.meta import Key
from nodesmith.kube.tasks import background
from nodesmith.runtime.controller import RETRY, SHUTDOWN_GRACE, Controller
from tests.support.virtual_time import clock, virtual_time

A = Key("a")
NEVER = timedelta(days=365)


def recording(behave=lambda key: None, takes=0):
    """Return a reconciler, and the list of its (time, key) calls."""
    calls = []

    async def reconcile(key):
        calls.append((clock(), key))
        await asyncio.sleep(takes)
        return behave(key)

    return reconcile, calls


def raising(error):
    def behave(key):
        raise error

    return behave


async def run_for(seconds, controller):
    async with background(controller.run()):
        await asyncio.sleep(seconds)


@pytest.mark.parametrize("error", [TransportError("down"), ZeroDivisionError()])
@virtual_time
async def test_a_failing_key_backs_off_and_is_never_dropped(error):
    reconcile, calls = recording(raising(error))
    await run_for(3600, Controller("test", reconcile, keys=lambda: [A], resync=NEVER))
    gaps = [later - earlier for (earlier, _), (later, _) in itertools.pairwise(calls)]
    assert RETRY.first <= gaps[0] < gaps[1] < gaps[2] < 0.1
    assert all(RETRY.ceiling <= gap < 1.25 * RETRY.ceiling for gap in gaps[15:])
    assert calls[-1][0] > 3500


@virtual_time
async def test_success_resets_the_back_off():
    outcomes = iter([False] * 12 + [True, False, True])

    def behave(key):
        if not next(outcomes):
            raise TransportError("down")

    reconcile, calls = recording(behave)
    await run_for(
        130, Controller("test", reconcile, keys=lambda: [A], resync=timedelta(seconds=100))
    )
    assert calls[14][0] - calls[13][0] < 2 * RETRY.first


@virtual_time
async def test_bad_input_waits_for_an_edit_or_the_resync():
    reconcile, calls = recording(raising(InputError("fix me")))
    await run_for(900, Controller("picky", reconcile, keys=lambda: [A]))
    assert len(calls) == 2
    assert calls[1][0] >= 600
    labels = {"controller": "picky", "outcome": "terminal"}
    assert REGISTRY.get_sample_value("nodesmith_reconciles_total", labels) == 2


@virtual_time
async def test_a_returned_delay_brings_the_key_back():
    reconcile, calls = recording(lambda key: timedelta(seconds=7))
    await run_for(20, Controller("test", reconcile, keys=lambda: [A]))
    assert [time for time, _ in calls] == pytest.approx([0, 7, 14])


@virtual_time
async def test_workers_run_side_by_side_and_an_urgent_key_waits_for_none():
    reconcile, calls = recording(takes=10)
    bulk = [Key(str(number)) for number in range(100)]
    controller = Controller("test", reconcile, keys=lambda: bulk, workers=4)
    async with background(controller.run()):
        await asyncio.sleep(5)
        controller.enqueue(A)
        await asyncio.sleep(1)
        assert calls == [*((0, key) for key in bulk[:4]), (5, A)]


@pytest.mark.parametrize(("takes", "finishes"), [(3, True), (1000, False)])
@virtual_time
async def test_stopping_lets_a_reconcile_finish_within_reason_and_starts_no_other(takes, finishes):
    finished = []
    reconcile, calls = recording(finished.append, takes=takes)
    await run_for(1, Controller("test", reconcile, keys=lambda: [A, Key("b")]))
    assert [key for _, key in calls] == [A]
    assert finished == [A] * finishes
    assert clock() == pytest.approx(min(takes, 1 + SHUTDOWN_GRACE))
