"""The suite passes a sound driver, and catches each kind of broken one."""

import asyncio
import itertools
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pytest

from nodesmith.machines import conformance as suite
from nodesmith.machines.driver import Blueprint, Code, DriverError, Instance, ListedInstance

BLUEPRINT = Blueprint(name="c", provider_spec={}, secret={"key": b"correct-horse"}, owner="us")
CLOUD = {}
SERIALS = itertools.count()


@dataclass
class Vm:
    name: str
    uid: str
    owner: str
    initialized: bool = False


@pytest.fixture(autouse=True)
def empty_cloud(monkeypatch):
    monkeypatch.setattr(suite, "PATIENCE", 0)
    CLOUD.clear()


class Sound:
    def earlier(self, machine):
        return next((key for key, vm in CLOUD.items() if vm.uid == machine.uid), None)

    def launch(self, blueprint, machine):
        blueprint.guard()
        key = f"memory:///{next(SERIALS)}"
        CLOUD[key] = Vm(machine.name, machine.uid, blueprint.owner)
        return key

    def find(self, machine):
        named = [key for key, vm in CLOUD.items() if vm.name == machine.name]
        return [key for key in named if machine.provider_id in ("", key)]

    def show(self, key):
        return Instance(provider_id=key, node_name="node", initialized=CLOUD[key].initialized)

    async def create(self, blueprint, machine, user_data):
        key = self.earlier(machine) or self.launch(blueprint, machine)
        await asyncio.sleep(0.001)
        return self.show(key)

    async def initialize(self, blueprint, machine):
        blueprint.guard()
        CLOUD[(await self.status(blueprint, machine)).provider_id].initialized = True

    async def status(self, blueprint, machine):
        found = self.find(machine)
        if len(found) != 1:
            raise DriverError(Code.OUT_OF_RANGE if found else Code.NOT_FOUND, "not one VM")
        return self.show(found[0])

    async def delete(self, blueprint, machine):
        for key in self.find(machine):
            blueprint.guard()
            del CLOUD[key]

    async def list(self, blueprint):
        now = datetime.now(UTC)
        return [
            ListedInstance(provider_id=key, machine_name=vm.name, owner=vm.owner, created=now)
            for key, vm in CLOUD.items()
        ]

    def volume_ids(self, volumes):
        return []


class RemembersOnlyInMemory(Sound):
    def __init__(self):
        self.seen = set()

    def earlier(self, machine):
        known = machine.uid in self.seen
        self.seen.add(machine.uid)
        return known and super().earlier(machine)


class LooksThenLeaps(Sound):
    async def create(self, blueprint, machine, user_data):
        key = self.earlier(machine)
        await asyncio.sleep(0)
        return self.show(key or self.launch(blueprint, machine))


class TagsAfterwards(Sound):
    async def create(self, blueprint, machine, user_data):
        key = self.earlier(machine) or self.launch(blueprint, replace(machine, uid=""))
        await asyncio.sleep(0.1)
        CLOUD[key].uid = machine.uid
        return self.show(key)


class DeletesByName(Sound):
    async def delete(self, blueprint, machine):
        await super().delete(blueprint, replace(machine, provider_id=""))


class NeedsAnId(Sound):
    async def delete(self, blueprint, machine):
        CLOUD.pop(machine.provider_id, None)


class FailsOnTheAbsent(Sound):
    def find(self, machine):
        if found := super().find(machine):
            return found
        raise DriverError(Code.INTERNAL, "no VM")


class Guesses(Sound):
    async def status(self, blueprint, machine):
        return self.show(self.find(machine)[0])


class ClaimsEverything(Sound):
    async def list(self, blueprint):
        return [replace(vm, owner=blueprint.owner) for vm in await super().list(blueprint)]


class InitializesUnguarded(Sound):
    async def initialize(self, blueprint, machine):
        await super().initialize(BLUEPRINT, machine)


class NeverInitializes(Sound):
    async def initialize(self, blueprint, machine):
        pass


class KeepsUserData(Sound):
    async def create(self, blueprint, machine, user_data):
        vm = await super().create(blueprint, machine, user_data)
        return replace(vm, last_known_state=user_data.decode())


class ChainsTheKey(Sound):
    async def initialize(self, blueprint, machine):
        raise DriverError(Code.INTERNAL, "refused") from ValueError(blueprint.secret["key"])


class TakesAnyVolume(Sound):
    def volume_ids(self, volumes):
        return [volume["csi"]["volumeHandle"] for volume in volumes if "csi" in volume]


@pytest.mark.parametrize("check", suite.CHECKS, ids=lambda check: check.__name__)
async def test_a_sound_driver_passes_and_only_strangers_remain(check):
    CLOUD["memory:///stranger"] = Vm("stranger", "uid", "us")
    await check(Sound(), BLUEPRINT)
    assert list(CLOUD) == ["memory:///stranger"]


@pytest.mark.parametrize(
    ("broken", "check"),
    [
        (RemembersOnlyInMemory, suite.a_repeated_create_makes_one_vm),
        (LooksThenLeaps, suite.overlapping_creates_make_one_vm),
        (TagsAfterwards, suite.a_cancelled_create_can_be_repeated),
        (DeletesByName, suite.delete_with_an_id_spares_a_namesake),
        (NeedsAnId, suite.delete_without_an_id_takes_every_namesake),
        (NeedsAnId, suite.a_refusing_guard_stops_every_change),
        (FailsOnTheAbsent, suite.a_vm_is_found_until_it_is_deleted),
        (FailsOnTheAbsent, suite.an_unknown_machine_is_not_found),
        (FailsOnTheAbsent, suite.delete_can_be_repeated),
        (Guesses, suite.status_does_not_guess_between_namesakes),
        (ClaimsEverything, suite.list_gives_the_owner_and_the_creation_time),
        (InitializesUnguarded, suite.a_refusing_guard_stops_every_change),
        (NeverInitializes, suite.initialize_can_be_repeated),
        (KeepsUserData, suite.secrets_appear_in_no_result_or_error),
        (ChainsTheKey, suite.secrets_appear_in_no_result_or_error),
        (TakesAnyVolume, suite.foreign_volumes_have_no_id),
    ],
)
async def test_a_broken_driver_fails_and_leaves_no_vm(broken, check):
    assert check in suite.CHECKS
    with pytest.raises(suite.ConformanceError):
        await check(broken(), BLUEPRINT)
    assert not CLOUD
