"""The report, as scripts read it. No I/O."""

from collections.abc import Iterable, Sequence

import msgspec

from nodesmith.optimize.sizing.estimator import estimate
from nodesmith.optimize.usage.history import DAY, HOUR, History


class Row(msgspec.Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """One container's requests. Those that are None cannot be told."""

    workload: str
    namespace: str = ""
    kind: str = ""
    container: str = ""
    cpu_millis: int | None
    memory_bytes: int | None
    current_cpu_millis: int | None = None
    current_memory_bytes: int | None = None
    replicas: int | None = None
    history_seconds: int
    evidence: tuple[str, ...]


class Saving(msgspec.Struct, frozen=True, rename="camel"):
    """Over all replicas of the containers whose requests are known. A cost is negative."""

    cpu_millis: int
    memory_bytes: int
    containers: int


class Report(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    source: str
    recommendations: list[Row]
    saving: Saving | None = None
    warnings: list[str]


def report_of(source: str, rows: Iterable[Row], warnings: Sequence[str] = ()) -> Report:
    ordered = sorted(rows, key=lambda row: (row.namespace, row.workload, row.kind, row.container))
    warnings = list(warnings)
    if brief := sum(row.history_seconds < DAY - HOUR for row in ordered):
        warnings.append(
            f"{brief} of {len(ordered)} containers have under a day of history, which misses daily "
            "and weekly peaks: do not lower their requests on this alone"
        )
    return Report(
        source=source, recommendations=ordered, saving=_saving(ordered), warnings=warnings
    )


def estimated_row(workload: str, history: History, now: float, **known: object) -> Row:
    """For a container of which no cluster says more. `known` has further fields of Row."""
    found = estimate(history, now)
    evidence = found.evidence or ("no samples",)
    if history.samples and now - history.last >= DAY:
        evidence += (f"the last sample is {(now - history.last) / DAY:.1f} days old",)
    row = Row(
        workload=workload,
        cpu_millis=found.cpu_millis or None,
        memory_bytes=found.memory_bytes or None,
        history_seconds=round(history.coverage()),
        evidence=evidence,
    )
    return msgspec.structs.replace(row, **known)


def _saving(rows: Sequence[Row]) -> Saving | None:
    def saved(row: Row, current: int | None, wanted: int | None) -> int:
        replicas = 1 if row.replicas is None else row.replicas
        return replicas * (current - wanted) if current and wanted else 0

    known = [row for row in rows if row.current_cpu_millis or row.current_memory_bytes]
    cpu = sum(saved(row, row.current_cpu_millis, row.cpu_millis) for row in known)
    memory = sum(saved(row, row.current_memory_bytes, row.memory_bytes) for row in known)
    return Saving(cpu, memory, len(known)) if known else None
