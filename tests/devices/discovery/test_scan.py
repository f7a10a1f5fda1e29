import os
import shutil

import pytest

from nodesmith.devices.api.node import Function, VirtualFunction
from nodesmith.devices.discovery import scan
from nodesmith.sandbox.standins.nics import (
    Nic,
    add_address,
    add_default_route,
    add_nic,
    enslave,
    function_at,
)
from nodesmith.sandbox.standins.sysfs import link, show

NIC = Nic(vfs=2)
PF, VF = NIC.interface, NIC.vf_interface(0)


@pytest.fixture
def root(tmp_path):
    add_nic(tmp_path, NIC)
    return tmp_path


def home(root, address=NIC.address):
    return function_at(root, address).directory


def stack_on(root, lower, upper):
    """Make a VLAN whose name does not tell its parent."""
    device = root / "sys/devices/virtual/net" / upper
    show(device, {"type": 1})
    link(root / "sys/class/net" / upper, device)
    link((root / "sys/class/net" / lower).resolve() / f"upper_{upper}", device)


def test_a_nic_and_its_vfs_are_read(root):
    vf = {"device_id": "154c", "driver": "iavf", "mtu": 1500}
    assert scan(root) == (
        Function(
            address="0000:3b:00.0",
            vendor="8086",
            device_id="158b",
            driver="i40e",
            interface="ens1f0",
            link_type="ethernet",
            mtu=1500,
            numa_node=0,
            pcie_root="pci0000:3a",
            has_iommu=True,
            total_vfs=64,
            vfs=(
                VirtualFunction(id=0, address="0000:3b:02.0", **vf),
                VirtualFunction(id=1, address="0000:3b:02.1", **vf),
            ),
        ),
    )


def test_vfs_are_in_the_order_of_their_numbers_and_each_has_its_own_rdma(tmp_path):
    nic = Nic(vfs=12, rdma=True, link_type="infiniband")
    add_nic(tmp_path, nic)
    function_at(tmp_path, nic.vf_address(10)).unbind()
    [found] = scan(tmp_path)
    assert (found.link_type, found.rdma_capable) == ("infiniband", True)
    assert [vf.id for vf in found.vfs] == list(range(12))
    assert [(vf.id, vf.driver, vf.mtu) for vf in found.vfs if not vf.rdma_capable] == [(10, "", 0)]


def test_only_network_functions_count(root):
    show(home(root), {"class": "0x010802"})
    assert scan(root) == ()


def test_what_is_unknown_is_not_made_up(root):
    show(home(root), {"numa_node": "?"})
    show(home(root) / "net" / PF, {"type": 772})
    (root / "sys/devices/pci0000:3a").rename(root / "sys/devices/platform")
    entry = root / "sys/bus/pci/devices" / NIC.address
    target = str(entry.readlink()).replace("pci0000:3a", "platform")
    entry.unlink()
    entry.symlink_to(target)
    [found] = scan(root)
    assert (found.numa_node, found.link_type, found.pcie_root) == (-1, "unknown", "")


def test_the_uplink_is_told_from_the_representors(root):
    net = home(root) / "net"
    show(net / "a-representor", {"phys_switch_id": "ab", "phys_port_name": "pf0vf0"})
    (net / "b-refuses-reads/phys_switch_id").mkdir(parents=True)
    assert scan(root)[0].interface == "a-representor"
    show(net / PF, {"phys_switch_id": "ab", "phys_port_name": "p0"})
    assert scan(root)[0].interface == PF


def test_a_name_that_is_not_text_can_still_be_published(root):
    net = home(root) / "net"
    (net / PF).rename(net / os.fsdecode(b"eth\xff"))
    assert scan(root)[0].interface == "eth\ufffd"


def test_a_vf_that_is_going_is_left_out(root):
    shutil.rmtree(home(root, NIC.vf_address(0)))
    assert [vf.id for vf in scan(root)[0].vfs] == [1]


