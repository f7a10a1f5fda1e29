"""Moves under the real controller manager."""

import itertools
import json
from datetime import timedelta

import pytest

from nodesmith.kube.apply import apply_all
from nodesmith.kube.meta import controller_of, controller_reference, now, to_json
from nodesmith.kube.patch import PatchType
from nodesmith.kube.scope import Scope
from nodesmith.optimize.actions import clones, inherited, scc
from nodesmith.optimize.api.action import Action
from nodesmith.optimize.kinds import (
    Deployment,
    DeploymentConfig,
    Pod,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
)
from nodesmith.optimize.settings import MoveSettings, OptimizeSettings
from nodesmith.sandbox.installation import ACCOUNT
from nodesmith.sandbox.node.api import NEEDS_MEMORY_ANNOTATION
from tests.optimize.nodes.rig import (
    Fate,
    has_ended,
    is_clean,
    kill_after_each_write,
    lose,
    move,
    operator,
    revive,
    serve,
    serving,
)
from tests.support.actions import HOME, App
from tests.support.rehearsing import eventually
from tests.support.waiting import until_equal

# Some tests run an Action once for each of its writes.
pytestmark = [pytest.mark.asyncio(loop_scope="session"), pytest.mark.timeout(600)]

HARD = {"pods": "1", "requests.cpu": "200m"}
ONE = ["200m"]
TRACE = {f"kubeturbo.io/{name}" for name in ("action", "movedPodName", "movedTimestampMillis")}


async def is_whole(app, owner="ReplicaSet"):
    """Return the app's one pod, once it is a pod like any other."""
    pod, *others = await app.pods() or [None]
    assert (bool(pod), others) == (True, [])
    assert getattr(controller_of(pod), "kind", None) == owner
    assert pod.is_ready
    assert set(pod.metadata.annotations) in (set(), TRACE)
    assert clones.CLONE_LABEL not in pod.metadata.labels
    return pod


@pytest.mark.parametrize("kind", [Deployment, ReplicaSet])
async def test_a_single_replica_moves_with_no_downtime_and_no_edit(sandbox, kind):
    app = await App(sandbox, kind).deploy(1)
    if kind is Deployment:
        await app.protect(minAvailable=1)
    [original], before = await app.pods(), await app.workload()
    async with operator(sandbox), serving(app, 1):
        to = await move(app)
        await app.reaches("Succeeded")
    moved = await eventually(lambda: is_whole(app))
    assert moved.spec.node_name == to
    assert moved.metadata.annotations["kubeturbo.io/movedPodName"] == original.name
    assert (await app.workload()).metadata.generation == before.metadata.generation
    writes = sandbox.control_plane.writes()
    assert any(each.subresource == "eviction" and each.name == original.name for each in writes)
    await app.remove()


@pytest.mark.parametrize("has_config", [False, True])
async def test_a_replication_controllers_pod_moves_too(sandbox, has_config):
    """Nothing runs the DeploymentConfig, whose controller has no part in a move."""
    app = await App(sandbox).deploy(0)
    labels = {"app": "old", **({"deployment": "web-1"} if has_config else {})}
    containers = [{"name": "app", "image": "app"}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    spec, owners = {"replicas": 1, "selector": labels, "template": template}, []
    if has_config:
        body = {"metadata": app.key._asdict(), "spec": spec | {"strategy": {"type": "Rolling"}}}
        owners = [to_json(controller_reference(await app.client.create(DeploymentConfig, body)))]
    metadata = {"name": "web-1", "namespace": app.namespace, "ownerReferences": owners}
    before = await app.client.create(ReplicationController, {"metadata": metadata, "spec": spec})
    await eventually(lambda: is_whole(app, "ReplicationController"))
    async with operator(sandbox), serving(app, 1):
        to = await move(app)
        await app.reaches("Succeeded")
    pod = await eventually(lambda: is_whole(app, "ReplicationController"))
    assert (pod.spec.node_name, pod.metadata.labels) == (to, labels)
    after = await app.client.get(ReplicationController, *before.key)
    assert after.metadata.generation == before.metadata.generation
    await app.client.delete(ReplicationController, before.key)
    await sandbox.kubectl("delete", "pods", "--all", "-n", app.namespace)


async def test_a_bare_pod_is_replaced_by_its_clone(sandbox):
    app = App(sandbox)
    app.namespace = "default"
    spec = {"nodeName": "a", "containers": [{"name": "app", "image": "app"}]}
    await app.add("v1", "Pod", spec)
    async with operator(sandbox) as cache:
        await eventually(lambda: cache.get(Pod, "web", "default"))
        await move(app)
        await app.reaches("Succeeded")
    [pod] = await app.pods()
    assert (pod.spec.node_name, pod.is_ready, pod.metadata.labels) == ("b", True, {})
    await app.client.delete(Pod, pod.key)


@pytest.mark.parametrize(
    ("kind", "parts", "why"),
    [
        (StatefulSet, {}, "cannot adopt a clone"),
        (Deployment, {"spec": {"strategy": {"type": "Recreate"}}}, "must never run twice"),
        (Deployment, {"annotations": {scc.ANNOTATION: "privileged"}}, "moves.sccs does not list"),
        (Deployment, {"pod": {"nodeSelector": {"kubernetes.io/hostname": "a"}}}, "does not fit"),
    ],
)
async def test_a_pod_that_cannot_move_safely_stays(sandbox, kind, parts, why):
    app = await App(sandbox, kind).deploy(1, **parts)
    before = await app.pods()
    async with operator(sandbox, moves=MoveSettings(sccs=("restricted",))):
        await move(app)
        await app.reaches("Failed", why)
    assert await app.pods() == before
    await app.remove()


async def test_a_pod_with_a_volume_moves_only_if_allowed_and_goes_first(sandbox):
    app = await App(sandbox).deploy(
        0, pod={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "web"}}]}
    )
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    await app.add("v1", "PersistentVolumeClaim", claim)
    await app.edit({"spec": {"replicas": 1}})
    [original] = await app.has_pods(ONE)
    async with operator(sandbox):
        await move(app, suffix="-refused")
        await app.reaches("Failed", "moves.withVolumes", suffix="-refused")
    async with operator(sandbox, moves=MoveSettings(with_volumes=True)):
        await move(app)
        await eventually(lambda: has_ended(app))
    # The controller's own replacement may win the race.
    assert (await eventually(lambda: is_whole(app))).name != original.name
    await app.remove()


