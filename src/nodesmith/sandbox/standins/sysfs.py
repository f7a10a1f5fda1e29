"""Files and links as the kernel shows them: whole, ending in a newline, and relative."""

import os
from collections.abc import Mapping
from pathlib import Path

DEVICES = "sys/bus/pci/devices"
DRIVERS = "sys/bus/pci/drivers"
INTERFACES = "sys/class/net"


def show(directory: Path, values: Mapping[str, object]) -> None:
    """Write attributes of something that nobody can see yet."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, value in values.items():
        (directory / name).write_text(f"{value}\n")


def replace(path: Path, value: object) -> None:
    """Change an attribute in one step, and in a way that does not count as a write to it."""
    draft = path.with_name(f".{path.name}")
    draft.write_text(f"{value}\n")
    draft.replace(path)


def link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def linked_name(path: Path) -> str:
    """Return the last part of a link's target, or "" if there is no link."""
    try:
        return path.readlink().name
    except FileNotFoundError:
        return ""
