"""The checks that every driver passes. `CHECKS` and `ConformanceError` are public.

    @pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
    async def test_conformance(check):
        await check(MyDriver(), Blueprint(...))

A check makes up to three VMs under random names, deletes them again, and touches no other. Where
it stands in for a restarted operator, it calls the driver's class without arguments.
"""

import asyncio
import base64
import secrets
import time
import traceback
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from nodesmith.machines.driver import (
    Blueprint,
    Code,
    Driver,
    DriverError,
    Instance,
    ListedInstance,
    MachineRef,
)

# Seconds for a cloud's list to show a change.
PATIENCE = 30.0

_TOKEN = "k3j9x1.q8w7e6r5t4y3u2i1"
_USER_DATA = f"#!/bin/sh\njoin --token {_TOKEN}\n".encode()
_CLOCK_SKEW = timedelta(minutes=5)
# The operator also redacts shorter values, but those could fail a driver by chance.
_SHORTEST_LEAK = 8


class ConformanceError(AssertionError):
    """The driver breaks the protocol."""


class _LeaseLostError(Exception):
    pass


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise ConformanceError(rule)


async def _failure(call: Awaitable[object]) -> Code | None:
    try:
        await call
    except DriverError as error:
        return error.code
    return None


@dataclass(frozen=True, slots=True)
class _Trial:
    """One machine, and the ways to look at its VMs."""

    driver: Driver
    blueprint: Blueprint
    machine: MachineRef

    def namesake(self) -> "_Trial":
        return replace(self, machine=replace(self.machine, uid=str(uuid.uuid4())))

    def restarted(self) -> "_Trial":
        return replace(self, driver=type(self.driver)())

    def knowing(self, vm: Instance) -> "_Trial":
        known = replace(
            self.machine, provider_id=vm.provider_id, last_known_state=vm.last_known_state
        )
        return replace(self, machine=known)

    async def create(self) -> Instance:
        return await self.driver.create(self.blueprint, self.machine, _USER_DATA)

    async def initialize(self) -> None:
        await self.driver.initialize(self.blueprint, self.machine)

    async def status(self) -> Instance:
        return await self.driver.status(self.blueprint, self.machine)

    async def delete(self) -> None:
        try:
            await self.driver.delete(self.blueprint, self.machine)
        except DriverError as error:
            if error.code is not Code.NOT_FOUND:
                raise

    async def expect(self, rule: str, *wanted: Instance) -> list[ListedInstance]:
        """Wait until the list holds just these VMs under the machine's name."""
        deadline = time.monotonic() + PATIENCE
        wanted_ids = sorted(vm.provider_id for vm in wanted)
        while True:
            everything = await self.driver.list(self.blueprint)
            listed = [vm for vm in everything if vm.machine_name == self.machine.name]
            ids = sorted(vm.provider_id for vm in listed)
            if ids == wanted_ids:
                return listed
            _require(time.monotonic() < deadline, f"{rule}: listed {ids}, not {wanted_ids}")
            await asyncio.sleep(0.5)


@asynccontextmanager
async def _trial(driver: Driver, blueprint: Blueprint) -> AsyncIterator[_Trial]:
    machine = MachineRef(name=f"conformance-{secrets.token_hex(5)}", uid=str(uuid.uuid4()))
    trial = _Trial(driver, blueprint, machine)
    try:
        yield trial
    finally:
        # Both by id and by name, since either may be what is broken.
        with suppress(DriverError):
            for vm in await driver.list(blueprint):
                if vm.machine_name == machine.name:
                    await trial.knowing(Instance(provider_id=vm.provider_id, node_name="")).delete()
        with suppress(DriverError):
            await trial.delete()


async def a_vm_is_found_until_it_is_deleted(driver: Driver, blueprint: Blueprint) -> None:
    async with _trial(driver, blueprint) as trial:
        vm = await trial.create()
        _require(vm.provider_id and vm.node_name, "create must give a provider id and a node name")
        askers = (trial, trial.knowing(vm), trial.restarted())
        for asker in askers:
            found = await asker.status()
            same = (found.provider_id, found.node_name) == (vm.provider_id, vm.node_name)
            _require(same, f"status must agree with create: {found} is not {vm}")
        await trial.expect("a new VM must be listed", vm)
        await trial.knowing(vm).delete()
        await trial.expect("a deleted VM must not be listed")
        for asker in askers:
            code = await _failure(asker.status())
            _require(code is Code.NOT_FOUND, f"a deleted VM must be NotFound, not {code}")


