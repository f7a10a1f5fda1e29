"""A simulated host's bootloader files, and what a boot does to the host."""

import re
import shlex
import shutil
import uuid
from pathlib import Path

from nodesmith.sandbox.standins.host import KERNEL_RELEASE, SYSFS_SETTINGS, seed_host
from nodesmith.sandbox.standins.root import seed

BOOT_ID = "proc/sys/kernel/random/boot_id"
GRUB_CONFIG = "boot/grub/grub.cfg"
LOADER_ENTRY = "boot/loader/entries/simulated.conf"
KERNEL = f"/boot/vmlinuz-{KERNEL_RELEASE}"
OWN_ARGUMENTS = "root=/dev/vda1 ro"

_PROGRAM = "The stand-in for chroot runs a stand-in for this program.\n"


def seed_boot(host: Path) -> None:
    """Give a host a boot ID, and Debian's GRUB unless it has a bootloader."""
    seed(host, {BOOT_ID: f"{uuid.uuid4()}\n", "usr/bin/systemctl": _PROGRAM})
    if not (host / GRUB_CONFIG).exists() and not (host / LOADER_ENTRY).exists():
        entry = f"linux {KERNEL} {OWN_ARGUMENTS}\n"
        seed(host, {GRUB_CONFIG: entry, "usr/sbin/update-grub": _PROGRAM})


def use_grubby(host: Path, arguments: str = OWN_ARGUMENTS) -> None:
    """Make a host one of the Red Hat family, whose boot entry has these arguments."""
    for name in (GRUB_CONFIG, LOADER_ENTRY, "usr/sbin/update-grub", "etc/os-release"):
        (host / name).unlink(missing_ok=True)
    files = {
        "etc/os-release": 'ID="rocky"\nID_LIKE="rhel centos fedora"\n',
        "usr/sbin/grubby": _PROGRAM,
        LOADER_ENTRY: f"options {arguments}\n",
    }
    seed(host, files)


def boot_id(host: Path) -> str:
    return (host / BOOT_ID).read_text().strip()


def boot_afresh(host: Path) -> None:
    """Lose what a kernel keeps in memory, and take the command line from the bootloader."""
    for volatile in ("run", "proc/sys"):
        shutil.rmtree(host / volatile, ignore_errors=True)
    # The rest of /sys is the NICs', which reset themselves.
    for name in SYSFS_SETTINGS:
        (host / name).unlink(missing_ok=True)
    seed_host(host)
    seed_boot(host)
    (host / BOOT_ID).write_text(f"{uuid.uuid4()}\n")
    (host / "proc/cmdline").write_text(" ".join([f"BOOT_IMAGE={KERNEL}", *_arguments(host)]) + "\n")


def _arguments(host: Path) -> list[str]:
    has_entry = (host / LOADER_ENTRY).exists()
    text = (host / (LOADER_ENTRY if has_entry else GRUB_CONFIG)).read_text()
    # GRUB expands variables, and none is set. It drops quotes, and adds its own around spaces.
    expanded = re.sub(r"(?<!\\)\$\w+", "", text).replace("\\$", "$")
    words = shlex.split(expanded)[1 if has_entry else 2 :]
    return [f'"{word}"' if " " in word else word for word in words]
