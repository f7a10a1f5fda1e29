"""Owner references. No I/O."""

from nodesmith.kube.meta import Json, Object, controller_reference, to_json


def adoption_patch(dependent: Object, owner: Object) -> Json:
    """Return the patch of `metadata` that makes `owner` the controller; empty if it is."""
    wanted, references = controller_reference(owner), dependent.metadata.owner_references
    if any(found.controller and found.uid == wanted.uid for found in references):
        return {}
    others = [found for found in references if not found.controller and found.uid != wanted.uid]
    return {"ownerReferences": [to_json(reference) for reference in (*others, wanted)]}
