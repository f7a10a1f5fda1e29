"""The requests that take pods and volumes off a node. Each names its object's UID."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from http import HTTPStatus

from nodesmith.disruption.budgets import allowance
from nodesmith.disruption.facts import Facts
from nodesmith.disruption.jobs import finish_all
from nodesmith.disruption.kinds import PodDisruptionBudget, Resident
from nodesmith.disruption.plan import Eviction, IfRefused, Outcome, Result
from nodesmith.disruption.report import names
from nodesmith.kube.client import Client
from nodesmith.kube.errors import ApiError, ConflictError, NotFoundError, TooManyRequestsError
from nodesmith.kube.meta import Json, Key, Object
from nodesmith.kube.scope import object_path
from nodesmith.runtime.context import Context

_BUDGET_CAUSE = "DisruptionBudget"


async def evict(client: Client, pod: Object, options: Json | None = None) -> bool:
    """Evict this very pod. Return False if a PodDisruptionBudget refuses."""
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": pod.key._asdict(),
        "deleteOptions": {"preconditions": {"uid": pod.metadata.uid}, **(options or {})},
    }
    path = object_path(pod.resource, pod.key, "eviction")
    try:
        await client.request("POST", path, body=body, resource=pod.resource, patient=False)
    except TooManyRequestsError as error:
        # An overloaded server answers 429 too, and that is no reason to override a budget.
        if _BUDGET_CAUSE not in error.causes:
            raise
        return False
    return True


class Remover:
    """Acts for one step of one drain."""

    def __init__(self, context: Context, facts: Facts, holder: str, *, forced: bool) -> None:
        self._context = context
        self._facts = facts
        self._holder = holder
        self._grace: Json = {"gracePeriodSeconds": 0} if forced else {}
        self._overridden: dict[Key, tuple[PodDisruptionBudget, list[Resident]]] = {}
        self.outcomes: list[Outcome] = []

    async def evict_together(self, evictions: Iterable[Eviction]) -> None:
        # Evictions under one budget race to update it, and the server makes the losers sleep.
        lanes = defaultdict(list)
        for each in evictions:
            lanes[(each.budgets[0] if each.budgets else each.pod).metadata.uid].append(each)
        await finish_all(self._evict_each(lane) for lane in lanes.values())

    async def evict(self, eviction: Eviction) -> Outcome:
        pod = eviction.pod
        try:
            outcome = Outcome(eviction, await self._remove(eviction))
        except NotFoundError:
            outcome = Outcome(eviction, Result.GONE)
        except ApiError as error:
            outcome = Outcome(eviction, Result.ERROR, f"cannot evict pod {pod.key}: {error}")
        self.outcomes.append(outcome)
        return outcome

    async def delete_at_once(self, objects: Sequence[Object]) -> None:
        """Delete without grace. A refusal is reported and passed over; an outage is raised."""
        await finish_all(map(self._delete_at_once, objects))

    def report_overrides(self) -> None:
        for budget, pods in self._overridden.values():
            if not self._grace or len(pods) > allowance(budget):
                how = "by force" if self._grace else "after its evictions were refused"
                message = (
                    f"{self._holder} deleted pod {names(pods)} {how}, "
                    f"to drain node {self._facts.node.name}"
                )
                self._context.events.warning(budget, "DisruptionBudgetOverridden", message)

    async def _evict_each(self, evictions: Iterable[Eviction]) -> None:
        for eviction in evictions:
            await self.evict(eviction)

    async def _remove(self, eviction: Eviction) -> Result:
        pod, client = eviction.pod, self._context.client
        if not await evict(client, pod, self._grace):
            if eviction.if_refused is not IfRefused.DELETE:
                return Result.REFUSED
            await client.delete(Resident, pod.key, uid=pod.uid)
            self._note_override(pod)
            return Result.OVERRIDDEN
        return Result.ACCEPTED

    async def _delete_at_once(self, doomed: Object) -> None:
        try:
            with suppress(NotFoundError, ConflictError):
                await self._context.client.delete(
                    type(doomed), doomed.key, uid=doomed.metadata.uid, grace_seconds=0
                )
                if isinstance(doomed, Resident):
                    self._note_override(doomed)
        except ApiError as error:
            if _is_outage(error):
                raise
            message = f"cannot delete {doomed.resource.kind} {doomed.key}: {error}"
            self._context.events.warning(self._facts.node, "ForcedDeletionRefused", message)

    def _note_override(self, pod: Resident) -> None:
        if not (pod.is_terminating or pod.is_finished or pod.status.phase == "Pending"):
            for budget in self._facts.budgets.get(pod.uid, ()):
                self._overridden.setdefault(budget.key, (budget, []))[1].append(pod)


def _is_outage(error: ApiError) -> bool:
    # A plain 500 is how a broken admission webhook refuses, which may go on for ever.
    return error.code > HTTPStatus.INTERNAL_SERVER_ERROR or error.code in (
        HTTPStatus.UNAUTHORIZED,
        HTTPStatus.TOO_MANY_REQUESTS,
    )