async def a_repeated_create_makes_one_vm(driver: Driver, blueprint: Blueprint) -> None:
    async with _trial(driver, blueprint) as trial:
        vm = await trial.create()
        for asker in (trial, trial.restarted()):
            again = await asker.create()
            _require(again.provider_id == vm.provider_id, "a repeat must return the first VM")
        # The operator may have renewed the bootstrap token in between.
        again = await driver.create(blueprint, trial.machine, _USER_DATA + b"# renewed\n")
        _require(again.provider_id == vm.provider_id, "new user data must not make a new VM")
        await trial.expect("a repeat must make no VM", vm)


async def overlapping_creates_make_one_vm(driver: Driver, blueprint: Blueprint) -> None:
    async with _trial(driver, blueprint) as trial:
        askers = (trial, trial, trial.restarted())
        outcomes = await asyncio.gather(*(_failure(asker.create()) for asker in askers))
        _require(None in outcomes, f"one of several overlapping creates must succeed: {outcomes}")
        await trial.expect("overlapping creates must make one VM", await trial.create())


async def a_cancelled_create_can_be_repeated(driver: Driver, blueprint: Blueprint) -> None:
    async with _trial(driver, blueprint) as trial:
        with suppress(TimeoutError):
            # The guard is the last thing before the request, so that is when to give up.
            async with asyncio.timeout(None) as patience:
                loop = asyncio.get_running_loop()

                def give_up() -> None:
                    with suppress(RuntimeError):  # The call is over already.
                        patience.reschedule(0)

                def guard() -> None:
                    loop.call_soon_threadsafe(give_up)

                await replace(trial, blueprint=replace(blueprint, guard=guard)).create()
        await trial.expect("a cancelled create must leave no second VM", await trial.create())


async def an_unknown_machine_is_not_found(driver: Driver, blueprint: Blueprint) -> None:
    async with _trial(driver, blueprint) as other, _trial(driver, blueprint) as trial:
        vm = await other.create()
        code = await _failure(trial.status())
        _require(code is Code.NOT_FOUND, f"an unknown machine must be NotFound, not {code}")
        await trial.delete()
        await other.expect("delete must spare other machines", vm)


async def delete_can_be_repeated(driver: Driver, blueprint: Blueprint) -> None:
    async with _trial(driver, blueprint) as trial:
        known = trial.knowing(await trial.create())
        for asker in (known, known, known.restarted(), trial):
            code = await _failure(asker.delete())
            _require(code is None, f"a repeated delete must succeed or be NotFound, not {code}")
        await trial.expect("a deleted VM must not be listed")


async def delete_without_an_id_takes_every_namesake(driver: Driver, blueprint: Blueprint) -> None:
    async with _trial(driver, blueprint) as trial:
        vms = [await trial.create(), await trial.namesake().create()]
        await trial.expect("each uid must get its own VM", *vms)
        await trial.restarted().delete()
        await trial.expect("delete without a provider id must take all VMs of the name")


async def delete_with_an_id_spares_a_namesake(driver: Driver, blueprint: Blueprint) -> None:
    async with _trial(driver, blueprint) as trial:
        old, new = await trial.create(), await trial.namesake().create()
        await trial.expect("each uid must get its own VM", old, new)
        # The second time, the namesake is all that a search by name would find.
        for _ in range(2):
            await trial.knowing(old).delete()
            await trial.expect("delete with a provider id must take that VM alone", new)


async def status_does_not_guess_between_namesakes(driver: Driver, blueprint: Blueprint) -> None:
    async with _trial(driver, blueprint) as trial:
        vms = [await trial.create(), await trial.namesake().create()]
        await trial.expect("each uid must get its own VM", *vms)
        # NotFound is right for a driver that looks for the uid, too.
        code = await _failure(trial.namesake().status())
        refused = code in (Code.OUT_OF_RANGE, Code.NOT_FOUND)
        _require(refused, f"several VMs of one name must be OutOfRange, not {code}")


