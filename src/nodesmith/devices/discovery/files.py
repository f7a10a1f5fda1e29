"""Reading the kernel's files. What is absent reads as empty, and any other failure raises.

Paths are strings: for a thousand VFs, pathlib would cost more than the reading does.
"""

import errno
import os
from collections.abc import Callable
from typing import TypeVar

_T = TypeVar("_T")

# ENODEV is the answer for a device that is on its way out, and ESRCH for a process.
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENODEV, errno.ESRCH)


def text(path: str) -> str:
    return os.fsdecode(_unless_absent(_content, path, b"")).strip()


def number(path: str, default: int) -> int:
    """For a value that nothing dangerous depends on, so that any failure gives `default`."""
    try:
        return int(text(path))
    except (OSError, ValueError):
        return default


def names(directory: str) -> list[str]:
    none: list[str] = []
    return sorted(_unless_absent(os.listdir, directory, none))


def target(link: str) -> str:
    return _unless_absent(os.readlink, link, "")


def linked_name(link: str) -> str:
    return target(link).rpartition("/")[2]


def printable(name: str) -> str:
    """An interface's name may be any bytes, and the API takes only UTF-8."""
    return os.fsencode(name).decode(errors="replace")


def _content(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.readall()


def _unless_absent(read: Callable[[str], _T], path: str, empty: _T) -> _T:
    try:
        return read(path)
    except OSError as error:
        if error.errno in _ABSENT:
            return empty
        raise
