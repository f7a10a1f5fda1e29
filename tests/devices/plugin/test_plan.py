import contextlib
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from nodesmith.devices.agent.options import AgentOptions
from nodesmith.devices.api.node import Function, VirtualFunction
from nodesmith.devices.device import Device
from nodesmith.devices.host.access import Access
from nodesmith.devices.plugin import cdi, plan
from nodesmith.devices.plugin.claim import POD_CLAIM_NAME, ResourceClaim
from nodesmith.devices.plugin.config import VfConfig
from nodesmith.devices.plugin.record import Grant
from nodesmith.errors import NodesmithError
from nodesmith.kube.meta import Key
from tests.support.claims import ATTACHED, PF, VFIO, VFS, claim_body


def vf_device(address, **fields):
    vf = VirtualFunction(id=0, address=address, driver="iavf", **fields)
    return Device(address=address, parent=PF, found=Function(address=PF, vfs=(vf,)))


DEVICES = {
    device.name: device
    for device in (Device(address=PF, found=Function(address=PF)), *map(vf_device, VFS))
}


def planned(body, *held, driver="iavf", changing=(), cannot_attach="", **options):
    claim = msgspec.convert(body, ResourceClaim)
    records = {record.uid: record for record in held}
    options = AgentOptions("n", Path("/nowhere"), **options)
    node = plan.NodeState(options, "boot", records, changing, cannot_attach)
    plan.pod_of(claim, f"uid-{claim.name}")
    networks = {Key("net", "ns"): "own", Key("net", "shared"): "shared"}
    wanted = plan.requested(claim, "n", DEVICES)
    drivers = dict.fromkeys([PF, *VFS], driver)
    return plan.plan(claim, wanted, node, drivers=drivers, networks=networks)


def claim(addresses, config=ATTACHED, **options):
    return claim_body("n", addresses, config, **options)


def results(body):
    return body["status"]["allocation"]["devices"]["results"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda c: c["metadata"].update(uid="new"), "was replaced"),
        (lambda c: c["status"].pop("allocation"), "not allocated"),
        (lambda c: c["status"]["reservedFor"].clear(), "exactly one pod, and has 0"),
        (lambda c: c["status"].update(reservedFor=c["status"]["reservedFor"] * 2), "has 2"),
        (lambda c: c["status"]["reservedFor"][0].update(resource="podgroups"), "one pod"),
        (lambda c: c["status"]["reservedFor"][0].update(uid="../x"), "one pod"),
        (lambda c: results(c)[0].update(driver="gpu.example"), "none of its devices"),
        (lambda c: results(c)[0].update(device="nope"), "offers no device n/nope"),
        (lambda c: results(c)[0].update(pool="other"), "offers no device other/"),
        (lambda c: results(c)[0].update(adminAccess=True), "cannot be shared"),
        (lambda c: results(c).append(results(c)[0]), "cannot be shared"),
    ],
)
def test_claims_that_cannot_be_prepared(spoil, message):
    body = claim(VFS[:1])
    spoil(body)
    with pytest.raises(NodesmithError, match=message):
        planned(body)


def test_a_network_is_needed_except_on_vfio_or_with_multus():
    with pytest.raises(NodesmithError, match="needs a VfConfig with netAttachDefName"):
        planned(claim(VFS[:1], {}))
    for record in (
        planned(claim(VFS[:1], VFIO)),
        planned(claim(VFS[:1], {}), driver="vfio-pci"),
        planned(claim(VFS[:1]), mode="MULTUS"),
    ):
        assert (record.grants[0].interface, record.grants[0].nad_config) == ("", "")
    assert planned(claim(VFS[:1], VFIO | ATTACHED)).grants[0].nad_config == "own"
    elsewhere = ATTACHED | {"netAttachDefNamespace": "shared"}
    assert planned(claim(VFS[:1], elsewhere)).grants[0].nad_config == "shared"


def test_only_a_claim_that_needs_cni_waits_for_the_runtime():
    assert planned(claim(VFS[:1], VFIO), cannot_attach="no NRI").grants
    with pytest.raises(NodesmithError, match="no NRI"):
        planned(claim(VFS[:1]), cannot_attach="no NRI")


def test_interfaces_take_the_lowest_index_that_is_free_in_the_pod():
    named = planned(claim(VFS[:1], ATTACHED | {"ifName": "vfnet1"}, name="a"))
    stranger = planned(claim(VFS[1:2], name="b", pod="pod-2"))
    record = planned(claim(VFS[2:]), named, stranger)
    assert [grant.interface for grant in record.grants] == ["vfnet0", "vfnet2"]


