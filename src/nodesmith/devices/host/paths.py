"""The host's paths, seen from a container that has the host's root in some directory."""

import errno
import os
from pathlib import Path, PurePosixPath

_MOST_LINKS = 40


def under(root: Path, host_path: str) -> Path:
    """Return where a path of the host's is.

    An absolute link, as `/var/run` is on most hosts, would lead into the container, so it is
    followed here. Relative ones, as all are in sysfs, are left to the kernel.
    """
    place, ahead, links = root, list(PurePosixPath(host_path.lstrip("/")).parts), 0
    while ahead:
        place /= ahead.pop(0)
        if target := _absolute_target(place):
            place, ahead, links = root, [*target.parts[1:], *ahead], links + 1
        if links > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), host_path)
    return place


def _absolute_target(link: Path) -> Path | None:
    try:
        target = link.readlink()
    except OSError:
        return None  # Not a link. Whoever opens it hears of any other trouble.
    return target if target.is_absolute() else None
