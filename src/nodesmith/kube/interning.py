"""Sharing what objects repeat. A workload's pods all carry the same labels and owner."""

import sys
from collections.abc import Iterable
from typing import TypeVar

import msgspec
from msgspec.structs import force_setattr

from nodesmith.kube.meta import Labels, ObjectMeta

_T = TypeVar("_T")

# A copy of the whole object, which nothing here reads.
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Interner:
    """Hands back an equal value that it has seen before, if it still remembers one."""

    def __init__(self, capacity: int = 50_000) -> None:
        self._capacity = capacity
        self._by_hash: dict[int, object] = {}

    def compact(self, metadata: ObjectMeta) -> None:
        """Swap the repetitive parts of newly decoded metadata for shared ones."""
        annotations = metadata.annotations
        if _LAST_APPLIED in annotations:
            annotations = {key: text for key, text in annotations.items() if key != _LAST_APPLIED}
        owners = metadata.owner_references
        force_setattr(metadata, "namespace", sys.intern(metadata.namespace))
        force_setattr(metadata, "labels", self._share_map(metadata.labels))
        force_setattr(metadata, "annotations", self._share_map(annotations))
        force_setattr(metadata, "owner_references", self._share(owners, hash(owners)))

    def compact_fields(self, part: msgspec.Struct, fields: Iterable[str]) -> None:
        """The same for some fields of a newly decoded Struct, which need not be hashable."""
        for field in fields:
            if value := getattr(part, field):
                digest = hash((field, msgspec.json.encode(value)))
                force_setattr(part, field, self._share(value, digest))

    def _share_map(self, pairs: Labels) -> Labels:
        return self._share(pairs, hash(tuple(pairs.items())))

    def _share(self, value: _T, digest: int) -> _T:
        known = self._by_hash.get(digest)
        if known == value:
            return known
        # Forgetting everything is cheap, and costs only one more copy of each live value.
        if len(self._by_hash) >= self._capacity:
            self._by_hash.clear()
        self._by_hash[digest] = value
        return value
