"""The ConfigMaps in which HyperShift gives a PerformanceProfile, and takes what is made of it."""

from dataclasses import dataclass
from functools import lru_cache

from msgspec.structs import replace

from nodesmith.errors import InputError
from nodesmith.kube.core import ConfigMap
from nodesmith.kube.manifests import parse_manifests
from nodesmith.kube.meta import Json, Labels, Object, ObjectMeta, controller_reference, to_json
from nodesmith.kube.patch import merge_patch
from nodesmith.runtime.ownership import adoption_patch
from nodesmith.tuning.api import Tuned
from nodesmith.tuning.hosted import api
from nodesmith.tuning.hosted.sources import pool_named_by
from nodesmith.tuning.kernel.published import CONFIG_KEY
from nodesmith.tuning.performance.api import OLD_VERSIONS, PerformanceProfile
from nodesmith.tuning.performance.kinds import KubeletConfig, WholeMachineConfig
from nodesmith.tuning.performance.render import owner_label
from nodesmith.tuning.performance.upkeep import Write

_VERSIONS: tuple[type[PerformanceProfile], ...] = (PerformanceProfile, *OLD_VERSIONS)


@dataclass(frozen=True, slots=True)
class Envelope:
    """One sort of ConfigMap that is made for a profile's."""

    prefix: str
    key: str
    # The labels by which HyperShift finds it.
    marks: tuple[str, ...]

    def name_for(self, parent: ConfigMap) -> str:
        return f"{self.prefix}-{parent.name}"


# In the order of their writing.
ENVELOPES: dict[type[Object], Envelope] = {
    Tuned: Envelope("tuned", api.TUNING_KEYS[0], (api.TUNED_CONFIG_LABEL,)),
    WholeMachineConfig: Envelope("machineconfig", CONFIG_KEY, (api.GENERATED_LABEL,)),
    KubeletConfig: Envelope("kubeletconfig", CONFIG_KEY, (api.GENERATED_LABEL, api.KUBELET_LABEL)),
}
STATUS = Envelope("status", "status", (api.PROFILE_STATUS_LABEL,))


def holds_profile(config_map: ConfigMap) -> bool:
    return api.PROFILE_CONFIG_LABEL in config_map.metadata.labels


def read_profile(parent: ConfigMap) -> PerformanceProfile:
    """Raises InputError, which names the ConfigMap."""
    if not pool_named_by(parent):
        raise InputError(f"ConfigMap {parent.name} lacks the annotation {api.NODE_POOL}")
    profile = _unwrap(parent, api.TUNING_KEYS[0], _VERSIONS)
    assert isinstance(profile, PerformanceProfile)
    if not profile.name:
        raise InputError(f"the PerformanceProfile in ConfigMap {parent.name} needs metadata.name")
    return profile


def content_of(found: ConfigMap | None, kind: type[Object]) -> Object | None:
    """Return the object inside, if it can be read, with the ConfigMap's annotations for its own.

    Records go on the outside, since any change of the text has HyperShift replace the pool's nodes.
    """
    if found is None:
        return None
    try:
        inner = _unwrap(found, ENVELOPES[kind].key, (kind,))
    except InputError:
        return None
    return replace(inner, metadata=replace(inner.metadata, annotations=found.metadata.annotations))


def is_made_for(found: ConfigMap, parent: ConfigMap) -> bool:
    owners = {(owner.kind, owner.name) for owner in found.metadata.owner_references}
    is_owned = (ConfigMap.resource.kind, parent.name) in owners
    return is_owned or api.PROFILE_NAME_LABEL in found.metadata.labels


def sealed(
    envelope: Envelope,
    parent: ConfigMap,
    profile_name: str,
    text: str,
    current: ConfigMap | None,
    record: Labels | None = None,
) -> Write | None:
    """Return the write after which the ConfigMap holds `text`, unless it does and is in order."""
    labels = dict.fromkeys(envelope.marks, "true") | {
        api.NODE_POOL: pool_named_by(parent),
        api.PROFILE_NAME_LABEL: owner_label(profile_name),
    }
    annotations = {api.NODE_POOL: parent.metadata.annotations[api.NODE_POOL], **(record or {})}
    metadata: Json = {}
    for field, ours in (("labels", labels), ("annotations", annotations)):
        has = dict(getattr(current.metadata, field)) if current else {}
        if changed := merge_patch(has, has | ours):
            metadata[field] = changed
    if current is None or adoption_patch(current, parent):
        # Blocking the owner's deletion would take one more right in the management cluster.
        owner = controller_reference(parent, blocking=False)
        metadata["ownerReferences"] = [to_json(owner)]
    data = {envelope.key: text}
    names = ObjectMeta(name=envelope.name_for(parent), namespace=parent.metadata.namespace)
    wanted = ConfigMap(metadata=names, data=data)
    if current is None:
        metadata |= to_json(names)
    is_held = current is not None and current.data.get(envelope.key) == text
    body = ({"metadata": metadata} if metadata else {}) | ({} if is_held else {"data": data})
    return Write(ConfigMap, current, wanted, body) if body else None


def _unwrap(config_map: ConfigMap, key: str, kinds: tuple[type[Object], ...]) -> Object:
    return _parse(config_map.data.get(key, ""), f"key {key} of ConfigMap {config_map.name}", kinds)


@lru_cache(maxsize=256)  # Each report of a node has the same texts looked at again.
def _parse(text: str, source: str, kinds: tuple[type[Object], ...]) -> Object:
    manifests = parse_manifests(text.encode(), source)
    held = [(manifest.api_version, manifest.kind) for manifest in manifests]
    for kind in kinds:
        if held == [(kind.resource.api_version, kind.resource.kind)]:
            return manifests[0].decode(kind)
    resource = kinds[0].resource
    raise InputError(f"{source} must hold one {resource.kind} of {resource.api_version}")
