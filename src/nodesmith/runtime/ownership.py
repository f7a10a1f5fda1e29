"""Owner references and finalizers. No I/O."""

from nodesmith.kube.meta import Json, Object, controller_reference, to_json


def adoption_patch(dependent: Object, owner: Object) -> Json:
    """Return the patch of `metadata` that makes `owner` the controller; empty if it is."""
    wanted, references = controller_reference(owner), dependent.metadata.owner_references
    if any(found.controller and found.uid == wanted.uid for found in references):
        return {}
    others = [found for found in references if not found.controller and found.uid != wanted.uid]
    return {"ownerReferences": [to_json(reference) for reference in (*others, wanted)]}


def finalizer_patch(subject: Object, finalizer: str, *, present: bool) -> Json:
    """Return the patch that adds or removes a finalizer; empty if there is nothing to do."""
    has = subject.metadata.finalizers
    # The API server takes no new finalizer on an object that is being deleted.
    if (finalizer in has) == present or (present and subject.metadata.deletion_timestamp):
        return {}
    wanted = [*has, finalizer] if present else [name for name in has if name != finalizer]
    return {"metadata": {"finalizers": wanted}}
