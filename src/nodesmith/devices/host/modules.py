"""Kernel modules, loaded only by the host root's own modprobe, confined to that root."""

import os
import subprocess
from pathlib import Path

from nodesmith.errors import NodesmithError

TIMEOUT = 30.0

_PATH = ("usr/sbin", "sbin", "usr/bin", "bin", "run/current-system/sw/bin")
# These two may be built in without any trace in /sys/module.
_MISC_DEVICES = {"tun": "sys/class/misc/tun", "vhost_net": "sys/class/misc/vhost-net"}


class ModuleError(NodesmithError):
    """A kernel module is missing."""


def load_modules(root: Path, *names: str) -> None:
    for name in names:
        if not _is_present(root, name):
            _modprobe(root, name)


def _is_present(root: Path, name: str) -> bool:
    """Whether it is loaded or built in. If this misses a built-in one, modprobe succeeds."""
    signs = (f"sys/module/{name}", _MISC_DEVICES.get(name))
    return any(sign and (root / sign).exists() for sign in signs)


def _modprobe(root: Path, name: str) -> None:
    # A link is not followed here, where an absolute one would lead out of the root.
    found = [folder for folder in _PATH if os.path.lexists(root / folder / "modprobe")]
    if not found:
        raise ModuleError(f"the module {name} is not loaded, and the node has no modprobe")
    command = ["chroot", str(root.absolute()), f"/{found[0]}/modprobe", "--", name]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=TIMEOUT, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ModuleError(f"cannot load the module {name}: {error}") from error
    if done.returncode:
        raise ModuleError(f"cannot load the module {name}: {done.stderr.strip()}")
