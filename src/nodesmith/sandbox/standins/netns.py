"""Network namespaces of a simulated host. An interface in one is gone from the host's sysfs."""

import errno
import os
from pathlib import Path, PurePosixPath

from nodesmith.sandbox.standins.sysfs import DEVICES, INTERFACES, link, linked_name, replace

_HANDLES = "/var/run/netns"
_CONTENTS = "run/simulated/netns"


class NetworkNamespace:
    """`path` is its handle, as the runtime and CNI name it."""

    def __init__(self, root: Path, path: str) -> None:
        self.path = path
        self._root = root
        name = PurePosixPath(path).name
        self._handle = root / _HANDLES.lstrip("/") / name
        self._contents = root / _CONTENTS / name

    @classmethod
    def create(cls, root: Path, name: str) -> "NetworkNamespace":
        namespace = cls(root, f"{_HANDLES}/{name}")
        namespace._contents.mkdir(parents=True, exist_ok=True)
        namespace._handle.parent.mkdir(parents=True, exist_ok=True)
        namespace._handle.touch()
        return namespace

    @classmethod
    def all(cls, root: Path) -> list["NetworkNamespace"]:
        return [cls(root, f"{_HANDLES}/{each.name}") for each in root.glob(f"{_CONTENTS}/*")]

    def exists(self) -> bool:
        return str(PurePosixPath(self.path).parent) == _HANDLES and self._handle.is_file()

    def interfaces(self) -> dict[str, str]:
        """Return the PCI address behind each interface."""
        found = sorted(self._contents.glob("*"))
        return {each.name: linked_name(each / "device") for each in found}

    def directory(self, name: str) -> Path:
        return self._contents / name

    def take(self, host_name: str, name: str) -> None:
        """Move one of the host's interfaces here, and rename it."""
        if name in self.interfaces():
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), name)
        entry = self._root / INTERFACES / host_name
        source = entry.resolve()
        replace(source / "ifalias", host_name)
        entry.unlink()
        source.rename(self.directory(name))

    def give_back(self, name: str) -> None:
        """Return an interface to the host, under the name that it had there."""
        source = self.directory(name)
        host_name = (source / "ifalias").read_text().strip()
        function = (self._root / DEVICES / linked_name(source / "device")).resolve()
        target = source.rename(function / "net" / host_name)
        replace(target / "ifalias", "")
        link(self._root.resolve() / INTERFACES / host_name, target)

    def destroy(self) -> None:
        """As in Linux, a physical device's interface falls back to the host."""
        self._handle.unlink(missing_ok=True)
        for name in self.interfaces():
            self.give_back(name)
        if self._contents.exists():
            self._contents.rmdir()
