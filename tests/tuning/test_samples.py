"""The Node Tuning Operator's own manifests, unchanged, from kubectl to a simulated node."""

import contextlib

import pytest

from nodesmith.fleet.areas import select_areas
from nodesmith.install.crds import Outcome, crd_manifest, install_crds
from nodesmith.kube.core import ROLE_LABEL_PREFIX, ConfigMap, CustomResourceDefinition, Node
from nodesmith.kube.crd import fields_of
from nodesmith.kube.manifests import parse_manifests, read_manifests
from nodesmith.kube.meta import Key
from nodesmith.kube.scope import object_path
from nodesmith.runtime.conditions import find, is_true
from nodesmith.tuning.api import (
    BOOTCMDLINE_ANNOTATION,
    DEFAULT_NAMESPACE,
    DEFINITIONS,
    Profile,
    Tuned,
)
from nodesmith.tuning.kernel.published import unwrap
from nodesmith.tuning.openshift import MachineConfig, MachineConfigPool
from nodesmith.tuning.performance.api import PerformanceProfile
from nodesmith.tuning.performance.kinds import KubeletConfig, WholeMachineConfig
from tests.support.openshift import install_openshift_crds, pool_body
from tests.support.samples import samples_of
from tests.support.tuning import Rig
from tests.support.waiting import eventually, until_equal
from tests.tuning.lending import populate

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
SYSCTLS = {
    "deferred-tuned-basic-00": ("kernel/shmmni", "8192"),
    "deferred-tuned-basic-updates-00": ("vm/swappiness", "17"),
    "elasticsearch": ("vm/max_map_count", "262144"),
    "hugepages": ("vm/nr_hugepages", "1"),
    "realtime-mc": ("kernel/sched_rt_runtime_us", "-1"),
}
# For each file: the profile's name, the role and value that it selects, and some kernel arguments.
PERFORMANCE = {
    "performance-manual": ("manual", "worker-cnf", "", "isolcpus=managed_irq,1 hugepages=128"),
    "performance-v1": ("example-performanceprofile", "performance", "", "nohz_full=2-3 audit=0"),
    "performance-arm": ("manual", "worker-cnf", "", "default_hugepagesz=32M hugepagesz=512M"),
    "performance-v2": (
        "example-performanceprofile",
        "performance",
        "test",
        "nohz_full=2 idle=poll",
    ),
}


@pytest.fixture
def samples():
    return samples_of("tuning")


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