@pytest.mark.parametrize(("count", "name"), [(2, "twice"), (1, "net1"), (1, "eth0"), (1, "lo")])
def test_an_interface_name_is_used_once_in_a_pod(count, name):
    sibling = planned(claim(VFS[3:], ATTACHED | {"ifName": "net1"}, name="a"))
    with pytest.raises(NodesmithError, match=f"already has an interface {name}"):
        planned(claim(VFS[:count], ATTACHED | {"ifName": name}), sibling)


@pytest.mark.parametrize(("annotation", "kept"), [("vf", "vf"), ("../../etc", ""), ("a\n", "")])
def test_the_pods_name_for_a_claim_cannot_steer_a_mount(annotation, kept):
    body = claim(VFS[:1])
    body["metadata"]["annotations"] = {POD_CLAIM_NAME: annotation}
    assert planned(body).pod_claim_name == kept


@given(st.lists(st.tuples(st.sets(st.sampled_from([PF, *VFS]), min_size=1), st.booleans())))
def test_a_device_is_granted_exactly_when_it_and_its_kin_are_free_and_steady(calls):
    held, taken = [], set()
    for number, (wanted, is_changing) in enumerate(calls):
        body = claim(sorted(wanted), name=f"c{number}", pod=f"p{number}")
        together = taken | wanted
        is_free = not (is_changing or taken & wanted or (PF in together and len(together) > 1))
        with contextlib.nullcontext() if is_free else pytest.raises(NodesmithError):
            held.append(planned(body, *held, changing={PF} if is_changing else ()))
            taken = together


@pytest.mark.parametrize(("boot", "stale"), [("boot", []), ("", []), ("earlier", ["uid-old"])])
def test_only_a_reboot_frees_a_device_whose_claim_was_never_unprepared(boot, stale):
    old = replace(planned(claim(VFS[:1], name="old")), boot_id=boot)
    bystander = replace(planned(claim(VFS[1:2], name="other")), boot_id=boot)
    node = plan.NodeState(None, "boot", {old.uid: old, bystander.uid: bystander}, ())
    assert plan.superseded("pod-2", "uid-new", old.grants, node) == stale
    assert plan.superseded(old.pod_uid, old.uid, old.grants, node) == []


@pytest.mark.parametrize(
    ("wanted", "present", "binds"),
    [
        ("", "", False),
        ("vfio-pci", "vfio-pci", False),
        ("vfio-pci", "iavf", True),
        ("default", "iavf", False),
        *(("default", each, True) for each in ("", "vfio-pci", "uio_pci_generic", "igb_uio")),
    ],
)
def test_when_a_driver_changes(wanted, present, binds):
    assert plan.needs_binding(VfConfig(driver=wanted), present) == binds


def edits(access, **config):
    grant = Grant(
        request="vf", device=vf_device(VFS[0], rdma_capable=True), config=VfConfig(**config)
    )
    found = cdi.edits_of(grant, access)
    env = [each.removeprefix("SRIOVNETWORK_") for each in found.env]
    return env, {node.path: node.host_path for node in found.device_nodes}


def test_vfio_replaces_rdma_and_hides_that_there_is_no_iommu():
    assert edits(Access("vfio-pci", "7", is_unprotected=True), add_vhost_mount=True) == (
        ["VF_DEVICE_0000_3b_02_0=0000:3b:02.0", "0000_3b_02_0_VFIO_DEVICE=/dev/vfio/7"],
        {
            "/dev/vfio/7": "/dev/vfio/noiommu-7",
            "/dev/vfio/vfio": "/dev/vfio/vfio",
            "/dev/vhost-net": "/dev/vhost-net",
            "/dev/net/tun": "/dev/net/tun",
        },
    )


@pytest.mark.parametrize(
    ("access", "message"),
    [
        (Access("vfio-pci"), "no IOMMU group"),
        (Access("iavf"), "0 RDMA devices"),
        (Access("iavf", rdma_devices=("a", "b")), "2 RDMA devices"),
        (Access("iavf", rdma_devices=("a",)), "no node in /dev/infiniband"),
    ],
)
def test_a_device_that_a_container_could_not_use_is_an_error(access, message):
    with pytest.raises(NodesmithError, match=message):
        edits(access)
