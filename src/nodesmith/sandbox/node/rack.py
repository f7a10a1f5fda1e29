"""All of a sandbox's simulated nodes, and their power switches."""

import asyncio
import contextlib
import shutil
from collections.abc import AsyncIterator, Sequence

import structlog

from nodesmith.errors import InputError
from nodesmith.kube.client import Client
from nodesmith.kube.core import Node, Pod
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import Key, Labels
from nodesmith.kube.tasks import forever, task_group
from nodesmith.sandbox.cloud import Vm
from nodesmith.sandbox.control_plane import ControlPlane
from nodesmith.sandbox.node.joining import join
from nodesmith.sandbox.node.kubelet import SimulatedNode
from nodesmith.sandbox.node.lifecycle import pods_on, report_silence
from nodesmith.sandbox.node.retry import RETRY, persist
from nodesmith.sandbox.standins.hardware import Nic

log = structlog.get_logger()


class Rack:
    """Use it while `powered()` is entered. `client` is the administrator's."""

    def __init__(self, plane: ControlPlane, client: Client) -> None:
        self.nodes: dict[str, SimulatedNode] = {}
        self._plane = plane
        self._client = client
        self._kubelets: dict[str, asyncio.Task[None]] = {}
        self._reports: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def powered(self) -> AsyncIterator[None]:
        async with task_group() as self._tasks:
            try:
                yield
            finally:
                for task in (*self._kubelets.values(), *self._reports):
                    task.cancel()

    def node(self, name: str) -> SimulatedNode:
        if name not in self.nodes:
            raise InputError(f"the sandbox has no node {name!r}")
        return self.nodes[name]

    async def add(self, name: str, labels: Labels, nics: Sequence[Nic]) -> SimulatedNode:
        if name in self.nodes:
            raise InputError(f"the sandbox already has a node {name}")
        node = SimulatedNode(self._plane, name, labels, nics=nics)
        # NodeRestriction keeps a kubelet from setting labels such as its role.
        await self._client.create(Node, {"metadata": {"name": name, "labels": node.labels}})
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
        report = persist(lambda: report_silence(self._client, node.name, node.uid))
        try:
            task = self._tasks.create_task(report)
        except RuntimeError:  # The sandbox is closing after a failure.
            report.close()
            return
        self._reports.add(task)
        task.add_done_callback(self._reports.discard)


async def _run(node: SimulatedNode, ready: asyncio.Event) -> None:
    try:
        async with node.running():
            ready.set()
            await forever()
    finally:
        # Nobody must wait for a node that was switched off before it had registered.
        ready.set()
