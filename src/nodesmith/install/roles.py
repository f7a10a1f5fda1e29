"""Roles and bindings, derived from the permissions that areas declare."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from nodesmith.install import kinds
from nodesmith.install.kinds import manifest
from nodesmith.kube.meta import Json, Key
from nodesmith.runtime.permissions import Permission


def placed(needs: Iterable[Permission], namespace: str) -> list[Permission]:
    """Give the area's namespace to the permissions that name none."""
    return [replace(need, namespace=need.namespace or namespace) for need in needs]


def grants(name: str, account: Key, needs: Iterable[Permission]) -> list[Json]:
    """Return a role and its binding for the cluster, and for each namespace, that `needs` name."""
    by_namespace: defaultdict[str, list[Permission]] = defaultdict(list)
    for need in needs:
        by_namespace["" if need.is_cluster_wide else need.namespace].append(need)
    subject = {"kind": kinds.ACCOUNT.kind, **account._asdict()}
    objects = []
    for namespace, local in sorted(by_namespace.items()):
        role = kinds.ROLE if namespace else kinds.CLUSTER_ROLE
        binding = kinds.ROLE_BINDING if namespace else kinds.CLUSTER_BINDING
        reference = {"apiGroup": kinds.RBAC_GROUP, "kind": role.kind, "name": name}
        objects += [
            manifest(role, name, namespace, rules=_rules(local)),
            manifest(binding, name, namespace, roleRef=reference, subjects=[subject]),
        ]
    return objects


def _rules(needs: Iterable[Permission]) -> list[Json]:
    """One rule for each resource and set of names, in an order that keeps diffs small."""
    merged: dict[tuple[str, str, str, tuple[str, ...]], Permission] = {}
    for need in needs:
        key = (need.resource.group, need.resource.plural, need.subresource, need.names)
        verbs = {*need.verbs, *merged.get(key, need).verbs}
        merged[key] = replace(need, verbs=tuple(sorted(verbs)))
    return [merged[key].rule() for key in sorted(merged)]
