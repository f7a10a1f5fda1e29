"""Simulated nodes on the real API server. Pods run `probe.py` where they would run nodesmith."""

import json
import ssl
import time
from pathlib import Path

import aiohttp
import pytest

from nodesmith.compliance.pods.parts import BUILT_IN_CONTENT
from nodesmith.errors import InputError
from nodesmith.kube.client import Client
from nodesmith.kube.connector import TidyConnector
from nodesmith.kube.core import ConfigMap, Lease, Node, Pod
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.errors import ForbiddenError
from nodesmith.kube.meta import Key
from nodesmith.sandbox.node import api
from nodesmith.sandbox.node.images import Images
from nodesmith.sandbox.node.kubelet import SimulatedNode
from nodesmith.sandbox.node.volumes import Volumes
from nodesmith.sandbox.standins.debian import CONTENT_FILE
from tests.sandbox.node.subject import PROBE, Subject, foreign, ours
from tests.support.processes import is_alive
from tests.support.waiting import eventually, until_equal


async def test_a_node_registers_as_itself_and_says_that_it_is_simulated(cluster, client, node):
    labels = (await client.get(Node, node.name)).metadata.labels
    assert labels.items() >= {"rack": "a", api.SIMULATED_LABEL: "true"}.items()
    cluster.kubectl("wait", "--for=condition=Ready", f"node/{node.name}")
    lease = await eventually(lambda: client.get(Lease, node.name, "kube-node-lease"))
    assert lease.spec.holder_identity == node.name
    writes = [w for w in cluster.writes() if (w.resource, w.name) == ("nodes", node.name)]
    assert {write.user for write in writes} == {f"system:node:{node.name}"}


@pytest.mark.parametrize("name", ["", "..", "../x", "Upper", "a/b", "a\n", "a" * 53])
def test_a_name_that_no_node_can_have_is_refused(cluster, name):
    with pytest.raises(InputError, match="cannot name a simulated node"):
        SimulatedNode(cluster, name, {})


async def test_a_foreign_pod_pretends_to_run_until_it_is_deleted(pod):
    await pod.create(foreign(), initContainers=[foreign("first")])
    status = await pod.reaches("Running")
    assert {each["type"]: each["status"] for each in status["conditions"]}["Ready"] == "True"
    assert pod.node.pids(pod.key) == {}
    assert "simulated" in await pod.logs()
    await pod.client.delete(Pod, pod.key)
    await pod.disappears()


@pytest.mark.parametrize(("code", "phase"), [("0", "Succeeded"), ("3", "Failed")])
async def test_a_foreign_pod_ends_with_the_code_in_its_annotation(pod, code, phase):
    await pod.create(foreign(), annotations={api.EXIT_CODE_ANNOTATION: "not yet"})
    await pod.reaches("Running")
    patch = {"metadata": {"annotations": {api.EXIT_CODE_ANNOTATION: code}}}
    await pod.client.patch(Pod, pod.key, patch)
    [container] = (await pod.reaches(phase))["containerStatuses"]
    assert container["state"]["terminated"]["exitCode"] == int(code)
    await pod.client.delete(Pod, pod.key)
    await pod.disappears()


async def test_our_pod_gets_its_own_account_and_nothing_of_the_users(pod, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "/users/own")
    await pod.add("ServiceAccount", "worker")
    await pod.create(ours(env=[{"name": "PATH", "value": "/usr/bin"}]), serviceAccountName="worker")
    env = (await pod.report())["env"]
    assert "KUBECONFIG" not in env
    assert Path(env["HOME"]).is_relative_to(pod.node.directory)
    assert env["PATH"] == str(pod.node.directory / "bin")
    async with Client(await load_credentials(environ=env)) as inside:
        with pytest.raises(ForbiddenError, match=f"serviceaccount:{pod.key.namespace}:worker"):
            await inside.list(Node)


