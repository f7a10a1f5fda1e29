"""PENDING and LAUNCHING: clearing the last run away, and setting the next one up. No I/O."""

from collections.abc import Sequence
from dataclasses import replace as changed

from msgspec.structs import replace

from nodesmith.compliance import marks, names
from nodesmith.compliance.api.scan import Phase, Result, StorageReference
from nodesmith.compliance.pods.parts import Run
from nodesmith.compliance.scans import roster, storage
from nodesmith.compliance.scans.cleanup import deletable
from nodesmith.compliance.scans.deprecation import deprecations
from nodesmith.compliance.scans.kinds import Claim, ConfigMapMetadata
from nodesmith.compliance.scans.plan import Notice, Plan, Task
from nodesmith.compliance.scans.progress import ended, held_up, in_phase, stamp
from nodesmith.compliance.scans.situation import Situation, secret_names
from nodesmith.compliance.scans.targets import State, assess
from nodesmith.kube.meta import Json, Object
from nodesmith.runtime.conditions import name_some


def pending(situation: Situation) -> Plan:
    if parts := list(situation.parts()):
        return clearing(situation, parts)
    if situation.scans_nodes:
        nodes = roster.selected_nodes(situation)
        if not nodes:
            return _without_nodes(situation)
        cordoned = [node.name for node in nodes if node.spec.unschedulable]
        if cordoned and situation.scan.spec.strict_node_scan:
            obstacle = (
                f"These nodes are unschedulable: {name_some(cordoned)}. "
                "Uncordon them, or set strictNodeScan to false"
            )
            return held_up(situation, obstacle, situation.started, "UnschedulableNode")
    status = replace(in_phase(situation, Phase.LAUNCHING), start_timestamp=stamp(situation))
    return Plan(status=status, notices=deprecations(situation))


def clearing(situation: Situation, leftovers: Sequence[Object]) -> Plan:
    """Wait until what an earlier run has left is gone, since this one needs the names."""
    first = leftovers[0]
    obstacle = f"{first.resource.kind} {first.name} of an earlier run does not go away"
    plan = held_up(situation, obstacle, max(situation.started, situation.created(first)))
    # This is part of every rescan, so it shows in the status only if it fails.
    return Plan(delete=deletable(leftovers), wake=plan.wake) if plan.wake else plan


def launching(situation: Situation) -> Plan:
    claim = situation.claim
    targets = roster.targets_of(situation)
    if not targets:
        return _fix_nodes(situation)
    if situation.keeps_reports and claim and claim.metadata.deletion_timestamp:
        obstacle = f"PersistentVolumeClaim {claim.name} is being deleted"
        return held_up(situation, obstacle, situation.started)
    config_maps, tasks = _missing_config_maps(situation), missing_parts(situation)
    if Task.COPY_TAILORING in tasks and not _has_tailoring(situation):
        return _without_tailoring(situation)
    if config_maps or tasks:
        return Plan(config_maps=config_maps, tasks=tasks)
    too_small = storage.why_too_small(situation, len(targets))
    status = replace(
        in_phase(situation, Phase.RUNNING),
        warnings=too_small,
        results_storage=_reference(claim) if claim and situation.keeps_reports else None,
    )
    return Plan(
        queued=[each.name for each in assess(situation, targets) if each.state is State.QUEUED],
        status=status,
        notices=[Notice("RawStorageTooSmall", too_small)] if too_small else (),
    )


def missing_parts(situation: Situation) -> list[Task]:
    """Return what has to be done before a scanner can start."""
    scan, tasks = situation.scan, []
    if situation.keeps_reports:
        has = {
            Task.CLAIM_VOLUME: situation.claim,
            Task.ISSUE_CERTIFICATES: len(situation.secrets) == len(secret_names(scan.name)),
            Task.EXPOSE_SERVER: situation.service,
            Task.START_SERVER: situation.server and situation.server.spec.replicas,
        }
        tasks = [task for task, is_there in has.items() if not is_there]
    if scan.spec.tailoring_config_map and not situation.is_cel:
        copy = names.tailoring_copy(scan.name)
        # Pods mount it by that name, so an original that has the name serves as it is.
        is_own_copy = scan.spec.tailoring_config_map.name == copy and _has_tailoring(situation)
        if not (copy in situation.config_maps or is_own_copy):
            tasks.insert(0, Task.COPY_TAILORING)
    return tasks


def _fix_nodes(situation: Situation) -> Plan:
    nodes = [node.name for node in roster.selected_nodes(situation)]
    if not nodes:
        return _without_nodes(situation)
    wrong, missing = roster.amendments(situation, nodes)
    return clearing(situation, wrong) if wrong else Plan(config_maps=missing)


def _without_nodes(situation: Situation) -> Plan:
    notice = Notice("NoMatchingNodes", "No Linux node matches the nodeSelector")
    return ended(situation, Result.NOT_APPLICABLE, warnings=notice.message, notices=[notice])


def _tailoring_name(situation: Situation) -> str:
    reference = situation.scan.spec.tailoring_config_map
    return reference.name if reference else ""


def _has_tailoring(situation: Situation) -> bool:
    namespace = situation.scan.metadata.namespace
    return situation.view.get(ConfigMapMetadata, _tailoring_name(situation), namespace) is not None


def _without_tailoring(situation: Situation) -> Plan:
    error = f'Tailoring ConfigMap not found: configmaps "{_tailoring_name(situation)}" not found'
    plan = held_up(situation, error, situation.started, "TailoringError")
    if plan.status and plan.status.phase == Phase.LAUNCHING:
        return changed(plan, status=replace(plan.status, result=Result.ERROR, error_message=error))
    return plan


def _missing_config_maps(situation: Situation) -> list[Json]:
    """Where the Compliance Operator keeps a script and its variables, these describe the run."""
    if situation.is_cel:
        return []
    scan, spec = situation.scan, situation.scan.spec
    effective = {
        "PROFILE": spec.profile,
        "CONTENT": spec.content,
        "CONTENT_IMAGE": spec.content_image or situation.settings.content_image,
        "RULE": spec.rule,
        "TAILORING_CONFIG_MAP": _tailoring_name(situation),
        "TIMEOUT": spec.timeout,
        "NO_EXTERNAL_RESOURCES": str(spec.no_external_resources).lower(),
        "KEEP_RAW_RESULTS": str(situation.keeps_reports).lower(),
    }
    described = {
        "container-entrypoint": {"image": situation.settings.image, "command": "nodesmith"},
        "env-map": effective,
        "env-map-platform": effective,
    }
    run = Run(scan, situation.settings.image)
    return [
        {"metadata": run.metadata(name, {marks.SCRIPT: ""}), "data": data}
        for suffix, data in described.items()
        if (name := f"{scan.name}-openscap-{suffix}") not in situation.config_maps
    ]


def _reference(claim: Claim) -> StorageReference:
    return StorageReference(
        api_version=claim.resource.api_version, kind=claim.resource.kind, **claim.key._asdict()
    )
