"""Taking the steps of a plan for VFs, and keeping the record of them."""

import errno
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nodesmith.devices.api.node import Function, VirtualFunction
from nodesmith.devices.device import Device
from nodesmith.devices.discovery import scan
from nodesmith.devices.discovery.functions import IFF_UP
from nodesmith.devices.discovery.guard import Guard
from nodesmith.devices.discovery.kernel import Kernel
from nodesmith.devices.host import binding
from nodesmith.devices.vfs.plan import Plan, steps_for_new_vfs
from nodesmith.devices.vfs.record import (
    NETDEVICE,
    NUM_VFS,
    Entry,
    Record,
    Step,
    beginning,
    finished,
)
from nodesmith.errors import NodesmithError
from nodesmith.kube.json_text import decode_json
from nodesmith.runtime.disk import write_whole

# A reboot empties /run, and it undoes all that the record lists.
RECORD = "/run/nodesmith/vfs.json"
# Seconds. A NIC may reset for each change, and takes far longer over that than over a binding.
PATIENCE = 20.0
_POLL_INTERVAL = 0.01


def survey(root: Path) -> tuple[Function, ...]:
    """Scan, and count a VF as the host's if it has an address, which alone keeps none from pods."""
    guard = Guard(root, Kernel(root))

    def judged(vf: VirtualFunction) -> VirtualFunction:
        interfaces = list(map(str, binding.function_path(root, vf.address).glob("net/*")))
        return replace(vf, withheld=guard.objection(interfaces, whole=True))

    return tuple(replace(each, vfs=tuple(map(judged, each.vfs))) for each in scan(root))


class Workshop:
    """Changes a host's VFs, and never without first recording what it is about to do."""

    def __init__(self, root: Path, file: Path) -> None:
        self.record: Mapping[str, Entry] = {}
        self._root = root
        self._file = file

    def load(self) -> str:
        """Read the record. Say what was wrong with it, if it had to be put aside."""
        try:
            self.record = decode_json(self._file.read_bytes(), Record).functions
        except FileNotFoundError:
            pass
        except msgspec.DecodeError as error:
            aside = self._file.replace(self._file.with_suffix(".unreadable"))
            return (
                f"{RECORD} cannot be read ({error}), and is kept as {aside.name}: "
                "VFs made so far will stay when their policy goes"
            )
        return ""

    def lacks(self, plan: Plan) -> bool:
        return plan.entry != self.record.get(plan.function.address, Entry())

    def note(self, address: str, entry: Entry) -> None:
        entries = {**self.record, address: entry}
        self._store({key: each for key, each in entries.items() if each != Entry()})

    def obstacle(self) -> str:
        """Say why no change could be recorded now, and so none be made."""
        try:
            self._store(self.record)
        except OSError as error:
            return f"cannot write {RECORD}: {error.strerror or error}"
        return ""

    def _store(self, record: Mapping[str, Entry]) -> None:
        content = msgspec.json.encode(Record(version=1, functions=record))
        write_whole(self._file, [content], mode=0o644, durable=False)
        self.record = record

    def carry_out(self, plan: Plan) -> None:
        function = plan.function
        own = [step for step in plan.steps if step.setting.vf is None]
        of_vfs = [step for step in plan.steps if step.setting.vf is not None]
        makes_vfs = any(step.setting == NUM_VFS for step in own)
        if makes_vfs and plan.wanted and function.is_down:
            _bring_up(self._root, function)
        entry = self._take_all(function, plan.entry, own)
        if makes_vfs:
            found = (each for each in scan(self._root) if each.address == function.address)
            function = next(found, replace(function, vfs=()))
            of_vfs = steps_for_new_vfs(plan, function)
        self._take_all(function, entry, of_vfs)

    def _take_all(self, function: Function, entry: Entry, steps: Sequence[Step]) -> Entry:
        if steps:
            entry = beginning(entry, steps)
            self.note(function.address, entry)
            for step in steps:
                _take(self._root, function, step)
            entry = finished(entry, steps)
            self.note(function.address, entry)
        return entry


def restore_mtu(root: Path, device: Device) -> None:
    """Give back the MTU that went with the interface of its last driver, or raise OSError."""
    if device.mtu:
        interface = "" if device.parent else device.found.interface
        _set_mtu(binding.function_path(root, device.address), interface, device.mtu)


def _take(root: Path, function: Function, step: Step) -> None:
    addresses = {None: function.address} | {vf.id: vf.address for vf in function.vfs}
    address = addresses.get(step.setting.vf)
    try:
        if address is None:
            raise FileNotFoundError("there is no such VF")
        directory = binding.function_path(root, address)
        if step.setting == NUM_VFS:
            _set_count(directory, int(step.after))
        elif step.setting.name == "mtu":
            _set_mtu(directory, function.interface if step.setting.vf is None else "", step.after)
        elif step.after == NETDEVICE:
            binding.bind_default(root, address)
        else:
            binding.bind(root, address, str(step.after))
    except OSError as error:
        cause = error.strerror or error
        raise NodesmithError(f"cannot set {step.setting} to {step.after}: {cause}") from error


def _bring_up(root: Path, function: Function) -> None:
    """VFs have no link without it. It is not recorded, since undoing it could cut the host off."""
    interface = binding.function_path(root, function.address) / "net" / function.interface
    flags = interface / "flags"
    try:
        flags.write_text(f"{int(flags.read_text(), 16) | IFF_UP:#x}\n")
        _await(lambda: bool(int(flags.read_text(), 16) & IFF_UP), "the driver refused it")
    except OSError as error:
        raise NodesmithError(f"cannot bring its link up: {error.strerror or error}") from error


def _set_count(directory: Path, count: int) -> None:
    def present() -> int:
        return sum(entry.name.startswith("virtfn") for entry in directory.iterdir())

    # Linux changes the number only from or to 0.
    if present():
        (directory / "sriov_numvfs").write_text("0\n")
        _await(lambda: not present(), "the driver kept its VFs")
    if count:
        (directory / "sriov_numvfs").write_text(f"{count}\n")
        _await(lambda: present() == count, "the driver did not make them")


def _set_mtu(directory: Path, interface: str, mtu: object) -> None:
    def files() -> list[Path]:
        return [each / "mtu" for each in directory.glob("net/*") if interface in ("", each.name)]

    def write() -> bool:
        return bool([file.write_text(f"{mtu}\n") for file in files()])

    def is_set() -> bool:
        return {file.read_text().strip() for file in files()} == {str(mtu)}

    # A VF's interface may come well after its driver.
    _await(lambda: is_set() or write(), "it has no interface")
    _await(is_set, "the driver refused it")


def _await(effect: Callable[[], bool], failure: str) -> None:
    for _ in range(round(PATIENCE / _POLL_INTERVAL)):
        try:
            if effect():
                return
        except OSError as error:
            # udev renames a new interface, at any moment.
            if error.errno not in (errno.ENOENT, errno.ENODEV):
                raise
        time.sleep(_POLL_INTERVAL)
    raise TimeoutError(failure)
