"""The Node Tuning Operator's own manifests, unchanged, from kubectl to a simulated node."""

import pytest

from nodesmith.fleet.areas import select_areas
from nodesmith.install.crds import Outcome, install_crds
from nodesmith.kube.crd import fields_of
from nodesmith.kube.manifests import read_manifests
from nodesmith.tuning.api import DEFAULT_NAMESPACE, DEFINITIONS, Profile
from tests.support.samples import samples_of
from tests.support.tuning import Rig
from tests.support.waiting import until_equal

STOCK = "openshift-node"
MARK = "tuned.openshift.io/"
RT = {"node-role.kubernetes.io/worker-rt": ""}
WORKER = {"node-role.kubernetes.io/worker": ""}
# For each file: the labels that make it select a node, and the profile that the node then gets.
WORKING = {
    "cpu-partitioning": (RT, "openshift-cpu-partitioning"),
    "deferred-tuned-basic-00": (WORKER, "test-shmmni"),
    "deferred-tuned-basic-updates-00": (WORKER, "test-vmlat-inplace"),
    "elasticsearch": ({}, "openshift-elasticsearch"),
    "hugepages": ({MARK + "hugepages": ""}, "openshift-hugepages"),
    "realtime-mc": (RT, "openshift-realtime"),
    "stalld": (RT, "openshift-realtime"),
    "sysctl_override": ({MARK + "sysctl-override": ""}, "openshift-profile"),
    "tuned_modules_load": ({MARK + "module-load": ""}, "openshift-module-load"),
    "conflict-01": ({MARK + "duplicate-tuned-profile": ""}, "openshift-profile"),
}
OTHERS = {"conflict-02", "cause_tuned_failure", "dummy"}


@pytest.fixture
def samples():
    return samples_of("tuning")


def test_every_sample_tuned_is_covered(samples):
    files = sorted((samples / "manifests").iterdir())
    tuneds = {path.stem for path in files if read_manifests([path])[0].kind == "Tuned"}
    assert tuneds == WORKING.keys() | OTHERS


@pytest.mark.parametrize("definition", DEFINITIONS, ids=lambda found: found.kind.__name__)
def test_our_crds_have_upstreams_fields_and_columns(samples, definition):
    def outline(crd):
        version = crd["spec"]["versions"][0]
        limits = ("type", "enum", "pattern", "minLength", "minimum")
        fields = {
            path: [field.get(limit) for limit in limits] + [required and "Time" not in path]
            for path, field, required in fields_of(version["schema"]["openAPIV3Schema"])
        }
        return crd["spec"]["names"], fields, version["additionalPrinterColumns"]

    upstream = read_manifests([samples / "crds" / f"{definition.kind.__name__.lower()}.crd.yaml"])
    assert outline(definition.manifest()) == outline(upstream[0].body)


@pytest.mark.parametrize("crds", ["ours", "upstream's"])
async def test_each_sample_takes_effect_on_exactly_its_nodes(new_sandbox, samples, crds):
    async def kubectl(verb, name):
        strict = ["--validate=strict"] if verb == "apply" else []
        await sandbox.kubectl(verb, *strict, "-f", samples / "manifests" / f"{name}.yaml")

    async def outcomes():
        return {
            name: (profile.status.tuned_profile, *(c.status for c in profile.status.conditions))
            for name, profile in (await rig.profiles()).items()
            if profile.status and profile.status.observed_generation == profile.metadata.generation
        }

    async def until_applied(profile):
        applied = {"chosen": (profile, "True", "False"), "bystander": (STOCK, "True", "False")}
        await until_equal(outcomes, applied)

    def sysctl(node, path):
        return (sandbox.nodes[node].host / "proc/sys" / path).read_text().strip()

    nodes = {"chosen": {}, "bystander": {}}
    async with new_sandbox(nodes=nodes, only=["tuning"], crds=crds == "ours") as sandbox:
        rig = Rig(sandbox.control_plane, sandbox.client, DEFAULT_NAMESPACE)
        if crds != "ours":
            for kind in ("tuned", "profile"):
                await sandbox.kubectl("apply", "-f", samples / "crds" / f"{kind}.crd.yaml")
            installed = await install_crds(sandbox.client, select_areas(["tuning"]))
            assert set(installed.values()) == {Outcome.FOREIGN}
        await until_applied(STOCK)
        await rig.add_pod("es", "chosen", {MARK + "elasticsearch": ""})
        for name, (labels, profile) in WORKING.items():
            await rig.label("chosen", labels)
            await kubectl("apply", name)
            await until_applied(profile)
            pages = [sysctl(node, "vm/nr_hugepages") for node in sandbox.nodes]
            assert pages == ["1" if name == "hugepages" else "0", "0"]
            if name == "conflict-01":
                await kubectl("apply", "conflict-02")
                for tuned in ("openshift-profile-dup", "openshift-profile-dup2"):
                    await rig.until_condition(
                        tuned, "Valid", "False", '"openshift-profile" with conflicting'
                    )
                await until_applied(profile)
                await kubectl("delete", "conflict-02")
            await rig.label("chosen", dict.fromkeys(labels))
            await kubectl("delete", name)
            await until_applied(STOCK)

        await rig.label("chosen", {MARK + "cause-tuned-failure": ""})
        await kubectl("apply", "cause_tuned_failure")
        await rig.until_condition("chosen", "Degraded", "True", "openshift-dummy", kind=Profile)
        await rig.until_condition("default", "Available", "True", "degraded: chosen.")
        await kubectl("apply", "dummy")
        await until_applied("openshift-cause-tuned-failure")
        # A kubelet may hear of its pod before the Node authorizer does, and is refused once.
        ours = [w for w in rig.plane.writes() if not w.user.startswith("system:node:")]
        assert [w for w in ours if w.code in (403, 422)] == []
