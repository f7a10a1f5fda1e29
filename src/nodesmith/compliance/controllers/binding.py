"""Keeps one ComplianceSuite for each ScanSettingBinding."""

from datetime import timedelta
from functools import partial
from typing import Any

from msgspec.structs import replace

from nodesmith.compliance.api import (
    ComplianceScan,
    ComplianceSuite,
    Profile,
    ProfileBundle,
    ScanSetting,
    ScanSettingBinding,
    TailoredProfile,
)
from nodesmith.compliance.api.scan import Phase
from nodesmith.compliance.api.suite import OutputReference, SuiteSpec
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.compliance.suites.binding import BindingDecision, BindingPhase, decide_binding
from nodesmith.compliance.suites.claims import controls
from nodesmith.compliance.suites.suite import comparable
from nodesmith.kube.errors import ForbiddenError, InvalidError
from nodesmith.kube.meta import Key, ObjectMeta, controller_reference, to_json
from nodesmith.kube.mirror import Change
from nodesmith.kube.patch import merge_patch
from nodesmith.kube.scope import Scope
from nodesmith.runtime.conditions import find
from nodesmith.runtime.context import Context
from nodesmith.runtime.controller import Controller
from nodesmith.runtime.permissions import READ, Permission
from nodesmith.runtime.status import status_of

REFUSAL_DELAY = timedelta(minutes=1)

_REFERENCED = (ScanSetting, Profile, TailoredProfile, ProfileBundle)

PERMISSIONS = (
    *(Permission(kind.resource, READ) for kind in (ScanSettingBinding, ComplianceScan)),
    *(Permission(kind.resource, READ) for kind in _REFERENCED),
    Permission(ScanSettingBinding.resource, ("patch",), subresource="status"),
    # Some clusters ask for this of whoever sets `blockOwnerDeletion`.
    Permission(ScanSettingBinding.resource, ("update",), subresource="finalizers"),
    Permission(ComplianceSuite.resource, (*READ, "create", "patch")),
)


async def run(context: Context, settings: ComplianceSettings) -> None:
    cache, scope = context.cache, Scope(settings.namespace)
    # One worker, so that each binding sees the scan names that the one before it has claimed.
    controller = Controller(
        "scansettingbinding",
        partial(_reconcile, context),
        keys=lambda: [found.key for found in cache.list(ScanSettingBinding, scope.namespace)],
    )

    def on_reference(change: Change[Any]) -> None:
        # Bindings are few, and deciding one costs no request.
        controller.enqueue_all()

    def on_scan(change: Change[ComplianceScan]) -> None:
        if change.alters(lambda scan: scan.metadata.owner_references):
            controller.enqueue_all()

    def on_suite(change: Change[ComplianceSuite]) -> None:
        controller.enqueue_all()
        _announce_result(context, change)

    async with cache.watch_all(
        scope,
        {
            ScanSettingBinding: controller.on_change,
            ComplianceSuite: on_suite,
            ComplianceScan: on_scan,
            **dict.fromkeys(_REFERENCED, on_reference),
        },
    ):
        await controller.run()


async def _reconcile(context: Context, key: Key) -> timedelta | None:
    binding = context.cache.get(ScanSettingBinding, *key)
    if binding is None or binding.metadata.deletion_timestamp:
        return None
    decision, delay = decide_binding(context.cache, binding), None
    try:
        if decision.suite:
            await _ensure_suite(context, binding, decision.suite)
    except (ForbiddenError, InvalidError) as error:
        decision = BindingDecision(BindingPhase.INVALID, f"its suite was refused: {error}")
        delay = REFUSAL_DELAY
    await _report(context, binding, decision)
    return delay


async def _ensure_suite(context: Context, binding: ScanSettingBinding, spec: SuiteSpec) -> None:
    current = context.cache.get(ComplianceSuite, *binding.key)
    if current is None:
        owners = (controller_reference(binding),)
        metadata = ObjectMeta(**binding.key._asdict(), owner_references=owners)
        suite = ComplianceSuite(metadata=metadata, spec=spec)
        await context.writer.create(ComplianceSuite, to_json(suite))
        context.events.normal(binding, "SuiteCreated", f"ComplianceSuite {suite.key} created")
    elif _comparable(current.spec) != _comparable(spec):
        patch = {"spec": merge_patch(to_json(current.spec), to_json(spec))}
        await context.writer.patch(current, patch, if_unchanged=True)
        context.events.normal(binding, "SuiteUpdated", f"ComplianceSuite {current.key} updated")


def _comparable(spec: SuiteSpec) -> SuiteSpec:
    return replace(spec, scans=tuple(map(comparable, spec.scans)))


async def _report(context: Context, binding: ScanSettingBinding, decision: BindingDecision) -> None:
    suite, output = context.cache.get(ComplianceSuite, *binding.key), None
    if suite and controls(binding, suite):
        resource = suite.resource
        output = OutputReference(api_group=resource.group, kind=resource.kind, name=suite.name)
    ready = decision.ready
    async with status_of(context, binding) as status:
        status.update(phase=decision.phase, output_ref=output)
        status.set(ready, warn=decision.phase is BindingPhase.INVALID)
    before = find(binding.status.conditions, ready.type)
    if decision.roleless and not (before and before.message == ready.message):
        for subject in (binding, decision.roleless):
            context.events.warning(subject, "EmptyRoles", decision.reason)


def _announce_result(context: Context, change: Change[ComplianceSuite]) -> None:
    old, new = change.old, change.new
    if old and new and old.status.phase != Phase.DONE and new.status.phase == Phase.DONE:
        binding = context.cache.get(ScanSettingBinding, *new.key)
        if binding and controls(binding, new):
            message = f"ScanSettingBinding's result is: {new.status.result}"
            context.events.normal(binding, "ResultAvailable", message)
