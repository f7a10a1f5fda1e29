"""machine-controller-manager's own manifests, from kubectl to instances in moto."""

import base64
import re

import pytest

from nodesmith.kube.client import Client
from nodesmith.kube.crd import fields_of
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.manifests import read_manifests
from nodesmith.machines.api import DEFINITIONS, Machine, MachineDeployment, MachineSet
from tests.support.machines import Fleet, install_machines_crds
from tests.support.samples import samples_of
from tests.support.waiting import PATIENCE, until_equal

# For each namespace: the name that its samples give their class, each file, and its machines.
POOLS = [
    ("default", "test-mc", [("aws-machine", 1)]),
    ("default", "test-aws", [("machine-set", 3)]),
    ("default", "test-aws", [("machine-deployment", 3)]),
    ("aws", "mc-v1", [("ci-aws-machine", 1)]),
    ("aws", "mc-v1", [("ci-aws-md", 3), ("ci-aws-md-scale-up", 6)]),
]


@pytest.fixture
def samples():
    return samples_of("machines")


def test_every_sample_is_covered(samples):
    used = {name for _, _, steps in POOLS for name, _ in steps}
    files = {path.stem for path in (samples / "manifests").iterdir()}
    assert files == used | {"aws-secret", "aws-machine-class"}


@pytest.mark.parametrize("definition", DEFINITIONS, ids=lambda found: found.kind.__name__)
def test_our_crds_have_all_of_upstreams_fields_and_columns(samples, definition):
    def outline(crd):
        version = crd["spec"]["versions"][0]
        fields = fields_of(version["schema"]["openAPIV3Schema"])
        columns = [(c["name"], c["jsonPath"]) for c in version.get("additionalPrinterColumns", ())]
        types = {path: field.get("type") for path, field, _ in fields}
        return types, (crd["spec"]["names"], columns, version.get("subresources") or {})

    name = f"machine.sapcloud.io_{definition.kind.resource.plural}.yaml"
    their_fields, their_rest = outline(read_manifests([samples / "crds" / name])[0].body)
    our_fields, our_rest = outline(definition.manifest())
    assert {path: our_fields.get(path, "missing") for path in their_fields} == their_fields
    assert our_rest == their_rest


def filled_in(samples, moto, namespace, its_class, cluster):
    def encoded(text):
        return base64.b64encode(text.encode()).decode()

    files = [samples / "manifests" / f"{name}.yaml" for name in ("aws-secret", "aws-machine-class")]
    text = "\n---\n".join(path.read_text() for path in files)
    placeholders = {
        "encoded-cloud-config": encoded("join <<BOOTSTRAP_TOKEN>>"),
        "pqrstu67890": encoded(moto.credentials["providerAccessKeyId"]),
        "abcdef123456": encoded(moto.credentials["providerSecretAccessKey"]),
        "ami-123456": moto.ami,
        "iam-name": moto.instance_profile,
        "key-value-pair-name": moto.key_name,
        "subnet-acbd1234": moto.subnet,
        "sg-xyz12345": moto.security_group,
        "eu-east-1": moto.region,
        "YOUR_CLUSTER_NAME": cluster,
        "test-mc": its_class,
        "namespace: default": f"namespace: {namespace}",
    }
    return re.sub("|".join(placeholders), lambda found: placeholders[found[0]], text)


@pytest.fixture
def cloud(moto, monkeypatch):
    for variable, value in moto.environment.items():
        monkeypatch.setenv(variable, value)
    return moto


async def test_each_sample_makes_its_instances_and_deletes_them_again(cluster, cloud, samples):
    await run_each_sample(cluster, cloud, samples, "samples-ours")


async def test_each_sample_does_so_under_upstreams_crds_too(own_cluster, cloud, samples):
    own_cluster.kubectl("apply", "--server-side", "-f", samples / "crds")
    await run_each_sample(own_cluster, cloud, samples, "samples-theirs")


async def run_each_sample(plane, moto, samples, cluster):
    kubectl = plane.kubectl
    kubectl("create", "namespace", "aws")

    async def until_count(fleet, count):
        async def found():
            machines = await fleet.all(Machine)
            # Asking moto costs far more, so only once the answer could be the right one.
            assert [m.phase for m in machines] == ["Pending"] * count
            vms = {vm["Tags"]["Name"]: vm["InstanceId"] for vm in moto.instances(cluster)}
            tied = [m.phase for m in machines if m.spec.provider_id.endswith(f"/{vms.get(m.name)}")]
            return tied, len(machines), len(vms)

        await until_equal(found, (["Pending"] * count, count, count), within=2 * PATIENCE)

    async with Client(await load_credentials(plane.kubeconfig)) as client:
        await install_machines_crds(client)
        for namespace, its_class, steps in POOLS:
            fleet = Fleet(plane, client, namespace, None)
            recipe = filled_in(samples, moto, namespace, its_class, cluster)
            kubectl("apply", "--validate=strict", "-f-", stdin=recipe)
            async with fleet.operator(client):
                for name, count in steps:
                    manifest = samples / "manifests" / f"{name}.yaml"
                    kubectl("apply", "--validate=strict", "-f", manifest)
                    await until_count(fleet, count)
                kubectl("delete", "--wait=false", "-f", manifest)
                await until_count(fleet, 0)
                for kind in (MachineDeployment, MachineSet):
                    await until_equal(lambda fleet=fleet, kind=kind: fleet.all(kind), [])
