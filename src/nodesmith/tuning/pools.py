"""Which pools a node is in: OpenShift's MachineConfigPools, or elsewhere the node's roles."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from nodesmith.errors import InputError
from nodesmith.kube.core import ROLE_LABEL_PREFIX, Node
from nodesmith.kube.meta import Labels
from nodesmith.kube.selectors import LabelSelector
from nodesmith.kube.view import View
from nodesmith.tuning.openshift import MachineConfigPool

ROLE_LABEL = "machineconfiguration.openshift.io/role"
MASTER = "master"
WORKER = "worker"


@dataclass(frozen=True, slots=True)
class Pool:
    name: str
    machine_config_selector: LabelSelector | None

    def takes(self, machine_config_labels: Labels) -> bool:
        return _selects(self.machine_config_selector, machine_config_labels)


def pools_of(node: Node, view: View, roles: Collection[str]) -> list[Pool]:
    """Return the node's pools, the primary one first.

    `roles` are those that rules name. Without the pool API only they count as pools, so that a
    role which has nothing to do with tuning cannot put a node in two.
    """
    labels = node.metadata.labels
    if view.serves(MachineConfigPool):
        return _by_precedence(
            Pool(pool.name, pool.spec.machine_config_selector)
            for pool in view.list(MachineConfigPool)
            if _selects(pool.spec.node_selector, labels)
        )
    is_master = any(ROLE_LABEL_PREFIX + role in labels for role in ("control-plane", MASTER))
    names = {role for role in (*roles, WORKER) if ROLE_LABEL_PREFIX + role in labels}
    names.add(MASTER if is_master else WORKER)
    return _by_precedence(
        Pool(name, LabelSelector(match_labels={ROLE_LABEL: name})) for name in names
    )


def _by_precedence(matched: Iterable[Pool]) -> list[Pool]:
    custom = {pool.name: pool for pool in matched}
    master, worker = custom.pop(MASTER, None), custom.pop(WORKER, None)
    match list(custom.values()):
        case []:
            chosen = [master or worker]
        case [only]:
            chosen = [master or only, worker]
        case _:
            chosen = []
    return [pool for pool in chosen if pool]


def _selects(selector: LabelSelector | None, labels: Labels) -> bool:
    """Unlike most selectors, a pool's selects nothing when it is empty. So does an invalid one."""
    try:
        return selector is not None and not selector.is_empty and selector.matches(labels)
    except InputError:
        return False
