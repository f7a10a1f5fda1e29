"""Linux's inotify, which reports changes to files in the order in which they were made."""

import ctypes
import os
import struct
from collections.abc import Iterator
from pathlib import Path

WRITTEN = 0x8
CREATED = 0x100
_EVENT = struct.Struct("iIII")
_libc = ctypes.CDLL(None, use_errno=True)


class Inotify:
    def __init__(self) -> None:
        self._descriptor = _checked(_libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        self._directories: dict[int, Path] = {}

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        os.close(self._descriptor)

    def watch(self, directory: Path, events: int) -> None:
        watch = _checked(_libc.inotify_add_watch(self._descriptor, bytes(directory), events))
        self._directories[watch] = directory

    def pending(self) -> Iterator[tuple[int, Path]]:
        """Yield each event and its file, until there is none left."""
        while True:
            try:
                data = os.read(self._descriptor, 65536)
            except BlockingIOError:
                return
            while data:
                watch, event, _, length = _EVENT.unpack_from(data)
                name, data = data[_EVENT.size :][:length], data[_EVENT.size + length :]
                if name:
                    yield event, self._directories[watch] / os.fsdecode(name.rstrip(b"\0"))


def _checked(result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"inotify: {os.strerror(number)}")
    return result
