"""The kernel's files that a tuning names, and the values that it asks of them."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from nodesmith.tuning.agent.files import STOCK_DIRECTORIES
from nodesmith.tuning.agent.globs import Globs
from nodesmith.tuning.agent.kernel_files import SYSCTL_DIRECTORY, sysctl_path
from nodesmith.tuning.agent.steps import Tuning
from nodesmith.tuning.resolver.facts import Facts
from nodesmith.tuning.resolver.host import online_cpus, read_facts
from nodesmith.tuning.resolver.resolve import resolve
from nodesmith.tuning.resolver.result import Resolution
from nodesmith.tuning.resolver.stock import read_stock

# By path under the root. None where only TuneD can tell, as for `${f:exec:...}`.
Asked = dict[str, str | None]

_HUGE_PAGES = "sys/kernel/mm/transparent_hugepage"
_VM_FILES = {
    "transparent_hugepage": f"{_HUGE_PAGES}/enabled",
    "transparent_hugepages": f"{_HUGE_PAGES}/enabled",
    "transparent_hugepage.defrag": f"{_HUGE_PAGES}/defrag",
}


def resolved(root: Path, tuning: Tuning) -> Resolution:
    stock = read_stock(root / directory for directory in reversed(STOCK_DIRECTORIES))
    facts = _facts(root, online_cpus(root))
    return resolve(tuning.recommended, tuning.profiles, stock, facts, tuning.provider)


def asked_by(root: Path, tuning: Tuning) -> Asked:
    return asked_in(root, resolved(root, tuning))


def asked_in(root: Path, resolution: Resolution) -> Asked:
    globs = Globs(root)
    return {
        path: setting.value if section.certain else None
        for section in resolution.sections.values()
        for key, setting in section.settings.items()
        for path in _paths(globs, section.type, key)
    }


@lru_cache(maxsize=1)  # Reading them runs programs, and only the online CPUs change within a boot.
def _facts(root: Path, online: str) -> Facts:
    return read_facts(root)


def _paths(globs: Globs, plugin: str, key: str) -> Iterator[str]:
    if plugin == "sysctl":
        if (path := os.path.normpath(sysctl_path(key))).startswith(SYSCTL_DIRECTORY):
            yield path
    elif plugin == "sysfs":
        yield from (path for path in globs.matching(key.lstrip("/")) if path.startswith("sys/"))
    elif plugin == "vm" and key in _VM_FILES:
        yield _VM_FILES[key]
