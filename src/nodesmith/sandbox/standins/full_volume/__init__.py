"""A full disk without root: Python in the pod refuses what the kernel would."""

import errno
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_VOLUMES = "NODESMITH_SANDBOX_VOLUMES"


def full_marker(volume: Path) -> Path:
    """Return the file whose presence makes a volume full."""
    return volume.with_name(f"{volume.name}.full")


def environment(volumes: Iterable[Path]) -> dict[str, str]:
    """Return the variables with which Python loads this package's `sitecustomize`."""
    paths = "\n".join(str(volume.resolve()) for volume in volumes)
    return {_VOLUMES: paths, "PYTHONPATH": str(Path(__file__).parent)} if paths else {}


def refuse_writes_when_full() -> None:
    volumes = [Path(line) for line in os.environ.get(_VOLUMES, "").splitlines()]

    def check(event: str, args: tuple[Any, ...]) -> None:
        is_write = event == "os.mkdir" or (event == "open" and args[2] & os.O_ACCMODE)
        if not is_write or isinstance(args[0], int):
            return
        path = Path(os.fsdecode(args[0])).resolve()
        is_on_full = any(each in path.parents and full_marker(each).exists() for each in volumes)
        if is_on_full and not path.is_dir():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), os.fsdecode(args[0]))

    sys.addaudithook(check)