async def test_volumes_are_linked_into_the_root_and_follow_their_sources(pod):
    await pod.add("Secret", "s", stringData={"key": "hidden", "other": "unwanted"})
    volumes = {
        "host": {"hostPath": {"path": "/var/new", "type": "DirectoryOrCreate"}},
        "scratch": {"emptyDir": {}},
        "config": {"configMap": {"name": "c"}},
        "secret": {"secret": {"secretName": "s", "items": [{"key": "key", "path": "a/b"}]}},
        "absent": {"configMap": {"name": "absent", "optional": True}},
    }
    mounts = [{"name": name, "mountPath": f"/mnt/{name}"} for name in volumes]
    await pod.create(
        ours("--in=/mnt/config", volumeMounts=mounts),
        volumes=[{"name": name, **source} for name, source in volumes.items()],
    )
    await pod.waits_because('configmaps "c" not found')
    await pod.add("ConfigMap", "c", data={"old": "1"})
    report = await pod.report()
    root = Path(report["cwd"])
    assert report["args"] == [f"--in={root}/mnt/config"]
    assert (root / "proc").resolve() == pod.node.host / "proc"
    assert (root / "mnt/host").resolve() == pod.node.host / "var/new"
    assert [*(root / "mnt/scratch").iterdir(), *(root / "mnt/absent").iterdir()] == []
    assert (root / "mnt/secret/a/b").read_text() == "hidden"
    assert not (root / "mnt/secret/other").exists()

    change = {"data": {"old": None, "new": "2"}}
    await pod.client.patch(ConfigMap, Key("c", pod.key.namespace), change)
    await until_equal(lambda: [path.name for path in (root / "mnt/config").iterdir()], ["new"])

    (root / "mnt/host/kept").touch()
    await pod.client.delete(Pod, pod.key)
    await eventually(lambda: not root.exists())
    assert (pod.node.host / "var/new/kept").exists()


async def test_a_token_is_renewed_before_it_expires_and_no_sooner(pod, tmp_path):
    await pod.add("ServiceAccount", "worker")
    source = {"serviceAccountToken": {"path": "token", "expirationSeconds": 600}}
    volume = {"name": "v", "projected": {"sources": [source]}}
    created = await pod.create(foreign(), serviceAccountName="worker", volumes=[volume])
    volumes = Volumes(created, pod.client, tmp_path, tmp_path, tmp_path, b"")
    start, tokens = time.time(), []
    for age in (0, 400, 500):
        await volumes.refresh(start + age)
        tokens.append((volumes.paths["v"] / "token").read_text())
    assert tokens[0] == tokens[1] != tokens[2]


async def test_a_killed_process_takes_its_children_along_and_is_restarted(pod):
    await pod.create(ours())
    child = (await pod.report())["child"]
    pod.node.kill_pod(pod.key)

    async def restarted():
        [container] = (await pod.status())["containerStatuses"]
        return container if container["restartCount"] == 1 and container["ready"] else None

    assert (await eventually(restarted))["lastState"]["terminated"]["exitCode"] == 137
    await eventually(lambda: not is_alive(child))


@pytest.mark.parametrize(
    ("policy", "code", "phase"), [("Never", "2", "Failed"), ("OnFailure", "0", "Succeeded")]
)
async def test_a_process_that_is_not_restarted_ends_its_pod(pod, policy, code, phase):
    await pod.create(ours("exit", code), restartPolicy=policy)
    [container] = (await pod.reaches(phase))["containerStatuses"]
    assert container["restartCount"] == 0


async def test_a_failed_init_container_keeps_the_others_from_starting(pod):
    first = ours("exit", "1", name="first")
    await pod.create(ours(), initContainers=[first], restartPolicy="Never")
    [container] = (await pod.reaches("Failed"))["containerStatuses"]
    assert "waiting" in container["state"]


async def test_a_sidecar_does_not_keep_a_finished_pod_running(pod):
    sidecar = ours(name="side", restartPolicy="Always")
    await pod.create(ours("exit", "0"), initContainers=[sidecar], restartPolicy="Never")
    await pod.reaches("Succeeded")
    await until_equal(lambda: pod.node.pids(pod.key), {})


