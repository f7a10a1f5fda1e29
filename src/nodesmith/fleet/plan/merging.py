"""An object after `kubectl apply`."""

from contextlib import suppress
from typing import Any

import msgspec

from nodesmith.fleet.capture.redaction import REDACTED
from nodesmith.fleet.installed import overlay
from nodesmith.fleet.plan.kinds import Kind
from nodesmith.kube.core import Node
from nodesmith.kube.meta import LAST_APPLIED, Json
from nodesmith.kube.patch import without_nulls

_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")


def merged(kind: Kind, live: Json, wanted: Json) -> Json:
    """What was applied last and is not wanted any more goes. What others have set stays."""
    last = _last_applied(live)
    if last is None:
        last = _presumably_applied(kind, live)
    kept = _without(live, last, wanted) | {"status": live.get("status")}
    body = without_nulls(overlay(kept, wanted))
    annotations = body["metadata"].get("annotations", {})
    if record := live["metadata"].get("annotations", {}).get(LAST_APPLIED):
        body["metadata"]["annotations"] = annotations | {LAST_APPLIED: record}
    else:
        annotations.pop(LAST_APPLIED, None)
    return body


def content(body: Json) -> Json:
    """Return the part whose change moves the generation."""
    return {name: part for name, part in body.items() if name not in _NOT_CONTENT and part != {}}


def is_same(one: Json, other: Json) -> bool:
    marks = [
        [each["metadata"].get(f) or {} for f in ("labels", "annotations")] for each in (one, other)
    ]
    return content(one) == content(other) and marks[0] == marks[1]


def unredacted(live: Any, wanted: Any) -> Any:
    """Take each value that a capture has hidden to be the one that is wanted."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        return {name: unredacted(part, wanted.get(name)) for name, part in live.items()}
    if isinstance(live, list) and isinstance(wanted, list) and len(live) == len(wanted):
        return list(map(unredacted, live, wanted))
    return wanted if live == REDACTED and wanted is not None else live


def _last_applied(live: Json) -> Json | None:
    with suppress(msgspec.DecodeError, RecursionError):
        text = live["metadata"].get("annotations", {}).get(LAST_APPLIED, "")
        return _owned(msgspec.json.decode(text, type=dict))
    return None


def _presumably_applied(kind: Kind, live: Json) -> Json:
    """Without kubectl's record, a manifest is taken for the whole source of its object."""
    if kind.resource == Node.resource:
        return {}
    if not live["metadata"].get("uid"):
        return _owned(live)  # Written by hand, so no controller has had a part in it.
    last = content(live)
    if kind.definition and kind.definition.scalable:
        last["spec"] = {k: v for k, v in last.get("spec", {}).items() if k != "replicas"}
    return last


def _owned(body: Json) -> Json:
    metadata = body.get("metadata")
    marks = metadata if isinstance(metadata, dict) else {}
    return content(body) | {
        "metadata": {f: marks[f] for f in ("labels", "annotations") if f in marks}
    }


def _without(live: Json, last: Json, wanted: Json) -> Json:
    kept = {}
    for name, part in live.items():
        was, wants = last.get(name), wanted.get(name)
        # The labels and annotations of others are taken to stay, even if all of ours go.
        is_shared = name in ("labels", "annotations")
        if isinstance(part, dict) and isinstance(was, dict) and (name in wanted or is_shared):
            kept[name] = _without(part, was, wants if isinstance(wants, dict) else {})
        elif name in wanted or name not in last:
            kept[name] = part
    return kept
