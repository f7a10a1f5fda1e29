"""Puts one remediation's fix in force or takes it back, and reports its state."""

import asyncio
from datetime import timedelta

from msgspec.structs import replace

from nodesmith.compliance import marks, metrics, names
from nodesmith.compliance.api import ComplianceRemediation
from nodesmith.compliance.api.results import ApplicationState, RemediationStatus
from nodesmith.compliance.controllers.remediation_objects import (
    AnyObjects,
    RejectedError,
    UnknownKindError,
)
from nodesmith.compliance.remediation import bodies, needs, pools, tuneds
from nodesmith.compliance.remediation.closure import (
    EVENT_REASON,
    IN_FORCE_STATES,
    Closure,
    closure_for,
    held_status,
    is_held,
)
from nodesmith.compliance.remediation.needs import Needs
from nodesmith.compliance.remediation.record import (
    Record,
    Target,
    check_no_clash,
    record_of,
    sharers,
)
from nodesmith.compliance.remediation.toggles import sibling_edits
from nodesmith.disruption.census_keeper import CensusKeeper
from nodesmith.errors import InputError, NodesmithError
from nodesmith.kube.core import ConfigMap
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.meta import Json, Key, Labels, now
from nodesmith.runtime.brake import PausedError
from nodesmith.runtime.conditions import MAX_MESSAGE, shorten
from nodesmith.runtime.context import Context

# For what no watch reports: a right, an API or an object of any kind that is yet to come.
POLL = timedelta(seconds=10)

_WARNINGS: dict[str, str] = {
    ApplicationState.ERROR: "RemediationError",
    ApplicationState.NOT_APPLIED: "OptionalDependencyNotApplied",
    ApplicationState.MISSING_DEPENDENCIES: "RemediationDependencyCannotBeMet",
    ApplicationState.NEEDS_REVIEW: "CannotRemediate",
}


class _ClosedError(NodesmithError):
    def __init__(self, closure: Closure) -> None:
        super().__init__(closure.reason)
        self.closure = closure


async def reconcile_fix(
    context: Context, census: CensusKeeper, key: Key, tuning_namespace: str = ""
) -> timedelta | None:
    remediation = context.cache.get(ComplianceRemediation, *key)
    # Deleting a remediation leaves its fix alone: it goes whenever its scan does.
    if remediation is None or remediation.metadata.deletion_timestamp:
        return None
    return await _Fix(context, census, remediation, tuning_namespace).settle()


