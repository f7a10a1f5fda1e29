"""The host's own files and programs, which the agent's pod has at `/host`."""

import asyncio
import os
from pathlib import Path

from nodesmith.errors import NodesmithError
from nodesmith.kube.children import spawn
from nodesmith.runtime.conditions import shorten
from nodesmith.runtime.disk import write_whole
from nodesmith.tuning.agent.programs import find_program

_DIRECTORIES = ("/usr/sbin", "/usr/bin", "/sbin", "/bin")
_ENVIRONMENT = {"PATH": ":".join(_DIRECTORIES), "LC_ALL": "C", "SYSTEMD_IGNORE_CHROOT": "1"}
_TIMEOUT = 600.0
_QUOTED = 500


class BootloaderError(NodesmithError):
    """The host's bootloader cannot be changed, or one of its programs failed."""


class Host:
    def __init__(self, root: Path, search_path: str | None) -> None:
        self._root = root
        self._directory = root / "host"
        self._search_path = search_path

    def path(self, name: str) -> Path:
        """Return where a file of the host's is. A link that would miss the host is refused."""
        directory, path = self._directory.resolve(), (self._directory / name).resolve()
        if directory == Path("/") or not path.is_relative_to(directory):
            raise BootloaderError(f"/{name} leads out of the host's root at {self._directory}")
        return path

    def read(self, name: str) -> str:
        try:
            return self.path(name).read_text(encoding="utf-8-sig", errors="replace")
        except FileNotFoundError:
            return ""

    def write(self, name: str, text: str) -> None:
        """Replace a file, or remove it if there is no text. A reboot may follow at once."""
        path = self.path(name)
        if not text:
            path.unlink(missing_ok=True)
            return
        write_whole(path, [text.encode()], mode=0o644, durable=True)

    def locate(self, program: str) -> str:
        """Return a program's path on the host, or nothing."""
        paths = (f"{directory}/{program}" for directory in _DIRECTORIES)
        return next((path for path in paths if os.path.lexists(f"{self._directory}{path}")), "")

    async def run(self, program: str, *arguments: str) -> str:
        """Run a program of the host's, chrooted there and with no shell, and return its output."""
        # This refuses the real chroot unless the agent's root is the real one.
        chroot = find_program("chroot", self._root, self._search_path)
        process = await spawn(
            chroot,
            self.path("."),
            self.locate(program) or program,
            *arguments,
            cwd=self._root,
            env=_ENVIRONMENT,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        try:
            async with asyncio.timeout(_TIMEOUT):
                output = (await process.communicate())[0].decode(errors="replace")
        except TimeoutError:
            raise BootloaderError(f"{program} did not finish in {_TIMEOUT:.0f} s") from None
        finally:
            await process.end()
        if process.returncode:
            last_words = shorten(" ".join(output.splitlines()[-3:]), _QUOTED)
            raise BootloaderError(f"{program} ended with {process.returncode}: {last_words}")
        return output
