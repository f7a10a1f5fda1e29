"""The user's cache, into which each thing is fetched once, whole or not at all."""

import fcntl
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from nodesmith.sandbox.errors import SandboxError

_COMPLETE = ".complete"


def cache_directory() -> Path:
    """Return nodesmith's folder in the user's cache. XDG says to ignore a relative setting."""
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "nodesmith"


def say(message: str) -> None:
    sys.stderr.write(f"{message}\n")
    sys.stderr.flush()


@dataclass(frozen=True, slots=True)
class Download:
    """A folder of the cache. It is fetched again if one of `essentials` goes missing."""

    title: str
    prefix: Path
    essentials: Sequence[Path]

    @property
    def is_complete(self) -> bool:
        return all(map(os.path.exists, (self.prefix / _COMPLETE, *self.essentials)))

    def ensure(self, fetch: Callable[[Path, Path], None]) -> None:
        """Call `fetch(prefix, scratch)`, unless some process has done so to the end."""
        try:
            if not self.is_complete:
                self._fetch_once(fetch)
        except OSError as error:
            raise SandboxError(
                f"cannot keep {self.title} in {self.prefix.parent}: {error}. "
                "Set XDG_CACHE_HOME to use another folder."
            ) from error

    def _fetch_once(self, fetch: Callable[[Path, Path], None]) -> None:
        cache = self.prefix.parent
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "fetch.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say(f"Waiting for another process that is fetching into {cache}...")
                fcntl.flock(lock, fcntl.LOCK_EX)
            if self.is_complete:
                return
            say(f"Fetching {self.title} into {self.prefix} (first use only)...")
            # Programs can embed their prefix, so they are installed in place and then marked
            # complete. Whatever lacks the mark was interrupted.
            scratch = cache / f"{self.prefix.name}.downloads"
            for leftover in (self.prefix, scratch):
                shutil.rmtree(leftover, ignore_errors=True)
            fetch(self.prefix, scratch)
            (self.prefix / _COMPLETE).touch()
            shutil.rmtree(scratch, ignore_errors=True)