@pytest.mark.parametrize(("args", "grace"), [((), 3600), (("stubborn",), 1)])
async def test_deletion_sends_sigterm_and_kills_what_outlasts_the_grace(pod, args, grace):
    await pod.create(ours(*args), terminationGracePeriodSeconds=grace)
    pids = [(await pod.report())["child"], *pod.node.pids(pod.key).values()]
    await pod.client.delete(Pod, pod.key)
    await pod.disappears()
    await eventually(lambda: not any(map(is_alive, pids)))
    [log] = (pod.cluster.logs / pod.node.name).iterdir()
    assert "got SIGTERM" in log.read_text()


async def test_a_pod_deleted_by_force_dies_and_frees_its_name(pod):
    await pod.create(ours("stubborn"), terminationGracePeriodSeconds=3600)
    child = (await pod.report())["child"]
    await pod.client.delete(Pod, pod.key, grace_seconds=0)
    await pod.create(ours("second"))
    assert (await pod.report())["args"] == ["second"]
    await eventually(lambda: not is_alive(child))


async def test_an_agent_without_a_host_root_is_never_started(pod):
    await pod.create(ours("agent", "tuning"))
    await pod.waits_because("could change the real machine")
    assert list((pod.cluster.logs / pod.node.name).iterdir()) == []


async def test_a_volume_that_cannot_be_simulated_is_named(pod):
    await pod.create(ours(), volumes=[{"name": "v", "nfs": {"server": "s", "path": "/"}}])
    await pod.waits_because("volume v is of a type that simulated nodes lack")


async def test_a_pod_past_its_deadline_is_stopped_and_fails(pod):
    await pod.create(ours(), restartPolicy="Always")
    child = (await pod.report())["child"]
    await pod.client.patch(Pod, pod.key, {"spec": {"activeDeadlineSeconds": 1}})
    assert (await pod.reaches("Failed"))["reason"] == "DeadlineExceeded"
    assert "got SIGTERM" in await pod.logs()
    await eventually(lambda: not is_alive(child))


async def test_the_deadline_also_ends_a_pod_that_never_started(pod):
    volume = {"name": "v", "persistentVolumeClaim": {"claimName": "absent"}}
    await pod.create(ours(), volumes=[volume], activeDeadlineSeconds=1)
    assert (await pod.reaches("Failed"))["reason"] == "DeadlineExceeded"


async def test_a_pod_bound_to_a_node_that_it_does_not_select_is_rejected(pod):
    await pod.create(ours(), nodeSelector={"rack": "b"})
    assert (await pod.reaches("Failed"))["reason"] == "NodeAffinity"
    assert list((pod.cluster.logs / pod.node.name).iterdir()) == []


async def test_a_pod_that_overfills_an_empty_dir_is_evicted(pod):
    volume = {"name": "v", "emptyDir": {"sizeLimit": "1Ki"}}
    await pod.create(ours(volumeMounts=[{"name": "v", "mountPath": "/v"}]), volumes=[volume])
    Path((await pod.report())["cwd"], "v/large").write_bytes(bytes(1025))
    assert (await pod.reaches("Failed"))["reason"] == "Evicted"


@pytest.mark.parametrize("policy", ["Always", "Never"])
async def test_a_power_cut_keeps_empty_dirs_and_obeys_the_restart_policy(
    cluster, client, namespace, policy
):
    node = SimulatedNode(cluster, namespace, {}, program=PROBE)
    pod = Subject(cluster, client, namespace, node)
    container = ours(volumeMounts=[{"name": "v", "mountPath": "/v"}])
    async with node.running():
        await pod.create(container, volumes=[{"name": "v", "emptyDir": {}}], restartPolicy=policy)
        kept = Path((await pod.report())["cwd"], "v/kept").resolve()
        kept.touch()
    async with node.running():

        async def reported_again():
            return (await pod.status())["hostIP"] == node.address.reported

        await eventually(reported_again)
        await pod.reaches("Running" if policy == "Always" else "Failed")
        assert bool(node.pids(pod.key)) == (policy == "Always")
        assert kept.exists()
    await client.delete(Pod, pod.key, grace_seconds=0)
    async with node.running():
        await eventually(lambda: not kept.exists())
    await client.delete(Node, Key(node.name))


