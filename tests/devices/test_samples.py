"""dra-driver-sriov's own manifests, and a sysfs tree from a real kernel."""

import os

import pytest

from nodesmith.devices.api import DEFINITIONS
from nodesmith.devices.api.policy import DRIVER, DeviceAttributes, SriovResourcePolicy
from nodesmith.devices.daemonset import device_class
from nodesmith.devices.discovery import scan
from nodesmith.devices.settings import DEFAULT_NAMESPACE
from nodesmith.devices.validation import validity
from nodesmith.fleet.areas import select_areas
from nodesmith.install.installer import install
from nodesmith.install.options import InstallOptions
from nodesmith.kube.client import Client
from nodesmith.kube.core import Node
from nodesmith.kube.crd import fields_of
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.manifests import read_manifests
from nodesmith.kube.snapshot import Snapshot
from nodesmith.sandbox.standins.nics import Nic, add_nic
from tests.support.builders import node_body
from tests.support.devices import Publishing
from tests.support.samples import samples_of
from tests.support.waiting import until_equal


@pytest.fixture
def samples():
    return samples_of("devices")


def test_the_tree_of_a_real_kernel_is_read(samples, tmp_path):
    bus = tmp_path / "sys/bus/pci/devices"
    bus.mkdir(parents=True)
    lines = (samples.parents[1] / "captures/sysfs-igb.txt").read_text().splitlines()
    for name, sign, value in sorted(map(str.split, lines), key=lambda line: "/" in line[0]):
        path = bus / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if sign == "=":
            path.write_text(f"{value}\n")
        else:
            path.symlink_to(value)
            os.makedirs(path.resolve(), exist_ok=True)  # noqa: PTH103
    virtio, igb = scan(tmp_path)
    assert (virtio.address, virtio.vendor, virtio.driver) == ("0000:00:01.0", "1af4", "virtio-pci")
    assert (virtio.pcie_root, virtio.total_vfs, virtio.vfs) == ("pci0000:00", 0, ())
    assert (igb.address, igb.vendor, igb.device_id) == ("0000:01:00.0", "8086", "10c9")
    assert (igb.driver, igb.interface, igb.link_type) == ("igb", "eth1", "ethernet")
    assert (igb.numa_node, igb.pcie_root, igb.total_vfs) == (-1, "pci0000:00", 7)
    assert (igb.has_iommu, igb.rdma_capable, igb.withheld) == (True, False, "")
    assert [(vf.id, vf.address, vf.device_id, vf.driver) for vf in igb.vfs] == [
        (0, "0000:01:10.0", "10ca", "igbvf"),
        (1, "0000:01:10.2", "10ca", "vfio-pci"),
        (2, "0000:01:10.4", "10ca", "igbvf"),
        (3, "0000:01:10.6", "10ca", "igbvf"),
    ]


def test_our_crds_and_class_hold_all_that_upstreams_do(samples):
    def fields(crd):
        schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        return {(path, field.get("type")) for path, field, _ in fields_of(schema)}

    ours = {str(each.kind.resource): each.manifest() for each in DEFINITIONS}
    for theirs in read_manifests(sorted(samples.glob(f"crds/{DRIVER}_*"))):
        assert fields(theirs.body) <= fields(ours[theirs.body["metadata"]["name"]])
    [default] = read_manifests([samples / "manifests/default-deviceclass.yaml"])
    assert default.body == device_class()


def test_no_sample_is_reported_as_invalid(samples):
    view = Snapshot(read_manifests([samples / "manifests"]))
    subjects = [*view.list(SriovResourcePolicy), *view.list(DeviceAttributes)]
    assert {validity(each, view, DEFAULT_NAMESPACE).message for each in subjects} == {""}


@pytest.mark.parametrize("crds", ["ours", "upstream's"])
async def test_every_sample_applies_unchanged_and_is_published(
    samples, own_cluster, tmp_path, crds
):
    if crds != "ours":
        own_cluster.kubectl("apply", "-f", samples / "crds")
    async with Client(await load_credentials(own_cluster.kubeconfig)) as client:
        await install(client, InstallOptions(areas=select_areas(["devices"])))
        # Some samples give one name to different templates, which cannot be changed.
        own_cluster.kubectl("apply", "--validate=strict", "--force", "-f", samples / "manifests")
        rig = Publishing(client, DEFAULT_NAMESPACE, tmp_path)
        await client.create(Node, node_body(rig.node))
        add_nic(tmp_path, Nic("0000:29:00.0", "eth0", vfs=1))
        add_nic(tmp_path, Nic("0000:08:00.0", "eth1", vfs=1))
        async with rig.agent():
            await until_equal(rig.names, ["0000-08-02-0", "0000-29-00-0"])
            whole = (await rig.published())["0000-29-00-0"]
        assert whole["k8s.cni.cncf.io/resourceName"].string == "openshift.io/host-device-net"
