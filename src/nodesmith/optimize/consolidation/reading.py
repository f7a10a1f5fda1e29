"""The view that a command plans on: from manifests, or from one look at a cluster."""

from collections.abc import Sequence
from unicodedata import normalize

from msgspec.structs import force_setattr

from nodesmith.errors import InputError
from nodesmith.kube.client import Client
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.manifests import Manifest, read_manifests
from nodesmith.kube.meta import Object
from nodesmith.kube.snapshot import Snapshot
from nodesmith.optimize.kinds import WATCHED, Node, Pod, PodDisruptionBudget

_KINDS = {(kind.resource.api_version, kind.resource.kind): kind for kind in WATCHED}
# Passing over an old budget would move the pods that it protects.
_KINDS["policy/v1beta1", "PodDisruptionBudget"] = PodDisruptionBudget
_SPELLINGS = {(version, kind.lower()): kind for version, kind in _KINDS}


def from_files(sources: Sequence[str]) -> Snapshot:
    objects = [each for manifest in read_manifests(sources) if (each := _decode(manifest))]
    view = Snapshot(objects)
    if not view.serves(Node):
        raise InputError(
            f"{', '.join(sources)}: there is no Node: save the cluster with "
            "`kubectl get nodes,pods,pdb,pvc,pv,namespaces -A -o json`"
        )
    return view


async def from_cluster(client: Client, kinds: Sequence[type[Object]] = WATCHED) -> Snapshot:
    discovery = Discovery(client)
    objects: list[Object] = []
    # Nodes before pods: a node that joins meanwhile must not look empty.
    for kind in sorted(kinds, key=lambda kind: kind is not Node):
        if kind in (Node, Pod) or await discovery.serves(kind.resource):
            objects += await client.list(kind)
    return Snapshot(objects)


def _decode(manifest: Manifest) -> Object | None:
    kind = _KINDS.get((manifest.api_version, manifest.kind))
    if kind is None:
        # A pod that is passed over would make its node look empty.
        letters = "".join(filter(str.isalpha, normalize("NFKC", manifest.kind))).lower()
        if meant := _SPELLINGS.get((manifest.api_version, letters)):
            raise manifest.error(f"there is no such kind: write {meant}", "kind")
        return None
    if not manifest.name:
        raise manifest.error("this field is required", "metadata", "name")
    found = manifest.decode(kind)
    namespace = (manifest.namespace or "default") if kind.resource.namespaced else ""
    force_setattr(found.metadata, "namespace", namespace)
    return found