async def test_a_budget_that_refuses_ends_the_move_and_the_clone(sandbox):
    app = await App(sandbox).deploy(1)
    await app.protect(minAvailable=2)
    [original] = await app.pods()
    async with operator(sandbox):
        await move(app)
        await app.reaches("Running", "PodDisruptionBudget does not allow")
    async with operator(sandbox, timeout=0):
        await app.reaches("Failed", "timed out")
    assert [pod.name for pod in await app.pods()] == [original.name]
    await app.remove()


async def test_a_clone_that_is_slow_to_start_takes_over_after_the_time_out(sandbox):
    probe = {"tcpSocket": {"port": 80}, "failureThreshold": 90, "periodSeconds": 20}
    starved = {NEEDS_MEMORY_ANNOTATION: "300Mi"}
    app = await App(sandbox).deploy(0, container={"startupProbe": probe}, annotations=starved)
    await app.edit({"spec": {"replicas": 1}})

    async def runs():
        return [pod.status.phase for pod in await app.pods()] == ["Running"]

    await eventually(runs)
    async with operator(sandbox):
        await move(app)
        action = await app.reaches("Running", "waiting for the clone")
    late = {"message": "", "journal": {"since": now() - timedelta(minutes=15)}}
    await app.client.patch(Action, action.key, {"status": late}, subresource="status")
    async with operator(sandbox):
        await app.reaches("Running", "waiting for the clone")
        [clone] = [pod for pod in await app.pods() if clones.record_of(pod)]
        fed = {"name": "app", "resources": {"requests": {"memory": "300Mi"}}}
        await app.client.patch(
            Pod,
            clone.key,
            {"spec": {"containers": [fed]}},
            subresource="resize",
            patch_type=PatchType.STRATEGIC,
        )
        await app.reaches("Succeeded", f"{clone.name} has taken over")
    await app.remove()


async def test_killed_after_each_write_the_move_is_finished(sandbox):
    app = await App(sandbox).deploy(1)
    await app.limit(HARD)
    await app.edit({"spec": {"paused": True}})
    to = await move(app)

    async def meddle(mark):
        await app.edit({"metadata": {"annotations": {mark: "kept"}}})

    async with serving(app, 1):
        lives = await kill_after_each_write(sandbox, lambda: has_ended(app), meddle)
    await app.reaches("Succeeded")
    assert (await eventually(lambda: is_whole(app))).spec.node_name == to
    workload = await app.workload()
    assert workload.spec.paused
    assert lives == sum(mark.startswith("edit-") for mark in workload.metadata.annotations) > 8
    assert (await app.quota()).spec.hard == HARD
    await is_clean(app.client)
    await app.remove()


@pytest.mark.parametrize("end", [App.withdraw, lose])
async def test_deleted_at_any_step_it_leaves_one_ordinary_pod(sandbox, end):
    app, fate = await App(sandbox).deploy(1), Fate()

    async def is_over():
        return not fate.left or await has_ended(app)

    async with operator(sandbox, fate) as cache, serving(app, 1):
        for writes in itertools.count(3):
            pod = await eventually(lambda: is_whole(app))
            await eventually(lambda pod=pod: cache.get(Pod, *pod.key))
            fate.left = writes
            await move(app)
            await eventually(is_over)
            status = (await app.action()).status
            await end(app)
            await revive(sandbox, fate)
            await eventually(app.is_without_action)
            await eventually(lambda: is_clean(app.client))
            if status.finished_at:
                break
    assert (status.phase, writes > 6) == ("Succeeded", True)
    await eventually(lambda: is_whole(app))
    await app.remove()


