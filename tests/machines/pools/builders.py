from datetime import UTC, datetime, timedelta

import msgspec

from nodesmith.machines.api import Machine, MachineDeployment, MachineSet
from nodesmith.machines.pools.pool import Pool
from tests.machines.pools.rig import LABELS, template

START = datetime(2025, 1, 1, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


def machine(name, phase="Running", *, born=0, deleted=None, annotations=None):
    metadata = {
        "name": name,
        "creationTimestamp": at(born),
        "deletionTimestamp": None if deleted is None else at(deleted),
        "annotations": annotations or {},
    }
    status = {"currentStatus": {"phase": phase, "lastUpdateTime": at(born)}}
    return msgspec.convert({"metadata": metadata, "status": status}, Machine)


def _pool_object(kind, metadata, status, spec):
    spec = {"selector": {"matchLabels": LABELS}, "template": template(), **spec}
    metadata = {"generation": 1, **metadata}
    return msgspec.convert({"metadata": metadata, "spec": spec, "status": status or {}}, kind)


def machine_set(version="v1", replicas=0, *, annotations=None, status=None, **spec):
    """The set is named after its class."""
    metadata = {"name": version, "uid": version, "annotations": annotations or {}}
    spec = {"replicas": replicas, "template": template(version), **spec}
    return _pool_object(MachineSet, metadata, status, spec)


def deployment(replicas=0, version="v2", *, status=None, **spec):
    spec = {"replicas": replicas, "template": template(version), **spec}
    return _pool_object(MachineDeployment, {"name": "pool"}, status, spec)


def pool(owner, **machines):
    """Each set, the oldest first, is exactly as large as its list of machines."""
    sets = [
        machine_set(version, sum(not it.is_terminating for it in members))
        for version, members in machines.items()
    ]
    return Pool(owner, sets, machines)
