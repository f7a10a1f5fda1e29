"""Reads XCCDF's rules, values and profiles, one element at a time."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from nodesmith.compliance.content.model import Endpoint, FixText, ProfileInfo, RuleInfo, ValueInfo
from nodesmith.compliance.content.prose import plain_text, verbatim
from nodesmith.compliance.content.standards import standards_at
from nodesmith.compliance.content.xml import Element, XmlError, local_name
from nodesmith.compliance.names import short

OVAL = "http://oval.mitre.org/XMLSchema/oval-definitions-5"
OCIL = "http://scap.nist.gov/schema/ocil/2"

_FIX_SYSTEMS = ("urn:xccdf:fix:script:kubernetes", "urn:xccdf:fix:script:ignition")
_SEVERITIES = ("info", "low", "medium", "high")
_TYPES: dict[str, Literal["number", "bool"]] = {"number": "number", "boolean": "bool"}
_ENDPOINT = "ocp-api-endpoint"


def flag(element: Element, attribute: str, *, default: bool = False) -> bool:
    return element.get(attribute, "1" if default else "0").strip() in ("true", "1")


def read_rule(element: Element, source: str) -> RuleInfo:
    """Return all that the element itself says; its questionnaire and groups add the rest."""
    rule_id = _id(element, source)
    references: dict[str, dict[str, None]] = defaultdict(dict)
    for reference in element.iterchildren("{*}reference"):
        for standard in standards_at(reference.get("href", "")):
            if control := (reference.text or "").strip():
                references[standard][control] = None
    warnings: list[str] = []
    endpoints: list[Endpoint] = []
    is_hidden = reads_api = False
    for warning in element.iterchildren("{*}warning"):
        classes = {name for code in warning.iter("{*}code") for name in _classes(code)}
        is_hidden |= "ocp-hide-rule" in classes
        # A warning with endpoints is addressed to the scanner, and not to people.
        if classes & {_ENDPOINT, f"{_ENDPOINT}-kubeletconfig"}:
            reads_api = True
            endpoints += _endpoints(warning, is_quiet="ocp-suppress-warning" in classes)
        elif text := plain_text(warning):
            warnings.append(text)
    severity = element.get("severity", "")
    exported = (export.get("value-id", "") for export in element.iter("{*}check-export"))
    return RuleInfo(
        id=rule_id,
        title=plain_text(element.find("{*}title")),
        description=plain_text(element.find("{*}description")),
        rationale=plain_text(element.find("{*}rationale")),
        severity=severity if severity in _SEVERITIES else "unknown",
        is_selected=flag(element, "selected", default=True),
        definition=check_of(element, OVAL),
        values=tuple(dict.fromkeys(exported)),
        is_hidden=is_hidden,
        warnings=tuple(warnings),
        endpoints=tuple(dict.fromkeys(endpoints)),
        reads_api=reads_api,
        fixes=tuple(
            FixText(
                fix.get("id") or short(rule_id),
                verbatim(fix),
                fix.get("platform", ""),
                fix.get("disruption", ""),
            )
            for fix in element.iterchildren("{*}fix")
            if fix.get("system") in _FIX_SYSTEMS
        ),
        references={standard: tuple(controls) for standard, controls in references.items()},
    )


def check_of(rule: Element, system: str) -> str:
    """Return the name of the rule's first check in a system. A whole file of them has its own."""
    names = (
        (target.get("name") or target.get("href", "")).strip()
        for check in rule.iter("{*}check")
        if check.get("system") == system
        for target in check.iterchildren("{*}check-content-ref")
    )
    return next(names, "")


def read_value(element: Element, source: str) -> ValueInfo:
    choices = {
        choice.get("selector", ""): choice.text or "" for choice in element.iterchildren("{*}value")
    }
    first = next(iter(choices.values()), "")
    return ValueInfo(
        id=_id(element, source),
        title=plain_text(element.find("{*}title")),
        description=plain_text(element.find("{*}description")),
        type=_TYPES.get(element.get("type", ""), "string"),
        default=choices.pop("", first),
        by_selector=choices,
        is_hidden=flag(element, "hidden"),
    )


def read_profile(element: Element, source: str) -> ProfileInfo:
    def by_target(tag: str) -> Iterator[tuple[str, Element]]:
        return ((child.get("idref", ""), child) for child in element.iterchildren(f"{{*}}{tag}"))

    return ProfileInfo(
        id=_id(element, source),
        title=plain_text(element.find("{*}title")),
        description=plain_text(element.find("{*}description")),
        version=plain_text(element.find("{*}version")),
        status=plain_text(element.find("{*}status")),
        extends=element.get("extends", ""),
        platforms=_platforms(element),
        selects={target: flag(child, "selected") for target, child in by_target("select")},
        set_values={target: child.text or "" for target, child in by_target("set-value")},
        refined_values={
            target: selector
            for target, child in by_target("refine-value")
            if (selector := child.get("selector")) is not None
        },
    )


def _id(element: Element, source: str) -> str:
    if found := element.get("id"):
        return found
    raise XmlError(f"{source}: the {local_name(element)} on line {element.sourceline} has no id")


def _platforms(element: Element) -> tuple[str, ...]:
    return tuple(platform.get("idref", "") for platform in element.iterchildren("{*}platform"))


def _classes(element: Element) -> list[str]:
    return element.get("class", "").split()


def _endpoints(warning: Element, *, is_quiet: bool) -> Iterator[Endpoint]:
    codes = list(warning.iter("{*}code"))
    by_id = {code.get("id"): code for code in codes}
    for code in codes:
        if _ENDPOINT in _classes(code) and (path := verbatim(code).strip()):
            jq, dump = (by_id.get(f"{part}-{code.get('id')}") for part in ("filter", "dump"))
            yield Endpoint(
                path,
                filter="" if jq is None else verbatim(jq).strip(),
                # Without the `<sub>` in front, which is the folder that all dumps are in.
                dump="" if dump is None else "".join(dump.itertext()).strip(),
                is_quiet=is_quiet,
            )