class _Fix:
    def __init__(
        self,
        context: Context,
        census: CensusKeeper,
        remediation: ComplianceRemediation,
        tuning_namespace: str,
    ) -> None:
        self._context = context
        self._census = census
        self._tuning_namespace = tuning_namespace
        self._objects = AnyObjects(context.client)
        self._subject = remediation

    async def settle(self) -> timedelta | None:
        try:
            return await self._settle()
        except _ClosedError as error:
            await self._report(held_status(self._subject, str(error)))
            return error.closure.again_in
        except PausedError as error:
            subject = self._subject
            is_due = subject.status != Needs().status(subject)
            if is_due and pools.is_for_nodes(subject.spec.current.object or {}):
                await self._report(held_status(subject, str(error)))
            raise

    async def _settle(self) -> timedelta | None:
        for each, patch in sibling_edits(self._context.cache, self._subject):
            patched = await self._context.writer.patch(each, patch, if_unchanged=True)
            self._subject = patched if each is self._subject else self._subject
        try:
            unmet = await self._converge()
        except InputError as error:
            annotations = self._subject.metadata.annotations
            is_excused = marks.OPTIONAL in annotations and isinstance(error, UnknownKindError)
            state = ApplicationState.NOT_APPLIED if is_excused else ApplicationState.ERROR
            message = shorten(str(error), MAX_MESSAGE)
            await self._report(RemediationStatus(application_state=state, error_message=message))
            is_due = self._subject.spec.apply or marks.IN_FORCE in annotations
            return POLL if is_due and not isinstance(error, RejectedError) else None
        await self._report(unmet.status(self._subject))
        return POLL if self._subject.spec.apply and unmet.objects else None

    async def _converge(self) -> Needs:
        subject, record = self._subject, record_of(self._subject)
        if record and not subject.spec.apply:
            await self._withdraw(record.target)
        fix = bodies.fix_of(subject)
        target, body = await self._aim(fix)
        # What it waited for no longer matters once this very fix has gone out.
        is_out = subject.spec.apply and record is not None and record.fix == bodies.digest(fix)
        unmet = await self._unmet(is_out=is_out)
        await self._label(unmet.labels(subject))
        was_in_force = subject.status.application_state in IN_FORCE_STATES
        if subject.spec.apply and unmet.are_met:
            await self._enforce(target, body, bodies.digest(fix))
        elif was_in_force and not (subject.spec.apply or record):
            await self._withdraw(target)  # The Compliance Operator applied it, and kept no record.
        return unmet

    async def _aim(self, body: Json) -> tuple[Target, Json]:
        """Return the object that a fix is for, and the fix completed for it."""
        resource = await self._objects.resource(body["apiVersion"], body["kind"])
        if pools.is_for_nodes(body):
            pool = pools.pool_of(self._context.cache, self._subject)
            if resource.kind == pools.MACHINE_CONFIG:
                body = pools.machine_config(body, self._subject, pool)
            else:
                body = pools.kubelet_config(body, pool, await self._kubelet_config_of(pool))
        elif tuneds.is_for_tuning(resource, body, self._tuning_namespace):
            body = tuneds.tuned_for(
                self._context.cache, self._subject, body, self._tuning_namespace
            )
            if "tuning" not in self._context.areas or not self._tuning_namespace:
                raise InputError("a Tuned needs tuning, which this operator has switched off")
        metadata = dict(body["metadata"])
        if not resource.namespaced:
            metadata.pop("namespace", None)
        for field in ("name", "namespace") if resource.namespaced else ("name",):
            if field not in metadata:
                raise InputError(f"the {resource.kind} of its fix needs metadata.{field}")
        target = Target(
            api_version=resource.api_version,
            kind=resource.kind,
            name=metadata["name"],
            namespace=metadata.get("namespace", ""),
        )
        return target, body | {"metadata": metadata}

    async def _kubelet_config_of(self, pool: pools.MachineConfigPool) -> str:
        if not (name := pools.generated_kubelet_config(pool)):
            return ""
        target = Target(api_version=pool.resource.api_version, kind=pools.MACHINE_CONFIG, name=name)
        generated = await self._objects.find(target)
        for owner in generated["metadata"].get("ownerReferences", ()) if generated else ():
            if owner["kind"] == pools.KUBELET_CONFIG:
                return str(owner["name"])
        raise InputError(f"cannot tell which KubeletConfig {target} of pool {pool.name} comes from")

    async def _unmet(self, *, is_out: bool) -> Needs:
        subject, unset = self._subject, needs.listed(self._subject, marks.UNSET_VALUE)
        if is_out:
            return Needs(values=unset)
        wanted = needs.needed_objects(subject)
        absent = [target for target in wanted if not await self._objects.find(target)]
        unset += needs.unchosen_values(subject, await self._chosen_values())
        return Needs(needs.failing_checks(self._context.cache, subject), absent, sorted({*unset}))

    async def _chosen_values(self) -> list[str]:
        is_asked = marks.VALUE_REQUIRED in self._subject.metadata.annotations
        if not (is_asked and (scan := needs.tailored_run(self._context.cache, self._subject))):
            return []
        from nodesmith.compliance.content.tailoring import read_tailoring  # It loads lxml.

        name = names.tailoring_copy(scan.name)
        if not (copy := await self._context.client.find(ConfigMap, name, scan.key.namespace)):
            return []
        text = copy.data.get(names.TAILORING_KEY, "")
        tailoring = await asyncio.to_thread(read_tailoring, text.encode())
        profile = tailoring.profiles.get(scan.spec.profile)
        return [*profile.set_values, *profile.refined_values] if profile else []

    async def _enforce(self, target: Target, body: Json, digest: str) -> None:
        record, live = record_of(self._subject), await self._objects.find(target)
        if live and live["metadata"].get("deletionTimestamp"):
            raise InputError(f"{target} is being deleted")
        if live and target.kind == tuneds.TUNED.kind and not bodies.was_created(live):
            raise InputError(f"{target} is somebody else's: rename or delete it")
        stored = record.stored if record else ""
        is_there = live and (bodies.holds(live, body) or bodies.imprint(live, body) == stored)
        if not is_there:
            check_no_clash(self._context.cache, self._subject, target)
            if pools.is_for_nodes(body):
                pool = pools.pool_of(self._context.cache, self._subject)
                await self._before_reboots(body["metadata"].get("labels", {}) | pool.config_labels)
        if record and record.target.identity != target.identity:
            await self._withdraw(record.target)
        record = Record(version=1, target=target, fix=digest, stored=stored)
        await self._keep(record)
        if is_there:
            return
        if live:
            live = await self._objects.patch(target, body)
        else:
            live = await self._objects.create(target, bodies.as_new(body, self._subject))
        stored = "" if bodies.holds(live, body) else bodies.imprint(live, body)
        await self._keep(replace(record, stored=stored))

    async def _withdraw(self, target: Target) -> None:
        cache = self._context.cache
        if doubts := cache.unreadable(ComplianceRemediation, self._subject.key.namespace):
            raise UnknownStateError("; ".join(doubts))
        # A KubeletConfig holds all of its pool's kubelet settings, not only ours.
        if target.kind != pools.KUBELET_CONFIG and not sharers(cache, self._subject, target):
            live = await self._objects.find(target)
            if live and bodies.was_created(live):
                if pools.is_for_nodes(live):
                    await self._before_reboots(live["metadata"].get("labels", {}))
                await self._objects.delete(target, live["metadata"]["uid"])
        await self._keep(None)

    async def _before_reboots(self, config_labels: Labels) -> None:
        """Raise unless the nodes that take such a MachineConfig may be disrupted now."""
        cache = self._context.cache
        if closure := closure_for(cache, self._census.current(), config_labels, now()):
            raise _ClosedError(closure)
        # Others may have piled up behind it. The batch sends them all, and resumes the pool.
        pool = pools.pool_if_any(cache, self._subject)
        if is_held(self._subject.status) and pool and not pool.spec.paused:
            patch = pools.hold_patch(self._subject.key.namespace)
            await self._context.writer.patch(pool, patch, if_unchanged=True)

    async def _keep(self, record: Record | None) -> None:
        if record != record_of(self._subject):
            note = {marks.IN_FORCE: record.encode() if record else None}
            await self._patch({"metadata": {"annotations": note}})

    async def _label(self, wanted: dict[str, bool]) -> None:
        has = self._subject.metadata.labels
        if labels := {key: "" if on else None for key, on in wanted.items() if on != (key in has)}:
            await self._patch({"metadata": {"labels": labels}})

    async def _report(self, status: RemediationStatus) -> None:
        if status == self._subject.status:
            return
        state, message = status.application_state, status.error_message
        fields = {"applicationState": state, "errorMessage": message or None}
        await self._patch({"status": fields}, "status")
        metrics.count_remediation(self._subject.name, state)
        if is_held(status):
            self._context.events.normal(self._subject, EVENT_REASON, message)
        elif message and self._subject.spec.apply:
            self._context.events.warning(self._subject, _WARNINGS[state], message)

    async def _patch(self, patch: Json, subresource: str = "") -> None:
        self._subject = await self._context.writer.patch(
            self._subject, patch, subresource=subresource, if_unchanged=True
        )
