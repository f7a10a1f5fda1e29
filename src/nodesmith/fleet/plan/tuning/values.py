"""The fields that a node's profile sets."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple
from zlib import crc32

from msgspec.structs import replace

from nodesmith.runtime.conditions import shorten
from nodesmith.tuning.api import ProfileSpec
from nodesmith.tuning.kernel.arguments import split_arguments
from nodesmith.tuning.language import MAIN_SECTION
from nodesmith.tuning.resolver.expansion import VARIABLE
from nodesmith.tuning.resolver.facts import Facts
from nodesmith.tuning.resolver.library import Verdict
from nodesmith.tuning.resolver.resolve import resolve
from nodesmith.tuning.resolver.result import Resolution, Setting
from nodesmith.tuning.resolver.stock import Stock

PROFILE = "profile"
BOOTCMDLINE = "bootcmdline"

_MAX_NESTING = 8
_MAX_WRITTEN = 4096


class Value(NamedTuple):
    text: str
    origin: str = ""
    certain: bool = True


@dataclass(frozen=True, slots=True, eq=False)
class Values:
    """Shared by all nodes of a kind, so that its identity can stand for it."""

    spec: ProfileSpec | None = None
    fields: Mapping[str, Value] = field(default_factory=dict)
    resolution: Resolution = field(default_factory=lambda: Resolution(complete=True))

    # The kernel's. A value that only the node can tell is replaced by a digest of its text.
    arguments: tuple[str, ...] = ()


UNTUNED = Values()


class Resolver:
    def __init__(self) -> None:
        self._known: dict[tuple[ProfileSpec, Facts | None], list[tuple[Verdict, Values]]] = {}

    def values(self, spec: ProfileSpec | None, stock: Stock | None, facts: Facts | None) -> Values:
        if spec is None:
            return UNTUNED
        variants = self._known.setdefault((spec, facts and replace(facts, hostname="")), [])
        for verdict, values in variants:
            if verdict.holds_for(facts):
                return values
        texts, config = {each.name: each.data for each in spec.profile}, spec.config
        found = resolve(config.tuned_profile, texts, stock, facts, config.provider_name)
        fields = dict([*_fields(spec, found), *_daemon_fields(spec)])
        values = Values(spec, fields, found, _arguments(fields.get(BOOTCMDLINE)))
        variants.append((Verdict(found.errors, found.uname_tests), values))
        return values


def _fields(spec: ProfileSpec, found: Resolution) -> Iterator[tuple[str, Value]]:
    yield PROFILE, Value(spec.config.tuned_profile)
    if found.words:
        yield BOOTCMDLINE, _command_line(found)
    for plugin in ("sysctl", "sysfs"):
        for key, setting in sorted(found.settings_of(plugin).items()):
            yield f"{plugin}.{key}", _value(setting, found)
    for name, section in sorted(found.sections.items()):
        if section.type not in ("sysctl", "sysfs", MAIN_SECTION):
            for key, setting in sorted(section.settings.items()):
                value = _value(setting, found)
                yield f"{name}.{key}", value._replace(certain=value.certain and section.certain)
            if section.scripts:
                yield f"{name}.script", Value(" ".join(each.text for each in section.scripts))
            if section.devices != "*":
                yield (
                    f"{name}.devices",
                    Value(section.devices or "?", certain=bool(section.devices)),
                )


def _daemon_fields(spec: ProfileSpec) -> Iterator[tuple[str, Value]]:
    if spec.config.tuned_config.reapply_sysctl is False:
        yield "daemon.reapply_sysctl", Value("false")
    if spec.config.debug:
        yield "daemon.debug", Value("true")


def _value(setting: Setting, found: Resolution) -> Value:
    if setting.value is None:
        return Value(_as_written(setting.text, found), str(setting.origin), certain=False)
    return Value(setting.value, str(setting.origin))


def _command_line(found: Resolution) -> Value:
    """A line of a profile that has an unknown word is given as it is written."""
    pieces, origins, certain = [], [], True
    for origin, group in groupby(found.words, lambda word: word.origin):
        words = list(group)
        known = [word.value for word in words if word.value is not None]
        is_known = len(known) == len(words)
        pieces += known if is_known else [_as_written(words[0].text, found)]
        origins.append(str(origin))
        certain &= is_known
    return Value(" ".join(pieces), "; ".join(origins), certain)


def _arguments(line: Value | None) -> tuple[str, ...]:
    """What is still to be expanded would be refused by a bootloader, unlike its value."""
    return tuple(
        f"{word.partition('$')[0]}unknown-{crc32(word.encode()):x}"
        if line and not line.certain and "${" in word
        else word
        for word in split_arguments(line.text if line else "")
    )


def _as_written(text: str, found: Resolution) -> str:
    """Fill in variables as far as they go, so that an edit of one shows wherever it is used."""

    def filled(reference: re.Match[str]) -> str:
        if (variable := found.variables.get(reference[1])) is None:
            return reference[0]
        return shorten(variable.text if variable.value is None else variable.value, _MAX_WRITTEN)

    for _ in range(_MAX_NESTING):
        text = shorten(VARIABLE.sub(filled, text), _MAX_WRITTEN)
    return text
