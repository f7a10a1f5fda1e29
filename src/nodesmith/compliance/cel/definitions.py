"""Named expressions that the rules of one file share, and their expansion into each rule."""

import re
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from nodesmith.compliance.api.content import RuleInput
from nodesmith.kube.meta import Model

IDENTIFIER = r"[A-Za-z_][A-Za-z0-9_]*"
# Strings, comments and fields are matched only so as to be passed over.
_TOKEN = re.compile(rf"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|//.*|\.\??\w+|({IDENTIFIER})""")


class Definition(Model):
    """It may name those before it."""

    name: Annotated[str, Meta(pattern=f"^{IDENTIFIER}$")]
    expression: str
    inputs: tuple[RuleInput, ...] = ()


def names_in(expression: str) -> set[str]:
    return set(_TOKEN.findall(expression)) - {""}


def needed_by(expression: str, definitions: Sequence[Definition]) -> list[Definition]:
    """Return those that it names, directly or not, in the file's order."""
    names, needed = names_in(expression), []
    for definition in reversed(definitions):
        if definition.name in names:
            names |= names_in(definition.expression)
            needed.append(definition)
    return needed[::-1]


def expand(expression: str, definitions: Sequence[Definition]) -> str:
    """Return the same expression in a form that stands alone."""
    needed = needed_by(expression, definitions)
    if not needed:
        return expression
    bindings = [f"cel.bind({each.name}, {each.expression.strip()}\n," for each in needed]
    return " ".join([*bindings, expression.strip()]) + "\n" + ")" * len(needed)
