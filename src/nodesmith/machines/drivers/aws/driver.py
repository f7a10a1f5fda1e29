"""The driver's calls.

EC2's reads lag behind its writes, so for `LAG` after a launch "no such instance" proves nothing.
A launch is made safe to repeat by its client token, which the instance carries from then on.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import structlog

from nodesmith.kube.backoff import Backoff, jittered
from nodesmith.machines.driver import (
    Blueprint,
    Code,
    DriverError,
    Instance,
    ListedInstance,
    MachineRef,
)
from nodesmith.machines.drivers.aws.credentials import read_login
from nodesmith.machines.drivers.aws.ec2 import UNKNOWN_INSTANCE, Ec2, listed, literal
from nodesmith.machines.drivers.aws.errors import RefusedError, is_exhaustion
from nodesmith.machines.drivers.aws.launch import client_token, launch_parameters
from nodesmith.machines.drivers.aws.network import changes_left
from nodesmith.machines.drivers.aws.reading import read_site, read_spec, unknown_fields
from nodesmith.machines.drivers.aws.spec import NAME_TAG, ProviderSpec
from nodesmith.machines.drivers.aws.vm import LIVE_STATES, Vm, launch_time, split_provider_id
from nodesmith.machines.drivers.aws.volumes import ebs_volume_id

log = structlog.get_logger()

LAG = timedelta(minutes=5)
POLL = Backoff(first=0.5, ceiling=10.0)


class AwsDriver:
    def __init__(self) -> None:
        # By uid, until when a launch that has not been seen since may still turn up.
        self._unseen: dict[str, float] = {}

    async def create(self, blueprint: Blueprint, machine: MachineRef, user_data: bytes) -> Instance:
        spec = read_spec(blueprint.provider_spec)
        ec2 = _connect(blueprint, spec.region)
        look: Callable[[], Awaitable[Vm | None]] = partial(_launched_for, ec2, machine)
        # A token counts only within one zone, and the class's subnet may have been edited.
        if earlier := await look():
            look = partial(ec2.find, earlier.id)
        elif instance_id := await self._launch(ec2, blueprint, spec, machine, user_data):
            look = partial(ec2.find, instance_id)
        vm = await _wait_for(look, machine)
        self._unseen.pop(machine.uid, None)
        if not vm.live:
            code, reason = vm.reason
            raise DriverError(
                Code.RESOURCE_EXHAUSTED if is_exhaustion(code.partition(".")[2]) else Code.INTERNAL,
                f"instance {vm.id} was terminated ({reason or 'EC2 gives no reason'}), "
                "and a Machine is launched only once",
            )
        return vm.instance(initialized=changes_left(spec, vm) == [])

    async def initialize(self, blueprint: Blueprint, machine: MachineRef) -> None:
        spec = read_spec(blueprint.provider_spec)
        vm = await (_by_id if machine.provider_id else _the_vm)(blueprint, machine)
        if (changes := changes_left(spec, vm)) is None:
            message = f"EC2 does not show all network interfaces of {vm.id} yet"
            raise DriverError(Code.UNINITIALIZED, message)
        for change in changes:
            await _connect(blueprint, vm.region).call(*change)

    async def status(self, blueprint: Blueprint, machine: MachineRef) -> Instance:
        vm = await _the_vm(blueprint, machine)
        if not vm.dns_name:
            raise DriverError(Code.UNAVAILABLE, f"instance {vm.id} has no private DNS name yet")
        try:
            spec = read_spec(blueprint.provider_spec)
        except DriverError:  # `initialize` will report it.
            return vm.instance(initialized=False)
        return vm.instance(initialized=changes_left(spec, vm) == [])

    async def delete(self, blueprint: Blueprint, machine: MachineRef) -> None:
        if machine.provider_id:
            region, instance_id = split_provider_id(machine.provider_id)
            ec2 = _connect(blueprint, region)
            vm = await ec2.find(instance_id)
            if vm is None or vm.live:
                launched = vm.launched if vm else launch_time(machine.last_known_state)
                await _terminate(ec2, instance_id, launched)
            return
        ec2 = _connect(blueprint, read_site(blueprint.provider_spec).region)
        doomed = {vm.id: vm for vm in await _by_name(blueprint, machine)}
        if time.monotonic() < self._unseen.get(machine.uid, float("-inf")):
            if (late := await _launched_for(ec2, machine)) is None:
                message = f"a launch of {machine.name} went unanswered, and may still turn up"
                raise DriverError(Code.UNAVAILABLE, message)
            doomed[late.id] = late
        # Singly, since one unknown id fails a whole batch.
        for vm in doomed.values():
            if vm.live:
                await _terminate(ec2, vm.id, vm.launched)
        self._unseen.pop(machine.uid, None)

    async def list(self, blueprint: Blueprint) -> Sequence[ListedInstance]:
        return [vm.listed() for vm in await _in_cluster(blueprint, {})]

    def volume_ids(self, volumes: Sequence[Mapping[str, Any]]) -> Sequence[str]:
        return [volume_id for volume in volumes if (volume_id := ebs_volume_id(volume))]

    async def _launch(
        self, ec2: Ec2, blueprint: Blueprint, spec: ProviderSpec, machine: MachineRef, data: bytes
    ) -> str | None:
        """Return the instance's id, or None where an earlier, different request has the token."""
        if unknown := unknown_fields(blueprint.provider_spec):
            log.warning("unknown fields are ignored", machine_class=blueprint.name, fields=unknown)
        root_device = await ec2.root_device(spec.ami)
        parameters = launch_parameters(
            spec, machine, owner=blueprint.owner, root_device=root_device, user_data=data
        )
        expect = partial(self._expect, machine.uid)
        try:
            reply = await ec2.call("RunInstances", parameters, unanswered=expect)
        except RefusedError as error:
            if error.aws_code != "IdempotentParameterMismatch":
                raise
            expect()
            return None
        expect()
        return next((vm["InstanceId"] for vm in listed(reply, "Instances", "RunInstances")), None)

    def _expect(self, uid: str) -> None:
        now = time.monotonic()
        self._unseen = {other: until for other, until in self._unseen.items() if until > now}
        self._unseen[uid] = now + LAG.total_seconds()


