"""The volume for raw reports: its claim, whether it will do, and what keeps it from use. No I/O."""

from datetime import datetime, timedelta

from nodesmith.compliance import marks
from nodesmith.compliance.pods.parts import Run
from nodesmith.compliance.scans import causes
from nodesmith.compliance.scans.situation import Situation
from nodesmith.kube.meta import Json
from nodesmith.kube.quantity import parse_quantity

_MIB = 1024 * 1024
# Compressed reports of the SCAP Security Guide's profiles take 0.25 to 0.58 MB.
REPORT_BYTES = 600 * 1024
# Provisioning a volume and attaching it take a while.
SETTLING = timedelta(seconds=30)


def claim_of(run: Run) -> Json:
    storage = run.scan.spec.raw_result_storage
    spec: Json = {
        "accessModes": list(storage.pv_access_modes),
        "resources": {"requests": {"storage": storage.size.strip()}},
    }
    if storage.storage_class_name is not None:
        spec["storageClassName"] = storage.storage_class_name
    metadata = run.metadata(run.scan.name)
    del metadata["annotations"][marks.RUN]
    return {"metadata": metadata, "spec": spec}


def why_too_small(situation: Situation, reports: int) -> str:
    claim, scan = situation.claim, situation.scan
    if claim is None or not situation.keeps_reports:
        return ""
    size = claim.status.capacity.get("storage") or claim.spec.resources.requests.get("storage", "0")
    rotation = scan.spec.raw_result_storage.rotation
    runs = rotation if rotation > 0 else scan.status.current_index + 1
    needed = reports * runs * REPORT_BYTES
    if needed <= parse_quantity(size).value:
        return ""
    return (
        f"PersistentVolumeClaim {claim.name} holds {size}, but {runs} runs of {reports} reports "
        f"may take {-(-needed // _MIB)}Mi: enlarge it, or lower rawResultStorage.rotation"
    )


def why_unusable(situation: Situation) -> str:
    """Say why reports cannot be stored, where the cluster shows it."""
    claim, server = situation.claim, situation.server
    if (
        claim is None
        or not situation.keeps_reports
        or (server and server.status.available_replicas)
    ):
        return ""
    for pod in situation.server_pods:
        is_waiting_for_claim = not is_bound(situation) and causes.why_unschedulable(pod)
        if (why := causes.why_stuck(pod)) and not is_waiting_for_claim:
            return f"The result server's pod '{pod.name}' does not run: {why}"
    if is_bound(situation):
        return ""
    name = claim.spec.storage_class_name
    source = f"StorageClass {name}" if name else "a default StorageClass"
    return (
        f"PersistentVolumeClaim {claim.name} is not bound: see that {source} can provide it, "
        "or set rawResultStorage.enabled to false"
    )


def is_bound(situation: Situation) -> bool:
    return situation.claim is not None and situation.claim.status.phase == "Bound"


def expected_since(situation: Situation) -> datetime:
    return situation.created(situation.server) if situation.server else situation.started
