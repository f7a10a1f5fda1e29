"""The settings of a physical function, the steps that change them, and the record of ours."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from msgspec.structs import replace

from nodesmith.devices.api.node import Function
from nodesmith.devices.host.binding import USERSPACE_DRIVERS
from nodesmith.kube.meta import Model

NETDEVICE = "netdevice"

# A number, or a driver: `NETDEVICE` for any of the kernel's network drivers, and "" for none.
Value = int | str


class Setting(NamedTuple):
    name: Literal["numVfs", "mtu", "driver"]
    # None for the physical function.
    vf: int | None = None

    def __str__(self) -> str:
        return self.name if self.vf is None else f"vf{self.vf}.{self.name}"


NUM_VFS = Setting("numVfs")
PF_MTU = Setting("mtu")
_HALF_WAY: Mapping[str, Value] = {"numVfs": 0, "driver": ""}


class Step(NamedTuple):
    """One change. That of `NUM_VFS` goes through 0, and so destroys the VFs that there are."""

    setting: Setting
    # An MTU is 0 where there is no interface yet.
    before: Value
    after: Value


class Change(Model):
    setting: Setting
    original: Value
    # What we may have left there: one value, or more while a step is under way.
    ours: tuple[Value, ...]


class Entry(Model):
    """What we did to one physical function."""

    # A digest of what was last asked of it, and by which policies.
    target: str = ""
    policies: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()


class Record(Model):
    version: Literal[1]
    # By PCI address.
    functions: Mapping[str, Entry] = {}


def settings_of(function: Function) -> dict[Setting, Value]:
    found: dict[Setting, Value] = {PF_MTU: function.mtu, NUM_VFS: len(function.vfs)}
    for vf in function.vfs:
        is_netdevice = vf.driver not in ("", *USERSPACE_DRIVERS)
        found[Setting("driver", vf.id)] = NETDEVICE if is_netdevice else vf.driver
        found[Setting("mtu", vf.id)] = vf.mtu
    return found


def originals(entry: Entry, found: Mapping[Setting, Value]) -> dict[Setting, Value]:
    """Return what would undo our changes, save those that somebody has changed since."""
    return {
        change.setting: change.original
        for change in entry.changes
        if found.get(change.setting) in change.ours
    }


def beginning(entry: Entry, steps: Iterable[Step]) -> Entry:
    """Return the entry to store before taking steps. It is true wherever they are cut short."""
    changes = {change.setting: change for change in entry.changes}
    for setting, before, after in steps:
        earlier = changes.get(setting)
        original = earlier.original if earlier and before in earlier.ours else before
        between = _HALF_WAY.get(setting.name, before)
        changes[setting] = Change(setting=setting, original=original, ours=(before, between, after))
    return replace(entry, changes=tuple(changes.values()))


def finished(entry: Entry, steps: Iterable[Step]) -> Entry:
    """Return the entry once the steps given to `beginning` have been taken."""
    done = {step.setting: (step.after,) for step in steps}
    changes = [
        replace(change, ours=done.get(change.setting, change.ours))
        for change in entry.changes
        if change.setting.vf is None or NUM_VFS not in done
    ]
    return replace(entry, changes=tuple(each for each in changes if each.ours != (each.original,)))
