"""The operator is killed after each of an Action's writes, before it hears the answer."""

import asyncio

import pytest

from nodesmith.optimize.actions.quota_rules import LIFTED_LABEL, LIFTS_ANNOTATION, ResourceQuota
from nodesmith.optimize.api.action import Action
from nodesmith.optimize.kept_sizes import kept_sizes
from tests.support.actions import (
    BIG,
    SMALL,
    UNRESIZABLE,
    App,
    operating,
)
from tests.support.rehearsing import eventually

pytestmark = [pytest.mark.asyncio(loop_scope="session"), pytest.mark.timeout(600)]

HARD = {"requests.cpu": "200m", "requests.memory": "256Mi"}


class Fate:
    """For each app, the operator is dead once it has made so many writes for it."""

    def __init__(self, writes):
        self.left = dict(writes)

    def is_dead(self, path):
        return any(app.namespace in path and not left for app, left in self.left.items())

    def survives(self, path, body):
        if body.get("status", {}).keys() != {"message"}:
            self.left |= {app: n - 1 for app, n in self.left.items() if app.namespace in path}
        return not self.is_dead(path)

    async def has_struck(self):
        for app, left in self.left.items():
            if left and not await has_ended(app):
                return False
        return True


async def has_ended(app):
    action = await app.action()
    return action.status.finished_at and not action.metadata.finalizers


async def in_place(sandbox):
    app = await App(sandbox).deploy(2)
    await app.resize()
    return app


async def rollout(sandbox):
    app = await App(sandbox).deploy(1, pod=UNRESIZABLE)
    await app.limit(HARD)
    await app.resize()
    return app


async def scale(sandbox):
    app = await App(sandbox).deploy(1)
    await app.allow_scaling()
    await app.scale(1, 2)
    return app


# Each with the most writes that it takes, and its pods before and after.
CHANGES = pytest.mark.parametrize(
    ("prepare", "writes", "before", "after"),
    [
        (in_place, 16, ["200m"] * 2, ["100m"] * 2),
        (rollout, 19, ["200m"], ["100m"]),
        (scale, 8, ["200m"], ["200m"] * 2),
    ],
)


async def live_for(sandbox, writes):
    fate = Fate(writes)
    async with operating(sandbox, fate, concurrency=100):
        await eventually(fate.has_struck)


async def meddle(app, mark):
    await app.edit({"metadata": {"annotations": {mark: "kept"}}})


async def assert_quota_is(app, hard):
    if quota := await app.client.find(ResourceQuota, *app.key):
        assert quota.spec.hard == hard
        assert LIFTED_LABEL not in quota.metadata.labels
        assert LIFTS_ANNOTATION not in quota.metadata.annotations
    return True


@CHANGES
async def test_the_next_operator_finishes(sandbox, prepare, writes, before, after):
    app = await prepare(sandbox)
    for lives in range(1, writes + 1):
        await live_for(sandbox, {app: 1})
        await meddle(app, f"edit-{lives}")
        if await has_ended(app):
            break
    assert await has_ended(app)
    assert lives > writes // 2
    await app.reaches("Succeeded")
    await app.has_pods(after)
    await assert_quota_is(app, HARD)
    marks = (await app.workload()).metadata.annotations
    assert all(f"edit-{number}" in marks for number in range(1, lives + 1))
    await app.remove()


@CHANGES
async def test_deleted_at_any_step_it_is_undone_or_whole(sandbox, prepare, writes, before, after):
    apps = await asyncio.gather(*(prepare(sandbox) for _ in range(writes)))
    await live_for(sandbox, {app: number for number, app in enumerate(apps, 1)})
    assert await has_ended(apps[-1])
    is_made = {}
    for app in apps:
        status = (await app.action()).status
        has_succeeded = status.phase == "Succeeded" or bool(
            status.journal and "end" in status.journal.notes
        )
        is_made[app] = has_succeeded or bool(kept_sizes(await app.workload()))
        await meddle(app, "edit")
        await app.withdraw()

    async with operating(sandbox):
        for app in apps:
            await eventually(app.is_without_action)
    for app in apps:
        await app.has_pods(after if is_made[app] else before)
        assert await app.template() == (SMALL if is_made[app] and prepare is rollout else BIG)
        assert "edit" in (await app.workload()).metadata.annotations
        await assert_quota_is(app, HARD)
    await asyncio.gather(*(app.remove() for app in apps))


async def test_a_quota_is_lowered_without_its_action_but_keeps_what_others_set(sandbox):
    app = await rollout(sandbox)
    async with operating(sandbox, settle=600):
        await app.reaches("Running", "watching the new pods")
    quota = await app.quota()
    assert quota.spec.hard == {"requests.cpu": "300m", "requests.memory": "384Mi"}

    await app.client.patch(ResourceQuota, quota.key, {"spec": {"hard": {"requests.cpu": "7"}}})
    await app.client.patch(Action, (await app.action()).key, {"metadata": {"finalizers": None}})
    await app.withdraw()
    async with operating(sandbox):
        await eventually(lambda: assert_quota_is(app, HARD | {"requests.cpu": "7"}))
    await app.remove()
