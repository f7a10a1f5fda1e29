"""Tells the authors of policies and bindings whether they count, and if not, why."""

from datetime import timedelta
from functools import partial
from typing import Any, ClassVar

from nodesmith.kube.core import CustomResourceDefinition, Event
from nodesmith.kube.meta import Json, Key, Model, Object
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import EVERYTHING
from nodesmith.kube.tasks import race
from nodesmith.optimize.api.policy import KINDS, Policy, PolicyBinding
from nodesmith.optimize.kinds import Controller, DaemonSet, Deployment, StatefulSet
from nodesmith.optimize.kinds.neighbours import Service
from nodesmith.optimize.policies.bindings import BINDINGS_BY_NAMESPACE, binding_problem
from nodesmith.optimize.policies.validation import policy_problem
from nodesmith.optimize.shared import Shared
from nodesmith.runtime import controller as runtime
from nodesmith.runtime.conditions import condition, find
from nodesmith.runtime.context import Context
from nodesmith.runtime.permissions import Permission
from nodesmith.runtime.queue import Priority
from nodesmith.runtime.status import status_of

PERMISSIONS = (
    *(Permission(kind.resource, ("patch",), "status", everywhere=True) for kind in KINDS),
    Permission(
        CustomResourceDefinition.resource, ("get",), names=tuple(str(k.resource) for k in KINDS)
    ),
    Permission(Event.resource, ("get", "create", "patch"), everywhere=True),
)

# A binding is often applied just before its policy and its workloads.
PATIENCE = timedelta(seconds=1)


class _Version(Model):
    name: str
    schema: Json = {}


class _DefinitionSpec(Model):
    versions: tuple[_Version, ...] = ()


class _Definition(Object):
    resource: ClassVar = CustomResourceDefinition.resource
    spec: _DefinitionSpec


async def run(shared: Shared) -> None:
    context, cache = shared.context, shared.context.cache

    def controller(kind: type[Object]) -> runtime.Controller:
        return runtime.Controller(
            kind.resource.kind.lower(),
            partial(_reconcile, context, kind),
            keys=lambda: [each.key for each in cache.list(kind)],
        )

    controllers = {kind: controller(kind) for kind in KINDS}

    def wake_bindings(change: Change[Any]) -> None:
        if not change.initial and change.alters(_what_is_matched):
            for binding in cache.lookup(BINDINGS_BY_NAMESPACE, change.latest.metadata.namespace):
                controllers[PolicyBinding].enqueue(binding.key, Priority.BULK, after=PATIENCE)

    def on_own(change: Change[Any]) -> None:
        if isinstance(change.latest, PolicyBinding):
            controllers[PolicyBinding].enqueue(change.latest.key, after=PATIENCE)
        else:
            controllers[type(change.latest)].on_change(change)
            wake_bindings(change)

    handlers: dict[type[Object], Any] = {
        **dict.fromkeys(KINDS, on_own),
        **dict.fromkeys((Deployment, StatefulSet, DaemonSet, Service), wake_bindings),
    }
    async with cache.watch_all(EVERYTHING, handlers):
        await race(*(each.run() for each in controllers.values()))


def _what_is_matched(subject: Any) -> object:
    if isinstance(subject, Controller):
        return [container.name for container in subject.template.spec.running_containers]
    return subject.spec


async def _reconcile(context: Context, kind: Any, key: Key) -> None:
    subject: Policy | PolicyBinding | None = context.cache.get(kind, *key)
    if subject is None:
        return
    problem = (
        binding_problem(context.cache, subject)
        if isinstance(subject, PolicyBinding)
        else policy_problem(subject)
    )
    valid = condition("Valid", not problem, *(problem or ()))
    shown = find(subject.status.conditions, valid.type)
    if shown or await _holds_conditions(context, kind):
        async with status_of(context, subject) as status:
            status.set(valid, warn=bool(problem))
    elif problem:
        await context.events.warning_once(subject, *problem)


async def _holds_conditions(context: Context, kind: type[Object]) -> bool:
    """Turbonomic's CRDs have a status too, but drop whatever is written to it."""
    definition = await context.client.get(_Definition, str(kind.resource))
    return any(
        "properties"
        in version.schema.get("openAPIV3Schema", {}).get("properties", {}).get("status", {})
        for version in definition.spec.versions
        if version.name == kind.resource.version
    )
