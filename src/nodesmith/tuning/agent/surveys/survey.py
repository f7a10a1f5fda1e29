"""What the surveys have in common."""

import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from nodesmith.tuning.resolver.result import Instance, Resolution


class Item(NamedTuple):
    # What the Profile's condition calls it.
    name: str
    # Tells apart those of one name, in the log.
    detail: str = ""


# Says of each item whether it is as the profile asks. It leaves out those that it cannot judge.
Survey = Callable[[], dict[Item, bool]]


def sections_of(resolution: Resolution, plugin: str) -> Iterator[Instance]:
    """A device belongs to the first section that takes it, so none after a doubtful one counts."""
    for section in resolution.sections.values():
        if section.type == plugin:
            if not section.certain or section.devices is None:
                return
            yield section


def value_of(section: Instance, key: str, default: str = "") -> str | None:
    """None where only TuneD can tell."""
    return section.settings[key].value if key in section.settings else default


def names_device(section: Instance, device: str) -> bool:
    globs = re.findall(r"[^\s,]+", section.devices or "")
    wanted = [glob for glob in globs if not glob.startswith("!")] or ["*"]
    unwanted = [glob[1:] for glob in globs if glob.startswith("!")]
    return any(fnmatchcase(device, glob) for glob in wanted) and not any(
        fnmatchcase(device, glob) for glob in unwanted
    )
