"""When a fix for nodes has to wait, and what its status says meanwhile."""

from datetime import timedelta
from types import SimpleNamespace

import pytest

from nodesmith.compliance import marks
from nodesmith.compliance.api import ComplianceRemediation
from nodesmith.compliance.controllers.remediation_batch import reconcile_batch
from nodesmith.compliance.remediation.closure import closure_for, held_status, is_held
from nodesmith.compliance.remediation.pools import GROUP, MachineConfigPool
from nodesmith.disruption.census import Census, census_of
from nodesmith.kube.snapshot import Snapshot
from nodesmith.runtime.brake import Brake
from tests.compliance.suites.builders import remediation
from tests.disruption.test_budget import AT, BAD_SELECTOR, NIGHTS, policy
from tests.support.builders import build, node

ROLE = "node-role.kubernetes.io/"
FOR_WORKERS = {f"{GROUP}/role": "worker"}


def pool(name, *inherited):
    takes = {"key": f"{GROUP}/role", "operator": "In", "values": [name, *inherited]}
    spec = {
        "nodeSelector": {"matchLabels": {ROLE + name: ""}},
        "machineConfigSelector": {"matchExpressions": [takes]},
    }
    return build(MachineConfigPool, {"metadata": {"name": name}, "spec": spec})


FLEET = (
    *(pool("worker"), pool("master"), pool("infra", "worker")),
    *(node(name, {ROLE + name: "", name: "yes"}) for name in ("worker", "master", "infra")),
)


@pytest.mark.parametrize(
    ("policies", "reason", "hours"),
    [
        ([policy("worker", 0)], "maxUnavailable is 0", None),
        ([policy("worker", "0%")], "maxUnavailable is 0", None),
        ([policy("worker", windows=NIGHTS)], "opens at 2026-01-01 22:00 UTC", 10),
        ([policy("worker", "x")], "until it is corrected", None),
        ([policy("other", selector=BAD_SELECTOR)], "until it is corrected", None),
        # Its pool takes the workers' MachineConfigs.
        ([policy("worker"), policy("infra", 0)], "NodePolicy infra", None),
    ],
)
def test_what_closes_a_pool(policies, reason, hours):
    view = Snapshot([*FLEET, *policies])
    closure = closure_for(view, census_of(view), FOR_WORKERS, AT)
    assert reason in closure.reason
    assert closure.again_in == (hours and timedelta(hours=hours))


@pytest.mark.parametrize(
    "policies",
    [
        [],
        [policy("worker", None)],
        [policy("master", 0), policy("nobody", 0)],
        [policy("worker", windows=NIGHTS, timeZone="Pacific/Auckland")],
        # No node here is Ready, so it is used up.
        [policy("worker", 1)],
    ],
)
def test_what_leaves_it_open(policies):
    view = Snapshot([*FLEET, *policies])
    assert closure_for(view, census_of(view), FOR_WORKERS, AT) is None


def test_budgets_that_are_unknown_close_it_and_are_looked_at_again():
    closure = closure_for(Snapshot(FLEET), Census(doubt="forbidden"), FOR_WORKERS, AT)
    assert (closure.reason, bool(closure.again_in)) == ("forbidden", True)


@pytest.mark.parametrize(
    ("apply", "has_record", "before", "after"),
    [
        (True, False, "NotApplied", "Pending"),
        (True, True, "Applied", "Pending"),
        (False, True, "Applied", "Applied"),
        # The Compliance Operator's: only the state tells that there is something to take back.
        (True, False, "Outdated", "Outdated"),
        (False, False, "Applied", "Applied"),
    ],
)
def test_the_state_of_a_fix_that_waits(apply, has_record, before, after):
    body = remediation(
        "r", {}, apply=apply, annotations={marks.IN_FORCE: "{}"} if has_record else {}
    )
    subject = build(ComplianceRemediation, body | {"status": {"applicationState": before}})
    status = held_status(subject, "closed")
    assert (status.application_state, is_held(status)) == (after, True)
    assert not is_held(subject.status)


async def test_a_pause_that_ends_while_it_is_reported_does_not_strand_the_pool():
    brake = Brake()
    brake.set("paused")

    async def resume(*_):
        brake.set("")

    metadata = {"name": "worker", "annotations": {marks.PAUSED_FOR: "ours"}}
    view = Snapshot([build(MachineConfigPool, {"metadata": metadata, "spec": {"paused": True}})])
    context = SimpleNamespace(cache=view, brake=brake, events=SimpleNamespace(warning_once=resume))
    assert await reconcile_batch(context, None, "ours") == timedelta(seconds=1)
