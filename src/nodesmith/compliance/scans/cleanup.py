"""What is removed when a run ends, and when its scan is deleted. No I/O."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from nodesmith.compliance import marks
from nodesmith.compliance.scans.kinds import ScanPod
from nodesmith.compliance.scans.plan import Plan, Task, earliest
from nodesmith.compliance.scans.situation import SCANNER, Situation, scan_name_of
from nodesmith.compliance.scans.targets import GIVEN_UP
from nodesmith.kube.meta import Object
from nodesmith.runtime.ownership import finalizer_patch

# These pods change nothing that a second run would not, so they need little time to stop.
STOP_GRACE = timedelta(seconds=3)
# After the grace period, for the kubelet to confirm. On a dead node it never does.
CONFIRMATION = timedelta(seconds=5)
# For a scanner to exit after leaving its result.
LINGER = timedelta(seconds=30)
# Deletions in one plan, so that a large scan leaves the API server time for others.
BATCH = 200


def is_overdue(pod: ScanPod, now: datetime) -> bool:
    deadline = pod.metadata.deletion_timestamp
    return deadline is not None and now >= deadline + CONFIRMATION


def deletable(parts: Iterable[Object]) -> list[Object]:
    return [part for part in parts if part.metadata.deletion_timestamp is None][:BATCH]


def with_pods_tidied(situation: Situation, plan: Plan) -> Plan:
    """Add what holds in any phase: a pod that has no work left gives up its slot and its name."""
    spent, abandoned, dues = [], [], []
    for pod in situation.pods.values():
        result = situation.config_maps.get(pod.name)
        if deadline := pod.metadata.deletion_timestamp:
            if not is_overdue(pod, situation.now):
                dues.append(deadline + CONFIRMATION)
            elif not pod.metadata.finalizers:
                abandoned.append(pod)
        elif result and pod.workload == SCANNER and not pod.is_finished:
            due = situation.created(result) + LINGER
            if GIVEN_UP in result.metadata.annotations or situation.now >= due:
                spent.append(pod)
            else:
                dues.append(due)
    delete = [*plan.delete, *(pod for pod in spent if pod not in plan.delete)]
    return replace(plan, delete=delete, abandon=abandoned, wake=earliest(plan.wake, *dues))


def after_run(situation: Situation) -> Plan:
    """`debug` keeps the pods that have come to an end."""
    debug = situation.scan.spec.debug
    pods = [
        pod
        for pod in situation.pods.values()
        if not (debug and (pod.is_finished or pod.name in situation.config_maps))
    ]
    is_serving = situation.server and situation.server.spec.replicas
    return Plan(delete=deletable(pods), tasks=[Task.STOP_SERVER] if is_serving else ())


def on_deletion(situation: Situation) -> Plan:
    """Check results, remediations and the history go with their owner."""
    scan, claim = situation.scan, situation.claim
    if marks.SCAN_FINALIZER not in scan.metadata.finalizers:
        return Plan()
    ours = [claim] if claim and scan_name_of(claim) == scan.name else []
    if parts := deletable([*situation.parts(), *ours]):
        return Plan(delete=parts)
    if not all(is_overdue(pod, situation.now) for pod in situation.pods.values()):
        return Plan()
    return Plan(patch=finalizer_patch(scan, marks.SCAN_FINALIZER, present=False))
