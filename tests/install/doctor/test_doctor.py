"""`nodesmith doctor` on real API servers."""

import asyncio
import itertools
import json
import subprocess

import pytest
import yaml

from nodesmith.fleet.areas import select_areas
from nodesmith.install.crds import crd_manifest
from nodesmith.install.doctor.examination import examine
from nodesmith.install.installer import install
from nodesmith.install.options import InstallOptions
from nodesmith.install.target import open_target
from nodesmith.kube.apply import apply_all
from nodesmith.kube.client import Client
from nodesmith.kube.core import DaemonSet, Deployment, Lease, Pod
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.errors import ForbiddenError
from nodesmith.kube.meta import Key
from nodesmith.kube.patch import PatchType
from nodesmith.kube.scope import object_path
from nodesmith.kube.tasks import background
from nodesmith.runtime.pause import DEFINITION as PAUSE
from nodesmith.sandbox.node.launcher import NODESMITH
from nodesmith.sandbox.standins.hardware import Nic
from nodesmith.tuning.settings import DEFAULT_NAMESPACE as TUNING
from tests.install.migration.leftovers import all_whole
from tests.support.in_process import nodesmith
from tests.support.small_fleet import body
from tests.support.waiting import PATIENCE, eventually

RBAC = "rbac.authorization.k8s.io/v1"
EVERY_AREA = ",".join(entry.name for entry in select_areas())


def command(*arguments):
    return subprocess.run(
        [*NODESMITH, "doctor", *arguments], capture_output=True, text=True, env={}, check=False
    )


async def findings(kubeconfig, only=(), target=None, **options):
    """Return the messages of all that is not well, by check, area and status."""
    async with Client(await load_credentials(kubeconfig)) as client:
        chosen = InstallOptions(areas=select_areas(only), **options)
        report = await examine(client, chosen, target, PATIENCE)
    found = {}
    for each in (each for each in report.findings if each.status != "Ok"):
        assert each.cure
        key = each.check, each.area, each.status
        found[key] = f"{found.get(key, '')}{each.message}\n"
    return found


def assert_found(found, expected):
    assert set(found) == set(expected), str(found)
    for key, text in expected.items():
        assert text in found[key]


def rival(name):
    labels = {"app": name}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "c", "image": "i"}]},
    }
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return body("apps/v1", "Deployment", name, "default", spec=spec)


def role(user, *rules):
    reference = {"kind": "ClusterRole", "name": user, "apiGroup": "rbac.authorization.k8s.io"}
    subjects = [{"kind": "User", "name": user}]
    rules = [{"apiGroups": ["*"], "resources": kinds, "verbs": verbs} for kinds, verbs in rules]
    return [
        body(RBAC, "ClusterRole", user, rules=rules),
        body(RBAC, "ClusterRoleBinding", user, roleRef=reference, subjects=subjects),
    ]


@pytest.mark.parametrize(
    ("argument", "code", "complaint"),
    [("--name=A", 2, "cannot name"), ("--config=absent", 1, "absent: cannot read")],
)
def test_a_mistake_gets_its_cause(argument, code, complaint):
    result = nodesmith("doctor", argument)
    assert (result.returncode, result.stdout) == (code, "")
    assert complaint in result.stderr


def test_a_cluster_that_does_not_answer_is_broken(cluster, port, tmp_path):
    kubeconfig = cluster.pki.write_kubeconfig(
        tmp_path / "kubeconfig", f"https://127.0.0.1:{port}", {"token": "any"}
    )
    result = nodesmith("doctor", f"--kubeconfig={kubeconfig}", "-o", "yaml")
    [finding] = yaml.safe_load(result.stdout)["findings"]
    assert (result.returncode, finding["check"], finding["status"]) == (1, "connection", "Broken")


