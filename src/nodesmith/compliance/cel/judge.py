"""One rule's result: its inputs, its expression, and if it fails its offenders."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from nodesmith.compliance import names
from nodesmith.compliance.api.results import CheckStatus
from nodesmith.compliance.cel.engine import MAX_SECONDS, Answer, Engine, Question
from nodesmith.compliance.cel.inputs import Fetched
from nodesmith.compliance.cel.selection import Selected
from nodesmith.compliance.cel.targets import Target, target_of
from nodesmith.compliance.cel.validation import check_fields
from nodesmith.compliance.results.checks import Check
from nodesmith.errors import NodesmithError

Fetch = Callable[[Target], Awaitable[Fetched]]


async def judge(
    rule: Selected, fetch: Fetch, engine: Engine, seconds: float = MAX_SECONDS
) -> Check:
    """Whatever is wrong with the rule or its inputs becomes its result."""
    try:
        status, warnings = await _decide(rule, fetch, engine, seconds)
    except NodesmithError as error:
        status, warnings = CheckStatus.ERROR, [str(error)]
    payload = rule.payload
    return Check(
        id=payload.id,
        short=names.short(payload.id),
        status=status,
        severity=payload.severity.lower() or "unknown",
        title=payload.title,
        description=payload.description,
        rationale=payload.rationale,
        instructions=payload.instructions,
        warnings=tuple(filter(None, [*warnings, payload.warning])),
        values_used=rule.variables,
        labels=rule.metadata.labels,
        annotations=rule.metadata.annotations,
    )


async def _decide(
    rule: Selected, fetch: Fetch, engine: Engine, seconds: float
) -> tuple[CheckStatus, list[str]]:
    if rule.is_manual:
        return CheckStatus.MANUAL, []
    payload = rule.payload
    check_fields(payload)
    inputs = {i.name: await fetch(target_of(i.kubernetes_input_spec)) for i in payload.inputs}
    gaps = list(dict.fromkeys(each.problem for each in inputs.values() if each.problem))
    sources = {name: each.source for name, each in inputs.items() if each.source}
    if len(sources) < len(inputs):
        return CheckStatus.ERROR, gaps
    question = Question(payload.expression, sources, rule.values, seconds=seconds)
    answer = await engine.ask(question)
    if answer.error and not answer.is_missing_key:
        return CheckStatus.ERROR, [f"The expression has no result: {answer.error}", *gaps]
    if answer.holds:
        return CheckStatus.ERROR if gaps else CheckStatus.PASS, gaps
    warnings = [payload.failure_reason]
    if answer.error:
        warnings.append(f"A field that the expression reads is absent ({answer.error})")
    if rule.offenders:
        listing = replace(question, expression=rule.offenders, lists=True)
        warnings.extend(_offenders(await engine.ask(listing)))
    return CheckStatus.FAIL, [*gaps, *warnings]


def _offenders(answer: Answer) -> list[str]:
    if answer.error:
        return [f"The offenders could not be listed: {answer.error}"]
    shown = len(answer.offenders)
    cut = f", of which the first {shown}" if shown < answer.count else ""
    return [f"Offenders ({answer.count}{cut}):", *answer.offenders] if shown else []
