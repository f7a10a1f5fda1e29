"""The settings of `compat kubeturbo`: the flags', with the reloaded file's laid over them."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Generic

import structlog

from nodesmith.errors import InputError
from nodesmith.kube.meta import Json
from nodesmith.optimize.compat.files import Values, parse_reloaded, read_bytes
from nodesmith.optimize.field_paths import set_value
from nodesmith.runtime import metrics
from nodesmith.runtime.live import Live
from nodesmith.runtime.settings import POLL_INTERVAL, SettingsT

log = structlog.get_logger()


class ReloadedSettings(Generic[SettingsT]):
    """Bad flags raise InputError. A file that is missing or bad leaves things as they were."""

    def __init__(self, fixed: Values, path: Path, build: Callable[[Json], SettingsT]) -> None:
        self._fixed, self._path, self._build = fixed, path, build
        self._handled: bytes | str = ""
        self.content = _nested(fixed)
        self.without_effect: list[str] = []
        self.live = Live(build(self.content))
        metrics.SETTINGS_VALID.set(1)
        # Logging is not set up yet, so `watch` reports what is wrong.
        self._take(self._read())

    async def watch(self) -> None:
        while True:
            self.poll()
            await asyncio.sleep(POLL_INTERVAL)

    def poll(self) -> str:
        """Return what is wrong with the file, if that is news."""
        content = self._read()
        if content == self._handled:
            return ""
        self._handled = content
        problem = self._take(content)
        if problem:
            log.warning("config not taken up, the last good one stays", error=problem)
        else:
            log.info("config loaded", file=str(self._path))
        metrics.SETTINGS_VALID.set(not problem or not self._path.exists())
        return problem

    def _read(self) -> bytes | str:
        try:
            return read_bytes(self._path)
        except InputError as error:
            return str(error)

    def _take(self, content: bytes | str) -> str:
        if isinstance(content, str):
            return content
        try:
            values, idle = parse_reloaded(content, self._path)
            merged = _nested(self._fixed | values)
            self.live.set(self._build(merged))
        except InputError as error:
            return str(error)
        self.content, self.without_effect = merged, idle
        return ""


def _nested(values: Values) -> Json:
    content: Json = {}
    for path, value in values.items():
        set_value(content, tuple(path.split(".")), value)
    return content
