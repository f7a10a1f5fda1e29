import shutil
import subprocess

import pytest

from nodesmith.devices.host import binding
from nodesmith.devices.host.binding import BindingError, bind, bound_driver, restore
from nodesmith.devices.host.modules import ModuleError, load_modules
from nodesmith.sandbox.standins.kernel import simulated_kernel
from nodesmith.sandbox.standins.nics import add_nic, function_at
from tests.support.claims import NIC, VFS

VF = VFS[0]


@pytest.fixture
def kernel(tmp_path):
    add_nic(tmp_path, NIC)
    with simulated_kernel(tmp_path) as kernel:
        yield kernel


def state(kernel):
    return bound_driver(kernel.root, VF), function_at(kernel.root, VF).override


@pytest.mark.parametrize("driver", ["vfio-pci", "uio_pci_generic"])
def test_there_and_back_leaves_no_override(kernel, driver):
    bind(kernel.root, VF, driver)
    bind(kernel.root, VF, driver)
    assert state(kernel) == (driver, "")
    binding.bind_default(kernel.root, VF)
    binding.bind_default(kernel.root, VF)
    assert state(kernel) == ("iavf", "")
    kernel.settle()
    assert [write.file for write in kernel.writes] == [
        "iavf/unbind",
        f"{driver}/bind",
        f"{driver}/unbind",
        "pci/drivers_probe",
    ]


def test_a_failed_bind_puts_the_old_driver_back(kernel):
    with (
        kernel.failing("sys/bus/pci/drivers/vfio-pci/bind"),
        pytest.raises(BindingError, match="it is on iavf"),
    ):
        bind(kernel.root, VF, "vfio-pci")
    assert state(kernel) == ("iavf", "")


@pytest.mark.parametrize(
    ("address", "driver"), [(VF, "absent"), (VF, "../drivers/iavf"), (VF, ""), ("..", "iavf")]
)
def test_what_cannot_work_is_refused_before_the_unbind(kernel, address, driver):
    with pytest.raises(BindingError):
        bind(kernel.root, address, driver)
    kernel.settle()
    assert kernel.writes == []


def test_a_function_that_had_no_driver_or_is_gone_can_be_restored(kernel, monkeypatch):
    bind(kernel.root, VF, "vfio-pci")
    restore(kernel.root, VF, "")
    assert state(kernel) == ("iavf", "")
    function_at(kernel.root, VF).unbind()
    monkeypatch.setattr(binding, "PATIENCE", 0.01)
    with kernel.refusing("pci/drivers_probe"):
        restore(kernel.root, VF, "")
    assert state(kernel) == ("", "")
    restore(kernel.root, "0000:99:00.0", "iavf")


def test_only_the_roots_own_modprobe_is_run_and_only_inside_that_root(kernel, monkeypatch):
    root, commands = kernel.root, []

    def run(command, **_):
        commands.append(command)
        return subprocess.CompletedProcess(command, 1, "", "not found\n")

    monkeypatch.setattr(subprocess, "run", run)
    for name in ("tun", "vfio"):
        shutil.rmtree(root / "sys/module" / name)
    (root / "sys/class/misc/tun").mkdir(parents=True)
    load_modules(root, "tun", "vhost_net")
    with pytest.raises(ModuleError, match="no modprobe"):
        bind(root, VF, "vfio-pci")
    assert (commands, state(kernel)) == ([], ("iavf", ""))

    (root / "sbin").mkdir()
    (root / "sbin/modprobe").symlink_to("/bin/kmod")
    with pytest.raises(ModuleError, match="vfio: not found"):
        load_modules(root, "vfio")
    assert commands == [["chroot", str(root), "/sbin/modprobe", "--", "vfio"]]
