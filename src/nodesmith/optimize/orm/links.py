"""Which field of which owner sets a field of a workload. No I/O."""

from typing import NamedTuple

from nodesmith.kube.meta import Model
from nodesmith.optimize.api.orm import Locator
from nodesmith.optimize.field_paths import FieldPath, format_path, parse_path


class Link(Model):
    owned: str
    owner: str
    # One of several places: it counts only if the owner has the map that would hold it.
    is_optional: bool = False
    # A limit for an autoscaler, whose old value says nothing of the replicas.
    is_bound: bool = False


class Linked(NamedTuple):
    link: Link
    # In the owner.
    path: FieldPath


class OwnerRoute(Model):
    # What says so, for messages.
    origin: str
    links: tuple[Link, ...]
    owner: Locator | None = None
    # Instead of `owner`: the name of the CRD of one of the workload's ancestors.
    definition: str = ""
    # The owner makes a new workload for each change, and this is the present one's Revision.
    revision: str = ""

    def links_for(self, field: FieldPath) -> list[Linked]:
        found = []
        for link in self.links:
            owned = parse_path(link.owned)
            if field[: len(owned)] == owned:
                found.append(Linked(link, parse_path(link.owner) + field[len(owned) :]))
        return found


def link(owned: FieldPath, owner: FieldPath, **options: bool) -> Link:
    return Link(owned=format_path(owned), owner=format_path(owner), **options)
