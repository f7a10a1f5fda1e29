"""Calls to drivers: counted, bounded in time, and with secrets taken out of what they say."""

import asyncio
import base64
import traceback
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from typing import Any, TypeVar
from urllib.parse import quote_plus

import structlog

from nodesmith.errors import NodesmithError
from nodesmith.machines import metrics
from nodesmith.machines.api import Machine
from nodesmith.machines.driver import (
    ENTRY_POINT_GROUP,
    Blueprint,
    Code,
    Driver,
    DriverError,
    Instance,
    ListedInstance,
    MachineRef,
)
from nodesmith.machines.recipes import Recipe

log = structlog.get_logger()

T = TypeVar("T")

CALL_TIMEOUT = 600.0
# Shorter values, such as "true", turn up in any text.
_SHORTEST_SECRET = 6


def reference(machine: Machine) -> MachineRef:
    return MachineRef(
        name=machine.name,
        uid=machine.metadata.uid,
        provider_id=machine.spec.provider_id,
        last_known_state=machine.status.last_known_state,
        node_annotations=machine.spec.node_template.metadata.annotations,
    )


def redact(text: str, secrets: Iterable[bytes]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret.strip()) >= _SHORTEST_SECRET:
            plain = secret.strip().decode(errors="replace")
            escaped = repr(secret.strip())[2:-1]
            for form in (plain, escaped, quote_plus(plain), base64.b64encode(secret).decode()):
                text = text.replace(form, "[redacted]")
    return text


@dataclass(frozen=True, slots=True)
class Cloud:
    """One class's cloud. Whatever goes wrong in its driver is raised as a DriverError."""

    provider: str
    driver: Driver
    blueprint: Blueprint

    async def find(self, machine: MachineRef) -> Instance | None:
        try:
            return self._clean(await self._call("status", self.driver.status, machine))
        except DriverError as error:
            if error.code is Code.NOT_FOUND:
                return None
            raise

    async def create(self, machine: MachineRef, user_data: bytes, token: str) -> Instance:
        hidden = (user_data, token.encode(), token.partition(".")[2].encode())
        vm = await self._call("create", self.driver.create, machine, user_data, hidden=hidden)
        return self._clean(vm, hidden)

    async def initialize(self, machine: MachineRef) -> None:
        try:
            await self._call("initialize", self.driver.initialize, machine)
        except DriverError as error:
            if error.code is not Code.UNIMPLEMENTED:
                raise

    async def delete(self, machine: MachineRef) -> None:
        try:
            await self._call("delete", self.driver.delete, machine)
        except DriverError as error:
            if error.code is not Code.NOT_FOUND:
                raise

    async def list(self) -> Sequence[ListedInstance]:
        return await self._call("list", self.driver.list)

    def _clean(self, vm: Instance, hidden: Sequence[bytes] = ()) -> Instance:
        if not vm.last_known_state:
            return vm
        secrets = (*self.blueprint.secret.values(), *hidden)
        return replace(vm, last_known_state=redact(vm.last_known_state, secrets))

    async def _call(
        self,
        operation: str,
        method: Callable[..., Awaitable[T]],
        *arguments: object,
        hidden: Sequence[bytes] = (),
    ) -> T:
        secrets = (*self.blueprint.secret.values(), *hidden)
        if operation not in ("status", "list"):
            self.blueprint.guard()
        metrics.CLOUD_REQUESTS.labels(self.provider, operation).inc()
        try:
            async with asyncio.timeout(CALL_TIMEOUT):
                return await method(self.blueprint, *arguments)
        except DriverError as error:
            code, text = error.code, str(error)
        except NodesmithError:
            raise  # The guard's.
        except TimeoutError:
            code, text = Code.DEADLINE_EXCEEDED, f"the {self.provider} driver did not answer"
        except Exception as error:
            log.error("driver crashed", trace=redact(traceback.format_exc(), secrets))
            code, text = Code.UNKNOWN, f"the {self.provider} driver crashed: {error!r}"
        if code is not Code.NOT_FOUND:
            metrics.CLOUD_FAILURES.labels(self.provider, operation).inc()
        # Raised out here, so that the original is not kept as its context.
        raise DriverError(code, redact(text, secrets))


class Clouds:
    """Loads each driver when a class first names it."""

    def __init__(self, owner: str, guard: Callable[[], None]) -> None:
        self.owner = owner
        self._guard = guard
        self._drivers: dict[str, Driver] = {}
        self._loading = asyncio.Lock()

    async def of(self, recipe: Recipe) -> Cloud:
        machine_class = recipe.machine_class
        blueprint = Blueprint(
            name=machine_class.name,
            provider_spec=machine_class.provider_spec,
            secret=recipe.secret_data,
            owner=self.owner,
            guard=self._guard,
        )
        return Cloud(machine_class.provider, await self._driver(machine_class.provider), blueprint)

    async def volume_ids(
        self, provider: str
    ) -> Callable[[Sequence[Mapping[str, Any]]], Sequence[str]]:
        """Without the driver no volume is known to be the cloud's, and so none is awaited."""
        try:
            return (await self._driver(provider)).volume_ids
        except DriverError:
            return lambda volumes: ()

    async def _driver(self, provider: str) -> Driver:
        if provider not in self._drivers:
            async with self._loading:
                if provider not in self._drivers:
                    # Importing a cloud's SDK takes long enough to miss a Lease renewal.
                    self._drivers[provider] = await asyncio.to_thread(_load, provider)
        return self._drivers[provider]


def _load(provider: str) -> Driver:
    offered = entry_points(group=ENTRY_POINT_GROUP)
    for entry in offered:
        if entry.name.casefold() == provider.casefold():
            try:
                driver: Driver = entry.load()()
            except DriverError:
                raise
            except Exception as error:
                problem = f"the {provider} driver cannot be loaded: {error!r}"
                raise DriverError(Code.INTERNAL, problem) from error
            return driver
    known = ", ".join(sorted(offered.names))
    problem = f"provider: there is no driver {provider!r}; those installed are {known}"
    raise DriverError(Code.FAILED_PRECONDITION, problem)
