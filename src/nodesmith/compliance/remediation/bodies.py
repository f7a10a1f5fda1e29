"""A fix as a merge patch: what it sets, and whether an object has that already."""

import hashlib
from typing import Any

import msgspec

from nodesmith.compliance import marks
from nodesmith.compliance.api import ComplianceRemediation
from nodesmith.errors import InputError
from nodesmith.kube.meta import Json
from nodesmith.kube.patch import without_nulls

_METADATA = ("name", "namespace", "labels", "annotations")


def fix_of(remediation: ComplianceRemediation) -> Json:
    """Return the fix that counts, without the fields that are the API server's to set."""
    spec = remediation.spec
    given = spec.outdated.object or spec.current.object
    if not given:
        raise InputError("spec.current.object is empty")
    metadata = given.get("metadata") or {}
    kept = {name: metadata[name] for name in _METADATA if metadata.get(name)}
    # Or a patch could pass off somebody's object as one that may be deleted.
    if marks.CREATED_BY_REMEDIATION in kept.get("annotations", ()):
        raise InputError(f"a fix may not set the annotation {marks.CREATED_BY_REMEDIATION}")
    return {name: value for name, value in given.items() if name != "status"} | {"metadata": kept}


def as_new(body: Json, remediation: ComplianceRemediation) -> Json:
    """Return the object to create, marked so that it may be deleted again."""
    labels = remediation.metadata.labels
    origin = {key: labels[key] for key in (marks.SCAN_NAME, marks.SUITE) if key in labels}
    new = without_nulls(body)
    metadata = new["metadata"]
    metadata["labels"] = metadata.get("labels", {}) | origin
    metadata["annotations"] = metadata.get("annotations", {}) | {marks.CREATED_BY_REMEDIATION: ""}
    return new


def was_created(live: Json) -> bool:
    return marks.CREATED_BY_REMEDIATION in (live["metadata"].get("annotations") or ())


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def imprint(live: Json, body: Json) -> str:
    """Digest a fix together with what an object has in the fields that it sets."""
    return digest((body, _within(live, body)))


def holds(live: Json, body: Json) -> bool:
    """Unlike `contains`, an absent field is not false or 0: its default may be the problem."""
    return digest(_within(live, body)) == digest(body)


def clashes(one: Any, other: Any) -> bool:
    """Whether two fixes give one field different values."""
    if isinstance(one, dict) and isinstance(other, dict):
        return any(clashes(one[name], other[name]) for name in one.keys() & other.keys())
    return digest(one) != digest(other)


def _within(live: Any, body: Any) -> Any:
    if isinstance(body, dict) and isinstance(live, dict):
        return {name: _within(live.get(name), inner) for name, inner in body.items()}
    return live
