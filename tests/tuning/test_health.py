from datetime import UTC, datetime, timedelta

import pytest

from nodesmith.kube.core import DaemonSet
from nodesmith.kube.snapshot import Snapshot
from nodesmith.runtime.conditions import condition, merge, problems
from nodesmith.tuning.api import Profile
from nodesmith.tuning.defaults import Management
from nodesmith.tuning.health import assess
from tests.support.builders import build

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def agents(generation=1, current=3, updated=3, available=3, unavailable=0):
    status = {
        "observedGeneration": 1,
        "currentNumberScheduled": current,
        "updatedNumberScheduled": updated,
        "numberAvailable": available,
        "numberUnavailable": unavailable,
    }
    metadata = {"name": "tuned", "namespace": "ns", "generation": generation}
    return build(DaemonSet, {"metadata": metadata, "status": status})


def profile(name, *true_conditions, active="p", observed=2):
    conditions = [{"type": aspect, "status": "True"} for aspect in true_conditions]
    body = {
        "metadata": {"name": name, "namespace": "ns", "generation": 2},
        "spec": {"config": {"tunedProfile": "p"}},
        "status": {
            "tunedProfile": active,
            "observedGeneration": observed,
            "conditions": conditions,
        },
    }
    return build(Profile, body)


def verdict(*objects, before=(), at=NOW, management=Management.MANAGED):
    health = assess(Snapshot(objects), "ns", management, merge([], before, (), NOW), at)
    assert problems(merge([], health.conditions, (), NOW)) == []
    return health


def brief(found):
    return f"{found.status}/{found.reason}"


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([agents(), profile("a", "Applied")], "True/AsExpected"),
        ([agents(), profile("a")], "True/ProfileProgressing"),
        ([agents(), profile("a", "Applied", active="old")], "True/ProfileProgressing"),
        ([agents(), profile("a", "Applied", observed=1)], "True/ProfileProgressing"),
        ([agents(), profile("a"), profile("b", "Applied", "Degraded")], "True/ProfileDegraded"),
        ([agents(available=0)], "False/TunedUnavailable"),
        ([], "False/TunedUnavailable"),
    ],
)
def test_availability(objects, expected):
    assert brief(verdict(*objects).available) == expected


@pytest.mark.parametrize(
    ("daemonset", "was_progressing", "expected"),
    [
        (agents(generation=2), False, "True/Reconciling"),
        (agents(updated=1), False, "True/Reconciling"),
        (agents(unavailable=1), True, "True/Reconciling"),
        (agents(), True, "False/AsExpected"),
        (agents(unavailable=1), False, "False/AsExpected"),
    ],
)
def test_a_rollout_is_progress_and_node_churn_is_not(daemonset, was_progressing, expected):
    before = [condition("Progressing", was_progressing)]
    assert brief(verdict(daemonset, before=before).progressing) == expected


def test_two_hours_without_an_agent_are_degraded_and_the_moment_is_known():
    before = [condition("Available", False)]
    early = verdict(before=before, at=NOW + timedelta(hours=1))
    late = verdict(before=before, at=NOW + timedelta(hours=1) + early.recheck_in)
    assert early.recheck_in == timedelta(hours=1, seconds=1)
    assert [brief(early.degraded), brief(late.degraded)] == [
        "False/AsExpected",
        "True/TunedUnavailable",
    ]


@pytest.mark.parametrize("state", ["Unmanaged", "Removed"])
def test_switched_off_is_healthy(state):
    health = verdict(management=Management[state.upper()])
    assert list(map(brief, health.conditions)) == [
        f"True/{state}",
        f"False/{state}",
        f"False/{state}",
    ]
