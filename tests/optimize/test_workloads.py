import pytest

from nodesmith.optimize.kinds import Pod
from nodesmith.optimize.workloads import effective_requests, pods_of, workload_of, workloads
from tests.support.builders import build
from tests.support.packing import container, manifest, owned_by, pod, view_of

SIDECAR = {"restartPolicy": "Always"}


def resized(allocated, actual, reason):
    status = {
        "name": "app",
        "allocatedResources": {"cpu": allocated},
        "resources": {"requests": {"cpu": actual}},
    }
    pending = {"type": "PodResizePending", "status": "True", "reason": reason}
    return {"status": {"containerStatuses": [status], "conditions": [pending]}}


@pytest.mark.parametrize(
    ("fields", "millis"),
    [
        ({"containers": [container(1), container("250m")]}, 1250),
        ({"containers": [{"resources": {"limits": {"cpu": 0.5}}}]}, 500),
        ({"initContainers": [container(3), container(2)]}, 3000),
        ({"initContainers": [container(2, **SIDECAR)]}, 3000),
        ({"initContainers": [container(2, **SIDECAR), container(3)]}, 5000),
        ({"initContainers": [container(4), container(2, **SIDECAR)]}, 4000),
        ({"overhead": {"cpu": "100m"}, "resources": {"requests": {"cpu": 2}}}, 2100),
        ({"resources": {"limits": {"cpu": 2}}}, 1000),
        (resized("2", "3", "Deferred"), 3000),
        (resized("200m", "100m", "Deferred"), 1000),
        (resized("200m", "100m", "Infeasible"), 200),
    ],
)
def test_effective_requests(fields, millis):
    assert effective_requests(build(Pod, pod("web", "a", **fields))) == {"cpu": millis}


def test_a_workload_is_the_top_built_in_controller():
    view = view_of(
        [
            manifest("apps/v1", "Deployment", "web", "default"),
            manifest(
                "apps/v1", "ReplicaSet", "v1", "default", metadata=owned_by("Deployment", "web")
            ),
            manifest(
                "apps/v1", "ReplicaSet", "v2", "default", metadata=owned_by("Deployment", "web")
            ),
            manifest("apps/v1", "ReplicaSet", "argo", "default", metadata=owned_by("Rollout", "x")),
            *(pod(f"{app}-pod", "a", app=app) for app in ("v1", "v2", "argo")),
            pod("bare", "a", owner=None),
            pod("custom", "a", owner="Database"),
        ]
    )
    found = {str(each): {pod.name for pod in pods_of(view, each)} for each in workloads(view)}
    assert found == {
        "Deployment default/web": {"v1-pod", "v2-pod"},
        "ReplicaSet default/argo": {"argo-pod"},
        "Pod default/bare": {"bare"},
        "Pod default/custom": {"custom"},
    }
    assert all(each.name in found[str(workload_of(view, each))] for each in view.list(Pod))


def test_siblings_share_their_parts():
    one, other = (build(Pod, pod(name, name, nodeSelector={"disk": "ssd"})) for name in "ab")
    assert one.spec.containers is other.spec.containers
    assert one.spec.node_selector is other.spec.node_selector
