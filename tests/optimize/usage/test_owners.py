import pytest

from nodesmith.kube.snapshot import Snapshot
from nodesmith.optimize.kinds import CronJob, DaemonSet, Deployment, Job, StatefulSet
from nodesmith.optimize.usage.owners import former_owner
from tests.support.builders import build

LONG = "a" * 52
VIEW = Snapshot(
    build(kind, {"metadata": {"name": name, "namespace": "shop"}})
    for kind, name in [
        (Deployment, "web"),
        (Deployment, "web-api"),
        (Deployment, LONG),
        (StatefulSet, "db-2"),
        (CronJob, "report"),
        (DaemonSet, "agent"),
        (DaemonSet, "twin"),
        (Job, "twin"),
    ]
)


@pytest.mark.parametrize(
    ("pod", "in_cluster", "guessed"),
    [
        ("web-5d4f8b7c9d-x2x4z", ("Deployment", "web"), ("Deployment", "web")),
        ("web-api-5d4f8b7c9-x2x4z", ("Deployment", "web-api"), ("Deployment", "web-api")),
        ("db-2-10", ("StatefulSet", "db-2"), ("StatefulSet", "db-2")),
        ("report-29456789-x2x4z", ("CronJob", "report"), ("CronJob", "report")),
        ("agent-x2x4z", ("DaemonSet", "agent"), ("Workload", "agent")),
        ("twin-x2x4z", None, ("Workload", "twin")),
        ("gone-5d4f8b7c9d-x2x4z", None, ("Deployment", "gone")),
        ("web-debug", None, ("Pod", "web-debug")),
        (f"{LONG}-5d4f8x2x4z", ("Deployment", LONG), ("Pod", f"{LONG}-5d4f8x2x4z")),
    ],
)
def test_a_pod_that_is_gone_is_known_by_its_name(pod, in_cluster, guessed):
    assert former_owner(VIEW, {}, "shop", pod) == in_cluster
    assert former_owner(None, {}, "shop", pod) == guessed
    assert former_owner(VIEW, {}, "other", pod) is None


def test_a_recorded_owner_counts_for_more_than_a_name():
    pod = "web-5d4f8b7c9d-x2x4z"
    recorded = {("shop", ("Pod", pod)): ("ReplicaSet", "web-5d4f8b7c9d")}
    assert former_owner(None, recorded, "shop", pod) == ("Deployment", "web")
    recorded["shop", ("ReplicaSet", "web-5d4f8b7c9d")] = ("Rollout", "web")
    assert former_owner(None, recorded, "shop", pod) == ("ReplicaSet", "web-5d4f8b7c9d")
    assert former_owner(VIEW, recorded, "shop", pod) is None