async def list_gives_the_owner_and_the_creation_time(driver: Driver, blueprint: Blueprint) -> None:
    foreign = replace(blueprint, owner="another-operator")
    async with _trial(driver, blueprint) as ours, _trial(driver, foreign) as theirs:
        for trial in (ours, theirs):
            vm = await trial.create()
            [listed] = await replace(trial, blueprint=blueprint).expect("any owner's is listed", vm)
            owner = trial.blueprint.owner
            _require(listed.owner == owner, f"the owner must be {owner!r}, not {listed.owner!r}")
            _require(listed.created.tzinfo, "the creation time must have a time zone")
            recent = abs(datetime.now(UTC) - listed.created) < _CLOCK_SKEW
            _require(recent, f"a new VM cannot date from {listed.created}")


async def a_refusing_guard_stops_every_change(driver: Driver, blueprint: Blueprint) -> None:
    def refuse() -> None:
        raise _LeaseLostError

    async def refused(call: Awaitable[object], name: str) -> None:
        with suppress(_LeaseLostError):
            code = await _failure(call)
            raise ConformanceError(f"{name} must raise what the guard raises, not {code}")

    async with _trial(driver, blueprint) as trial:
        deposed = replace(trial, blueprint=replace(blueprint, guard=refuse))
        await refused(deposed.create(), "create")
        await trial.expect("a refused create must make no VM")
        vm = await trial.create()
        if not (await trial.knowing(vm).status()).initialized:
            await refused(deposed.knowing(vm).initialize(), "initialize")
            found = await trial.knowing(vm).status()
            _require(not found.initialized, "a refused initialize must change nothing")
        await refused(deposed.knowing(vm).delete(), "delete")
        await refused(deposed.delete(), "delete without a provider id")
        await trial.expect("a refused delete must spare the VM", vm)


async def initialize_can_be_repeated(driver: Driver, blueprint: Blueprint) -> None:
    async with _trial(driver, blueprint) as trial:
        vm = await trial.create()
        known = trial.knowing(vm)
        for asker in (known, known, known.restarted()):
            code = await _failure(asker.initialize())
            _require(code is None, f"initialize must be repeatable, but gave {code}")
            _require((await asker.status()).initialized, "initialize must leave no work")
        await trial.expect("initialize must keep the VM", vm)


async def secrets_appear_in_no_result_or_error(driver: Driver, blueprint: Blueprint) -> None:
    values = [_TOKEN.encode(), _USER_DATA, *blueprint.secret.values()]
    telltales = [
        text
        for value in values
        if len(value.strip()) >= _SHORTEST_LEAK
        for text in (value.strip().decode(errors="replace"), base64.b64encode(value).decode())
    ]

    async def overhear(call: Awaitable[object], name: str) -> None:
        try:
            text = repr(await call)
        except DriverError as error:
            # A log shows an error's causes, too.
            text = "".join(traceback.format_exception(error))
        _require(not any(telltale in text for telltale in telltales), f"{name} gave a secret away")

    async with _trial(driver, blueprint) as trial:
        await overhear(trial.status(), "status")
        await overhear(trial.initialize(), "initialize")
        await overhear(trial.create(), "create")
        await overhear(trial.status(), "status")
        await overhear(driver.list(blueprint), "list")
        blank = replace(trial, blueprint=replace(blueprint, provider_spec={}))
        await overhear(blank.create(), "create with an empty providerSpec")


async def foreign_volumes_have_no_id(driver: Driver, blueprint: Blueprint) -> None:
    ids = driver.volume_ids(
        [
            {},
            {"nfs": {"server": "files.example", "path": "/"}},
            {"csi": {"driver": "conformance.example", "volumeHandle": "volume-1"}},
        ]
    )
    _require(not ids, f"volumes that the cloud does not attach must have no id: {ids}")


CHECKS: tuple[Callable[[Driver, Blueprint], Awaitable[None]], ...] = (
    a_vm_is_found_until_it_is_deleted,
    a_repeated_create_makes_one_vm,
    overlapping_creates_make_one_vm,
    a_cancelled_create_can_be_repeated,
    an_unknown_machine_is_not_found,
    delete_can_be_repeated,
    delete_without_an_id_takes_every_namesake,
    delete_with_an_id_spares_a_namesake,
    status_does_not_guess_between_namesakes,
    list_gives_the_owner_and_the_creation_time,
    a_refusing_guard_stops_every_change,
    initialize_can_be_repeated,
    secrets_appear_in_no_result_or_error,
    foreign_volumes_have_no_id,
)
