import subprocess
import sys

import pytest

from nodesmith.sandbox.standins.kernel import Write, simulated_kernel
from nodesmith.sandbox.standins.netns import NetworkNamespace
from nodesmith.sandbox.standins.nics import NO_IOMMU_SWITCH, Nic, add_nic, function_at
from tests.support.samples import samples_of
from tests.support.waiting import until_equal

PF, VF = "0000:3b:00.0", "0000:3b:02.0"
IGB = Nic(
    "0000:01:00.0",
    "eth1",
    device_id="10c9",
    vf_device_id="10ca",
    total_vfs=7,
    vfs=4,
    driver="igb",
    vf_driver="igbvf",
    numa_node=-1,
    bridge="0000:00:02.0",
    vf_offset=128,
    vf_stride=2,
)


@pytest.fixture
def kernel(tmp_path):
    with simulated_kernel(tmp_path) as kernel:
        yield kernel


def write(kernel, path, value):
    """Write under /sys/bus/pci, and return the error that Linux would have given."""
    kernel.settle()
    before = len(kernel.writes)
    (kernel.root / "sys/bus/pci" / path).write_text(f"{value}\n")
    kernel.settle()
    return "".join(each.error for each in kernel.writes[before:][:1])


def to_vfio(kernel, address=VF):
    write(kernel, f"devices/{address}/driver/unbind", address)
    write(kernel, f"devices/{address}/driver_override", "vfio-pci")
    return write(kernel, "drivers/vfio-pci/bind", address)


def names(root, directory):
    return sorted(each.name for each in (root / directory).iterdir())


def dangling(root):
    return [each for each in root.rglob("*") if each.is_symlink() and not each.exists()]


def test_the_tree_is_that_of_a_real_igb(tmp_path):
    capture = samples_of("devices").parents[1] / "captures/sysfs-igb.txt"
    add_nic(tmp_path, IGB)
    function_at(tmp_path, "0000:01:10.2").unbind()
    function_at(tmp_path, "0000:01:10.2").bind("vfio-pci")
    lines = [line for line in capture.read_text().splitlines() if line.startswith("0000:01:")]
    # Linux numbers groups and interfaces as they come, and the subsystem is QEMU.
    lines = [line for line in lines if "iommu_group" not in line and "subsys" not in line]
    lines = [line for line in lines if "/net/" not in line or "eth1" in line]

    def ours(line):
        name, sign, _ = line.split()
        path = tmp_path / "sys/bus/pci/devices" / name
        return f"{name} {sign} {path.readlink() if sign == '->' else path.read_text()[:-1]}"

    assert len(lines) > 30
    assert list(map(ours, lines)) == lines


def test_grpc_is_not_loaded_until_a_node_has_a_plugin():
    code = "import sys, nodesmith.sandbox.sandbox; sys.exit('grpc' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_ports_of_one_card_keep_their_vfs_apart():
    first, second = Nic(PF, "a"), Nic("0000:3b:00.1", "b")
    assert [first.vf_address(0), first.vf_address(63)] == [VF, "0000:3b:09.7"]
    assert second.vf_address(0) == "0000:3b:0a.0"


@pytest.mark.parametrize(
    "fields",
    [
        {"address": "../x"},
        {"interface": "a/b"},
        {"driver": ".."},
        {"bridge": "up"},
        {"vfs": 65},
        {"address": "0000:ff:1f.0"},
    ],
)
def test_an_impossible_nic_is_refused(fields):
    with pytest.raises(ValueError, match=r"NIC|do not fit"):
        Nic(**fields)


def test_a_vf_goes_to_vfio_and_back_with_all_that_its_driver_makes(kernel):
    root = kernel.root
    add_nic(root, Nic(vfs=1, rdma=True))
    vf, before = function_at(root, VF), sorted(root.rglob("*"))
    assert (root / "sys/class/infiniband_verbs/uverbs1/ibdev").read_text() == "mlx5_1\n"

    assert to_vfio(kernel) == ""
    assert vf.driver == "vfio-pci"
    assert names(root, "dev/vfio") == [vf.group, "vfio"]
    assert names(root, "sys/class/net") == ["ens1f0"]
    assert names(root, "dev/infiniband") == ["issm0", "rdma_cm", "umad0", "uverbs0"]
    assert not dangling(root)

    write(kernel, "drivers/vfio-pci/unbind", VF)
    write(kernel, f"devices/{VF}/driver_override", "")
    write(kernel, "drivers_probe", VF)
    assert vf.driver == "iavf"
    assert sorted(root.rglob("*")) == before


