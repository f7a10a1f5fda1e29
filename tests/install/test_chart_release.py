"""A release's life with the real helm, in a sandbox that runs the operator, agents and hooks."""

import asyncio
import json
import shutil

import pytest

from nodesmith.devices.api.network import NetworkAttachmentDefinition
from nodesmith.errors import InputError
from nodesmith.fleet.areas import AREAS
from nodesmith.install import kinds
from nodesmith.install.crds import install_definitions
from nodesmith.install.installer import install
from nodesmith.install.objects import Objects, Ref
from nodesmith.install.options import InstallOptions
from nodesmith.install.removal import uninstall
from nodesmith.kube.core import CustomResourceDefinition, DaemonSet, Lease, Node, Pod
from nodesmith.kube.meta import Key
from nodesmith.machines.api import Machine
from nodesmith.tuning.api import BOOTCMDLINE_DEPS_ANNOTATION, DEFAULT_NAMESPACE, Profile, Tuned
from nodesmith.tuning.definitions import DEFINITIONS
from scripts.chart.files import CHART
from tests.support.builders import profile_text, rule, tuned_body
from tests.support.waiting import eventually

# Each operator here gives its Leases back, so long ones hold nothing up and outlast a busy machine.
ELECTION = {"duration": "90s", "renewDeadline": "80s", "retryPeriod": "15s"}
QUIET = {"settings": {"health": {"port": 0}, "metrics": {"port": 0}, "leaderElection": ELECTION}}
FOREIGN_CRD = "profiles.tuned.openshift.io"
OWN_CRD = "tuneds.tuned.openshift.io"
# The server's whole schema is slow to build and read, and the first install checks every object.
UNCHECKED = "--disable-openapi-validation"


def next_version(folder):
    """Return a copy of the chart in which every CRD has one more annotation."""
    chart = shutil.copytree(CHART, folder / "next")
    for file in (chart / "generated/crds").iterdir():
        mark = "    helm.sh/resource-policy: keep\n"
        file.write_text(file.read_text().replace(mark, f"{mark}    version: next\n"))
    return chart


@pytest.mark.timeout(600)
async def test_install_upgrade_and_uninstall(new_sandbox, helm, tmp_path):
    bare = {"operator": False, "crds": False, "only": ["fleet"]}
    async with new_sandbox(nodes={"a": {"db": ""}}, **bare) as sandbox:
        client, objects = sandbox.client, Objects(sandbox.client)
        swappiness = sandbox.nodes["a"].host / "proc/sys/vm/swappiness"
        original = swappiness.read_text().strip()

        async def run(*args, values=None):
            flags = ("--namespace=nodesmith", "--timeout=3m", f"--kubeconfig={sandbox.kubeconfig}")
            return await asyncio.to_thread(helm, *args, *flags, values=values)

        async def is_tuned():
            return BOOTCMDLINE_DEPS_ANNOTATION in (await client.get(Node, "a")).metadata.annotations

        async def tune(namespace):
            body = tuned_body(
                "db", rule("db", label="db"), profiles={"db": profile_text(vm_swappiness=1)}
            )
            body["metadata"]["namespace"] = namespace
            await client.create(Tuned, body)
            await eventually(is_tuned)
            assert swappiness.read_text().strip() == "1" != original

        def crd(name):
            return objects.read(Ref(CustomResourceDefinition.resource, Key(name)))

        # The sandbox comes with an installation. One CRD is there, as somebody else's.
        await uninstall(client, InstallOptions())
        await install_definitions(client, [each for each in DEFINITIONS if each.kind is Profile])
        foreign = await crd(FOREIGN_CRD)

        notes = await run(
            "install", "nodesmith", CHART, "--create-namespace", "--wait", values=QUIET
        )
        assert FOREIGN_CRD in notes
        assert OWN_CRD not in notes
        default = await eventually(lambda: client.find(Tuned, "default", DEFAULT_NAMESPACE))
        assert not default.spec.recommend
        await tune(DEFAULT_NAMESPACE)
        with pytest.raises(InputError, match="use `helm upgrade`"):
            await install(client, InstallOptions())

        moved = QUIET | {"areas": {"tuning": {"namespace": "tuning"}}}
        await run("upgrade", "nodesmith", next_version(tmp_path), "--wait", UNCHECKED, values=moved)
        assert swappiness.read_text().strip() == original
        assert await client.find(DaemonSet, "tuned", DEFAULT_NAMESPACE) is None
        assert (await crd(OWN_CRD))["metadata"]["annotations"]["version"] == "next"
        await tune("tuning")
        with pytest.raises(AssertionError, match="pre-rollback"):
            await run("rollback", "nodesmith", "1")
        assert await client.find(DaemonSet, "tuned", "tuning")
        await run("rollback", "nodesmith", "2", "--wait")
        assert swappiness.read_text().strip() == "1"

        metadata = {"name": "m", "namespace": "nodesmith"}
        spec = {"class": {"kind": "MachineClass", "name": "absent"}}
        await client.create(Machine, {"metadata": metadata, "spec": spec})
        crds = {each.name for each in await client.list(CustomResourceDefinition)}
        # Helm's default way of waiting sometimes misses a deletion.
        await run("uninstall", "nodesmith", "--wait=legacy")
        assert swappiness.read_text().strip() == original
        assert not await is_tuned()
        assert not (await client.get(Machine, "m", "nodesmith")).is_terminating
        assert sorted(each.key for each in await client.list(Tuned)) == [
            Key("db", DEFAULT_NAMESPACE),
            Key("db", "tuning"),
        ]
        assert {each.name for each in await client.list(CustomResourceDefinition)} == crds
        assert await crd(FOREIGN_CRD) == foreign
        assert await objects.labelled(kinds.REMOVABLE, InstallOptions().ownership()) == []
        assert [each.key for each in await client.list(Lease) if "nodesmith" in each.name] == []

        async def no_pod_is_left():
            return not await client.list(Pod)

        await eventually(no_pod_is_left)
        assert "nodesmith" not in str(await objects.labelled([kinds.CLUSTER_ROLE], {}))


