"""A bundle's file of CEL rules, profiles and variables. Nothing here compiles an expression."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict

from nodesmith.compliance import marks
from nodesmith.compliance.api.common import CEL, PLATFORM
from nodesmith.compliance.api.content import RulePayload
from nodesmith.kube.manifests import Document, parse_document
from nodesmith.kube.meta import Labels, Model

_Name = Annotated[str, Meta(min_length=1)]


class CelRule(RulePayload):
    name: _Name
    # The items of each standard that it answers.
    controls: Mapping[str, tuple[str, ...]] = {}
    # The names of the variables that it reads.
    variables: tuple[str, ...] = ()
    # An expression that lists what makes it fail.
    offenders: str = ""

    @property
    def payload(self) -> RulePayload:
        fields = asdict(self) | {"scanner_type": CEL}
        if self.offenders and not self.expression:
            fields["expression"] = none_of(self.offenders)
        return RulePayload(**{name: fields[name] for name in RulePayload.__struct_fields__})

    @property
    def annotations(self) -> Labels:
        given = {marks.OFFENDERS: self.offenders, marks.RULE_VARIABLES: ",".join(self.variables)}
        return {key: value for key, value in given.items() if value}


class CelProfile(Model):
    name: _Name
    id: _Name
    title: str
    description: str = ""
    version: str = ""
    product_type: str = PLATFORM
    product_name: str = ""
    # Names of rules and of variables, as the file gives them.
    rules: tuple[str, ...] = ()
    values: tuple[str, ...] = ()


class CelVariable(Model):
    """Expressions read it, as a string, under its `id`."""

    name: _Name
    id: _Name
    title: str
    description: str = ""
    type: Literal["number", "bool", "string"] = "string"
    value: str = ""


@dataclass(frozen=True, slots=True)
class CelContent:
    rules: tuple[CelRule, ...] = ()
    profiles: tuple[CelProfile, ...] = ()
    variables: tuple[CelVariable, ...] = ()


def none_of(offenders: str) -> str:
    """Return the expression that holds when a list of offenders is empty."""
    return f"size(\n{offenders.strip()}\n) == 0"


def read_cel_content(data: bytes, source: str) -> CelContent:
    """Raise InputError, with the line and the field, if the file cannot be used."""
    document = parse_document(data, source)
    if document is None:
        return CelContent()
    content = document.decode(CelContent)
    _check_unique(document, "rules", content.rules)
    _check_unique(document, "profiles", content.profiles)
    _check_unique(document, "variables", content.variables)
    known = {rule.name for rule in content.rules}
    for index, profile in enumerate(content.profiles):
        for position, name in enumerate(profile.rules):
            if name not in known:
                problem = f"this file has no rule named {name!r}"
                raise document.error(problem, "profiles", index, "rules", position)
    return content


def _check_unique(
    document: Document, section: str, entries: Sequence[CelRule | CelProfile | CelVariable]
) -> None:
    seen = set()
    for index, entry in enumerate(entries):
        for field, value in (("name", entry.name), ("id", entry.id)):
            if (field, value) in seen:
                raise document.error(f"{value!r} is used twice", section, index, field)
            seen.add((field, value))