async def test_an_scc_gets_its_account_when_a_move_first_needs_it(sandbox):
    client, settings = sandbox.client, OptimizeSettings()
    await serve(client, scc.Constraints)
    for name in ("anyuid", "privileged"):
        await client.create(scc.Constraints, {"metadata": {"name": name}})
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "on-openshift"}}
    role = rbac | {"kind": "ClusterRole", "rules": [it.rule() for it in scc.permissions(settings)]}
    binding = rbac | {
        "kind": "ClusterRoleBinding",
        "subjects": [{"kind": "ServiceAccount", **ACCOUNT._asdict()}],
        "roleRef": {"kind": "ClusterRole", "name": "on-openshift"},
    }
    await apply_all(client, [role, binding])
    app = await App(sandbox).deploy(1, annotations={scc.ANNOTATION: "anyuid"})

    async def accounts():
        return [it.name for it in await client.list(scc.Account, Scope(HOME)) if "scc" in it.name]

    async with operator(sandbox):
        assert await accounts() == []
        await move(app)
        await app.reaches("Succeeded")
    assert await accounts() == ["kubeturbo-scc-anyuid"]
    user = f"system:serviceaccount:{HOME}:kubeturbo-scc-anyuid"
    audit = (sandbox.control_plane.directory / "audit.jsonl").read_text()
    assert f'"impersonatedUser":{{"username":"{user}"' in audit

    await app.has_pods(ONE)
    given = OptimizeSettings(moves=MoveSettings(create_scc_accounts=False))
    await scc.delete_accounts(client, given)
    assert await scc.user_for(client, "anyuid", given) == user
    assert await scc.user_for(client, "privileged", given) == ""
    async with operator(sandbox, moves=MoveSettings(delete_scc_accounts_at_exit=True)):
        await move(app, suffix="-back")
        await app.reaches("Succeeded", suffix="-back")
        assert await accounts() == ["kubeturbo-scc-anyuid"]
    assert await accounts() == []
    assert not await client.find(scc.ClusterBinding, f"kubeturbo-scc-pod-crud-{HOME}")
    await app.remove()


@pytest.mark.parametrize(("mode", "is_asked"), [("Automatic", False), ("Recommend", True)])
async def test_what_kubeturbo_left_in_the_middle_of_a_move_is_repaired(sandbox, mode, is_asked):
    app, marks = await App(sandbox).deploy(0, spec={"paused": True}), {"kubeturbo.io": "gc"}
    await app.client.patch(Deployment, app.key, {"metadata": {"labels": marks}})
    await app.limit(HARD)
    saved = {"kubeturbo.io/last-good-config": json.dumps({"spec": {"hard": HARD}})}
    raised = {
        "metadata": {"labels": marks, "annotations": saved},
        "spec": {"hard": {"pods": "2", "requests.cpu": "400m"}},
    }
    quota = ("patch", "quota", "web", "-n", app.namespace, "--type=merge", "-p")
    await sandbox.kubectl(*quota, json.dumps(raised), "--field-manager=kubeturbo")
    await sandbox.kubectl(*quota, json.dumps({"spec": {"hard": {"pods": "7"}}}))

    async def is_repaired():
        workload, quota = await app.workload(), await app.quota()
        assert (quota.spec.hard, quota.metadata.annotations) == (HARD | {"pods": "7"}, {})
        return not (workload.spec.paused or workload.metadata.labels or quota.metadata.labels)

    async with operator(sandbox, mode=mode, moves=MoveSettings(repair_kubeturbo=is_asked)):
        await eventually(is_repaired)


async def test_a_move_raises_no_quota_if_the_settings_say_so(sandbox):
    app = await App(sandbox).deploy(1)
    await app.limit(HARD)
    async with operator(sandbox, moves=MoveSettings(lift_quotas=False), patience=0):
        await move(app)
        await app.reaches("Failed", "ResourceQuota web has no room for 1 more of pods")
    await app.remove()


async def test_kubeturbos_strays_go_unless_a_budget_or_a_mark_protects_them(sandbox, monkeypatch):
    monkeypatch.setattr(inherited, "is_abandoned", lambda stray, now: True)
    app = await App(sandbox).deploy(0)
    marks = {"guarded": {}, "marked": {"karpenter.sh/do-not-disrupt": "true"}, "stray": {}}
    for name, annotations in marks.items():
        labels = {"kubeturbo.io": "gc", "app": name}
        metadata = {"name": name, "namespace": app.namespace, "labels": labels}
        spec = {"nodeName": "a", "containers": [{"name": "app", "image": "app"}]}
        body = {"metadata": metadata | {"annotations": annotations}, "spec": spec}
        await app.client.create(Pod, body)

    async def ready():
        return [pod.name for pod in await app.pods() if pod.is_ready]

    await until_equal(ready, list(marks))
    await app.protect(minAvailable=1, selector={"matchLabels": {"app": "guarded"}})
    async with operator(sandbox):
        await until_equal(ready, ["guarded", "marked"])
    await sandbox.kubectl("delete", "pods", "--all", "-n", app.namespace)
