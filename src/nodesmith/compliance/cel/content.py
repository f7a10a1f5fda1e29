"""A bundle's file of CEL rules, profiles and variables. Nothing here compiles an expression."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict, replace

from nodesmith.compliance import marks
from nodesmith.compliance.api.common import CEL, PLATFORM
from nodesmith.compliance.api.content import RulePayload
from nodesmith.compliance.cel.definitions import Definition, expand, names_in, needed_by
from nodesmith.kube.manifests import Document, parse_document
from nodesmith.kube.meta import Json, Labels, Model

_Name = Annotated[str, Meta(min_length=1)]


class CelRule(RulePayload):
    name: _Name
    id: str = ""
    check_type: str = PLATFORM
    # The items of each standard that it answers.
    controls: Mapping[str, tuple[str, ...]] = {}
    # The names of the variables that it reads.
    variables: tuple[str, ...] = ()
    # An expression that lists what makes it fail.
    offenders: str = ""

    @property
    def payload(self) -> RulePayload:
        fields: Json = asdict(self) | {"scanner_type": CEL}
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
    # Names of rules and of variables, as the file gives them. No rules stands for all.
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


class _File(Model):
    rules: tuple[CelRule, ...] = ()
    profiles: tuple[CelProfile, ...] = ()
    variables: tuple[CelVariable, ...] = ()
    definitions: tuple[Definition, ...] = ()


def read_cel_content(data: bytes, source: str) -> CelContent:
    """Raise InputError, with the line and the field, if the file cannot be used."""
    document = parse_document(data, source)
    if document is None:
        return CelContent()
    file = document.decode(_File)
    everything = tuple(rule.name for rule in file.rules)
    content = CelContent(
        tuple(_complete(rule, file) for rule in file.rules),
        tuple(replace(profile, rules=profile.rules or everything) for profile in file.profiles),
        file.variables,
    )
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


def _complete(rule: CelRule, file: _File) -> CelRule:
    """Fill in what follows from the rest, so that the rule no longer needs its file."""
    expression = rule.expression
    if rule.offenders and not expression:
        expression = f"size({rule.offenders.strip()}\n) == 0"
    both = f"{expression}\n{rule.offenders}"
    inherited = [each for needed in needed_by(both, file.definitions) for each in needed.inputs]
    names = names_in(expand(both, file.definitions))
    read = [variable.name for variable in file.variables if variable.id in names]
    return replace(
        rule,
        id=rule.id or rule.name.replace("-", "_"),
        expression=expand(expression, file.definitions),
        offenders=expand(rule.offenders, file.definitions),
        inputs=tuple(dict.fromkeys([*rule.inputs, *inherited])),
        variables=tuple(dict.fromkeys([*rule.variables, *read])),
    )


def _check_unique(
    document: Document, section: str, entries: Sequence[CelRule | CelProfile | CelVariable]
) -> None:
    seen = set()
    for index, entry in enumerate(entries):
        for field, value in (("name", entry.name), ("id", entry.id)):
            if (field, value) in seen:
                raise document.error(f"{value!r} is used twice", section, index, field)
            seen.add((field, value))
