"""Sharing what objects repeat. A workload's pods all carry the same labels and owner."""

import sys
from collections.abc import Iterable
from typing import TypeVar

import msgspec
from msgspec.structs import force_setattr

from nodesmith.kube.meta import LAST_APPLIED, Labels, ObjectMeta

_T = TypeVar("_T")


class Interner:
    """Hands back an equal value that it has seen before, if it still remembers one."""

    def __init__(self, capacity: int = 50_000) -> None:
        self._capacity = capacity
        self._by_hash: dict[int, object] = {}
        # Lists are in the order of names, so most objects repeat the one before them.
        self._last_metadata = ObjectMeta()
        self._last_fields: dict[str, object] = {}

    def compact(self, metadata: ObjectMeta) -> None:
        """Swap the repetitive parts of newly decoded metadata for shared ones."""
        annotations = metadata.annotations
        if LAST_APPLIED in annotations:  # It is large, and no controller reads it.
            annotations = {key: text for key, text in annotations.items() if key != LAST_APPLIED}
        labels, owners, last = metadata.labels, metadata.owner_references, self._last_metadata
        labels = last.labels if labels == last.labels else self._share_map(labels)
        is_same = annotations == last.annotations
        annotations = last.annotations if is_same else self._share_map(annotations)
        is_same = owners == last.owner_references
        owners = last.owner_references if is_same else self._share(owners, hash(owners))
        force_setattr(metadata, "namespace", sys.intern(metadata.namespace))
        force_setattr(metadata, "labels", labels)
        force_setattr(metadata, "annotations", annotations)
        force_setattr(metadata, "owner_references", owners)
        self._last_metadata = metadata

    def compact_fields(self, part: msgspec.Struct, fields: Iterable[str]) -> None:
        """The same for some fields of a newly decoded Struct, which need not be hashable."""
        for field in fields:
            # Each Struct gets an empty dict of its own by default.
            if (value := getattr(part, field)) is not None and value != ():
                shared = self._last_fields.get(field)
                if shared != value:
                    digest = hash((field, msgspec.json.encode(value)))
                    shared = self._last_fields[field] = self._share(value, digest)
                force_setattr(part, field, shared)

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