async def test_before_installing_it_foretells_what_install_does(own_cluster):
    plane, admin, only = own_cluster, own_cluster.kubeconfig, ["machines"]
    assert await findings(admin) == {}

    # What somebody may not read is never well.
    unknown = await findings(plane.kubeconfig_for("nobody"))
    assert {status for _, _, status in unknown} == {"Unknown"}
    assert {check for check, _, _ in unknown} >= {"settings", "crds", "permissions", "rivals"}

    # It may write anything, but lacks `delete`, and so cannot hand that to the operator.
    writer, options = plane.kubeconfig_for("writer"), InstallOptions(areas=select_areas(only))
    writes = (["*"], ["get", "list", "create", "patch"])
    async with Client(await load_credentials(admin)) as client:
        await apply_all(client, role("writer", writes))

        async def is_refused():
            found = await findings(writer, only)
            assert_found(found, {("permissions", "", "Broken"): "you may not escalate cluster"})
            return True

        await eventually(is_refused)
        async with Client(await load_credentials(writer)) as theirs:
            with pytest.raises(ForbiddenError, match="not currently held"):
                await install(theirs, options)
            plane.kubectl("-n", "nodesmith", "delete", "configmap/nodesmith")
            grants = (["roles", "clusterroles"], ["escalate", "bind"])
            await apply_all(client, role("writer", writes, grants))
            await eventually(lambda: is_well(writer, only))
            await install(theirs, options)

        async with background(lead_under_another_name(client)):
            await eventually(lambda: client.get(Lease, "machine-controller-manager", "nodesmith"))
            found = await findings(admin, only)
        assert "renewed by pod_1 (renamed)" in found["rivals", "machines", "Warning"]
        await client.delete(Lease, Key("machine-controller-manager", "nodesmith"))
        result = await asyncio.to_thread(
            nodesmith, "doctor", f"--kubeconfig={admin}", f"--only={EVERY_AREA}"
        )
        assert "it is not installed" in result.stdout

        foreign = crd_manifest(PAUSE)
        foreign["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "somebody"}
        schema = foreign["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        del schema["properties"]["spec"]["properties"]["reason"]
        taken = body("v1", "ConfigMap", "other", "default")
        await apply_all(client, [foreign, taken, rival("kubeturbo")])
        assert_found(
            await findings(admin, ["optimize"], name="other", namespace="default"),
            {
                ("installation", "", "Warning"): "installed as nodesmith/nodesmith",
                ("installation", "", "Broken"): "configmap/other in default exists and is not ours",
                ("crds", "optimize", "Warning"): "something else installed, lacks spec.reason",
                ("rivals", "optimize", "Warning"): "Deployment default/kubeturbo runs",
            },
        )

        # The cluster stands in for its own target.
        async with open_target(admin) as target:
            await install(client, options, target=target)
        key = "permissions", "machines"
        assert "target cluster" in (await findings(admin, only))[*key, "Unknown"]
        assert key not in {each[:2] for each in await findings(admin, only, client)}
        # From another namespace, the same name would take the first one's account there.
        found = await findings(admin, only, client, namespace="default")
        assert "in kube-system belongs to the installation" in found["installation", "", "Broken"]
        plane.kubectl("delete", "clusterrolebinding", "gardener.cloud:target:nodesmith")
        found = await findings(admin, only, client)
        assert "kube-system/nodesmith in the target cluster may not" in found[*key, "Broken"]


async def lead_under_another_name(client):
    key = Key("machine-controller-manager", "nodesmith")
    for beat in itertools.count():
        spec = {"holderIdentity": "pod_1", "leaseDurationSeconds": 600}
        spec["renewTime"] = f"2030-01-01T00:00:00.{beat:06}Z"
        await client.request(
            "PATCH",
            object_path(Lease.resource, key),
            params={"fieldManager": "renamed"},
            body=body("coordination.k8s.io/v1", "Lease", *key, spec=spec),
            content_type=PatchType.APPLY,
        )
        await asyncio.sleep(0.1)


async def is_well(kubeconfig, only):
    assert await findings(kubeconfig, only) == {}
    return True


async def test_after_installing_it_finds_each_fault_and_writes_nothing(new_sandbox):
    settings = {"health": {"port": 0}, "metrics": {"port": 0}}
    options = {"nodes": {"a": {}}, "nics": [Nic()], "settings": settings, "operator": False}
    async with new_sandbox(**options) as sandbox:
        client, kubectl, plane = sandbox.client, sandbox.kubectl, sandbox.control_plane
        admin = plane.kubeconfig_for("doctor", "system:masters")
        await kubectl("-n", "nodesmith", "scale", "deployment/nodesmith", "--replicas=1")

        async def has_agents():
            found = await client.list(DaemonSet)
            return [each.status.number_available for each in found] == [1, 1]

        async def says_all_is_well():
            result = await asyncio.to_thread(command, f"--kubeconfig={admin}", "--strict")
            assert result.returncode == 0, result.stdout + result.stderr
            return result.stdout.endswith("All is well.\n")

        async def leads_all():
            held = [each.name for each in await client.list(Lease) if each.spec.holder_identity]
            return {f"nodesmith-{name}" for name in ("devices", "fleet")} <= set(held)

        # An examination takes hundreds of requests, so cheaper looks go first.
        await eventually(has_agents)
        await eventually(leads_all)
        await eventually(says_all_is_well)

        await kubectl("-n", "nodesmith", "scale", "deployment/nodesmith", "--replicas=0")

        async def has_stopped():
            leases = [await client.get(Lease, f"nodesmith-{a}", n) for a, n in leased.items()]
            status = (await client.get(Deployment, "nodesmith", "nodesmith")).status
            pods = await kubectl("-n", "nodesmith", "get", "pods", "-o=name")
            return not (
                pods or status.replicas or any(each.spec.holder_identity for each in leases)
            )

        leased = {"fleet": "nodesmith", "devices": "dra-driver-sriov"}
        await eventually(has_stopped)
        dead = {"spec": {"holderIdentity": "dead", "leaseDurationSeconds": 1}}
        await client.patch(Lease, Key("nodesmith-fleet", "nodesmith"), dead)
        crashing = {"name": "agent", "image": "old:1", "args": ["agent", "devices", "--nonsense"]}
        crashing["args"].append("--host-root=/host")
        patch = json.dumps({"spec": {"template": {"spec": {"containers": [crashing]}}}})
        await kubectl("-n", "dra-driver-sriov", "patch", "ds/nodesmith-devices", "-p", patch)
        await kubectl("-n", TUNING, "delete", "ds/tuned", "sa/tuned", "--wait=false")
        await kubectl("-n", TUNING, "delete", "rolebinding/nodesmith-nodesmith")
        await kubectl("delete", "crd/nodeconflicts.nodesmith.dev")
        field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/recommend"
        removal = json.dumps([{"op": "remove", "path": field}])
        await kubectl("patch", "crd/tuneds.tuned.openshift.io", "--type=json", "-p", removal)
        pause = body("nodesmith.dev/v1alpha1", "Pause", "p", spec={"areas": ["tuning"]})
        driver = rival("driver")["spec"]["template"]
        driver["metadata"] = {"labels": {"app.kubernetes.io/name": "dra-driver-sriov"}}
        driver = body("v1", "Pod", "driver", "default", **driver)
        driver["spec"]["nodeName"] = "a"
        await apply_all(
            client, [pause, driver, rival("kubeturbo"), rival("sriov-network-operator")]
        )
        expected = {
            ("crds", "tuning", "Broken"): "lacks spec.recommend",
            ("crds", "fleet", "Broken"): "has no nodeconflicts.nodesmith.dev",
            ("objects", "tuning", "Broken"): f"no serviceaccount/tuned in {TUNING}",
            ("permissions", "tuning", "Broken"): "nodesmith/nodesmith may not create leases",
            ("rivals", "devices", "Warning"): "on a, the agent is passive",
            ("rivals", "optimize", "Warning"): "default/kubeturbo",
            ("pause", "tuning", "Warning"): "pause/p",
            ("operator", "", "Warning"): "scaled to 0",
            ("lease", "tuning", "Broken"): "nobody holds",
            ("lease", "devices", "Broken"): "nobody holds",
            ("lease", "fleet", "Broken"): "dead has not renewed",
            ("agents", "tuning", "Broken"): "there is no DaemonSet",
            ("agents", "devices", "Broken"): "the agent fails on a",
            ("agents", "devices", "Warning"): "has image old:1",
        }

        async def agent_cannot_start():
            pods = await all_whole(client, Pod, "dra-driver-sriov")
            return "CreateContainerConfigError" in str(pods)

        async def finds_all():
            found = await findings(admin, ["tuning", "devices", "optimize", "fleet"])
            assert_found(found, expected)
            return found

        await eventually(agent_cannot_start)
        found = await eventually(finds_all)
        assert "default/sriov-network-operator" in found["rivals", "devices", "Warning"]

        typo = json.dumps({"data": {"settings.yaml": "tuning:\n  wrokers: 3\n"}})
        await kubectl("-n", "nodesmith", "patch", "configmap/nodesmith", "-p", typo)
        result = await asyncio.to_thread(command, f"--kubeconfig={admin}", "-o", "json")
        report = json.loads(result.stdout)
        by_check = {each["check"]: each for each in report["findings"]}
        assert (result.returncode, report["status"]) == (1, "Broken")
        assert "wrokers" in by_check["settings"]["message"]
        assert by_check["permissions"]["status"] == "Unknown"

        sent = {each.resource for each in plane.writes() if each.user == "doctor"}
        assert sent == {"subjectaccessreviews"}
