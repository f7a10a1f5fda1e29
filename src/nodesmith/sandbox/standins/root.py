"""The only way in which a stand-in touches a file."""

import errno
import os
import sys
from collections.abc import Mapping
from pathlib import Path

# No real /proc can hold a file of this name.
MARKER = "proc/simulated-host"


def seed(directory: Path, files: Mapping[str, str]) -> None:
    """Create the files that are missing, so that seeding twice keeps what has happened since."""
    for name, text in files.items():
        # Not pathlib, which would take longer than the disk: a host has over a hundred files.
        path = f"{directory}/{name}"
        try:
            _create(path, text)
        except FileNotFoundError:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            _create(path, text)


def _create(path: str, text: str) -> None:
    try:
        with open(path, "xb") as file:  # noqa: PTH123
            file.write(text.encode())
    except FileExistsError:
        return


class SimulatedRoot:
    """A directory that stands for `/`. Its links may lead into its simulated host, and no further.

    Paths are those that a program on the node would use, and failures are OSErrors as there.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory.resolve()
        self._host = (directory / "proc").resolve().parent

    @classmethod
    def here(cls, program: str) -> "SimulatedRoot":
        """Return the working directory, or exit if it is not simulated."""
        directory = Path.cwd()
        if not (directory / MARKER).is_file():
            sys.exit(f"{program}: this is a stand-in, and {directory} is not a simulated root")
        return cls(directory)

    def read(self, path: str) -> str:
        return self._locate(path).read_text(encoding="utf-8", errors="replace")

    def read_or(self, path: str, default: str = "") -> str:
        try:
            return self.read(path)
        except OSError:
            return default

    def write(self, path: str, text: str) -> None:
        target = self._locate(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        # Like the kernel's files, these are never seen half written.
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        draft.write_text(text, encoding="utf-8")
        draft.replace(target)

    def remove(self, path: str) -> None:
        self._locate(path).unlink(missing_ok=True)

    def is_file(self, path: str) -> bool:
        try:
            return self._locate(path).is_file()
        except OSError:
            return False

    def glob(self, pattern: str) -> list[str]:
        try:
            found = list(self._directory.glob(_relative(pattern)))
        except (OSError, ValueError):
            return []
        return sorted(f"/{path.relative_to(self._directory)}" for path in found)

    def _locate(self, path: str) -> Path:
        if "\0" in path:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        target = Path(os.path.realpath(self._directory / _relative(path)))
        if self._directory not in target.parents and self._host not in target.parents:
            raise PermissionError(errno.EACCES, "Outside the simulated root", path)
        if not os.path.lexists(target) and path.startswith(("/proc/", "/sys/")):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return target


def _relative(path: str) -> str:
    """As at the real root, `..` leads no higher."""
    return os.path.normpath(f"/{path}").lstrip("/")