async def copy_from_image(pod, *sources):
    mounts = [{"name": "v", "mountPath": "/content"}]
    copier = {"name": "copy", "image": pod.node.name, "command": ["cp", *sources, "/content"]}
    await pod.create(
        ours(volumeMounts=mounts),
        initContainers=[copier | {"volumeMounts": mounts}],
        volumes=[{"name": "v", "emptyDir": {}}],
        restartPolicy="Never",
    )


async def test_cp_waits_for_its_image_and_then_copies_from_it(pod, tmp_path):
    (tmp_path / "a.xml").write_text("content")
    await copy_from_image(pod, "/a.xml")

    async def cannot_pull():
        [copier] = (await pod.status()).get("initContainerStatuses", [{"state": {}}])
        reason = copier["state"].get("waiting", {}).get("reason")
        return reason in ("ErrImagePull", "ImagePullBackOff")

    await eventually(cannot_pull)
    Images(pod.cluster.images).add(f"{pod.node.name}:latest", tmp_path)
    assert Path((await pod.report())["cwd"], "content/a.xml").read_text() == "content"


async def test_cp_fails_on_a_file_that_is_not_in_its_image(pod, tmp_path):
    (tmp_path / "image").mkdir()
    (tmp_path / "beside").touch()
    Images(pod.cluster.images).add(pod.node.name, tmp_path / "image")
    await copy_from_image(pod, "/../beside")
    [copier] = (await pod.reaches("Failed"))["initContainerStatuses"]
    assert "'beside': No such file" in copier["state"]["terminated"]["message"]


async def test_pods_have_oscap_and_its_content(pod, openscap):
    await pod.create(ours("scan", f"{BUILT_IN_CONTENT}/{CONTENT_FILE}"), restartPolicy="Never")
    await pod.reaches("Succeeded")
    assert "content_profile_standard" in await pod.logs()


async def test_the_node_proxy_reaches_usage_and_the_live_configuration(client, node):
    async def get(path):
        return json.loads(await client.request("GET", f"/api/v1/nodes/{node.name}/proxy/{path}"))

    assert (await get("stats/summary"))["node"]["nodeName"] == node.name
    assert not (await get("configz"))["kubeletconfig"]["authentication"]["anonymous"]["enabled"]
    node.kubelet_config["authentication"]["anonymous"]["enabled"] = True
    assert (await get("configz"))["kubeletconfig"]["authentication"]["anonymous"]["enabled"]


async def test_usage_is_served_only_to_holders_of_a_certificate(cluster, pod):
    requests = {"requests": {"cpu": "1", "memory": "1Gi"}}
    await pod.create(foreign(resources=requests), annotations={api.CPU_ANNOTATION: "30m"})
    await pod.reaches("Running")
    url = f"{pod.node.url}/stats/summary"
    anonymous, known = (ssl.create_default_context(cafile=cluster.pki.ca_file) for _ in range(2))
    known.load_cert_chain(*cluster.pki.issue("reader"))
    async with aiohttp.ClientSession(connector=TidyConnector()) as session:
        with pytest.raises(aiohttp.ClientError):
            await session.get(url, ssl=anonymous, server_hostname="localhost")
        async with session.get(url, ssl=known, server_hostname="localhost") as response:
            summary = await response.json()
    [stats] = summary["pods"]
    [container] = stats["containers"]
    assert (summary["node"]["nodeName"], stats["podRef"]["name"]) == (pod.node.name, "p")
    assert container["cpu"]["usageNanoCores"] == 30_000_000
    assert container["memory"]["workingSetBytes"] == 2**29
    assert summary["node"]["memory"]["workingSetBytes"] > 2**29
