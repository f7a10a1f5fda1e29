"""The host's paths, seen from a container that has the host's root in some directory."""

import errno
import os
from pathlib import Path

_MOST_LINKS = 40


def under(root: Path, host_path: str) -> Path:
    """Return where a path of the host's is, following links as the host would.

    An absolute link, as `/var/run` is on most hosts, would otherwise lead into the container.
    """
    done: list[str] = []
    rest, links = host_path.split("/")[::-1], 0
    while rest:
        part = rest.pop()
        if part == "..":
            done = done[:-1]
        elif part in ("", "."):
            continue
        elif not (target := _target("/".join((str(root), *done, part)))):
            done.append(part)
        elif (links := links + 1) > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), host_path)
        else:
            done = [] if target.startswith("/") else done
            rest += target.split("/")[::-1]
    return root.joinpath(*done)


def _target(link: str) -> str:
    try:
        return os.readlink(link)  # noqa: PTH115
    except OSError:
        return ""  # Not a link. Whoever opens it hears of any other trouble.