def only(area, namespace):
    """Return the values for that area alone, in the namespace that `options` gives it."""
    areas = {each.name: {"enabled": each.name == area} for each in AREAS}
    if area != "machines":
        areas[area]["namespace"] = f"{namespace}-{area}"
    return {"areas": areas}


async def test_a_release_that_would_harm_what_is_there_is_refused(
    cluster, client, options, namespace, add_node, helm
):
    async def complaint(area):
        flags = (f"--namespace={namespace}", f"--kubeconfig={cluster.kubeconfig}")
        args = ("install", "second", CHART, "--dry-run=server", UNCHECKED, *flags)
        result = await asyncio.to_thread(helm.attempt, *args, values=only(area, namespace))
        return result.stderr if result.returncode else ""

    await install(client, options("tuning"))
    assert f"belongs to the installation {namespace}/nodesmith" in await complaint("tuning")

    for name in ("gone", "joined"):
        metadata = {"name": name, "namespace": namespace, "labels": {"node": f"{namespace}-{name}"}}
        spec = {"class": {"kind": "MachineClass", "name": "absent"}}
        machine = await client.create(Machine, {"metadata": metadata, "spec": spec})
        running = {"status": {"currentStatus": {"phase": "Running"}}}
        await client.patch(Machine, machine.key, running, subresource="status")
    assert "so all would be replaced" in await complaint("machines")
    await add_node("joined")
    assert await complaint("machines") == ""


@pytest.mark.usefixtures("our_crds")
async def test_an_upgrade_never_deletes_what_somebody_made_anew(
    cluster, namespace, remove_crd, helm
):
    name, values = str(NetworkAttachmentDefinition.resource), only("devices", namespace)
    flags = (f"--namespace={namespace}", f"--kubeconfig={cluster.kubeconfig}", UNCHECKED)
    args = ("nodesmith", CHART, *flags)
    await remove_crd(NetworkAttachmentDefinition.resource)
    helm("install", *args, values=values)
    theirs = json.loads(cluster.kubectl("get", "crd", name, "-ojson"))
    await remove_crd(NetworkAttachmentDefinition.resource)
    anew = json.dumps(theirs | {"metadata": {"name": name}})
    cluster.kubectl("create", "--validate=false", "-f-", stdin=anew)

    cure = ("annotate", f"customresourcedefinition/{name}", "helm.sh/resource-policy=keep")
    refusal = helm.attempt("upgrade", *args, values=values).stderr
    assert cluster.kubectl("get", "crd", name, "--ignore-not-found")
    assert " ".join(cure) in refusal
    cluster.kubectl(*cure)
    helm("upgrade", *args, values=values)
    assert cluster.kubectl("get", "crd", name, "--ignore-not-found")

    account = ("serviceaccount", "nodesmith", f"--namespace={namespace}")
    cluster.kubectl("delete", *account)
    cluster.kubectl("create", *account)
    refusal = helm.attempt("upgrade", *args, values=values).stderr
    assert f"annotate serviceaccount/nodesmith -n {namespace}" in refusal
