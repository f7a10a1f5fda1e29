"""A capture from `--from`: a snapshot, or anybody's manifests."""

from collections.abc import Sequence
from dataclasses import replace
from unicodedata import normalize

from nodesmith.errors import InputError
from nodesmith.fleet.capture import record
from nodesmith.fleet.capture.capture import Capture
from nodesmith.fleet.capture.kinds import RESOURCES, KindId, id_of
from nodesmith.fleet.capture.omissions import (
    Ownership,
    as_registered,
    following_machines,
    homes,
    machine_namespaces,
)
from nodesmith.fleet.capture.settings import configured, in_force, installation_among
from nodesmith.fleet.capture.view import CapturedView, Coverage, Item
from nodesmith.kube.core import ConfigMap, Node
from nodesmith.kube.manifests import Manifest, read_manifests
from nodesmith.kube.meta import Json, now
from nodesmith.runtime.footprint import Apis
from nodesmith.runtime.interpreter import without_collections

_KNOWN = {id_of(resource) for resource in RESOURCES}
# Passing over an old budget would move the pods that it protects.
_ALIASES = {("policy/v1beta1", "PodDisruptionBudget"): ("policy/v1", "PodDisruptionBudget")}
_SPELLINGS = {(version, kind.lower()): kind for version, kind in (*_KNOWN, *_ALIASES)}


def from_files(sources: Sequence[str], config: Json | None = None) -> Capture:
    with without_collections():
        items = _by_kind(read_manifests(sources))
    config_maps = items.get(id_of(ConfigMap.resource), [])
    openings = [each for each in config_maps if each.name == record.OPENING]
    closings = [each for each in config_maps if each.name == record.CLOSING]
    coverage: Sequence[Coverage] | None = None
    if openings or closings:
        opening, coverage = _records(openings, closings)
        config_maps[:] = [each for each in config_maps if each not in (*openings, *closings)]
        installation, taken_at = opening.installation, opening.taken_at
        coverage = _with_additions(coverage, items)
    elif ("v1", "Node") not in items:
        raise InputError(
            f"{', '.join(sources)}: there is no Node: save the cluster with `nodesmith snapshot`, "
            "or `kubectl get nodes,pods,pdb,pvc,pv,namespaces -A -o json`"
        )
    view = CapturedView(items, coverage)
    if coverage is None:
        apis = Apis(frozenset(version for version, _ in items))
        installation, taken_at = installation_among(view.list(ConfigMap), apis), now()
    installation = configured(installation, config or {})
    warnings = warnings_of(installation.doubt, coverage or ())
    capture = Capture(view, in_force(installation), installation, taken_at, warnings)
    capture = following_machines(capture, machine_namespaces(items, capture.home))
    if coverage is not None:
        return replace(capture, view=CapturedView(items, coverage, homes(capture.settings)))
    nodes, owners = id_of(Node.resource), Ownership(items, capture.settings.machines.namespace)
    filled: dict[KindId, Sequence[Item]] = {**items, nodes: as_registered(items[nodes])}
    view = CapturedView(filled, None, homes(capture.settings), owners.complete)
    return replace(capture, view=view)


def warnings_of(doubt: str, coverage: Sequence[Coverage]) -> tuple[str, ...]:
    names = {id_of(resource): str(resource) for resource in RESOURCES}
    forbidden = dict.fromkeys(
        names.get((each.api_version, each.kind), each.kind)
        for each in coverage
        if each.state == "Forbidden"
    )
    refusal = f"listing these is forbidden, so they are unknown: {', '.join(forbidden)}"
    return tuple(filter(None, (doubt, refusal if forbidden else "")))


def _by_kind(manifests: Sequence[Manifest]) -> dict[KindId, list[Manifest]]:
    items: dict[KindId, list[Manifest]] = {}
    for manifest in manifests:
        kind = manifest.api_version, manifest.kind
        kind = _ALIASES.get(kind, kind)
        if kind not in _KNOWN:
            # A pod that is passed over would make its node look empty.
            letters = "".join(filter(str.isalpha, normalize("NFKC", manifest.kind))).lower()
            if meant := _SPELLINGS.get((manifest.api_version, letters)):
                raise manifest.error(f"there is no such kind: write {meant}", "kind")
        elif not manifest.name:
            raise manifest.error("this field is required", "metadata", "name")
        items.setdefault(kind, []).append(manifest)
    return items


def _records(
    openings: Sequence[Manifest], closings: Sequence[Manifest]
) -> tuple[record.Opening, Sequence[Coverage]]:
    for second in (*openings[1:], *closings[1:]):
        raise second.error("this belongs to a second snapshot: name only one")
    if not openings:
        raise closings[0].error(f"the snapshot lacks its start, ConfigMap {record.OPENING}")
    opening = record.unwrap(record.Opening, openings[0])
    if not closings:
        raise openings[0].error(
            f"this snapshot is cut short, since ConfigMap {record.CLOSING} is missing: take another"
        )
    return opening, record.unwrap(record.Closing, closings[0]).coverage


def _with_additions(
    coverage: Sequence[Coverage], items: dict[KindId, list[Manifest]]
) -> list[Coverage]:
    """A file beside the snapshot may bring a kind that the cluster did not have."""
    known = {(each.api_version, each.kind): each for each in coverage}
    for version, kind in items:
        if items[version, kind] and getattr(known.get((version, kind)), "state", "") == "NotServed":
            known[version, kind] = Coverage(api_version=version, kind=kind, state="Listed")
    return list(known.values())
