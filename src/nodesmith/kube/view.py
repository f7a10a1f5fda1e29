"""The read-only view of a cluster that every decision is made from.

The live cache is one View and a set of manifests is another, so a preview and the operator
reach their answers through the same functions.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Generic, Protocol

from nodesmith.kube.meta import Object, ObjectT


@dataclass(frozen=True, slots=True, eq=False)
class Index(Generic[ObjectT]):
    """A way to find objects without scanning them all. Declare each once, as a constant.

    A view builds an index when it is first used, and keeps it up to date from then on.
    """

    kind: type[ObjectT]
    values: Callable[[ObjectT], Iterable[str]]


class View(Protocol):
    """Where a view cannot know the answer, it raises UnknownStateError instead of guessing.

    The collections that it returns are valid until the caller's next `await`.
    """

    def get(self, kind: type[ObjectT], name: str, namespace: str = "") -> ObjectT | None:
        """Return the object, or None if it does not exist."""

    def list(self, kind: type[ObjectT], namespace: str = "") -> Collection[ObjectT]:
        """Return the objects in a namespace, or in all, in no particular order."""

    def lookup(self, index: Index[ObjectT], value: str, namespace: str = "") -> Collection[ObjectT]:
        """Return the objects that `index` files under `value`, in no particular order."""

    def unreadable(self, kind: type[Object], namespace: str = "") -> Collection[str]:
        """Describe the objects that exist, but that `list` and `lookup` have to leave out.

        Ask before acting on the absence of something from those.
        """

    def serves(self, kind: type[Object]) -> bool:
        """Whether the cluster has this API. If not, it has no objects of the kind."""