def test_binding_is_refused_where_linux_refuses_it(kernel):
    add_nic(kernel.root, Nic(vfs=1))
    assert write(kernel, "drivers/iavf/bind", VF) == "EBUSY"
    assert write(kernel, "drivers/i40e/unbind", VF) == "ENODEV"
    assert write(kernel, "drivers/iavf/unbind", "0000:00:00.0") == "ENODEV"
    assert write(kernel, "drivers/iavf/unbind", VF) == ""
    assert write(kernel, "drivers/vfio-pci/bind", VF) == "ENODEV"
    write(kernel, f"devices/{VF}/driver_override", "vfio-pci")
    assert write(kernel, "drivers/iavf/bind", VF) == "ENODEV"
    assert function_at(kernel.root, VF).driver == ""


def test_without_an_iommu_vfio_needs_the_unsafe_mode(kernel):
    add_nic(kernel.root, Nic(vfs=1, iommu=False))
    assert to_vfio(kernel) == "EINVAL"
    (kernel.root / NO_IOMMU_SWITCH).write_text("Y\n")
    assert write(kernel, "drivers/vfio-pci/bind", VF) == ""
    vf = function_at(kernel.root, VF)
    assert (vf.directory / "iommu_group/name").read_text() == "vfio-noiommu\n"
    assert names(kernel.root, "dev/vfio") == [f"noiommu-{vf.group}", "vfio"]


def test_the_number_of_vfs_changes_only_by_way_of_zero(kernel):
    add_nic(kernel.root, Nic(vfs=2, total_vfs=8))
    count = f"devices/{PF}/sriov_numvfs"
    errors = [write(kernel, count, value) for value in (2, 3, 9, "x")]
    assert errors == ["", "EBUSY", "ERANGE", "EINVAL"]
    assert (kernel.root / "sys/bus/pci" / count).read_text() == "2\n"
    assert [write(kernel, count, value) for value in (0, 3)] == ["", ""]
    assert names(kernel.root, "sys/class/net") == ["ens1f0", "ens1f0v0", "ens1f0v1", "ens1f0v2"]

    write(kernel, "drivers/i40e/unbind", PF)
    assert names(kernel.root, "sys/bus/pci/devices") == [PF]
    assert write(kernel, count, 1) == "ENOENT"
    assert not dangling(kernel.root)


def test_an_impossible_mtu_leaves_the_last_one(kernel):
    add_nic(kernel.root, Nic())
    mtu = f"devices/{PF}/net/ens1f0/mtu"
    assert [write(kernel, mtu, value) for value in (9000, 20000)] == ["", "EINVAL"]
    assert (kernel.root / "sys/class/net/ens1f0/mtu").read_text() == "9000\n"


async def test_it_answers_another_process(kernel):
    add_nic(kernel.root, Nic())
    count = kernel.root / "sys/bus/pci/devices" / PF / "sriov_numvfs"
    subprocess.run(["/bin/sh", "-c", 'echo 2 > "$0"', count], check=True)
    await until_equal(lambda: len(function_at(kernel.root, PF).vfs), 2)


def test_faults_last_as_long_as_their_block(kernel):
    add_nic(kernel.root, Nic(vfs=1))
    with kernel.refusing("iavf/unbind", VF):
        write(kernel, "drivers/iavf/unbind", VF)
    assert kernel.writes == [Write("iavf/unbind", VF, "EIO")]
    with kernel.failing("sys/bus/pci/drivers/iavf/unbind"), pytest.raises(IsADirectoryError):
        write(kernel, "drivers/iavf/unbind", VF)
    assert to_vfio(kernel) == ""


def test_an_interface_in_a_pod_returns_with_its_namespace_and_goes_with_its_driver(kernel):
    root = kernel.root
    add_nic(root, Nic(vfs=2))
    pod = NetworkNamespace.create(root, "pod")
    pod.take("ens1f0v0", "net1")
    pod.take("ens1f0v1", "net2")
    assert pod.interfaces() == {"net1": VF, "net2": "0000:3b:02.1"}
    assert names(function_at(root, VF).directory, "net") == []
    write(kernel, "drivers/iavf/unbind", VF)
    pod.destroy()
    assert names(root, "sys/class/net") == ["ens1f0", "ens1f0v1"]
    assert not dangling(root)
