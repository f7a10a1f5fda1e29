"""Tells the author of a scan, suite or binding in another namespace why nothing happens."""

from datetime import timedelta

from nodesmith.compliance.api import ComplianceScan, ComplianceSuite, ScanSettingBinding
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.kube.core import Event
from nodesmith.kube.meta import Key
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import race
from nodesmith.runtime.conditions import condition, find
from nodesmith.runtime.context import Context
from nodesmith.runtime.controller import Controller
from nodesmith.runtime.permissions import Permission
from nodesmith.runtime.status import status_of

_Request = ComplianceScan | ComplianceSuite | ScanSettingBinding
_KINDS: tuple[type[_Request], ...] = (ComplianceScan, ComplianceSuite, ScanSettingBinding)

PERMISSIONS = (
    *(Permission(kind.resource, ("list", "watch"), everywhere=True) for kind in _KINDS),
    *(Permission(kind.resource, ("patch",), "status", everywhere=True) for kind in _KINDS),
    Permission(Event.resource, ("create", "patch"), everywhere=True),
)


async def run(context: Context, settings: ComplianceSettings) -> None:
    await race(*(_follow(context, kind, settings.namespace) for kind in _KINDS))


async def _follow(context: Context, kind: type[_Request], home: str) -> None:
    async def reconcile(key: Key) -> timedelta | None:
        found = informer.mirror.store.get(key)
        # One with a status of its own belongs to another installation, or has been told.
        if found and not (found.status.phase or find(found.status.conditions, "Ready")):
            message = (
                f"A {kind.resource.kind} is acted on only in the namespace {home}, since scans "
                "read every file of a node: create it there"
            )
            async with status_of(context, found) as status:
                status.set(condition("Ready", False, "WrongNamespace", message), warn=True)
        return None

    controller = Controller(f"misplaced-{kind.resource.kind.lower()}", reconcile)
    elsewhere = Scope(field_selector=f"metadata.namespace!={home}")
    async with context.cache.watch(kind, elsewhere, controller.on_change) as informer:
        await controller.run()
