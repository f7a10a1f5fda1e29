"""Enough of a Debian server for the SCAP Security Guide to give real verdicts on it.

It is Debian 11, the one release that every packaged version of the guide has content for.
"""

import os
from pathlib import Path

from nodesmith.sandbox.standins.root import seed

CONTENT_FILE = "ssg-debian11-ds.xml"
SSHD_CONFIG = "etc/ssh/sshd_config"

_ARCHITECTURE = "arm64" if os.uname().machine == "aarch64" else "amd64"
# The guide takes a root without linux-base for a container, to which most rules do not apply.
_PACKAGES = {
    "auditd": "1:3.0-2",
    "cron": "3.0pl1-137",
    "linux-base": "4.6",
    "login": "1:4.8.1-1",
    "logrotate": "3.18.0-2",
    "openssh-server": "1:8.4p1-5",
    "rsyslog": "8.2102.0-2",
}
_FILES = {
    "etc/debian_version": "11.11",
    "etc/os-release": 'PRETTY_NAME="Debian GNU/Linux 11 (simulated)"\nID=debian\nVERSION_ID="11"',
    "etc/passwd": "root:x:0:0:root:/root:/bin/bash\nsshd:x:100:65534::/run/sshd:/usr/sbin/nologin",
    "etc/group": "root:x:0:\nshadow:x:42:\nnogroup:x:65534:",
    "etc/shadow": "root:*:20000:0:99999:7:::\nsshd:*:20000::::::",
    "etc/gshadow": "root:*::\nshadow:*::\nnogroup:*::",
    "etc/logrotate.conf": "daily\nrotate 14",
    SSHD_CONFIG: "PermitRootLogin no\nPermitEmptyPasswords no\nPasswordAuthentication no\n"
    "Protocol 2\nClientAliveInterval 300\nClientAliveCountMax 0",
    # Without these two, oscap cannot read the list of packages, and their rules pass unchecked.
    "usr/share/dpkg/cputable": "amd64 x86_64 (amd64|x86_64) 64 little\n"
    "arm64 aarch64 aarch64 64 little",
    "usr/share/dpkg/tupletable": "base-gnu-linux-<cpu> <cpu>",
    "var/lib/dpkg/status": "\n".join(
        f"Package: {name}\nStatus: install ok installed\n"
        f"Architecture: {_ARCHITECTURE}\nVersion: {version}\n"
        for name, version in _PACKAGES.items()
    ),
}
# The guide checks these, so they must not depend on the umask.
_MODES = {"etc/passwd": 0o644, "etc/group": 0o644, "etc/shadow": 0o640, "etc/gshadow": 0o640}


def seed_debian(root: Path, hostname: str = "simulated") -> None:
    """Make a directory such a server. Files that it already has are kept."""
    new_modes = {name: mode for name, mode in _MODES.items() if not (root / name).exists()}
    files = _FILES | {"etc/hostname": hostname}
    seed(root, {name: f"{text}\n" for name, text in files.items()})
    for name, mode in new_modes.items():
        (root / name).chmod(mode)
