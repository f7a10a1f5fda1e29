"""Runs areas side by side on one cache, each only while this process holds its Lease."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import structlog

from nodesmith.kube.backoff import Backoff, jittered
from nodesmith.kube.cache import Cache
from nodesmith.kube.client import Client
from nodesmith.kube.core import Deployment, Event, Lease, Namespace
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.errors import AlreadyExistsError, ForbiddenError, KubeError
from nodesmith.kube.meta import Key, Labels, Object
from nodesmith.kube.tasks import race
from nodesmith.runtime import metrics, pause
from nodesmith.runtime.brake import Brake, PausedError, open_brake
from nodesmith.runtime.context import Context, open_context
from nodesmith.runtime.lease import Elector, LeaseTiming, new_identity
from nodesmith.runtime.pause_record import keep_record
from nodesmith.runtime.permissions import READ, Permission
from nodesmith.runtime.rival import watch_rival

log = structlog.get_logger()

RESTART = Backoff(first=1.0, ceiling=60.0)
# The labels of a namespace whose pods reach into their nodes.
PRIVILEGED_NAMESPACE = {
    f"pod-security.kubernetes.io/{mode}": "privileged" for mode in ("enforce", "audit", "warn")
}


@dataclass(frozen=True, slots=True)
class Area:
    """One of the operator's jobs, set up for one version of its settings."""

    name: str
    lease: Key
    run: Callable[[Context], Coroutine[Any, Any, None]]
    # The area waits until the cluster has these.
    requires: tuple[type[Object], ...] = ()
    # For the Lease's namespace, if that has to be created.
    namespace_labels: Labels = field(default_factory=dict)
    # The Deployment of the operator that it replaces. Without a namespace, in any.
    rival: Key | None = None

    def permissions(self) -> list[Permission]:
        """Return what it takes to run any area, whatever the area itself does."""
        needs = [
            Permission(Namespace.resource, ("get",), names=(self.lease.namespace,)),
            Permission(Lease.resource, ("create",)),
            Permission(Lease.resource, ("get", "patch"), names=(self.lease.name,)),
            Permission(Event.resource, ("create", "patch")),
            pause.PERMISSION,
        ]
        if self.rival:
            name, namespace = self.rival
            needs.append(
                Permission(
                    Deployment.resource,
                    READ,
                    everywhere=not namespace,
                    namespace=namespace,
                    names=(name,),
                )
            )
        return needs


@dataclass(frozen=True, slots=True)
class _Obstacle:
    reason: str
    # The area has nothing to do in this cluster for now, which is no fault of the process.
    is_idle: bool = False


