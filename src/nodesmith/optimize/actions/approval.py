"""Approving Actions from the command line."""

from collections.abc import Callable, Iterator, Sequence

from nodesmith.errors import InputError
from nodesmith.kube.client import Client
from nodesmith.kube.errors import ConflictError
from nodesmith.optimize.actions.phases import FINISHED
from nodesmith.optimize.api.action import Action, Phase
from nodesmith.optimize.modes import may_run
from nodesmith.runtime.polling import listing, wait_for


async def find_approvable(client: Client, names: Sequence[str], namespace: str) -> list[Action]:
    """Return them all or raise InputError, so that one wrong name approves nothing."""
    actions = []
    for name in dict.fromkeys(each.rpartition("/")[2] for each in names):
        action = await client.find(Action, name, namespace)
        if action is None:
            raise InputError(
                f"there is no Action {name!r} in the namespace {namespace}: "
                f"`kubectl -n {namespace} get actions` lists them"
            )
        status = action.status
        if status.phase in FINISHED:
            raise InputError(f"Action {name} has already ended as {status.phase}: {status.message}")
        if not may_run(action.spec.mode) or status.phase == Phase.RECOMMENDED:
            why = status.message or f"its mode is {action.spec.mode}"
            raise InputError(
                f"Action {name} needs a policy that says Manual or Automatic, but {why}"
            )
        actions.append(action)
    return actions


def describe(action: Action) -> Iterator[str]:
    spec = action.spec
    yield f"{action.name}: {spec.type} {spec.target}"
    for resize in spec.containers:
        for part in ("requests", "limits"):
            old, new = getattr(resize.before, part), getattr(resize.after, part)
            for name in sorted({*old, *new}):
                if old.get(name) != new.get(name):
                    change = f"{old.get(name, 'none')} -> {new.get(name, 'none')}"
                    yield f"  {resize.name}: {part}.{name} {change}"
    if spec.replicas:
        yield f"  replicas: {spec.replicas.before} -> {spec.replicas.after}"
    yield from (f"  pod {move.namespace}/{move.pod} -> {move.to}" for move in spec.moves)
    yield f"  because {spec.reason}"
    yield from (f"    {line}" for line in spec.evidence)


async def approve(client: Client, shown: Action) -> None:
    """Approve the spec that was shown, or raise InputError. Its status may have moved on."""
    current: Action | None = shown
    while current and (current.metadata.uid, current.spec) == (shown.metadata.uid, shown.spec):
        patch = {
            "metadata": {"resourceVersion": current.resource_version},
            "spec": {"approved": True},
        }
        try:
            await client.patch(Action, shown.key, patch)
        except ConflictError:
            current = await client.find(Action, *shown.key)
        else:
            return
    raise InputError(f"Action {shown.name} changed after it was shown: look at it again")


async def wait_for_ends(
    client: Client, approved: Sequence[Action], timeout: float, report: Callable[[str], None]
) -> dict[str, tuple[str, str]]:
    """Return the last phase and message of each, by name."""
    ends: dict[str, tuple[str, str]] = {}

    async def missing() -> list[str]:
        waits = []
        for action in (each for each in approved if each.name not in ends):
            current = await client.find(Action, *action.key)
            if current is None or current.metadata.uid != action.metadata.uid:
                ends[action.name] = ("Deleted", "it was deleted before it ended")
            elif current.status.phase in (*FINISHED, Phase.RECOMMENDED):
                ends[action.name] = (current.status.phase, current.status.message)
            else:
                has_begun = current.status.phase not in ("", Phase.AWAITING_APPROVAL)
                waits.append(
                    f"{action.name}: {current.status.message if has_begun else 'approved'}"
                )
        return waits

    if left := await wait_for(missing, timeout, report):
        raise InputError(f"timed out, but the approval stands: {listing(left, '; ')}")
    return ends
