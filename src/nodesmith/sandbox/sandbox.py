"""A whole cluster on this machine: a control plane, the operator and simulated nodes."""

import asyncio
import contextlib
import shutil
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import TracebackType
from typing import Self

import msgspec

from nodesmith.errors import InputError
from nodesmith.install.accounts import agent_accounts
from nodesmith.install.crds import install_crds
from nodesmith.kube.apply import apply_all
from nodesmith.kube.client import Client
from nodesmith.kube.core import Namespace, Node, Pod
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import Json, Key, Labels
from nodesmith.kube.scope import Scope, field_equals
from nodesmith.kube.tasks import forever, task_group
from nodesmith.sandbox.binaries import ensure_binaries
from nodesmith.sandbox.control_plane import ControlPlane
from nodesmith.sandbox.node.api import EXIT_CODE_ANNOTATION
from nodesmith.sandbox.node.kubelet import SimulatedNode
from nodesmith.sandbox.node.launcher import NODESMITH, confined_environment
from nodesmith.sandbox.process import Process, write_private
from nodesmith.tuning.api import DEFAULT_NAMESPACE

OPERATOR_USER = "nodesmith-operator"


class Sandbox:
    """Use it in `async with`. Its nodes run on the caller's loop, so do not block that for long.

    `nodes` maps names to labels. Without a `directory` it uses a temporary one and removes it.
    """

    def __init__(
        self,
        directory: Path | None = None,
        *,
        nodes: Mapping[str, Labels] | None = None,
        settings: Json | None = None,
        operator: bool = True,
        crds: bool = True,
        audit: bool = False,
        api_server_flags: Sequence[str] = (),
    ) -> None:
        self.nodes: dict[str, SimulatedNode] = {}
        self.operators: list[Process] = []
        self._directory = directory
        self._first_nodes = nodes or {}
        self._first_settings = settings or {}
        self._with_operator = operator
        self._with_crds = crds
        self._audit = audit
        self._api_server_flags = api_server_flags
        self._kubelets: dict[str, asyncio.Task[None]] = {}

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as stack:
            await self._start_api_server(stack)
            credentials = await load_credentials(self.kubeconfig)
            self.client = await stack.enter_async_context(Client(credentials, user_agent="sandbox"))
            await stack.enter_async_context(self._owning_children())
            await self._populate()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self._stack.__aexit__(kind, error, traceback)

    @property
    def kubeconfig(self) -> Path:
        return self.control_plane.kubeconfig

    async def kubectl(self, *args: str | Path, stdin: str | None = None, check: bool = True) -> str:
        """`ControlPlane.kubectl`, off the loop: `logs`, `delete` and `wait` need the nodes."""
        return await asyncio.to_thread(self.control_plane.kubectl, *args, stdin=stdin, check=check)

    def check(self) -> None:
        """Raise SandboxError, quoting its log, if a process has ended by itself."""
        self.control_plane.check()
        for operator in self.operators:
            operator.check("the operator")

    async def add_node(self, name: str, labels: Labels | None = None) -> SimulatedNode:
        """Return a new node once it is registered and Ready."""
        if name in self._kubelets:
            raise InputError(f"the sandbox already has a node {name}")
        node = SimulatedNode(self.control_plane, name, labels or {})
        joined: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._kubelets[name] = self._tasks.create_task(self._run_node(node, joined))
        try:
            await joined
        except BaseException:
            self._kubelets.pop(name).cancel()
            raise
        self.nodes[name] = node
        return node

    async def remove_node(self, name: str) -> None:
        """Switch a node off, and delete its Node, its pods and its host."""
        node, kubelet = self._node(name), self._kubelets.pop(name)
        del self.nodes[name]
        kubelet.cancel()
        await asyncio.wait([kubelet])
        with contextlib.suppress(NotFoundError):
            await self.client.delete(Node, Key(name))
        # The controller manager would do this too, about a minute later.
        bound_there = Scope(field_selector=field_equals("spec.nodeName", name))
        for pod in await self.client.list(Pod, bound_there):
            with contextlib.suppress(NotFoundError):
                await self.client.delete(Pod, pod.key, grace_seconds=0)
        shutil.rmtree(node.directory)

    async def kill_pod(self, name: str, namespace: str) -> None:
        """Kill the processes of one of our pods, as a crash would."""
        pod = await self.client.get(Pod, name, namespace)
        self._node(pod.spec.node_name).kill_pod(pod.key)

    async def finish_pod(self, name: str, namespace: str, exit_code: int = 0) -> None:
        """Let a pod that only pretends to run end: as Succeeded with 0, otherwise as Failed."""
        patch = {"metadata": {"annotations": {EXIT_CODE_ANNOTATION: str(exit_code)}}}
        await self.client.patch(Pod, Key(name, namespace), patch)

    def write_settings(self, settings: Json) -> None:
        """Replace the operator's settings file."""
        write_private(self._settings_file, msgspec.yaml.encode(settings))

    def start_operator(self, *flags: str) -> Process:
        """Start an operator, beside any that is running. It signs in as OPERATOR_USER."""
        home = self.control_plane.directory
        kubeconfig = self.control_plane.kubeconfig_for(OPERATOR_USER, "system:masters")
        files = ["--kubeconfig", str(kubeconfig), "--config", str(self._settings_file)]
        suffix = f"-{len(self.operators) + 1}" if self.operators else ""
        operator = Process(
            [*NODESMITH, "operator", *files, "--health-port", "0", "--metrics-port", "0", *flags],
            log=self.control_plane.logs / f"operator{suffix}.log",
            cwd=home,
            env=confined_environment(home, programs=home / "no-programs"),
        )
        self.operators.append(operator)
        return operator

    def kill_operator(self, only: Process | None = None) -> None:
        """Kill every operator, or `only` one, as a crash would: its lease is left to expire."""
        for operator in [only] if only else list(self.operators):
            self.operators.remove(operator)
            operator.kill()

    async def stop_operator(self, grace: float = 30) -> None:
        """Ask every operator to exit, and wait until it has."""
        while self.operators:
            await self.operators.pop().stop(grace)

    @property
    def _settings_file(self) -> Path:
        return self.control_plane.directory / "settings.yaml"

    def _node(self, name: str) -> SimulatedNode:
        if name not in self.nodes:
            raise InputError(f"the sandbox has no node {name!r}")
        return self.nodes[name]

    async def _start_api_server(self, stack: contextlib.AsyncExitStack) -> None:
        directory = self._directory or Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="nodesmith-sandbox-"))
        )
        self.control_plane = ControlPlane(
            directory,
            ensure_binaries(),
            controllers=False,
            audit=self._audit,
            api_server_flags=self._api_server_flags,
        )
        stack.callback(self.control_plane.stop)
        # Leaving this block waits for the thread, so that a cancelled start is stopped whole.
        with ThreadPoolExecutor(1) as thread:
            await asyncio.wrap_future(thread.submit(self.control_plane.start))

    @contextlib.asynccontextmanager
    async def _owning_children(self) -> AsyncIterator[None]:
        async with task_group() as self._tasks:
            try:
                yield
            finally:
                self.kill_operator()
                for kubelet in self._kubelets.values():
                    kubelet.cancel()

    async def _populate(self) -> None:
        self.control_plane.start_scheduler()
        self.write_settings(self._first_settings)
        await self._install()
        if self._with_operator:
            self.start_operator()
        # Started after the CRDs, or its garbage collector would not see them for 30 s.
        self.control_plane.start_controller_manager()
        for name, labels in self._first_nodes.items():
            await self.add_node(name, labels)

    async def _install(self) -> None:
        namespace = self._first_settings.get("tuning", {}).get("namespace", DEFAULT_NAMESPACE)
        await self.client.apply(Namespace, {"metadata": {"name": namespace}})
        async with task_group() as tasks:
            tasks.create_task(apply_all(self.client, agent_accounts(namespace)))
            if self._with_crds:
                tasks.create_task(install_crds(self.client))

    async def _run_node(self, node: SimulatedNode, joined: asyncio.Future[None]) -> None:
        try:
            async with node.running():
                joined.set_result(None)
                await forever()
        except Exception as error:
            if joined.done():
                raise
            # A node that cannot join is its caller's problem, not the end of the sandbox.
            joined.set_exception(error)
