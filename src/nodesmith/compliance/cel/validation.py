"""What can be wrong with a rule before it is run."""

import re

from nodesmith.compliance import marks
from nodesmith.compliance.api.common import CEL, PLATFORM
from nodesmith.compliance.api.content import RulePayload
from nodesmith.compliance.cel.definitions import IDENTIFIER
from nodesmith.compliance.cel.engine import Engine, Question, Source
from nodesmith.compliance.cel.selection import Selected
from nodesmith.compliance.cel.targets import target_of
from nodesmith.errors import InputError

_COMPILE_SECONDS = 5.0


def check_fields(payload: RulePayload) -> None:
    """Raise InputError, naming the field."""
    if payload.scanner_type != CEL:
        raise InputError(f"scannerType must be {CEL}")
    if payload.check_type not in ("", PLATFORM):
        raise InputError(f"checkType must be {PLATFORM}, not {payload.check_type!r}")
    if not payload.id:
        raise InputError("id is empty: give one, since it names the check result")
    seen = set()
    for position, each in enumerate(payload.inputs):
        if not re.fullmatch(IDENTIFIER, each.name):
            raise InputError(f"inputs[{position}].name: use only letters, digits and _")
        if each.name in seen:
            raise InputError(f"inputs[{position}].name: {each.name!r} is used twice")
        seen.add(each.name)
        try:
            target_of(each.kubernetes_input_spec)
        except InputError as error:
            raise InputError(f"inputs[{position}].kubernetesInputSpec: {error}") from None


async def problem_of(rule: Selected, engine: Engine) -> str:
    """Return why the rule could not run, or nothing. No input is read."""
    try:
        check_fields(rule.payload)
    except InputError as error:
        return f"spec.{error}"
    inputs = {each.name: Source() for each in rule.payload.inputs}
    for where, expression, lists in (
        ("spec.expression", rule.payload.expression, False),
        (f"The annotation {marks.OFFENDERS}", rule.offenders, True),
    ):
        if expression.strip():
            question = Question(
                expression, inputs, rule.values, lists, compile_only=True, seconds=_COMPILE_SECONDS
            )
            if failure := (await engine.ask(question)).error:
                return f"{where}: {failure}"
    return ""
