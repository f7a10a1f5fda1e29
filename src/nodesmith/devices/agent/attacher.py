"""Keeps each pod's devices in the sandbox that the runtime has for it, and in no other.

An event only changes which sandbox is wanted, and starts a job that makes it so. A pod's jobs run
one after another and outlive the call that began them. So an answer is never late, and the
clean-up after one sandbox is over before the next one's ADD.
"""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import structlog

from nodesmith.devices.agent.node import Local
from nodesmith.devices.cni.host import Host
from nodesmith.devices.cni.network import Target, read_network
from nodesmith.devices.cni.results import CniError
from nodesmith.devices.cni.runner import Cni
from nodesmith.devices.nri.plugin import Sandbox
from nodesmith.devices.plugin.attachments import Attachment, Attachments
from nodesmith.errors import NodesmithError
from nodesmith.kube.backoff import Backoff
from nodesmith.kube.tasks import task_group
from nodesmith.runtime.conditions import condition, name_some

log = structlog.get_logger()

PODS_ATTACHED = "PodsAttached"
RETRY = Backoff(1.0, 60.0)
# Jobs that no call is waiting for, which may run at once.
_BACKGROUND_JOBS = 4

_T = TypeVar("_T")


def current_sandbox(
    listed: Iterable[Sandbox], attachments: Sequence[Attachment], is_gone: Callable[[str], bool]
) -> Sandbox | None:
    """Pick among a pod's sandboxes. NRI lists the stopped ones too, and does not say which."""
    recorded = {each.sandbox_id: each.netns for each in attachments}
    # containerd 1.7 leaves the namespace out whenever it fails to look the sandbox's task up.
    known = (replace(each, netns=each.netns or recorded.get(each.id, "")) for each in listed)
    living = (each for each in known if each.netns and not is_gone(each.netns))
    return max(living, key=lambda each: (each.has_process, each.id in recorded), default=None)


