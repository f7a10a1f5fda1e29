"""Whether network devices have the queues and MTU that `[net]` gives them.

It reads sysfs, where ethtool would take a process and the kernel's network lock for each device.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nodesmith.tuning.agent.kernel_files import read_value
from nodesmith.tuning.agent.surveys.survey import Item, names_device, sections_of, value_of
from nodesmith.tuning.resolver.budget import Budget, ExhaustedError
from nodesmith.tuning.resolver.patterns import search
from nodesmith.tuning.resolver.result import Instance, Resolution, UnknowableError

_CHANNELS = "channels"
_FILES = {"mtu": "mtu", "txqueuelen": "tx_queue_len"}
_RECEIVING = re.compile(r"\b(combined|rx)[\s:]+(\d{1,9})\b")


class Network:
    def __init__(self, root: Path, resolution: Resolution) -> None:
        self._root = root
        self._asked: dict[Path, dict[str, str]] = {}
        sections = list(sections_of(resolution, "net"))
        for device in sorted(root.glob("sys/class/net/*")) if sections else ():
            with suppress(OSError, UnknowableError, ExhaustedError):
                if section := self._section_for(device, sections):
                    self._asked[device] = dict(_asked_by(section))

    def __call__(self) -> dict[Item, bool]:
        verdicts = {}
        for device, asked in self._asked.items():
            for key, value in asked.items():
                if (
                    real := _queues(device)
                    if key == _CHANNELS
                    else read_value(device / _FILES[key])
                ):
                    verdicts[Item(f"{key} of {device.name}")] = real == value
        return verdicts

    def _section_for(self, device: Path, sections: list[Instance]) -> Instance | None:
        if "/virtual/" in str(device.readlink()):  # TuneD leaves those alone.
            return None
        for section in sections:
            pattern = section.devices_udev_regex
            if pattern is None and names_device(section, device.name):
                return section
            if pattern is not None and search(pattern, self._properties(device), Budget()):
                return section
        return None

    def _properties(self, device: Path) -> str:
        """As TuneD has them from udev: the kernel's own, and those in udev's database."""
        path = "/" + str(device.readlink()).lstrip("./")
        lines = ["SUBSYSTEM=net", f"DEVPATH={path}", *_lines(device / "uevent")]
        with suppress(FileNotFoundError):
            stored = _lines(self._root / f"run/udev/data/n{read_value(device / 'ifindex')}")
            lines += (line[2:] for line in stored if line.startswith("E:"))
        return "".join(f"{line}\n" for line in sorted(lines, key=lambda line: line.split("=")))


def _asked_by(section: Instance) -> Iterator[tuple[str, str]]:
    yield from ((key, value) for key in _FILES if (value := value_of(section, key)))
    if counts := dict(_RECEIVING.findall(value_of(section, _CHANNELS) or "")):
        yield _CHANNELS, str(sum(map(int, counts.values())))


def _queues(device: Path) -> str | None:
    """Count those that receive: traffic classes and XDP add others without a change of channels."""
    # Some drivers settle their number only when the device is opened.
    if read_value(device / "operstate") != "up":
        return None
    with suppress(OSError):
        return str(sum(queue.name.startswith("rx-") for queue in (device / "queues").iterdir()))
    return None


def _lines(file: Path) -> list[str]:
    return file.read_text(encoding="utf-8", errors="replace").splitlines()
