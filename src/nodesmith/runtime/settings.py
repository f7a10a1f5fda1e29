"""Typed settings from one YAML file, reloaded while the process runs."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import structlog

from nodesmith.errors import InputError
from nodesmith.kube.duration import parse_duration
from nodesmith.kube.manifests import Document, parse_document
from nodesmith.kube.manifests.errors import FieldPath
from nodesmith.kube.manifests.repeats import refuse_repeated_keys
from nodesmith.kube.meta import Json, Model
from nodesmith.kube.names import DNS_LABEL
from nodesmith.kube.tasks import forever
from nodesmith.runtime import metrics
from nodesmith.runtime.live import Live

log = structlog.get_logger()

POLL_INTERVAL = 1.0
MAX_BYTES = 1 << 20
_EMPTY = "{} is empty; write `{{}}` to ask for the defaults"


class Section(Model, forbid_unknown_fields=True):
    """A part of the settings. A misspelt key is an error, never a silent default."""


class Duration(timedelta):
    """A length of time, written as in Go: `90s`, `1h30m`."""


SettingsT = TypeVar("SettingsT", bound=Section)


def check_namespace(name: str) -> None:
    """For a section's `__post_init__`, where a ValueError gets the file and line added."""
    if not DNS_LABEL.fullmatch(name):
        raise ValueError(
            f"{name!r} is not a namespace: use up to 63 lower-case letters, digits and dashes"
        )


def _decode_duration(kind: type, value: Any) -> Duration:
    if kind is not Duration:
        raise NotImplementedError(kind)
    if not isinstance(value, str):
        raise TypeError("Expected a duration with its unit, such as `30s`")
    try:
        return Duration(seconds=parse_duration(value).total_seconds())
    except InputError as error:
        raise ValueError(str(error)) from error


class SettingsSource(Protocol[SettingsT]):
    live: Live[SettingsT]

    async def watch(self) -> None:
        """Keep `live` up to date, until cancelled."""


class SettingsFile(Generic[SettingsT]):
    """Reads `path` at once, and raises InputError if it is unusable. No path means defaults.

    `complete` lays flags and the environment over what the file says.
    """

    def __init__(
        self, kind: type[SettingsT], path: Path | None, complete: Callable[[SettingsT], SettingsT]
    ) -> None:
        self._kind = kind
        self._path = path
        self._complete = complete
        # What the file spelt out when it was last read as valid.
        self.keys: Json = {}
        self._handled = self._last_read = self._read()
        self.live = Live(self._completed(self._parse(self._handled) or kind()))
        metrics.SETTINGS_VALID.set(1)

    async def watch(self) -> None:
        if self._path is None:
            await forever()
        # Polling the content sees every way of saving, a ConfigMap's swapped symlink included.
        while True:
            await asyncio.sleep(POLL_INTERVAL)
            self.poll()

    def poll(self) -> None:
        """Take up an edit, once it has read the same twice: half a file may be valid YAML too."""
        content = self._read()
        is_settled, self._last_read = content == self._last_read, content
        if not is_settled or content == self._handled:
            return
        self._handled = content
        try:
            settings = self._parse(content)
            if settings is None:
                raise InputError(_EMPTY.format(self._path))
            self.live.set(self._completed(settings))
        except InputError as error:
            log.error("settings refused, the last good ones stay", error=str(error))
            metrics.SETTINGS_VALID.set(0)
        else:
            log.info("settings reloaded", file=str(self._path))
            metrics.SETTINGS_VALID.set(1)

    def _completed(self, settings: SettingsT) -> SettingsT:
        try:
            return self._complete(settings)
        except ValueError as error:  # A section refused the value of a flag or variable.
            raise InputError(str(error)) from error

    def _read(self) -> bytes | str:
        """Return the file's content, or the reason why there is none."""
        if self._path is None:
            return b""
        try:
            with self._path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            return f"{self._path}: cannot read the settings: {error.strerror}"
        return content if len(content) <= MAX_BYTES else f"{self._path}: settings over 1 MiB"

    def _parse(self, content: bytes | str) -> SettingsT | None:
        if isinstance(content, str):
            raise InputError(content)
        parsed = parse_settings(self._kind, content, str(self._path)) if self._path else None
        if parsed is None:
            return None
        settings, self.keys = parsed
        return settings


def parse_settings(
    kind: type[SettingsT], content: bytes, source: str
) -> tuple[SettingsT, Json] | None:
    """Return the settings and the keys that are spelt out, or None if there are only comments."""
    # A file that was cut to nothing must not turn into the defaults at the next restart.
    if not content.strip():
        raise InputError(_EMPTY.format(source))
    if (document := parse_document(content, source)) is None:
        return None
    settings = decode_settings(kind, document, content)
    _refuse_blanks(document, settings, document.body, ())
    return settings, document.body


def decode_settings(kind: type[SettingsT], document: Document, content: bytes) -> SettingsT:
    """`content` is the text that `document` was parsed from."""
    settings = document.decode(kind, dec_hook=_decode_duration)
    refuse_repeated_keys(content, document.source)
    return settings


def _refuse_blanks(document: Document, section: Section, given: Json, path: FieldPath) -> None:
    """A key without a value would count as its default, which its writer cannot have meant."""
    for field, key in zip(section.__struct_fields__, section.__struct_encode_fields__, strict=True):
        value = getattr(section, field)
        if isinstance(value, Section):
            _refuse_blanks(document, value, given.get(key) or {}, (*path, key))
        elif value and key in given and given[key] is None:
            raise document.error("this has no value: give it one, or remove it", *path, key)
