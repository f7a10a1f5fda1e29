"""A sandbox that keeps running in the background, and the folder that holds its state.

The background process holds a lock on its pid file for as long as it lives. The pid is believed
only while that lock is held, so a stale file can never get another process killed.
"""

import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from nodesmith.errors import InputError
from nodesmith.sandbox.errors import SandboxError
from nodesmith.sandbox.process import tail

READY_FILE = "ready"
_START_SECONDS = 180
_STOP_SECONDS = 15


def default_parent() -> Path:
    base = Path(os.environ.get("XDG_STATE_HOME", ""))
    return base if base.is_absolute() else Path.home() / ".local/state"


class DetachedSandbox:
    """Keeps everything in a folder of its own inside `parent`, and touches nothing else there."""

    def __init__(self, parent: Path | None = None) -> None:
        self.directory = (parent or default_parent()).absolute() / "nodesmith-sandbox"
        self.kubeconfig = self.directory / "kubeconfig"
        self.logs = self.directory / "logs"
        self._pid_file = self.directory / "sandbox.pid"
        self._log = self.logs / "sandbox.log"

    def up(self, nodes: int, on_start: Callable[[], None]) -> bool:
        """Return once a sandbox is ready here: True if this call started it."""
        with self._in_turn():
            if self._is_running():
                self._wait_until_ready()
                return False
            on_start()
            self._remove()
            try:
                self._start(nodes)
                self._wait_until_ready()
            except BaseException:
                self._stop()
                self._remove()
                raise
            return True

    def down(self) -> bool:
        """Stop the sandbox and remove its state. Return whether it was running."""
        if not os.path.lexists(self.directory):
            return False
        with self._in_turn():
            was_running = self._is_running()
            self._stop()
            self._remove()
            return was_running

    @contextlib.contextmanager
    def _in_turn(self) -> Iterator[None]:
        """Let one command at a time work on the folder, and only if it is a sandbox's."""
        try:
            with contextlib.ExitStack() as stack:
                self.directory.parent.mkdir(parents=True, exist_ok=True)
                parent = os.open(self.directory.parent, os.O_RDONLY | os.O_DIRECTORY)
                stack.callback(os.close, parent)
                fcntl.flock(parent, fcntl.LOCK_EX)
                self._check_is_ours()
                yield
        except OSError as error:
            raise SandboxError(f"cannot use {self.directory}: {error}") from error

    def _check_is_ours(self) -> None:
        if not os.path.lexists(self.directory):
            return
        if self.directory.is_symlink() or self.directory.stat().st_uid != os.geteuid():
            raise InputError(f"{self.directory} is a link or another user's; choose another --dir")
        if not self._pid_file.exists() and any(self.directory.iterdir()):
            raise InputError(f"{self.directory} was not made by `sandbox up`; choose another --dir")

    def _start(self, nodes: int) -> None:
        self.directory.mkdir(mode=0o700)
        with self._pid_file.open("w") as pid_file:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            self.logs.mkdir()
            # The shell writes the pid through its stdin and exits, leaving the child to init.
            detach = ["/bin/sh", "-c", '"$@" & echo $! >&0', "detach"]
            serve = [sys.executable, "-P", "-m", "nodesmith.sandbox.daemon"]
            with self._log.open("w") as log:
                subprocess.run(
                    [*detach, *serve, self.directory, str(nodes)],
                    stdin=pid_file,
                    stdout=log,
                    stderr=log,
                    cwd="/",
                    pass_fds=[pid_file.fileno()],
                    start_new_session=True,
                    check=True,
                )

    def _is_running(self) -> bool:
        try:
            with self._pid_file.open() as pid_file:
                fcntl.flock(pid_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def _wait_until_ready(self) -> None:
        ready = self.directory / READY_FILE
        _wait(lambda: ready.exists() or not self._is_running(), _START_SECONDS)
        if not (ready.exists() and self._is_running()):
            raise SandboxError(f"the sandbox did not become ready:\n{tail(self._log, 40)}")

    def _stop(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self._is_running():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self._pid(), number)
                _wait(lambda: not self._is_running(), _STOP_SECONDS)
        if self._is_running():
            raise SandboxError(f"the sandbox, process {self._pid()}, does not stop")

    def _pid(self) -> int:
        text = self._pid_file.read_text(errors="replace").strip()
        if not text.isdecimal() or int(text) <= 1:
            raise SandboxError(
                f"the sandbox is running, but {self._pid_file} does not hold its pid"
            )
        return int(text)

    def _remove(self) -> None:
        if not self.directory.exists():
            return
        # The pid file marks the folder as ours, so it goes last, in case we are interrupted.
        for entry in sorted(self.directory.iterdir(), key=lambda entry: entry == self._pid_file):
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        self.directory.rmdir()


def _wait(done: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not done() and time.monotonic() < deadline:
        time.sleep(0.05)