def test_a_host_that_cannot_be_read_is_not_an_empty_one(root, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    with pytest.raises(OSError, match="no sysfs"):
        scan(other)
    (other / "sys/kernel").mkdir(parents=True)
    assert scan(other) == ()
    (vendor := home(root) / "vendor").unlink()
    vendor.mkdir()
    with pytest.raises(IsADirectoryError):
        scan(root)


def bond(root, name):
    enslave(root, name, "bond0", "bonding")


def vlan(root, name):
    stack_on(root, name, "storage")


def bridge(master):
    return lambda root, name: enslave(root, name, master, "bridge")


def switch(kind):
    return lambda root, name: enslave(root, name, "ovs-system" if kind == "x" else "sw0", kind)


def route(on="{}", **options):
    return lambda root, name: add_default_route(root, on.format(name), **options)


def address(cidr, on="{}"):
    return lambda root, name: add_address(root, on.format(name), cidr)


def bridged(lower):
    return lambda root, _: enslave(root, lower, "br0")


# What the host does with an interface, why it is then withheld, and whether a VF is too.
USES = {
    "default route": ([route()], "default route is on {}", True),
    "IPv6 default route": ([route(ipv6=True)], "default route is on {}", True),
    "route on a VLAN": ([route("{}.100")], "default route is on {}.100", True),
    "route on an alias": ([route("{}:1")], "default route is on {}:1", True),
    "route on a bond's VLAN": ([bond, route("bond0.7")], "default route is on bond0.7", True),
    "route on a named VLAN": ([vlan, route("storage")], "default route is on storage", True),
    "bridge": ([bridge("br0")], "bridge br0", True),
    "bond in a bridge": ([bond, bridged("bond0")], "bridge br0", True),
    "VLAN in a bridge": ([vlan, bridged("storage")], "bridge br0", True),
    "ovs-system": ([switch("x")], "bridge ovs-system", True),
    "Open vSwitch": ([switch("openvswitch")], "bridge sw0", True),
    "IPv4 address": ([address("192.0.2.7/24")], "address or a route on {}", False),
    "IPv6 address": ([address("2001:db8::7/64")], "address or a route on {}", False),
    "address on a bond": ([bond, address("192.0.2.7/24", "bond0")], "route on bond0", False),
    "idle bond": ([bond], "", False),
    "link-local": ([address("169.254.0.7/16"), address("fe80::7/64")], "", False),
    "route on a longer name": ([route("{}1")], "", False),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("name", [PF, VF])
def test_what_the_host_uses_is_withheld(root, name, use):
    steps, reason, counts_for_vfs = USES[use]
    for step in steps:
        step(root, name)
    [found] = scan(root)
    reasons = {PF: found.withheld, VF: found.vfs[0].withheld, "other": found.vfs[1].withheld}
    if reason and name == VF:
        assert reasons.pop(PF).startswith("the host may need its VF 0: ")
    actual = reasons.pop(name)
    if reason and (name == PF or counts_for_vfs):
        assert actual.endswith(reason.format(name))
    else:
        assert actual == ""
    assert set(reasons.values()) == {""}


def test_a_virtio_nic_is_guarded_too(root):
    (home(root) / "virtio0").mkdir()
    (home(root) / "net").rename(home(root) / "virtio0/net")
    add_default_route(root, PF)
    [found] = scan(root)
    assert (found.interface, found.withheld) == (PF, f"the host's default route is on {PF}")


@pytest.mark.parametrize("table", ["route", "ipv6_route", "if_inet6"])
def test_a_check_that_fails_withholds_and_an_absent_file_does_not(root, table):
    path = root / "proc/net" / table
    path.unlink()
    assert scan(root)[0].withheld == ""
    path.write_text("garbled\n")
    assert scan(root)[0].withheld.startswith("cannot tell")
    path.unlink()
    path.mkdir()
    [found] = scan(root)
    assert str(path) in found.withheld
    assert [vf.withheld for vf in found.vfs] == ["", ""]


def test_a_loop_of_masters_ends(root):
    bond(root, PF)
    enslave(root, "bond0", "bond1", "bonding")
    enslave(root, "bond1", "bond0", "bonding")
    assert "more than 16 masters" in scan(root)[0].withheld
