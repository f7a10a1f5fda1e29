"""All of a sandbox's simulated nodes, and their power switches."""

import asyncio
import contextlib
import shutil
from collections.abc import AsyncIterator, Coroutine, Sequence
from typing import Any

import structlog

from nodesmith.errors import InputError
from nodesmith.kube.client import Client
from nodesmith.kube.core import Node, Pod
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import Json, Key, Labels
from nodesmith.kube.tasks import forever, task_group
from nodesmith.sandbox.cloud import Vm
from nodesmith.sandbox.control_plane import ControlPlane
from nodesmith.sandbox.node.joining import join, taints_in
from nodesmith.sandbox.node.kubelet import SimulatedNode
from nodesmith.sandbox.node.lifecycle import pods_on, report_silence
from nodesmith.sandbox.node.retry import RETRY, persist
from nodesmith.sandbox.standins.boot import boot_afresh
from nodesmith.sandbox.standins.hardware import Nic
from nodesmith.sandbox.standins.host import REBOOT_REQUEST

log = structlog.get_logger()

_REBOOT_POLL = 0.25


class Rack:
    """Use it while `powered()` is entered. `client` is the administrator's."""

    def __init__(self, plane: ControlPlane, client: Client) -> None:
        self.nodes: dict[str, SimulatedNode] = {}
        self._plane = plane
        self._client = client
        self._kubelets: dict[str, asyncio.Task[None]] = {}
        self._errands: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def powered(self) -> AsyncIterator[None]:
        async with task_group() as self._tasks:
            requests = self._tasks.create_task(self._follow_reboot_requests())
            try:
                yield
            finally:
                for task in (requests, *self._kubelets.values(), *self._errands):
                    task.cancel()

    def node(self, name: str) -> SimulatedNode:
        if name not in self.nodes:
            raise InputError(f"the sandbox has no node {name!r}")
        return self.nodes[name]

    async def add(
        self, name: str, labels: Labels, nics: Sequence[Nic], taints: Sequence[Json] = ()
    ) -> SimulatedNode:
        if name in self.nodes:
            raise InputError(f"the sandbox already has a node {name}")
        node = SimulatedNode(self._plane, name, labels, nics=nics)
        # NodeRestriction keeps a kubelet from setting labels such as its role.
        metadata = {"name": name, "labels": node.labels}
        await self._client.create(Node, {"metadata": metadata, "spec": {"taints": list(taints)}})
        self.nodes[name] = node
        await self.switch_on(name)
        return node

    async def remove(self, name: str) -> None:
        node = self.node(name)
        if node.provider_id:
            raise InputError(f"node {name} is a VM: delete its Machine, or the VM in the cloud")
        await self._discard(node)
        with contextlib.suppress(NotFoundError):
            await self._client.delete(Node, Key(name))
        # The controller manager would do this too, about a minute later.
        for pod in await pods_on(self._client, name):
            with contextlib.suppress(NotFoundError):
                await self._client.delete(Pod, pod.key, grace_seconds=0)

    async def switch_on(self, name: str) -> None:
        node = self.node(name)
        if name not in self._kubelets:
            ready = asyncio.Event()
            self._kubelets[name] = self._tasks.create_task(_run(node, ready))
            await ready.wait()

    async def switch_off(self, name: str) -> None:
        node = self.node(name)
        await self._cut_power(node)
        await report_silence(self._client, name, node.uid)

    async def reboot(self, name: str) -> None:
        node = self.node(name)
        await self._cut_power(node)
        await persist(lambda: report_silence(self._client, name, node.uid))
        if self.nodes.get(name) is node:
            boot_afresh(node.host)
            node.reboots += 1
            if node.comes_back:
                await self.switch_on(name)

    async def boot(self, vm: Vm) -> None:
        """Be that VM until cancelled: join with its bootstrap token, then run as a node."""
        name = vm.node_name
        structlog.contextvars.bind_contextvars(machine=vm.machine_name)
        try:
            node = SimulatedNode(
                self._plane,
                name,
                vm.spec.node_labels,
                provider_id=vm.provider_id,
                nics=vm.spec.nics,
            )
            node.taints = taints_in(vm.user_data)
            node.kubeconfig = await join(self._plane, name, vm.user_data)
        except InputError as error:
            log.warning("a VM cannot join", error=str(error))
            return
        # Two nodes of one name would share a host.
        while name in self.nodes:  # noqa: ASYNC110
            await asyncio.sleep(RETRY.ceiling)
        self.nodes[name] = node
        try:
            await self.switch_on(name)
            await forever()
        finally:
            await self._discard(node)
            self._report_later(node)

    async def _follow_reboot_requests(self) -> None:
        while True:
            await asyncio.sleep(_REBOOT_POLL)
            for name in self._kubelets:
                if (self.nodes[name].host / REBOOT_REQUEST).exists():
                    self._start(self.reboot(name))

    async def _cut_power(self, node: SimulatedNode) -> None:
        if kubelet := self._kubelets.pop(node.name, None):
            kubelet.cancel()
            await asyncio.wait([kubelet])

    async def _discard(self, node: SimulatedNode) -> None:
        await self._cut_power(node)
        del self.nodes[node.name]
        shutil.rmtree(node.directory, ignore_errors=True)

    def _report_later(self, node: SimulatedNode) -> None:
        """A cloud deletes a VM whether or not the API server is up."""
        self._start(persist(lambda: report_silence(self._client, node.name, node.uid)))

    def _start(self, errand: Coroutine[Any, Any, None]) -> None:
        try:
            task = self._tasks.create_task(errand)
        except RuntimeError:  # The sandbox is closing after a failure.
            errand.close()
            return
        self._errands.add(task)
        task.add_done_callback(self._errands.discard)


async def _run(node: SimulatedNode, ready: asyncio.Event) -> None:
    try:
        async with node.running():
            ready.set()
            await forever()
    finally:
        # Nobody must wait for a node that was switched off before it had registered.
        ready.set()
