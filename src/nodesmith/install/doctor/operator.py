"""Whether the operator runs, leads and may act. No I/O."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from nodesmith.install.doctor.kinds import Lease
from nodesmith.install.doctor.model import REINSTALL, Check, Finding, Unread
from nodesmith.install.objects import Ref
from nodesmith.install.plan import Part
from nodesmith.install.readiness import Pod, lacks
from nodesmith.kube.core import Deployment
from nodesmith.kube.meta import Json, Key
from nodesmith.runtime.conditions import find
from nodesmith.runtime.pause import Pause, paused_by
from nodesmith.runtime.polling import listing


class Watched(NamedTuple):
    """A Lease as it was first and last seen. Freshness is judged so, and by no clock."""

    first: Lease | None
    last: Lease | None
    seconds: float

    @property
    def holder(self) -> str:
        return self.last.spec.holder_identity if self.last else ""

    @property
    def is_renewed(self) -> bool:
        before = self.first and self.first.spec.renew_time
        return self.last is not None and self.last.spec.renew_time != before

    @property
    def has_expired(self) -> bool:
        return self.last is None or self.seconds > self.last.spec.lease_duration_seconds


def deployment(
    key: Key, found: Deployment | Unread | None, pods: Sequence[Pod] | Unread
) -> Finding:
    check, name = Check("operator"), f"Deployment {key}"
    if isinstance(found, Unread):
        return check.unknown(found)
    if found is None:
        return check.broken(f"there is no {name}", REINSTALL)
    if not found.spec.replicas:
        cure = f"unless the operator runs elsewhere: {_kubectl(key, 'scale')} --replicas=1"
        return check.warning(f"{name} is scaled to 0", cure)
    if not (lacking := lacks(found, () if isinstance(pods, Unread) else pods)):
        return check.ok(f"{name} is ready")
    progress = find(found.status.conditions, "Progressing")
    serves = found.status.available_replicas and not (progress and progress.status == "False")
    cure = f"see `{_kubectl(key, 'describe')}` and `{_kubectl(key, 'logs')}`"
    return (check.warning if serves else check.broken)(f"{name}: {listing(lacking, '; ')}", cure)


def lease(part: Part, operator: Key, seen: Watched | Unread) -> Finding:
    check, name = Check("lease", part.area.name), f"Lease {part.area.lease}"
    cure = f"the operator's log says why, if it runs: `{_kubectl(operator, 'logs')}`"
    if isinstance(seen, Unread):
        return check.unknown(seen)
    if not seen.holder:
        return check.broken(f"nobody holds {name}", cure)
    if seen.is_renewed:
        return check.ok(f"{name} is held and renewed by {seen.holder}")
    message = f"{seen.holder} has not renewed {name} in {seen.seconds:.0f} s"
    if seen.has_expired:
        return check.broken(message, cure)
    return check.unknown(Unread(f"{message}, but it lasts longer", "pass a longer --timeout"))


def usurper(key: Key, seen: Watched) -> str | Unread:
    """Say who else renews an area's Lease, as a predecessor under another name would."""
    if not (seen.last and (program := seen.last.stranger)):
        return ""
    who = f"{seen.holder} ({program})"
    if seen.is_renewed:
        return f"Lease {key} is held and renewed by {who}, which is not nodesmith: stop it"
    if seen.has_expired:
        return ""
    doubt = f"{who} holds Lease {key}, and has not renewed it in {seen.seconds:.0f} s"
    return Unread(f"{doubt}, but it lasts longer", "pass a longer --timeout")


def _kubectl(key: Key, verb: str) -> str:
    return f"kubectl -n {key.namespace} {verb} deployment/{key.name}"


def objects(area: str, found: Mapping[Ref, Json | Unread | None]) -> Iterator[Finding]:
    """An account that is gone still has its rights, and one without its policy has too many."""
    check = Check("objects", area)
    missing = [str(ref) for ref, live in found.items() if live is None]
    unread = [live for live in found.values() if isinstance(live, Unread)]
    if missing:
        yield check.broken(f"there is no {listing(missing)}", REINSTALL)
    if unread:
        yield check.unknown(unread[0])
    if found and not (missing or unread):
        yield check.ok("the accounts and what goes with them exist")


def pauses(areas: Sequence[str], found: Sequence[Pause] | Unread) -> list[Finding]:
    if isinstance(found, Unread):
        return [Check("pause").unknown(found)]
    cure = "nothing is repaired meanwhile: once its reason has passed, run `nodesmith resume {}`"
    paused = [
        Check("pause", area).warning(why, cure.format(area))
        for area in areas
        if (why := paused_by(found, area))
    ]
    return paused or [Check("pause").ok("no area is paused")]


def rivals(area: str, reasons: Sequence[str | Unread]) -> list[Finding]:
    """Each reason is an area's own for staying passive, or empty. It ends with the cure."""
    check = Check("rivals", area)

    def warning(reason: str) -> Finding:
        # Stopping it is no first step, and is wrong for somebody who is going back to it.
        message, _, step = reason.rpartition(": ")
        cure = f"if nodesmith is to take over, follow its migration page, which says when to {step}"
        return check.warning(message, cure)

    findings = [
        check.unknown(each) if isinstance(each, Unread) else warning(each)
        for each in reasons
        if each
    ]
    return findings or [check.ok("no rival is running")] * bool(reasons)
