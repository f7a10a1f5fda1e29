"""The values that kernel settings had before they were tuned.

TuneD keeps these in memory only. One that starts on a tuned node takes the tuned values for the
originals, and would "roll back" to them. So the agent notes them too, before each load.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import structlog

from nodesmith.tuning.agent.steps import Tuning
from nodesmith.tuning.includes import include_closure
from nodesmith.tuning.language import ProfileSyntaxError, Section, parse_profile

log = structlog.get_logger()

# By path under the root.
Originals = dict[str, str]

_MAX_VALUE_BYTES = 4096
_SELECTED = re.compile(r"\[([^]]*)\]")
# Setting a limit in bytes zeroes its twin in per cent, and the reverse.
_DIRTY_LIMITS = ("proc/sys/vm/dirty*_ratio", "proc/sys/vm/dirty*_bytes")
# The files behind the commonest options of the plugins that do not name theirs.
_PLUGIN_FILES = {
    "cpu": (
        "sys/devices/system/cpu/cpufreq/policy*/scaling_governor",
        "sys/devices/system/cpu/cpufreq/policy*/energy_performance_preference",
        "sys/devices/system/cpu/cpu*/power/energy_perf_bias",
        "sys/devices/system/cpu/intel_pstate/m??_perf_pct",
        "sys/devices/system/cpu/intel_pstate/no_turbo",
    ),
    "disk": ("sys/block/*/queue/scheduler", "sys/block/*/queue/read_ahead_kb"),
    "net": ("sys/module/nf_conntrack/parameters/hashsize",),
    "selinux": ("sys/fs/selinux/avc/cache_threshold",),
    "vm": (
        "sys/kernel/mm/transparent_hugepage/enabled",
        "sys/kernel/mm/transparent_hugepage/defrag",
        *_DIRTY_LIMITS,
    ),
}


def note(root: Path, tuning: Tuning, stock: Mapping[str, str]) -> Originals:
    """Return the present value of each setting that loading `tuning` may change."""
    names = include_closure(tuning.recommended, {**stock, **tuning.profiles}, tuning.provider)
    texts = (source.get(name, "") for name in sorted(names) for source in (stock, tuning.profiles))
    values = {path: _read(root / path) for path in _paths(root, texts)}
    return {path: value for path, value in values.items() if value is not None}


def changed(root: Path, originals: Originals) -> Originals:
    """Return those that do not hold now. The rest are not ours to restore."""
    return {path: value for path, value in originals.items() if _read(root / path) != value}


def restore(root: Path, originals: Originals) -> None:
    for path, value in originals.items():
        if _read(root / path) in (value, None):
            continue
        try:
            (root / path).write_text(f"{value}\n", encoding="utf-8")
        except OSError as error:
            log.warning("cannot restore a setting", path=path, value=value, error=str(error))


def _paths(root: Path, texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        try:
            sections = parse_profile(text)
        except ProfileSyntaxError:
            continue  # TuneD will refuse it too, and say why.
        for name, section in sections.items():
            for pattern in _patterns(name, section):
                yield from _matches(root, pattern)


def _patterns(name: str, section: Section) -> Iterator[str]:
    plugin = section.options["type"].value if "type" in section.options else name
    yield from _PLUGIN_FILES.get(plugin, ())
    for key in section.options:
        if plugin == "sysfs":
            yield key.lstrip("/")
        elif plugin == "sysctl":
            yield f"proc/sys/{key.translate(str.maketrans('./', '/.'))}"
            yield from _DIRTY_LIMITS if key.startswith("vm.dirty_") else ()


def _matches(root: Path, pattern: str) -> list[str]:
    pattern = os.path.normpath(re.sub(r"\*+", "*", pattern))
    if not pattern.startswith(("proc/sys/", "sys/")):
        return []
    try:
        return sorted(str(path.relative_to(root)) for path in root.glob(pattern))
    except (OSError, ValueError):
        return []


def _read(path: Path) -> str | None:
    """Return a setting in the form in which it is written, if it has one."""
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_VALUE_BYTES).decode().strip()
    except (OSError, UnicodeDecodeError):
        return None
    if selected := _SELECTED.search(text):
        return selected[1]
    return None if "\n" in text else text