class Manager:
    def __init__(self, client: Client, cache: Cache, areas: Iterable[str] = ()) -> None:
        self._areas = frozenset(areas)
        self._client = client
        self._cache = cache
        self._identity = new_identity()
        self._obstacles: dict[str, _Obstacle | None] = {}
        self._electors: dict[str, Elector] = {}

    def unready(self) -> list[str]:
        """Say what keeps this process from working.

        Standing by for a Lease does not count, and an idle area only if no other works.
        """
        any_works = None in self._obstacles.values()
        problems = [
            (name, obstacle.reason)
            for name, obstacle in self._obstacles.items()
            if obstacle and not (obstacle.is_idle and any_works)
        ]
        problems += [(name, elector.last_failure) for name, elector in self._electors.items()]
        return [f"{name}: {text}" for name, text in problems if text] + self._cache.unsynced()

    async def run(self, area: Area, timing: LeaseTiming | None) -> None:
        """Run an area until cancelled, except while its rival does. No `timing`, no election."""
        structlog.contextvars.bind_contextvars(area=area.name)
        metrics.LEADER.labels(area.name).set(0)
        self._obstacles[area.name] = _Obstacle("starting")
        async with (
            watch_rival(self._cache, area.rival) as rivalry,
            open_brake(self._cache, area.name) as brake,
        ):
            while True:
                metrics.PASSIVE.labels(area.name).set(bool(rivalry.value))
                if rivalry.value:
                    self._hold(area, _Obstacle(rivalry.value, is_idle=True))
                    await rivalry.until(lambda reason: not reason)
                else:
                    await race(self._keep_running(area, timing, brake), rivalry.until(bool))

    async def _keep_running(self, area: Area, timing: LeaseTiming | None, brake: Brake) -> None:
        """A lost Lease or a failure stops only this area, which stands for election again."""
        failures = 0
        while True:
            await self._prepare(area)
            began = time.monotonic()
            try:
                if timing:
                    await self._elect(area, timing, brake)
                else:
                    await self._lead(area, brake, lambda: None)
            except Exception as error:
                self._obstacles[area.name] = _report_failure(error)
                had_recovered = time.monotonic() - began >= RESTART.ceiling
                failures = 1 if had_recovered else failures + 1
                await asyncio.sleep(jittered(RESTART.delay(failures)))

    def _hold(self, area: Area, obstacle: _Obstacle) -> None:
        if obstacle != self._obstacles[area.name]:
            log.warning("area cannot start yet", reason=obstacle.reason)
        self._obstacles[area.name] = obstacle

    async def _prepare(self, area: Area) -> None:
        while obstacle := await self._find_obstacle(area):
            self._hold(area, obstacle)
            await asyncio.sleep(jittered(RESTART.first))
        self._obstacles[area.name] = None

    async def _find_obstacle(self, area: Area) -> _Obstacle | None:
        discovery = Discovery(self._client)
        try:
            for kind in area.requires:
                if not await discovery.serves(kind.resource):
                    cure = "run `nodesmith install --crds-only`"
                    return _Obstacle(f"the cluster has no {kind.resource}: {cure}", is_idle=True)
            await self._ensure_namespace(area.lease.namespace, area.namespace_labels)
        except KubeError as error:
            return _Obstacle(str(error))
        return None

    async def _ensure_namespace(self, name: str, labels: Labels) -> None:
        try:
            exists = await self._client.find(Namespace, name) is not None
        except ForbiddenError:
            return  # Then it was made by whoever gave us so narrow a role.
        if not exists:
            with suppress(AlreadyExistsError):
                await self._client.create(Namespace, {"metadata": {"name": name, "labels": labels}})

    async def _elect(self, area: Area, timing: LeaseTiming, brake: Brake) -> None:
        elector = Elector(self._client, area.lease, self._identity, timing)
        self._electors[area.name] = elector
        try:
            await elector.acquire()
            await race(elector.hold(), self._lead(area, brake, elector.check))
            log.warning("lease lost", lease=str(area.lease))
        finally:
            del self._electors[area.name]
            await elector.release()

    async def _lead(self, area: Area, brake: Brake, check_lease: Callable[[], None]) -> None:
        def check() -> None:
            check_lease()
            brake.check()

        client = self._client.lane(write_guard=check, report_guard=check_lease)
        log.info("area started", identity=self._identity)
        metrics.LEADER.labels(area.name).set(1)
        metrics.PAUSED.labels(area.name).set_function(lambda: bool(brake.reason))
        try:
            async with (
                keep_record(client.for_reports(), area.lease, brake),
                open_context(client, self._cache, f"nodesmith-{area.name}", brake) as context,
            ):
                await _run_across_pauses(area, replace(context, areas=self._areas))
        finally:
            metrics.LEADER.labels(area.name).set(0)
            metrics.PAUSED.remove(area.name)


def _report_failure(error: Exception) -> _Obstacle:
    # An area's start makes calls outside any controller, and the cluster may fail each of them.
    if isinstance(error, KubeError):
        log.warning("area interrupted", error=str(error))
        return _Obstacle(str(error))
    log.error("area crashed", exc_info=error)
    return _Obstacle(f"crashed: {error}")


async def _run_across_pauses(area: Area, context: Context) -> None:
    """A write outside any controller ends the area's run, which then waits and is no crash."""
    while True:
        try:
            return await area.run(context)
        except PausedError as error:
            await error.wait()
