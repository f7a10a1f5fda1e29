"""The real Prometheus, for tests, fetched into the user's cache on first use."""

import shutil
from pathlib import Path
from typing import NamedTuple

from nodesmith.sandbox import apt
from nodesmith.sandbox.downloads import Download
from nodesmith.sandbox.errors import SandboxError


class Programs(NamedTuple):
    prometheus: Path
    promtool: Path


def ensure_prometheus() -> Programs:
    """Return Prometheus from the cache or from apt, or else an installed one."""
    prefix = apt.prefix_for("prometheus")
    fetched = Programs(*(prefix / "usr/bin" / name for name in Programs._fields))
    download = Download("Prometheus", prefix, fetched)
    problem = apt.try_fetch(download, _fetch)
    if download.is_complete:
        return fetched
    server, tool = map(shutil.which, Programs._fields)
    if server and tool:
        return Programs(Path(server).absolute(), Path(tool).absolute())
    raise SandboxError(f"cannot fetch Prometheus: {problem}\nPut prometheus and promtool on PATH.")


def _fetch(prefix: Path, scratch: Path) -> None:
    apt.unpack(["prometheus"], prefix, scratch / "server")
    # Later releases have a package for it.
    if not (prefix / "usr/bin/promtool").exists():
        apt.unpack(["promtool"], prefix, scratch / "tool")
