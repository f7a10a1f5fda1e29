"""How the stand-in TuneD finds, includes and merges profiles.

It shares no code with the operator's reading of profiles, so that each checks the other.
"""

import configparser
import logging
import re
from pathlib import PurePosixPath

from nodesmith.sandbox.standins.functions import Expander, LoadError, machine
from nodesmith.sandbox.standins.root import SimulatedRoot

log = logging.getLogger("tuned.profiles.loader")

Sections = dict[str, dict[str, str]]

_TRUE = ("1", "y", "yes", "t", "true")
_SELECTORS = ("devices", "devices_udev_regex", "priority", "script_pre", "script_post")


def is_true(value: str) -> bool:
    return value.lower() in _TRUE


def read_ini(text: str) -> Sections:
    parser = configparser.RawConfigParser(
        delimiters=("=",), inline_comment_prefixes=("#",), strict=False
    )
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def read_settings(text: str) -> dict[str, str]:
    """Read `key = value` lines that have no section."""
    return read_ini(f"[settings]\n{text}")["settings"]


class Unit:
    """The merged sections of one name. No dataclass: importing those slows every start."""

    def __init__(self, plugin: str = "") -> None:
        self.plugin = plugin
        self.enabled = True
        self.options: dict[str, str] = {}
        self.unexpanded: dict[str, str] = {}


class Loader:
    """One load. Of the directories, a later one wins."""

    def __init__(self, root: SimulatedRoot, directories: list[str]) -> None:
        self._root = root
        self._directories = directories[::-1]
        self._expander = Expander(root)
        self._files_read: set[str] = set()
        self._units: dict[str, Unit] = {}

    def load(self, names: list[str]) -> list[Unit]:
        """Return the units to apply, with their values expanded."""
        for name in names:
            if not self._files(name):
                raise LoadError(f"Requested profile '{name}' doesn't exist.")
        log.info("loading profile%s: %s", "s" * (len(names) > 1), ", ".join(names))
        try:
            for name in names:
                self._include(name)
            self._define(self._units.pop("variables", Unit()).options)
            return [self._expanded(unit) for unit in self._units.values() if self._applies(unit)]
        except (LoadError, re.error, RecursionError) as error:
            raise LoadError(f"Cannot load profile(s) '{' '.join(names)}': {error}") from error

    def _files(self, name: str) -> list[str]:
        base = name.removeprefix("-").rpartition("/")[2]
        files = (f"{directory}/{base}/tuned.conf" for directory in self._directories)
        return [file for file in files if self._root.is_file(file)]

    def _include(self, name: str) -> None:
        files = self._files(name)
        if not files and not name.startswith("-"):
            raise LoadError(f"Cannot find profile '{name}' in '{self._directories}'.")
        file = next((file for file in files if file not in self._files_read), None)
        if file is None:
            return
        self._files_read.add(file)
        sections = self._read(file)
        if (include := sections.pop("main", {}).get("include")) is not None:
            for parent in re.split(r"\s*[,;]\s*", self._expander.expand(include)):
                self._include(parent)
        for section, options in sections.items():
            self._merge(section, options)

    def _read(self, file: str) -> Sections:
        directory = str(PurePosixPath(file).parent)
        try:
            return read_ini(self._root.read(file).replace("${i:PROFILE_DIR}", directory))
        except (configparser.Error, AttributeError) as error:
            raise LoadError(str((f"Cannot parse '{file}'.", error))) from error

    def _merge(self, name: str, options: dict[str, str]) -> None:
        unit = self._units.setdefault(name, Unit())
        if is_true(options.pop("replace", "")):
            unit.options.clear()
        for key in re.split(r"\s*[,;]\s*", options.pop("drop", "")):
            unit.options.pop(key, None)
        unit.plugin = options.pop("type", name)
        unit.enabled = is_true(options.pop("enabled", "true"))
        unit.options |= {key: value for key, value in options.items() if key not in _SELECTORS}

    def _define(self, variables: dict[str, str]) -> None:
        for name, value in variables.items():
            if name != "include":
                self._expander.define(name, value)
                continue
            try:
                included = read_settings(self._root.read(value))
            except (OSError, configparser.Error):
                log.error("unable to find variables_file: '%s'", value)
                continue
            for key, text in included.items():
                self._expander.define(key, text)

    def _applies(self, unit: Unit) -> bool:
        names = ("hostname", "osrelease", "version")
        kernel = (self._root.read_or(f"/proc/sys/kernel/{name}").strip() for name in names)
        facts = {
            "uname_regex": " ".join(["Linux", *kernel, machine(self._root)]),
            "cpuinfo_regex": self._root.read_or("/proc/cpuinfo"),
        }
        return unit.enabled and all(
            re.search(self._expander.expand(unit.options.pop(key, "")), fact, re.MULTILINE)
            for key, fact in facts.items()
        )

    def _expanded(self, unit: Unit) -> Unit:
        options = _join_cmdlines(unit.options) if unit.plugin == "bootloader" else unit.options
        expanded = {key: self._expander.expand(value) for key, value in options.items()}
        ready = Unit(unit.plugin)
        ready.options, ready.unexpanded = expanded, options
        return ready


def _join_cmdlines(options: dict[str, str]) -> dict[str, str]:
    words: list[str] = []
    for key, value in options.items():
        if key.startswith("cmdline") and value.startswith("-"):
            words = [word for word in words if word not in value[1:].split()]
        elif key.startswith("cmdline"):
            words += value.removeprefix("+").split()
    return {"cmdline": " ".join(words)}