class Attacher:
    """The NRI plugin's `Listener`, while `working()` is entered. `detach` works at any time."""

    def __init__(self, local: Local, attachments: Attachments) -> None:
        self.attachments = attachments
        self.cni = Cni(Host.under(local.options.host_root), local.options.cni_directory)
        self._local = local
        # All by the pod's UID.
        self._wanted: dict[str, Sandbox] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._retrying: set[str] = set()
        self._problems: dict[str, str] = {}
        self._background = asyncio.Semaphore(_BACKGROUND_JOBS)
        self._jobs: set[asyncio.Task[Any]] = set()

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        self._retrying.clear()
        self._problems.clear()
        self._report()
        async with task_group() as self._group:
            yield
            for job in self._jobs:
                job.cancel()

    async def start(self, sandbox: Sandbox, seconds: float) -> None:
        uid = sandbox.pod_uid
        if not (sandbox.id and sandbox.netns and self.attachments.of_pod(uid)):
            return
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        self._wanted[uid] = sandbox
        job = self._begin(self._attempt(uid))
        await asyncio.wait([job], timeout=seconds)
        problem = job.result() if job.done() else _too_slow(seconds)
        if problem:
            await self.stop(sandbox, deadline - clock())
            raise CniError(problem)

    async def stop(self, sandbox: Sandbox, seconds: float) -> None:
        """It never fails: the runtime would go on regardless, and skip its other plugins."""
        uid = sandbox.pod_uid
        if (wanted := self._wanted.get(uid)) and wanted.id == sandbox.id:
            del self._wanted[uid]
        elif not any(each.sandbox_id == sandbox.id for each in self.attachments.of_pod(uid)):
            return
        await asyncio.wait([self._begin(self._attempt(uid))], timeout=seconds)

    async def synchronize(self, sandboxes: Sequence[Sandbox]) -> None:
        pods = {uid: self.attachments.of_pod(uid) for uid in self.attachments.pods()}

        def choose(uid: str) -> Sandbox | None:
            listed = (each for each in sandboxes if each.pod_uid == uid)
            return current_sandbox(listed, pods[uid], self.cni.host.lacks)

        chosen = await asyncio.to_thread(lambda: [choose(uid) for uid in pods])
        self._wanted = {each.pod_uid: each for each in chosen if each}
        for uid in pods:
            self._begin(self._attempt_in_turn(uid))

    async def detach(self, attachment: Attachment) -> None:
        """Take a device out of its pod for good, or raise a NodesmithError."""
        self._wanted.pop(attachment.pod_uid, None)
        async with self._lock(attachment.pod_uid):
            # The job that was waited for may have added or deleted it.
            for each in self.attachments.of_pod(attachment.pod_uid):
                if each.address == attachment.address and each.sandbox_id:
                    await self._delete(each)

    def _lock(self, uid: str) -> asyncio.Lock:
        return self._locks.setdefault(uid, asyncio.Lock())

    def _begin(self, job: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        task = self._group.create_task(job)
        self._jobs.add(task)
        task.add_done_callback(self._jobs.discard)
        return task

    async def _attempt(self, uid: str) -> str:
        """Return what went wrong, if anything. That is then tried again."""
        try:
            async with self._lock(uid):
                await self._settle(uid)
        except NodesmithError as error:
            log.warning("pod's devices not in place", pod=self._name(uid), error=str(error))
            if uid not in self._retrying:
                self._retrying.add(uid)
                self._begin(self._retry(uid))
            return str(error)
        if self._problems.pop(uid, None):
            self._report()
        return ""

    async def _attempt_in_turn(self, uid: str) -> str:
        async with self._background:
            return await self._attempt(uid)

    async def _retry(self, uid: str) -> None:
        for failures in itertools.count(1):
            await asyncio.sleep(RETRY.delay(failures))
            if not (problem := await self._attempt_in_turn(uid)):
                break
            self._problems[uid] = problem
            self._report()
        self._retrying.discard(uid)

    async def _settle(self, uid: str) -> None:
        wanted = self._wanted.get(uid)
        failures = []
        for each in reversed(self.attachments.of_pod(uid)):
            is_in_place = wanted and each.sandbox_id == wanted.id and each.cni_result is not None
            if each.sandbox_id and not is_in_place:
                try:
                    await self._delete(each)
                except NodesmithError as error:
                    failures.append(str(error))
        if failures:
            raise CniError("; ".join(failures))
        for each in self.attachments.of_pod(uid):
            if wanted and not each.sandbox_id and self._wanted.get(uid) == wanted:
                await self._add(each, wanted)

    async def _add(self, attachment: Attachment, sandbox: Sandbox) -> None:
        network = read_network(attachment.nad_config, attachment.address)
        await self.cni.check(network)
        await self.attachments.starting(attachment, sandbox.id, sandbox.netns)
        result = await self.cni.add(network, _target(attachment, sandbox.id, sandbox.netns))
        await self.attachments.attached(attachment, network.config, result)
        log.info("device attached", pod=self._name(attachment.pod_uid), device=attachment.address)

    async def _delete(self, attachment: Attachment) -> None:
        network = read_network(attachment.nad_config, attachment.address)
        target = _target(attachment, attachment.sandbox_id, attachment.netns)
        try:
            await self.cni.delete(network, target, attachment.cni_result)
        except CniError as error:
            # What made ADD fail often fails DEL too, and would keep the pod from ever ending.
            if attachment.cni_result is not None:
                raise
            log.warning("unfinished ADD not undone", device=attachment.address, error=str(error))
        await self.attachments.detached(attachment)
        log.info("device detached", pod=self._name(attachment.pod_uid), device=attachment.address)

    def _name(self, uid: str) -> str:
        pod = self.attachments.of_pod(uid)
        return f"{pod[0].pod_namespace}/{pod[0].pod_name}" if pod else uid

    def _report(self) -> None:
        if not self._problems:
            self._local.report(condition(PODS_ATTACHED, True))
            return
        problems = {self._name(uid): problem for uid, problem in self._problems.items()}
        first = min(problems)
        message = f"CNI keeps failing for {name_some(problems)}. For {first}: {problems[first]}"
        self._local.report(condition(PODS_ATTACHED, False, "CniFailing", message))


def _target(each: Attachment, sandbox_id: str, netns: str) -> Target:
    return Target(
        sandbox_id, netns, each.interface, each.pod_uid, each.pod_namespace, each.pod_name
    )


def _too_slow(seconds: float) -> str:
    return (
        f"the CNI plugins had not finished after {seconds:.1f} s, and the runtime waits no longer; "
        "if they need that long, raise its NRI plugin_request_timeout"
    )
