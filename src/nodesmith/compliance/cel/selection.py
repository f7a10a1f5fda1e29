"""Which rules a CEL scan runs, and with which values. No I/O."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from nodesmith.compliance import marks
from nodesmith.compliance.api.content import (
    CustomRule,
    Profile,
    Rule,
    RulePayload,
    TailoredProfile,
    TailoredSpec,
    Variable,
)
from nodesmith.compliance.cel.definitions import names_in
from nodesmith.errors import InputError
from nodesmith.kube.meta import ObjectMeta, ObjectT
from nodesmith.kube.view import View

KINDS = (TailoredProfile, Profile, Rule, CustomRule, Variable)


@dataclass(frozen=True, slots=True)
class Selected:
    """A Rule or a CustomRule."""

    metadata: ObjectMeta
    payload: RulePayload
    # An expression that lists what makes it fail.
    offenders: str = ""
    # The values that it reads, by the names that it uses for them.
    values: Mapping[str, str] = field(default_factory=dict)
    # The Variables that those come from.
    variables: tuple[str, ...] = ()
    is_manual: bool = False


def selected(
    rule: Rule | CustomRule, variables: Iterable[Variable], tailoring: TailoredSpec | None = None
) -> Selected:
    """An expression reads a Variable by its id, or by its name with `_` for `-`."""
    payload = rule.spec if isinstance(rule, CustomRule) else rule
    offenders = rule.metadata.annotations.get(marks.OFFENDERS, "")
    mentioned = names_in(f"{payload.expression}\n{offenders}")
    bundle = rule.metadata.labels.get(marks.BUNDLE)
    # Where two bundles use one id, the rule's own comes last and wins.
    ordered = sorted(
        variables, key=lambda v: (v.metadata.labels.get(marks.BUNDLE) == bundle, v.name)
    )
    read = {
        name: variable
        for variable in ordered
        for name in (variable.id, variable.name.replace("-", "_"))
        if name in mentioned
    }
    tailoring = tailoring or TailoredSpec(title="", description="")
    given = {each.name: each.value for each in tailoring.set_values or ()}
    return Selected(
        rule.metadata,
        payload,
        offenders,
        values={name: given.get(variable.name, variable.value) for name, variable in read.items()},
        variables=tuple(sorted({variable.name for variable in read.values()})),
        is_manual=not payload.expression.strip()
        or any(each.name == rule.name for each in tailoring.manual_rules or ()),
    )


def select(view: View, namespace: str, profile: str, only: str = "") -> list[Selected]:
    """`profile` names a TailoredProfile or else a Profile. `only` is one rule's id or name."""

    def need(kind: type[ObjectT], name: str) -> ObjectT:
        if found := view.get(kind, name, namespace):
            return found
        raise InputError(f"There is no {kind.resource.kind} {name!r} in {namespace}")

    tailored = view.get(TailoredProfile, profile, namespace)
    spec = tailored.spec if tailored else TailoredSpec(title="", description="", extends=profile)
    base = need(Profile, spec.extends).rules if spec.extends or not tailored else None
    disabled = {each.name for each in spec.disable_rules or ()}
    wanted = [("", name) for name in base or () if name not in disabled]
    wanted += [(each.kind, each.name) for each in spec.enable_rules or ()]
    enabled = {name for _, name in wanted}
    wanted += [
        (each.kind, each.name) for each in spec.manual_rules or () if each.name not in enabled
    ]
    unique = dict.fromkeys((kind == CustomRule.resource.kind, name) for kind, name in wanted)
    for value in spec.set_values or ():
        need(Variable, value.name)
    variables = view.list(Variable, namespace)
    rules = [
        selected(need(CustomRule, name) if is_custom else need(Rule, name), variables, spec)
        for is_custom, name in unique
    ]
    rules = [rule for rule in rules if only in ("", rule.payload.id, rule.metadata.name)]
    if not rules:
        raise InputError(f"The profile {profile!r} selects no rule{f' {only!r}' if only else ''}")
    _check_ids(rules)
    return rules


def _check_ids(rules: Iterable[Selected]) -> None:
    """Two rules with one id would share a result, and a pass could hide a failure."""
    owners: dict[str, Selected] = {}
    for rule in rules:
        first = owners.setdefault(rule.payload.id, rule)
        if first is not rule:
            raise InputError(
                f"The rules {first.metadata.name} and {rule.metadata.name} both have the id"
                f" {rule.payload.id!r}: change one"
            )
