"""What resolving a profile gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto


@dataclass(frozen=True, slots=True)
class Origin:
    """A line of a profile. Without a profile, it is the rule's own list of names."""

    profile: str = ""
    line: int = 0
    stock: bool = False

    def __str__(self) -> str:
        if not self.profile:
            return "the rule"
        return f"{'stock ' * self.stock}profile {self.profile!r}, line {self.line}"


@dataclass(frozen=True, slots=True)
class Setting:
    # None where only the node can tell.
    value: str | None
    origin: Origin
    # As written, before expansion.
    text: str


@dataclass(frozen=True, slots=True)
class Instance:
    """The merged sections of one name, which TuneD hands to the plugin `type`."""

    type: str
    devices: str | None
    devices_udev_regex: str | None
    settings: Mapping[str, Setting]
    scripts: tuple[Setting, ...] = ()
    # False if it has a `uname_regex` or `cpuinfo_regex` that could not be tried.
    certain: bool = True


@dataclass(frozen=True, slots=True)
class Unresolved:
    """Something that only the node can find out. It is no fault of the profile."""

    origin: Origin
    reason: str

    def __str__(self) -> str:
        return f"{self.origin}: {self.reason}"


class Flaw(Enum):
    SYNTAX = auto()
    NAME = auto()
    MISSING = auto()
    CYCLE = auto()
    ASSERTION = auto()


@dataclass(frozen=True, slots=True)
class Fault:
    """A reason to keep the profile from the node."""

    flaw: Flaw
    origin: Origin
    problem: str
    # The profiles that form a cycle.
    cycle: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.origin}: {self.problem}"


class FaultError(Exception):
    """Ends a resolution, as it would end TuneD's load."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(str(fault))
        self.fault = fault


class UnknowableError(Exception):
    """One value cannot be worked out here. The message says why."""


@dataclass(frozen=True, slots=True)
class Resolution:
    """With `errors`, there are no settings."""

    # By section name, in the order in which they apply. Skipped sections are left out.
    sections: Mapping[str, Instance] = field(default_factory=dict)
    variables: Mapping[str, Setting] = field(default_factory=dict)
    # None if some of it is not known. `arguments` then has the words that are.
    bootcmdline: str | None = None
    arguments: tuple[Setting, ...] = ()
    unresolved: tuple[Unresolved, ...] = ()
    errors: tuple[Fault, ...] = ()
    # Whether every included profile was read. If not, those may add to this, or override it.
    complete: bool = False
    # Each `uname_regex` that was tried, and whether it matched. Nothing else sees the hostname.
    uname_tests: tuple[tuple[str, bool], ...] = ()
    # `arguments`, with those that are not known in their places.
    words: tuple[Setting, ...] = ()
    # The names that may be stock profiles, where those are not known.
    unread: tuple[str, ...] = ()

    @property
    def sysctls(self) -> dict[str, Setting]:
        """A value such as `>10` or `<10` only raises or lowers what the node has."""
        return self.settings_of("sysctl")

    def settings_of(self, plugin: str) -> dict[str, Setting]:
        """Return what all the sections of one type set, whatever their devices."""
        merged: dict[str, Setting] = {}
        for section in self.sections.values():
            if section.type == plugin:
                for key, setting in section.settings.items():
                    value = setting.value if section.certain else None
                    merged[key] = Setting(value, setting.origin, setting.text)
        return merged
