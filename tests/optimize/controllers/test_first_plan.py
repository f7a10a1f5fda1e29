import asyncio
from types import SimpleNamespace

import pytest

from nodesmith.kube.snapshot import Snapshot
from nodesmith.optimize.controllers import consolidation
from nodesmith.optimize.settings import OptimizeSettings
from nodesmith.optimize.usage.store import UsageStore
from tests.support.builders import node
from tests.support.virtual_time import virtual_time


@pytest.mark.parametrize(("loaded_at", "planned_at"), [(0, 0), (3, 3), (3600, 10)])
@virtual_time
async def test_a_plan_waits_for_the_checkpoints_but_not_for_long(
    monkeypatch, loaded_at, planned_at
):
    loop, usage, plans = asyncio.get_running_loop(), UsageStore(), []
    began = loop.time()

    async def note_plan(view, decide):
        plans.append(loop.time() - began)

    monkeypatch.setattr(consolidation, "off_loop", note_plan)
    context = SimpleNamespace(cache=Snapshot([node("a"), node("b")]))
    shared = SimpleNamespace(context=context, usage=usage, settings=OptimizeSettings())
    loop.call_later(loaded_at, usage.set_loaded)
    await consolidation._Proposer(shared)._removals()
    assert plans == [pytest.approx(planned_at, abs=0.01)]
