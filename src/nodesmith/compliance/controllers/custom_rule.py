"""Says whether each CustomRule compiles. The CEL library runs in a worker that ends with each."""

import asyncio
from collections.abc import Iterable
from datetime import timedelta

from nodesmith.compliance.api.content import CustomRule, CustomRuleStatus, Variable
from nodesmith.compliance.cel.engine import Engine
from nodesmith.compliance.cel.selection import selected
from nodesmith.compliance.cel.validation import problem_of
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.kube.meta import Key, now, to_json
from nodesmith.kube.mirror import Change
from nodesmith.kube.patch import merge_patch
from nodesmith.kube.scope import Scope
from nodesmith.runtime.context import Context
from nodesmith.runtime.controller import Controller
from nodesmith.runtime.permissions import READ, Permission

PERMISSIONS = (
    Permission(CustomRule.resource, READ),
    Permission(CustomRule.resource, ("patch",), "status"),
    Permission(Variable.resource, READ),
)

READY, ERROR = "Ready", "Error"
# A bundle makes its Variables by the hundred.
_SETTLE = timedelta(seconds=1)
# The worker limits its own processor time. This is for one that never gets any.
_WORKER_TIMEOUT = 120.0


async def run(context: Context, settings: ComplianceSettings) -> None:
    reconciler = CustomRuleReconciler(context, settings.namespace)
    controller = Controller("customrule", reconciler, keys=reconciler.keys)

    def on_variable(change: Change[Variable]) -> None:
        if change.alters(lambda variable: variable.id):
            controller.enqueue_all(after=_SETTLE)

    scope = Scope(settings.namespace)
    async with (
        context.cache.watch(CustomRule, scope, controller.on_change) as rules,
        context.cache.watch(Variable, scope, on_variable) as variables,
    ):
        await rules.synced()
        await variables.synced()
        await controller.run()


class CustomRuleReconciler:
    def __init__(self, context: Context, namespace: str) -> None:
        self._context = context
        self._namespace = namespace
        # What was last compiled for each rule, and the problem found in it.
        self._compiled: dict[Key, tuple[object, str]] = {}

    def keys(self) -> Iterable[Key]:
        return [rule.key for rule in self._context.cache.list(CustomRule, self._namespace)]

    async def __call__(self, key: Key) -> None:
        rule = self._context.cache.get(CustomRule, *key)
        if rule is None:
            self._compiled.pop(key, None)
            return
        problem = await self._problem(rule)
        phase, old = ERROR if problem else READY, rule.status
        generation = rule.metadata.generation
        if (old.phase, old.error_message, old.observed_generation) == (phase, problem, generation):
            return
        new = CustomRuleStatus(
            phase=phase,
            error_message=problem,
            observed_generation=generation,
            last_validation_time=now(),
        )
        patch = {"status": merge_patch(to_json(old), to_json(new))}
        await self._context.writer.patch(rule, patch, subresource="status", if_unchanged=True)
        if problem:
            self._context.events.warning(rule, "InvalidRule", problem)

    async def _problem(self, rule: CustomRule) -> str:
        subject = selected(rule, self._context.cache.list(Variable, self._namespace))
        source = (subject.payload, subject.offenders, set(subject.values))
        compiled, problem = self._compiled.get(rule.key, (None, ""))
        if compiled != source:
            async with Engine() as engine, asyncio.timeout(_WORKER_TIMEOUT):
                problem = await problem_of(subject, engine)
            self._compiled[rule.key] = (source, problem)
        return problem
