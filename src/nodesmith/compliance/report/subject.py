"""Finding the scan or suite that a command names, and reading what its report needs."""

from collections.abc import Callable

from nodesmith.compliance.api.results import ComplianceCheckResult, ComplianceRemediation
from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.compliance.api.suite import ComplianceSuite
from nodesmith.compliance.report.build import ScanObjects, build_report
from nodesmith.compliance.report.model import Report
from nodesmith.compliance.results.history import history_name
from nodesmith.compliance.results.recorder import scope_of
from nodesmith.errors import InputError
from nodesmith.kube.client import Client
from nodesmith.kube.core import ConfigMap
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import ObjectMeta, now
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import gather
from nodesmith.runtime.polling import listing

Subject = ComplianceScan | ComplianceSuite

_KINDS: dict[str, type[Subject]] = {"scan": ComplianceScan, "suite": ComplianceSuite}


async def find_subject(
    client: Client, reference: str, namespace: str, tell: Callable[[str], None]
) -> Subject:
    """`reference` is `scan/NAME`, `suite/NAME`, or a name, which is a scan's if it can be."""
    prefix, slash, name = reference.rpartition("/")
    word = prefix.lower().partition(".")[0].removeprefix("compliance").removesuffix("s")
    if slash and word not in _KINDS:
        raise InputError(f"{reference!r} is not NAME, scan/NAME or suite/NAME")
    kinds = [_KINDS[word]] if slash else list(_KINDS.values())
    found = [each for kind in kinds if (each := await client.find(kind, name, namespace))]
    if not found:
        raise InputError(await _absence(client, kinds, name, namespace))
    if len(found) > 1 and scan_names(found[1]) != [name]:
        tell(f"{name} is taken as the scan; for the suite of that name, say suite/{name}")
    return found[0]


async def _absence(client: Client, kinds: list[type[Subject]], name: str, namespace: str) -> str:
    try:
        others = {each.name for kind in kinds for each in await client.list(kind, Scope(namespace))}
    except NotFoundError:
        return "this cluster has no compliance API: run `nodesmith install` first"
    wanted = " or ".join(kind.resource.kind for kind in kinds)
    cure = f"it has {listing(sorted(others))}" if others else "name another with -n"
    return f"namespace {namespace} has no {wanted} {name!r}; {cure}"


def scan_names(subject: Subject) -> list[str]:
    if isinstance(subject, ComplianceScan):
        return [subject.name]
    return list(dict.fromkeys(scan.name for scan in subject.spec.scans if scan.name))


async def read_report(client: Client, subject: Subject) -> Report:
    namespace = subject.metadata.namespace
    scans = await gather(_objects(client, name, namespace) for name in scan_names(subject))
    return build_report(subject, scans, now())


async def _objects(client: Client, name: str, namespace: str) -> ScanObjects:
    scan = await client.find(ComplianceScan, name, namespace)
    while scan:
        checks = await client.list(ComplianceCheckResult, scope_of(scan))
        remediations = await client.list(ComplianceRemediation, scope_of(scan))
        history = await client.find(ConfigMap, history_name(name), namespace)
        # Otherwise one run's result could stand over another's checks.
        before, scan = scan, await client.find(ComplianceScan, name, namespace)
        if scan and _progress(scan) == _progress(before):
            return ScanObjects(scan, checks, remediations, history)
    # A scan that its suite has yet to make is one that has not finished.
    return ScanObjects(ComplianceScan(metadata=ObjectMeta(name=name, namespace=namespace)))


def _progress(scan: ComplianceScan) -> tuple[str, int, str]:
    return scan.metadata.uid, scan.status.current_index, scan.status.phase
