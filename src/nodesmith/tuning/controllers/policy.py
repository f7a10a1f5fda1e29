"""What the Tuneds ask for right now, shared by tuning's reconcilers."""

from nodesmith.kube.mirror import Change
from nodesmith.kube.view import View
from nodesmith.tuning.api import DEFAULT_TUNED, DEFERRED_ANNOTATION, RENDERED_TUNED, Tuned
from nodesmith.tuning.revision import Revision, revision_of
from nodesmith.tuning.settings import TuningSettings


class Policy:
    """Keeps the current revision, and works it out again only after a Tuned has changed."""

    def __init__(self, view: View, settings: TuningSettings) -> None:
        self.settings = settings
        self._view = view
        self._revision: Revision | None = None

    @property
    def revision(self) -> Revision:
        if self._revision is None:
            self._revision = revision_of(self._view, self.settings)
        return self._revision

    @property
    def owner(self) -> Tuned | None:
        """Tuned `default`, if it can take dependents. Its return is a change of policy."""
        default = self._view.get(Tuned, DEFAULT_TUNED, self.settings.namespace)
        return default if default and not default.metadata.deletion_timestamp else None

    def reconsider(self) -> None:
        """The cache tells of no change when an object that it never could read goes away."""
        if self._revision and self._revision.doubt:
            self._revision = None

    def notice(self, change: Change[Tuned]) -> bool:
        """Take note of a change, and say whether it can affect any other object."""
        key = change.latest.key
        if key.namespace != self.settings.namespace or key.name == RENDERED_TUNED:
            return False
        if not change.alters(_essence):
            return False
        self._revision = None
        return True


def _essence(tuned: Tuned) -> object:
    metadata = tuned.metadata
    return (metadata.uid, metadata.generation, metadata.annotations.get(DEFERRED_ANNOTATION))
