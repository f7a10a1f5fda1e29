"""Operators that die after a single change each, so that every step is followed by a crash."""

import asyncio
from datetime import timedelta

import pytest

from nodesmith.kube.meta import ObjectMeta, now
from nodesmith.kube.tasks import background, race
from nodesmith.machines.api import Machine, MachineDeployment, MachineSet
from nodesmith.machines.driver import Code, DriverError
from tests.support.machines import until_exactly
from tests.support.proxy import refusal
from tests.support.waiting import PATIENCE, eventually

_CHANGES = ("create", "initialize", "delete")


class Mayflies:
    def __init__(self, fleet):
        self.lives = 0
        self._fleet = fleet
        self._has_written = False
        self._dead = asyncio.Event()
        fleet.proxy.intercept = self._on_request
        fleet.cloud.before = self._on_call

    async def run(self):
        while True:
            self._has_written = False
            self._dead.clear()
            self.lives += 1
            await race(self._fleet.run_operator(), self._dead.wait())

    def _may_write(self):
        if self._has_written:
            self._dead.set()
            return False
        self._has_written = True
        return True

    def _on_request(self, seen):
        if "watch" in seen.query:
            return self._fleet.proxy.lull()
        is_harmless = seen.method == "GET" or "/events" in seen.path
        # Asking for a token that exists changes nothing, so it must not use up a life.
        if seen.method == "POST" and seen.path.endswith("/secrets") and not self._has_written:
            return self._count_token()
        return None if is_harmless or self._may_write() else refusal(503)

    async def _count_token(self):
        machines = await self._fleet.all(Machine)
        waiting = [found for found in machines if not found.spec.provider_id]
        if all([await self._fleet.token_of(found) for found in waiting]):
            return None
        return None if self._may_write() else refusal(503)

    async def _on_call(self, operation, machine_name):
        exists = any(vm.machine_name == machine_name for vm in self._fleet.cloud.vms.values())
        is_change = operation in _CHANGES and (exists or operation == "create")
        if is_change and not self._may_write():
            raise ConnectionError


async def assert_no_token_is_left(fleet):
    for vm in fleet.cloud.history:
        assert await fleet.token_of(Machine(metadata=ObjectMeta(uid=vm.uid))) is None


@pytest.mark.timeout(600)
async def test_a_crash_after_each_step_of_create_roll_and_delete_leaves_what_is_wanted(fleet):
    await fleet.add_class(provider_spec={"needsInitialize": True})
    await fleet.add_class("large")
    operators = Mayflies(fleet)
    async with background(operators.run()):
        await fleet.apply_pool(2)
        await until_exactly(fleet, 2, "small", 4 * PATIENCE)
        await fleet.apply_pool(2, "large")
        await until_exactly(fleet, 2, "large", 4 * PATIENCE)
        assert len(await fleet.all(MachineSet)) == 2
        await fleet.delete(MachineDeployment, "workers")
        await until_exactly(fleet, 0, "", 4 * PATIENCE)
    assert len(fleet.cloud.history) == 4
    assert operators.lives > 60
    await assert_no_token_is_left(fleet)


async def test_a_lost_reply_to_each_cloud_call_duplicates_and_leaks_nothing(fleet, monkeypatch):
    monkeypatch.setattr("nodesmith.machines.lifecycle.OUTAGE_RETRY", timedelta(milliseconds=100))
    lost = set()

    async def lose_the_first(*call):
        if call not in lost:
            lost.add(call)
            raise ConnectionError

    fleet.cloud.after = lose_the_first
    await fleet.add_class(provider_spec={"needsInitialize": True})
    async with fleet.operator():
        await fleet.apply_pool(3)
        await until_exactly(fleet, 3, "small")
        await fleet.apply_pool(1)
        await until_exactly(fleet, 1, "small")
    assert {operation for operation, _ in lost} >= set(_CHANGES)
    assert len(fleet.cloud.history) == 3
    await assert_no_token_is_left(fleet)


async def test_a_vm_that_no_reply_told_of_is_drained_and_deleted_with_its_machine(fleet):
    async def lose(operation, machine_name):
        if operation == "create":
            raise ConnectionError

    fleet.cloud.after = lose
    async with fleet.operator():
        await fleet.add_machine("m")
        unaware = await fleet.until_phase("m", "CrashLoopBackOff")
    assert unaware.spec.provider_id == ""
    await fleet.add_pod("app", "m")
    await fleet.delete(Machine, "m")
    async with fleet.operator():
        await fleet.until_evicted("app")
        await fleet.mark(Machine, "m", labels={"force-deletion": "true"})
        await until_exactly(fleet, 0, "")


async def test_an_outage_of_the_cloud_fails_no_machine(fleet, monkeypatch):
    monkeypatch.setattr("nodesmith.machines.lifecycle.OUTAGE_RETRY", timedelta(milliseconds=100))

    async def down(operation, machine_name):
        raise DriverError(Code.UNAVAILABLE, "down")

    async def up(operation, machine_name):
        pass

    async with fleet.operator():
        await fleet.running("old")
        fleet.cloud.before = down
        created = await fleet.add_machine("new", creationTimeout="3s")
        await eventually(lambda: (now() - created.metadata.creation_timestamp).seconds > 4)
        assert await fleet.phases() == {"old": "Running", "new": "CrashLoopBackOff"}
        fleet.cloud.before = up
        await until_exactly(fleet, 2, "small")
