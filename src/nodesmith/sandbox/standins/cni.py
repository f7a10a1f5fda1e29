"""Stand-in CNI plugins on a simulated host: installing them, their faults, and their calls."""

import contextlib
import json
import secrets
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from nodesmith.sandbox.standins import cni_plugin
from nodesmith.sandbox.standins.cni_plugin import CALLS, FAULTS, TYPES


class Call(NamedTuple):
    plugin: str
    command: str
    # The variables that begin with `CNI_`.
    environment: dict[str, str]
    config: dict[str, Any]


class CniPlugins:
    """Installs `sriov`, `host-device` and `tuning` in `directory` of the host `root`.

    A fault lasts for its block. It meets the calls of one command, and of one `interface` and one
    `plugin` if those are given.
    """

    def __init__(self, root: Path, directory: str = "/opt/cni/bin") -> None:
        self.directory = root / directory.lstrip("/")
        self._root = root
        self.directory.mkdir(parents=True, exist_ok=True)
        (root / FAULTS).mkdir(parents=True, exist_ok=True)
        (root / CALLS).touch()
        for name in TYPES:
            words = [sys.executable, "-P", "-m", cni_plugin.__name__, str(root.resolve()), name]
            (self.directory / name).write_text(f"#!/bin/sh\nexec {shlex.join(words)}\n")
            (self.directory / name).chmod(0o755)

    @property
    def calls(self) -> list[Call]:
        """Each call that has begun, in order."""
        *lines, _ = (self._root / CALLS).read_text().split("\n")
        return [Call(*json.loads(line)) for line in lines]

    def failing(
        self, command: str = "ADD", message: str = "simulated failure", **only: str
    ) -> contextlib.AbstractContextManager[None]:
        return self._fault({"command": command, "message": message, **only})

    def slow(self, command: str = "ADD", **only: str) -> contextlib.AbstractContextManager[None]:
        """Calls do their work only once the block has ended."""
        return self._fault({"command": command, **only})

    @contextlib.contextmanager
    def _fault(self, fault: dict[str, str]) -> Iterator[None]:
        draft = self._root / FAULTS / secrets.token_hex(4)
        draft.write_text(json.dumps(fault))
        file = draft.rename(draft.with_suffix(".json"))
        try:
            yield
        finally:
            file.unlink()
