"""Whether interrupts are on the CPUs that `[scheduler]` and `[irq]` give them."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from nodesmith.tuning.agent.kernel_files import read_value
from nodesmith.tuning.agent.surveys.survey import Item, names_device, sections_of, value_of
from nodesmith.tuning.resolver.budget import Budget, ExhaustedError
from nodesmith.tuning.resolver.cpulists import unpack
from nodesmith.tuning.resolver.result import Instance, Resolution, UnknowableError

_DEFAULT = "DEFAULT"
_TRUE = ("1", "y", "yes", "t", "true")

# Takes an interrupt's CPUs, as a mask.
_Test = Callable[[int], bool]


class Interrupts:
    def __init__(self, root: Path, resolution: Resolution) -> None:
        self._directory = root / "proc/irq"
        pins = [(section, _pinned(section)) for section in sections_of(resolution, "irq")]
        schedulers = list(sections_of(resolution, "scheduler"))
        self._tests: dict[str, _Test] = {}
        bans = [_kept_off(section) for section in schedulers]
        for device in self._devices() if pins or schedulers else ():
            pin = next((test for section, test in pins if names_device(section, device)), None)
            ban = next((tests[device == _DEFAULT] for tests in bans if tests), None)
            if test := pin or ban:
                self._tests[device] = test

    def __call__(self) -> dict[Item, bool]:
        verdicts = {}
        for device, test in self._tests.items():
            with suppress(OSError, ValueError):
                if found := self._read(device):
                    verdicts[found[0]] = test(int(found[1].replace(",", ""), 16))
        return verdicts

    def _devices(self) -> Iterator[str]:
        yield _DEFAULT
        yield from (f"irq{path.name}" for path in self._directory.glob("[0-9]*"))

    def _read(self, device: str) -> tuple[Item, str] | None:
        if device == _DEFAULT:
            mask = read_value(self._directory / "default_smp_affinity")
            return (Item("the default IRQ affinity"), mask) if mask else None
        directory = self._directory / device.removeprefix("irq")
        mask = read_value(directory / "smp_affinity")
        # The kernel reuses numbers. Under other handlers it is another interrupt, maybe a managed
        # one, which nobody can move.
        with os.scandir(directory) as entries:
            handlers = ",".join(sorted(entry.name for entry in entries if entry.is_dir()))
        # One name for all, or irqbalance would change the Profile's message at every check.
        item = Item("IRQ affinities", f"{directory.name} ({handlers})")
        return (item, mask) if mask and handlers else None


def _pinned(section: Instance) -> _Test | None:
    cpus, mode = _mask(value_of(section, "affinity")), value_of(section, "mode", "set")
    if not cpus or mode is None or section.devices_udev_regex:
        return None
    return partial(_avoids, ~cpus) if mode == "intersect" else cpus.__eq__


def _kept_off(section: Instance) -> tuple[_Test, _Test | None] | None:
    """Return the tests of each interrupt and of the default, unless the section moves none."""
    isolated = _mask(value_of(section, "isolated_cores"))
    if not isolated or (value_of(section, "irq_process", "true") or "").lower() not in _TRUE:
        return None
    each = partial(_avoids, isolated)
    default = value_of(section, "default_irq_smp_affinity", "calc")
    if default == "calc":
        return each, each
    return each, cpus.__eq__ if (cpus := _mask(default)) else None


def _avoids(banned: int, mask: int) -> bool:
    return not mask & banned


def _mask(cpus: str | None) -> int:
    try:
        return sum(1 << cpu for cpu in unpack(cpus or "", Budget()))
    except (UnknowableError, ExhaustedError):
        return 0