def _connect(blueprint: Blueprint, region: str) -> Ec2:
    return Ec2(region, read_login(blueprint.secret), blueprint.guard)


async def _in_cluster(blueprint: Blueprint, filters: Mapping[str, list[str]]) -> list[Vm]:
    site = read_site(blueprint.provider_spec)
    keys = site.cluster_keys
    tagged = {f"tag:{key}": ["*"] for key in keys}
    found = await _connect(blueprint, site.region).search(
        {**filters, **tagged, "instance-state-name": [*LIVE_STATES]}
    )
    # What is found may get deleted, so the filters are not taken on trust.
    return [vm for vm in found if vm.live and all(key in vm.tags for key in keys)]


async def _by_name(blueprint: Blueprint, machine: MachineRef) -> list[Vm]:
    """Those without an owner count, since machine-controller-manager may have launched them."""
    found = await _in_cluster(blueprint, {f"tag:{NAME_TAG}": [literal(machine.name)]})
    return [vm for vm in found if vm.name == machine.name and vm.owner in ("", blueprint.owner)]


async def _launched_for(ec2: Ec2, machine: MachineRef) -> Vm | None:
    found = await ec2.search({f"tag:{NAME_TAG}": [literal(machine.name)]})
    ours = [vm for vm in found if vm.client_token == client_token(machine)]
    return max(ours, key=lambda vm: vm.live, default=None)


async def _by_id(blueprint: Blueprint, machine: MachineRef) -> Vm:
    region, instance_id = split_provider_id(machine.provider_id)
    vm = await _connect(blueprint, region).find(instance_id)
    if vm is None:
        _doubt_absence(instance_id, launch_time(machine.last_known_state))
    if vm is None or not vm.live:
        raise DriverError(Code.NOT_FOUND, f"instance {instance_id} is gone")
    return vm


async def _the_vm(blueprint: Blueprint, machine: MachineRef) -> Vm:
    found = await _by_name(blueprint, machine)
    if len(found) > 1:
        ids = ", ".join(sorted(vm.id for vm in found))
        raise DriverError(Code.OUT_OF_RANGE, f"several instances are named {machine.name}: {ids}")
    if found and machine.provider_id in ("", found[0].provider_id):
        return found[0]
    if machine.provider_id:
        return await _by_id(blueprint, machine)
    raise DriverError(Code.NOT_FOUND, f"no instance is named {machine.name}")


async def _wait_for(look: Callable[[], Awaitable[Vm | None]], machine: MachineRef) -> Vm:
    deadline = time.monotonic() + LAG.total_seconds()
    looks = 0
    while (vm := await look()) is None or (vm.live and not vm.dns_name):
        if time.monotonic() >= deadline:
            missing = f"a private DNS name for {vm.id}" if vm else "it"
            message = f"EC2 launched {machine.name}, but does not show {missing} yet"
            raise DriverError(Code.UNAVAILABLE, message)
        looks += 1
        await asyncio.sleep(jittered(POLL.delay(looks)))
    return vm


async def _terminate(ec2: Ec2, instance_id: str, launched: datetime | None) -> None:
    try:
        reply = await ec2.call("TerminateInstances", {"InstanceIds": [instance_id]})
    except RefusedError as error:
        if error.aws_code != UNKNOWN_INSTANCE:
            raise
        _doubt_absence(instance_id, launched)
    else:
        listed(reply, "TerminatingInstances", "TerminateInstances")


def _doubt_absence(instance_id: str, launched: datetime | None) -> None:
    """A terminated instance is shown for about an hour, so a young unknown one is merely late."""
    if launched and datetime.now(UTC) - launched < LAG:
        raise DriverError(Code.UNAVAILABLE, f"EC2 does not show the new instance {instance_id} yet")
