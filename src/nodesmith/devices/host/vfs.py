"""Taking the steps of a plan for VFs, and keeping the record of them."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec

from nodesmith.devices.api.node import Function
from nodesmith.devices.host import binding
from nodesmith.devices.vfs.record import NETDEVICE, NUM_VFS, Entry, Record, Step
from nodesmith.errors import NodesmithError

# A reboot empties /run, and it undoes all that the record lists.
RECORD = "/run/nodesmith/vfs.json"
# Seconds. A NIC may reset for each change, and takes far longer over that than over a binding.
PATIENCE = 20.0
_POLL_INTERVAL = 0.01


class RecordError(NodesmithError):
    """The record cannot be understood, and has been put aside."""


def take(root: Path, function: Function, step: Step) -> None:
    """Make one change, and see that it shows. `function` is from a scan with the VFs as they are."""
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


def load_record(file: Path) -> Mapping[str, Entry]:
    try:
        return msgspec.json.decode(file.read_bytes(), type=Record).functions
    except FileNotFoundError:
        return {}
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        aside = file.replace(file.with_suffix(".unreadable"))
        raise RecordError(
            f"{RECORD} cannot be read ({error}), and is kept as {aside.name}: "
            "VFs made so far will stay when their policy goes"
        ) from error


def save_record(file: Path, functions: Mapping[str, Entry]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".new")
    draft.write_bytes(msgspec.json.encode(Record(version=1, functions=functions)))
    draft.replace(file)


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

    def is_set() -> bool:
        return {file.read_text().strip() for file in files()} == {str(mtu)}

    # A VF's interface may come well after its driver.
    _await(lambda: bool(files()), "it has no interface")
    for file in files():
        file.write_text(f"{mtu}\n")
    _await(is_set, "the driver refused it")


def _await(effect: Callable[[], bool], failure: str) -> None:
    for _ in range(round(PATIENCE / _POLL_INTERVAL)):
        if effect():
            return
        time.sleep(_POLL_INTERVAL)
    raise TimeoutError(failure)
