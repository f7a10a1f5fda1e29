"""A node's NICs and all that serves them, and what its kubelet does with them for each pod."""

import asyncio
import contextlib
import itertools
import shutil
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from nodesmith.errors import InputError
from nodesmith.kube.client import Client
from nodesmith.sandbox.errors import ContainerError, SandboxError
from nodesmith.sandbox.node import cdi
from nodesmith.sandbox.node.api import Pod
from nodesmith.sandbox.node.claims import ResourceClaim, cdi_ids, claims_of
from nodesmith.sandbox.node.dra import ClaimRef, DraPlugins, PreparedDevice
from nodesmith.sandbox.node.retry import RETRY
from nodesmith.sandbox.standins.cni import CniPlugins
from nodesmith.sandbox.standins.hardware import Nic, check_apart
from nodesmith.sandbox.standins.kernel import simulated_kernel
from nodesmith.sandbox.standins.nics import add_nic
from nodesmith.sandbox.standins.runtime import PodSandbox, Runtime

log = structlog.get_logger()

_LOST_WITH_THE_POWER = (
    "dev/infiniband",
    "dev/vfio",
    "proc/net",
    "run/simulated/netns",
    "sys/bus/pci",
    "sys/class/infiniband*",
    "sys/class/net",
    "sys/devices/pci*",
    "sys/devices/virtual/net",
    "sys/kernel/iommu_groups",
    "var/run/cdi",
    "var/run/netns",
)


@dataclass
class PodDevices:
    """What a node holds for one pod."""

    # By container, once the pod has started.
    containers: dict[str, cdi.Injected] = field(default_factory=dict)
    sandbox: PodSandbox | None = None
    # By driver, the claims that it has been asked to prepare, whatever it answered.
    claims: dict[str, set[ClaimRef]] = field(default_factory=lambda: defaultdict(set))
    # By claim UID, once prepared.
    prepared: dict[str, list[PreparedDevice]] = field(default_factory=dict)

    @property
    def interfaces(self) -> dict[str, str]:
        """The PCI address behind each interface in its network namespace."""
        return self.sandbox.netns.interfaces() if self.sandbox and self.sandbox.netns else {}


class DeviceManager:
    """Without NICs it runs nothing, and a pod with a claim waits for a plugin in vain."""

    def __init__(self, host: Path, nics: Sequence[Nic]) -> None:
        try:
            check_apart(nics)
        except ValueError as error:
            raise InputError(str(error)) from None
        self.nics = nics
        self.plugins = DraPlugins(host)
        self.runtime = Runtime(host)
        # By UID. Their claims outlast a power cut, as in the kubelet's checkpoint.
        self.pods: dict[str, PodDevices] = {}
        self._host = host

    @contextlib.asynccontextmanager
    async def powered(self) -> AsyncIterator[None]:
        if not self.nics:
            yield
            return
        self._reset()
        self.cni = CniPlugins(self._host)
        with simulated_kernel(self._host) as self.kernel:
            async with self.runtime.serving(), self.plugins.watching():
                yield

    def has_claims(self, uid: str) -> bool:
        return uid in self.pods and bool(self.pods[uid].claims)

    async def start_pod(self, pod: Pod, client: Client) -> None:
        """Prepare its claims and run its sandbox, or raise and be ready to be called again."""
        if not (self.nics or pod.spec.resource_claims):
            return
        held = self.pods.setdefault(pod.metadata.uid, PodDevices())
        claims = await claims_of(pod, client)
        await self._prepare(held, [c for c in claims.values() if c.ref.uid not in held.prepared])
        devices = {name: held.prepared[claim.ref.uid] for name, claim in claims.items()}
        containers = {
            each.name: cdi.resolve(self._host, cdi_ids(each, devices))
            for each in (*pod.spec.init_containers, *pod.spec.containers)
            if each.resources.claims
        }
        try:
            held.sandbox = await self.runtime.run_pod(
                *pod.key, pod.metadata.uid, host_network=pod.spec.host_network
            )
        except SandboxError as error:
            raise ContainerError(str(error)) from None
        held.containers = containers

    async def release(self, uid: str) -> None:
        """Return once a pod's sandbox is stopped and its claims are unprepared."""
        for failures in itertools.count(1):
            try:
                await self._stop_pod(uid)
            except ContainerError as error:
                if failures.bit_count() == 1:
                    log.warning("a pod's devices are not released yet", pod=uid, error=str(error))
            else:
                return
            await asyncio.sleep(RETRY.delay(failures))

    async def _stop_pod(self, uid: str) -> None:
        if (held := self.pods.get(uid)) is None:
            return
        # Not only `held.sandbox`: the pod may have been deleted while one was starting.
        for sandbox in [each for each in self.runtime.sandboxes.values() if each.uid == uid]:
            await self.runtime.stop_pod(sandbox)
            await self.runtime.remove_pod(sandbox)
        for driver in list(held.claims):
            others = (
                each.claims.get(driver, ()) for each in self.pods.values() if each is not held
            )
            if unused := sorted(held.claims[driver].difference(*others)):
                answers = await self.plugins.unprepare(driver, unused)
                for claim in unused:
                    _check("NodeUnprepareResources", claim, answers[claim.uid])
            del held.claims[driver]
        self.pods.pop(uid, None)

    async def _prepare(self, held: PodDevices, claims: Sequence[ResourceClaim]) -> None:
        batches = defaultdict(list)
        for claim in claims:
            for driver in claim.drivers:
                # First, so that a pod whose driver never came can be deleted without it.
                self.plugins.endpoint(driver)
                batches[driver].append(claim.ref)
        devices: dict[str, list[PreparedDevice]] = {claim.ref.uid: [] for claim in claims}
        for driver, batch in batches.items():
            held.claims[driver].update(batch)
            answers = await self.plugins.prepare(driver, batch)
            for ref in batch:
                _check("NodePrepareResources", ref, answers[ref.uid].error)
                devices[ref.uid] += answers[ref.uid].devices
        held.prepared |= devices

    def _reset(self) -> None:
        """Boot: the NICs are as they were built, and no pod has a sandbox or a prepared claim."""
        for pattern in _LOST_WITH_THE_POWER:
            for directory in self._host.glob(pattern):
                shutil.rmtree(directory)
        for nic in self.nics:
            add_nic(self._host, nic)
        self.runtime.sandboxes.clear()
        self.pods = {uid: PodDevices(claims=held.claims) for uid, held in self.pods.items()}


def _check(method: str, claim: ClaimRef, error: str) -> None:
    if error:
        raise ContainerError(f"{method} failed for ResourceClaim {claim.name}: {error}")
