"""The host's files as its own programs see them, and how to start a plugin among them."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from nodesmith.devices.cni.results import CniError
from nodesmith.devices.host.paths import under

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True, slots=True)
class Host:
    root: Path
    # Whether plugins run with `root` as their own, and so with the host's libraries and state.
    chroot: bool = False

    @classmethod
    def under(cls, host_root: Path) -> "Host":
        """For `/` the host is where PID 1 is, outside any container. No other root is left."""
        root = host_root.resolve()
        if root == Path("/"):
            with suppress(OSError):
                if not (outside := root / "proc/1/root").samefile(root):
                    return cls(outside, chroot=True)
            return cls(root)
        # Without a /proc it is no running system, and no program could work inside it.
        return cls(root, chroot=os.path.ismount(root / "proc"))

    def locate(self, host_path: str) -> Path:
        return under(self.root, host_path)

    def lacks(self, host_path: str) -> bool:
        """Whether it is certainly not there."""
        path = PurePosixPath(host_path)
        try:
            # The last link is not followed, since /proc/PID/ns/net leads to no path.
            (self.locate(str(path.parent)) / path.name).lstat()
        except (OSError, ValueError) as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError | ValueError)
        return False

    def command(self, directory: str, name: str) -> list[str]:
        """Return what starts a plugin, or raise CniError."""
        if not os.access(self.find(directory, name), os.X_OK):
            raise CniError(
                f"the CNI plugin {name} is not in the node's {directory}: install it there, "
                "or correct the setting devices.cniDirectory"
            )
        program = f"{self._seen(directory)}/{name}"
        return ["chroot", str(self.root), program] if self.chroot else [program]

    def find(self, directory: str, name: str) -> Path:
        """Return a plugin's place, or raise CniError if starting it would lead out of the root."""
        try:
            program = self.locate(f"{directory}/{name}")
            reached = Path(os.path.realpath(self.locate(directory) / name))
        except OSError as error:
            raise CniError(f"cannot look for the CNI plugin {name}: {error}") from None
        if not self.chroot and reached != program:
            raise CniError(f"the CNI plugin {name} is a link that leaves {self.root}")
        return program

    def environment(self, directory: str) -> dict[str, str]:
        """Nothing of the agent's own environment is passed on."""
        return {"PATH": _SYSTEM_PATH, "CNI_PATH": self._seen(directory)}

    def _seen(self, directory: str) -> str:
        return str(PurePosixPath("/", directory) if self.chroot else self.locate(directory))