class Journey:
    """Applies samples in a sandbox, and looks at what comes of them."""

    def __init__(self, sandbox, samples, *, openshift):
        self.sandbox = sandbox
        self.client = sandbox.client
        self.samples = samples
        self.openshift = openshift
        self.rig = Rig(sandbox.control_plane, sandbox.client, DEFAULT_NAMESPACE)
        self.applied = set()

    async def apply(self, name):
        await self.sandbox.kubectl("apply", "--validate=strict", "-f", self._file(name))
        self.applied.add(name)

    async def delete(self, name):
        for manifest in read_manifests([self._file(name)]):
            kind = {"Tuned": Tuned, "PerformanceProfile": PerformanceProfile}[manifest.body["kind"]]
            metadata = manifest.body["metadata"]
            namespace = metadata["namespace"] if kind.resource.namespaced else ""
            await self.client.delete(kind, Key(metadata["name"], namespace))

    def _file(self, name):
        return self.samples / "manifests" / f"{name}.yaml"

    async def until_applied(self, profile):
        async def outcomes():
            return {
                name: (
                    found.status.tuned_profile,
                    is_true(found.status.conditions, "Applied"),
                    is_true(found.status.conditions, "Degraded"),
                )
                for name, found in (await self.rig.profiles()).items()
                if found.status and found.status.observed_generation == found.metadata.generation
            }

        applied = {"chosen": (profile, True, False), "bystander": (STOCK, True, False)}
        await until_equal(outcomes, applied)

    def assert_only_on_chosen(self, path, value):
        chosen, bystander = (
            (node.host / "proc/sys" / path).read_text().strip()
            for node in self.sandbox.nodes.values()
        )
        assert chosen == value != bystander

    async def until_published(self, pool, words):
        async def check():
            if self.openshift:
                config = await self.client.get(MachineConfig, f"50-nto-{pool}")
            else:
                config = unwrap(
                    await self.client.get(ConfigMap, f"nto-mc-{pool}", DEFAULT_NAMESPACE)
                )
            assert set(words.split()) <= set(config.spec.kernel_arguments)
            return True

        await eventually(check)

    async def tuneds(self):
        await self.rig.add_pod("es", "chosen", {MARK + "elasticsearch": ""})
        for name, (labels, profile) in WORKING.items():
            await self.rig.label("chosen", labels)
            await self.apply(name)
            await self.until_applied(profile)
            await self.effect_of(name)
            await self.rig.label("chosen", dict.fromkeys(labels))
            await self.delete(name)
            await self.until_applied(STOCK)

    async def effect_of(self, name):
        if name in SYSCTLS:
            self.assert_only_on_chosen(*SYSCTLS[name])
        match name:
            case "realtime-mc" | "stalld":
                await self.until_published("worker-rt", "isolcpus=1 systemd.cpu_affinity=0,2,3")
            case "cpu-partitioning":

                async def reported():
                    node = await self.client.get(Node, "chosen")
                    return node.metadata.annotations.get(BOOTCMDLINE_ANNOTATION)

                await until_equal(reported, "nohz_full=1")
            case "sysctl_override":
                config = (await self.rig.get(Profile, "chosen")).spec.config
                assert config.tuned_config.reapply_sysctl is False
            case "tuned_modules_load":
                # The stand-in loads no module, but leaves the file that TuneD does.
                hosts = (node.host for node in self.sandbox.nodes.values())
                written = [(host / "etc/modprobe.d/tuned.conf").exists() for host in hosts]
                assert written == [True, False]
            case "conflict-01":
                await self.apply("conflict-02")
                for tuned in ("openshift-profile-dup", "openshift-profile-dup2"):
                    await self.rig.until_condition(
                        tuned, "Valid", "False", '"openshift-profile" with conflicting'
                    )
                await self.until_applied("openshift-profile")
                await self.delete("conflict-02")

    async def missing_include(self):
        name, labels = "openshift-cause-tuned-failure", {MARK + "cause-tuned-failure": ""}
        await self.apply("cause_tuned_failure")
        await self.rig.label("chosen", labels)
        await self.rig.until_condition(name, "Valid", "False", "openshift-dummy")
        await self.until_applied(STOCK)
        await self.apply("dummy")
        await self.until_applied(name)
        await self.rig.label("chosen", dict.fromkeys(labels))

    async def performance_profiles(self):
        for sample, (name, role, value, words) in PERFORMANCE.items():
            labels = {ROLE_LABEL_PREFIX + role: value}
            architecture = "arm64" if sample == "performance-arm" else "amd64"
            if self.openshift:
                pool = pool_body(role, "worker")
                pool["spec"]["nodeSelector"]["matchLabels"] = labels
                await self.client.apply(MachineConfigPool, pool)
            await self.rig.label("chosen", labels | {"kubernetes.io/arch": architecture})
            await self.apply(sample)
            await self.until_applied(f"openshift-node-performance-{name}")
            self.assert_only_on_chosen("kernel/sched_rt_runtime_us", "-1")
            await self.until_published(role, words)
            await self.objects_of(name, "64k-pages" if architecture == "arm64" else "realtime")
            await self.delete(sample)
            await self.until_applied(STOCK)
            await self.rig.label("chosen", dict.fromkeys(labels))

    async def objects_of(self, name, kernel):
        async def available():
            status = (await self.client.get(PerformanceProfile, name)).status
            assert is_true(status.conditions, "Available"), status
            return status

        status = await eventually(available)
        complete = find(status.conditions, "Complete")
        # The Arm sample asks for a size that only kernels with 4k pages have.
        is_arm = kernel == "64k-pages"
        assert ("'32M' is no size on arm64" in complete.message) == is_arm
        if self.openshift:
            assert (complete.status, status.runtime_class) == (
                str(not is_arm),
                f"performance-{name}",
            )
            config = await self.client.get(WholeMachineConfig, f"50-performance-{name}")
            assert config.spec["kernelType"] == kernel
            kubelet = await self.client.get(KubeletConfig, f"performance-{name}")
        else:
            assert (complete.status, status.runtime_class) == ("False", "")
            assert "install and boot" in complete.message
            held = await self.rig.get(ConfigMap, f"kubeletconfig-{name}")
            kubelet = parse_manifests(held.data["config"].encode(), name)[0].decode(KubeletConfig)
        assert kubelet.spec["kubeletConfig"]["cpuManagerPolicy"] == "static"


@contextlib.asynccontextmanager
async def as_openshift(journey):
    """Give the cluster upstream's CRDs in place of ours, and OpenShift's."""
    client, names = journey.client, ("tuned", "profile")
    files = [journey.samples / "crds" / f"{name}.crd.yaml" for name in names]
    await _replace_crds(client, [manifest.body for manifest in read_manifests(files)])
    installed = await install_crds(client, select_areas(["tuning"]))
    assert list(installed.values()).count(Outcome.FOREIGN) == 2
    await install_openshift_crds(client)
    await journey.apply("realtime-mcp")
    try:
        yield
    finally:
        await _replace_crds(client, map(crd_manifest, DEFINITIONS))


async def _replace_crds(client, bodies):
    for body in bodies:
        current = await client.get(CustomResourceDefinition, body["metadata"]["name"])
        metadata = body["metadata"] | {"resourceVersion": current.resource_version}
        path = object_path(current.resource, current.key)
        await client.request("PUT", path, body=body | {"metadata": metadata})


@pytest.mark.timeout(900)
@pytest.mark.asyncio(loop_scope="session")
@pytest.mark.parametrize("openshift", [False, True], ids=["plain", "openshift"])
async def test_each_sample_takes_effect_on_exactly_its_nodes(samples, empty_sandbox, openshift):
    journey = Journey(empty_sandbox, samples, openshift=openshift)
    earlier = len(journey.rig.plane.writes())
    async with as_openshift(journey) if openshift else contextlib.nullcontext():
        await populate(empty_sandbox, {"chosen": {}, "bystander": {}})
        await journey.until_applied(STOCK)
        await journey.tuneds()
        await journey.missing_include()
        await journey.performance_profiles()
    left_out = {path.stem for path in (samples / "manifests").iterdir()} - journey.applied
    assert left_out == (set() if openshift else {"realtime-mcp"})
    # A kubelet may hear of its pod before the Node authorizer does, and is refused once.
    writes = journey.rig.plane.writes()[earlier:]
    ours = [w for w in writes if not w.user.startswith("system:node:")]
    assert [w for w in ours if w.code in (403, 422)] == []
