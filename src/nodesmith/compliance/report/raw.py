"""Copying the raw reports of a scan or suite into a folder."""

from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path
from urllib.parse import quote

from nodesmith.compliance.api.common import CEL
from nodesmith.compliance.api.scan import ComplianceScan, Phase
from nodesmith.compliance.report.export import open_export
from nodesmith.compliance.report.subject import Subject, scan_names
from nodesmith.compliance.report.unpack import save_report
from nodesmith.errors import InputError
from nodesmith.kube.client import Client
from nodesmith.runtime.polling import listing

Tell = Callable[[str], None]


async def export_reports(
    client: Client,
    subject: Subject,
    folder: Path,
    run: int | None,
    timeout: float,
    tell: Tell,
    on_saved: Callable[[Path], None],
) -> None:
    """Save the reports of a run, by default each scan's latest. `timeout` is for a pod's start."""
    namespace = subject.metadata.namespace
    scans = [await client.get(ComplianceScan, name, namespace) for name in scan_names(subject)]
    reasons = [reason for scan in scans if (reason := _why_none(scan))]
    if len(reasons) == len(scans):
        raise InputError("; ".join(reasons) or f"{subject.name} has no scans")
    for reason in reasons:
        tell(f"skipped: {reason}")
    problems = []
    try:
        folder.mkdir(parents=True, exist_ok=True)  # noqa: ASYNC240
        for scan in scans:
            if not _why_none(scan):
                problems += await _export(client, scan, folder, run, timeout, tell, on_saved)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    if problems:
        raise InputError(listing(problems, "; "))


def _why_none(scan: ComplianceScan) -> str:
    if scan.spec.scanner_type == CEL:
        return f"{scan.name} is a CEL scan, which makes no ARF"
    if not scan.spec.raw_result_storage.enabled:
        return f"{scan.name} keeps no raw results, since its rawResultStorage.enabled is false"
    if scan.status.results_storage is None:
        return f"{scan.name} has no volume, since no run of it has been launched"
    return ""


async def _export(
    client: Client,
    scan: ComplianceScan,
    folder: Path,
    run: int | None,
    timeout: float,
    tell: Tell,
    on_saved: Callable[[Path], None],
) -> list[str]:
    """Return what could not be saved. One damaged report does not hold back the others."""
    run = scan.status.current_index if run is None else run
    if run == scan.status.current_index and scan.status.phase != Phase.DONE:
        tell(f"warning: run {run} of {scan.name} has not finished, so reports may be missing")
    async with open_export(client, scan, timeout, tell) as export:
        runs = await export.listing("/runs", list[int])
        names = await export.listing(f"/runs/{run}", list[str]) if run in runs else []
        if not names:
            others = listing([str(other) for other in reversed(runs) if other != run])
            cure = f"; --run can be {others}" if others else ""
            return [f"the volume of {scan.name} has no report of run {run}{cure}"]
        problems = []
        for name in names:
            try:
                async with aclosing(
                    export.download(f"/runs/{run}/{quote(name, safe='')}")
                ) as chunks:
                    on_saved(await save_report(chunks, name, folder))
            except InputError as error:
                problems.append(str(error))
        return problems
