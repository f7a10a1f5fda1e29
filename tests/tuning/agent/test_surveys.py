"""Drift of interrupts, services and network devices, in a directory that stands for a host."""

import shutil

import pytest

from nodesmith.tuning.agent.conditions import after_load
from nodesmith.tuning.agent.surveys.patrol import Patrol, surveys_of
from nodesmith.tuning.resolver.resolve import resolve
from tests.tuning.agent.rig import tuning

ETH0, ETH1, VETH = (f"sys/class/net/{name}" for name in ("eth0", "eth1", "veth0"))
NIC, DISK, DEFAULT = (f"proc/irq/{n}smp_affinity" for n in ("24/", "25/", "default_"))
ISOLATED = "[scheduler]\nisolated_cores=2-3\n"
QUEUES = "[net]\nchannels=combined 2\n"
STALLD = "[service]\nservice.stalld=start,enable\nservice.gone=start\nservice.a@.service=stop"
IRQS = ("IRQ affinities",)


def units(runs, at_boot="enabled"):
    absent = "ActiveState=inactive\nUnitFileState="
    return {"units": f"ActiveState={runs}\nUnitFileState={at_boot}\n\n{absent}"}


def write(root, files):
    """None removes a directory."""
    for path, text in files.items():
        if text is None:
            shutil.rmtree(root / path)
        else:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(f"{text}\n")


def furnish(root):
    (root / "sys/class/net").mkdir(parents=True)
    for index, (name, bus) in enumerate(
        {"eth0": "pci0", "eth1": "pci1", "veth0": "virtual"}.items()
    ):
        files = {"operstate": "up", "ifindex": index, "uevent": f"INTERFACE={name}", "mtu": 9000}
        files |= {"tx_queue_len": 1000, "queues/rx-0/a": "", "queues/rx-1/a": ""}
        write(root / f"sys/devices/{bus}/net/{name}", files)
        (root / "sys/class/net" / name).symlink_to(f"../../devices/{bus}/net/{name}")
    # The disk's interrupt is a managed one, which TuneD could not move.
    irqs = {NIC: "0,00000003", "proc/irq/24/eth0/a": "", DISK: "4", "proc/irq/25/nvme0q1/a": ""}
    write(root, irqs | {DEFAULT: "3", "run/udev/data/n1": "I:1\nE:ID_VENDOR_ID=0x8086"})


def more_queues(*devices):
    return {f"{device}/queues/rx-2/a": "" for device in devices}


@pytest.fixture
def patrol_after(tmp_path):
    furnish(tmp_path)
    write(tmp_path, units("active") | {"systemctl": "#!/bin/sh\ncat units"})
    (tmp_path / "systemctl").chmod(0o700)

    def make(text):
        resolution = resolve("mine", {"mine": text}, None, None)
        return Patrol(surveys_of(tmp_path, resolution, tmp_path / "systemctl"))

    return make


@pytest.mark.parametrize(
    ("text", "change", "expected"),
    [
        (ISOLATED, {NIC: "6"}, IRQS),
        (ISOLATED, {NIC: "1", DISK: "8"}, ()),
        (ISOLATED, {"proc/irq/24/eth0": None, "proc/irq/24/nvme1q1/a": "", NIC: "8"}, ()),
        (ISOLATED, {"proc/irq/24": None, "proc/irq/26/a/a": "", "proc/irq/26/smp_affinity": 8}, ()),
        (ISOLATED, {DEFAULT: "f"}, ("the default IRQ affinity",)),
        (f"{ISOLATED}default_irq_smp_affinity=0,1", {DEFAULT: "1"}, ("the default IRQ affinity",)),
        (f"{ISOLATED}default_irq_smp_affinity=ignore", {DEFAULT: "f"}, ()),
        (f"{ISOLATED}irq_process=false", {NIC: "f", DEFAULT: "f"}, ()),
        (f"{ISOLATED}uname_regex=x86", {NIC: "f"}, ()),
        ("[scheduler]\nisolated_cores=${f:exec:a}", {NIC: "f"}, ()),
        ("[irq]\naffinity=0-1", {NIC: "1"}, IRQS),
        ("[irq]\naffinity=0-1\nmode=intersect", {NIC: "1"}, ()),
        ("[irq]\naffinity=0-1\nmode=intersect", {NIC: "5"}, IRQS),
        ("[irq]\naffinity=0-1\ndevices=!irq24", {NIC: "5"}, ()),
        (STALLD, units("failed"), ("service.stalld=start",)),
        (STALLD, units("active", "disabled"), ("service.stalld=enable",)),
        (STALLD, units("activating", "static"), ()),
        (STALLD, {"systemctl": "#!/bin/sh\nexit 1"}, ()),
        ("[service]\nservice.stalld=start,stop\nservice.gone=stop", units("failed"), ()),
        (QUEUES, more_queues(ETH0, VETH), ("channels of eth0",)),
        (QUEUES, more_queues(ETH0) | {f"{ETH0}/operstate": "down"}, ()),
        (QUEUES, {f"{ETH0}/queues/tx-9/a": "", "sys/devices/pci1": None}, ()),
        ("[net]\nchannels=combined 64", more_queues(ETH0), ()),
        (f"{QUEUES}devices=eth*, !eth0", more_queues(ETH0, ETH1), ("channels of eth1",)),
        (
            QUEUES + r"devices_udev_regex=^ID_VENDOR_ID=0x8086[\s\S]*^INTERFACE=eth",
            more_queues(ETH0, ETH1),
            ("channels of eth1",),
        ),
        (f"{QUEUES}devices_udev_regex=^INTERFACE=(?!eth0)", more_queues(ETH0), ()),
        (f"[first]\ntype=net\ndevices=eth0\n{QUEUES}", more_queues(ETH0), ()),
        (
            "[net]\nmtu=9000\ntxqueuelen=1000",
            {f"{ETH0}/mtu": 1500, f"{ETH1}/tx_queue_len": 1},
            ("mtu of eth0", "txqueuelen of eth1"),
        ),
    ],
)
def test_what_is_drift(patrol_after, tmp_path, text, change, expected):
    patrol = patrol_after(text)
    write(tmp_path, change)
    assert [patrol.check(), patrol.check()] == [(), expected]


async def test_drift_is_reported_while_it_lasts_and_degrades_nothing(node, new_tuner):
    furnish(node.host)
    tuner = await new_tuner()
    await tuner.apply(tuning(ISOLATED))
    write(node.host, {NIC: "f"})
    await tuner.verify()
    await tuner.verify()
    _, degraded, drifted = after_load(tuner.load, tuner.findings)
    assert (degraded.status, drifted.status, drifted.reason) == ("False", "True", "Changed")
    assert "IRQ affinities" in drifted.message
    assert node.read(NIC) == "f"
    write(node.host, {NIC: "1"})
    await tuner.verify()
    assert len(after_load(tuner.load, tuner.findings)) == 2
