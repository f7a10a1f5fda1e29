import asyncio

import pytest

from nodesmith.kube.snapshot import Snapshot
from nodesmith.kube.tasks import background
from nodesmith.optimize.settings import UsageSettings
from nodesmith.optimize.usage.sampler import Sampler, phase_of
from nodesmith.optimize.usage.store import UsageStore
from nodesmith.runtime.turns import turns
from tests.support.builders import node
from tests.support.virtual_time import clock, virtual_time

NAMES = [f"n{number}" for number in range(40)]
INTERVAL = UsageSettings().interval.total_seconds()


@pytest.mark.parametrize("plan_seconds", [0, 20, 3600])
@virtual_time
async def test_a_round_makes_way_for_a_plan_for_half_an_interval_at_most(monkeypatch, plan_seconds):
    visits, began = {}, clock()

    async def note_visit(sampler, name, state):
        visits[name] = clock() - began

    monkeypatch.setattr(Sampler, "_visit", note_visit)
    monkeypatch.setattr(asyncio, "to_thread", lambda compute: asyncio.sleep(plan_seconds))
    sampler = Sampler(None, Snapshot(map(node, NAMES)), UsageStore(), UsageSettings())
    async with background(turns().in_thread(print), sampler.run()):
        await asyncio.sleep(2 * INTERVAL)

    due = {name: phase_of(name) * INTERVAL for name in NAMES}
    delay = min(max(0, plan_seconds - min(due.values())), INTERVAL / 2)
    assert visits == pytest.approx({name: at + delay for name, at in due.items()}, abs=0.01)
