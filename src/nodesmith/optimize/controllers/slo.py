"""Measures the objectives of SLOHorizontalScales, and keeps Scale actions in step with them."""

import math
import time
from datetime import timedelta
from itertools import product
from typing import Any

from nodesmith.errors import InputError
from nodesmith.kube.core import Event
from nodesmith.kube.meta import Key, Object
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import EVERYTHING, Scope
from nodesmith.kube.view import View
from nodesmith.optimize.actions.phases import ACTIONS_BY_TARGET
from nodesmith.optimize.api.action import Action, ActionSpec
from nodesmith.optimize.api.policy import PolicyBinding, SLOHorizontalScale
from nodesmith.optimize.controllers import proposing
from nodesmith.optimize.controllers.workload_keys import (
    is_top,
    key_of,
    keys_in,
    target_at,
    workload_at,
)
from nodesmith.optimize.kinds import CONTROLLERS, Controller
from nodesmith.optimize.kinds.neighbours import (
    HPAS_BY_TARGET,
    HorizontalPodAutoscaler,
    Service,
    target_key,
)
from nodesmith.optimize.policies.bindings import (
    BINDINGS_BY_NAMESPACE,
    SCALABLE_KINDS,
    Horizontal,
    horizontal_policy,
)
from nodesmith.optimize.proposals.difference import is_open_proposal
from nodesmith.optimize.proposals.queries import query_for
from nodesmith.optimize.proposals.replicas import Reading, Window, desired_replicas, scale_action
from nodesmith.optimize.shared import Shared
from nodesmith.optimize.usage.prometheus import Prometheus, PrometheusError
from nodesmith.optimize.workloads import target_of
from nodesmith.runtime import controller as runtime
from nodesmith.runtime.permissions import Permission
from nodesmith.runtime.queue import Priority

PERMISSIONS = (
    *proposing.PERMISSIONS,
    Permission(Event.resource, ("get", "create"), everywhere=True),
)

_KINDS = tuple(kind for kind in CONTROLLERS if kind.resource.kind in SCALABLE_KINDS)
_SETTLING = timedelta(milliseconds=200)


async def run(shared: Shared) -> None:
    cache, scaler = shared.context.cache, _Scaler(shared)
    controller = runtime.Controller("slo", scaler.reconcile, workers=4)

    def on_workload(change: Change[Controller]) -> None:
        workload = change.latest
        if (
            is_top(workload)
            and _has_slo_binding(cache, workload.metadata.namespace)
            and change.alters(lambda each: (each.spec.replicas, each.template.metadata.labels))
        ):
            controller.enqueue(key_of(target_of(workload)), runtime.priority_of(change))

    def on_surroundings(change: Change[Any]) -> None:
        namespace = change.latest.metadata.namespace
        is_bound = isinstance(change.latest, PolicyBinding) or _has_slo_binding(cache, namespace)
        if is_bound and not change.initial and change.alters(lambda subject: subject.spec):
            for key in keys_in(cache, namespace, SCALABLE_KINDS):
                controller.enqueue(key, Priority.BULK, after=_SETTLING)

    def on_action(change: Change[Action]) -> None:
        # Its binding may have gone while no operator ran.
        if change.initial and change.latest.spec.type == "Scale":
            controller.enqueue(key_of(change.latest.spec.target), Priority.BULK)

    around = (PolicyBinding, SLOHorizontalScale, Service, HorizontalPodAutoscaler)
    handlers: dict[type[Object], Any] = {
        **dict.fromkeys(_KINDS, on_workload),
        **dict.fromkeys(around, on_surroundings),
    }
    async with (
        cache.watch_all(EVERYTHING, handlers),
        cache.watch_all(Scope(shared.settings.namespace), {Action: on_action}),
    ):
        await controller.run()


def _has_slo_binding(view: View, namespace: str) -> bool:
    return any(
        binding.spec and binding.spec.policy_ref.kind == SLOHorizontalScale.resource.kind
        for binding in view.lookup(BINDINGS_BY_NAMESPACE, namespace)
    )


class _Scaler:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._cache = shared.context.cache
        self._settings = shared.settings
        self._windows: dict[Key, Window] = {}

    async def reconcile(self, key: Key) -> timedelta | None:
        before = self._subject(key)
        if before is None:
            self._windows.pop(key, None)
            return await self._sync(key, None)
        readings, failure = await self._measure(*before)
        # The queries took time, in which the workload may have been scaled or unbound.
        subject = self._subject(key)
        if subject is None or subject[1] != before[1]:
            return timedelta()
        workload, bound = subject
        current, slo = workload.spec.replicas, self._settings.slo
        desired = desired_replicas(
            bound.policy.spec, current, workload.status.ready_replicas, readings
        )
        if failure or not readings:
            self._windows.pop(key, None)
            message = failure or "no objective has a metric: see the setting optimize.slo.queries"
            await self._shared.context.events.warning_once(
                bound.policy, "NoMetric", f"{target_of(workload)}: {message}"
            )
        # The objective that could not be measured may be the one that is missed.
        if failure and desired <= current:
            return slo.interval
        window = self._windows[key] = self._windows.get(key, Window()).then(
            time.monotonic(), desired, slo.stabilization.total_seconds()
        )
        if (after := window.settled(current)) is not None:
            await self._sync(
                key, scale_action(self._cache, workload, bound, after, readings, self._settings)
            )
        elif not self._has_open_scale_down(key, current):
            await self._sync(key, None)
        return slo.interval

    def _subject(self, key: Key) -> tuple[Controller, Horizontal] | None:
        workload = workload_at(self._cache, key)
        if workload is None or self._cache.lookup(HPAS_BY_TARGET, target_key(target_at(key))):
            return None
        bound = horizontal_policy(self._cache, workload)
        if bound is None or bound.up.mode == bound.down.mode == "Disabled":
            return None
        return workload, bound

    def _has_open_scale_down(self, key: Key, current: int) -> bool:
        """One that an earlier process proposed stands until the window has filled again."""
        actions = self._cache.lookup(
            ACTIONS_BY_TARGET, target_key(target_at(key)), self._settings.namespace
        )
        proposed = (action.spec.replicas for action in actions if is_open_proposal(action))
        return any(each and each.after < each.before == current for each in proposed)

    async def _sync(self, key: Key, wanted: ActionSpec | None) -> timedelta | None:
        return await proposing.sync_actions(
            self._shared,
            ["Scale"],
            [wanted] if wanted else [],
            target=target_at(key),
            rest=lambda spec: self._settings.slo.cool_down,
        )

    async def _measure(self, workload: Controller, bound: Horizontal) -> tuple[list[Reading], str]:
        """Return what could be measured, and why something could not."""
        if not self._settings.prometheus.url:
            return [], "there is no Prometheus to ask: set optimize.prometheus.url"
        try:
            prometheus = Prometheus(self._settings.prometheus)
        except InputError as error:
            return [], str(error)
        readings, failure = [], ""
        names = {"namespace": workload.metadata.namespace, "workload": workload.name}
        async with prometheus:
            for service, objective in product(bound.services, bound.policy.spec.objectives):
                query = query_for(
                    objective.name, self._settings.slo.queries, service=service, **names
                )
                try:
                    samples = await prometheus.query(query) if query else []
                except PrometheusError as error:
                    failure = failure or f"{objective.name}: {error}"
                    continue
                # A mean over no requests is NaN.
                if values := [each.value for each in samples if 0 <= each.value < math.inf]:
                    readings.append(Reading(objective.name, service, max(values), objective.value))
        return readings, failure
