"""Which nodes to remove, and which pools to grow. No I/O. Importing it loads numpy."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime

from nodesmith.disruption.gating import gate_among
from nodesmith.kube.view import View
from nodesmith.optimize.api.action import ActionSpec, Mode, Move, Replicas, Saving
from nodesmith.optimize.consolidation import Options, Plan, PoolLimit, nodes_needed, plan
from nodesmith.optimize.kinds import PODS_BY_NODE, Node
from nodesmith.optimize.modes import may_run
from nodesmith.optimize.pools.labelled import labelled_pools, pool_label
from nodesmith.optimize.pools.survey import Pool, pools
from nodesmith.optimize.protections import node_protection, pool_ceiling
from nodesmith.optimize.settings import OptimizeSettings
from nodesmith.optimize.workloads import target_of, whole_amounts

MAX_LISTED = 100
# Nodes that go in one round, which a cool-down follows.
ROUND = 10
# Labelled pools, and shapes of node without a pool, that are tried for unschedulable pods.
_MAX_SHAPES = 20
_SETTING = "the setting optimize.consolidation.mode"
_NO_POOL = "is in no pool that nodesmith can scale"


def removable(
    view: View, settings: OptimizeSettings, now: datetime, leaving: Collection[str] = ()
) -> Plan:
    """Plan for the nodes whose machines can be retired."""
    found = _scalable(view, settings)
    kept = dict.fromkeys((node.name for node in view.list(Node)), _NO_POOL)
    for pool in found:
        for name in pool.machines:
            objection = pool.objection_to_losing(name)
            kept[name] = objection and f"stays because {objection}"
    limits = [PoolLimit(str(pool), pool.machines, max(0, _spare(pool, leaving))) for pool in found]
    kept = {name: why for name, why in kept.items() if why} | _young(view, settings, now)
    options = Options(settings=settings, kept=kept, pools=limits, leaving=leaving, rearrange=False)
    return plan(view, options)


def removals(view: View, settings: OptimizeSettings, now: datetime) -> list[ActionSpec]:
    """Nodes without a pool are considered once the others are gone, and only recommended."""
    mode, nodes = settings.consolidation.mode, {node.name: node for node in view.list(Node)}
    pooled = {name for pool in _scalable(view, settings) for name in pool.machines}
    wanted: list[ActionSpec] = []
    freed: Collection[str] = ()
    if pooled:
        first = removable(view, settings, now)
        freed = first.freed_nodes
        most = ROUND if mode == "Automatic" else MAX_LISTED
        wanted += _removals(nodes, first, freed, most, mode, _SETTING)
    if nodes.keys() - pooled:
        kept = dict.fromkeys(pooled, "is in a pool") | _young(view, settings, now)
        labelled = labelled_pools(node for node in nodes.values() if node.name not in pooled)
        limits = [
            PoolLimit(name, members, max(0, len(members) - settings.consolidation.min_pool_size))
            for name, members in labelled.items()
        ]
        options = Options(
            settings=settings,
            kept=kept,
            pools=limits,
            leaving=freed,
            rearrange=False,
            is_advice=True,
        )
        advice = plan(view, options)
        spare = [name for name in advice.freed_nodes if name not in pooled]
        why = f"the node {_NO_POOL}" if may_run(mode) else _SETTING
        wanted += _removals(nodes, advice, spare, MAX_LISTED, "Recommend", why)
    return wanted


def additions(view: View, settings: OptimizeSettings) -> list[ActionSpec]:
    """A pool that is growing already takes its share of the pods, but gets no Action."""
    waiting = [pod for pod in view.lookup(PODS_BY_NODE, "") if pod.is_unschedulable]
    wanted, labelled = [], labelled_pools(view.list(Node))
    for pool, like in _candidates(view, settings) if waiting else ():
        before = pool.replicas if pool else len(labelled.get(pool_label(like), ()))
        largest = settings.consolidation.max_pool_size if before else MAX_LISTED
        room = pool.maximum - before if pool else min(largest - before, MAX_LISTED)
        coming = max(0, pool.replicas - len(pool.machines)) if pool else 0
        most = coming if pool and pool.problem else room
        need = nodes_needed(view, waiting, like, most) if waiting and most > 0 else None
        if need is None or not need.nodes:
            continue
        helped = set(need.pods)
        waiting = [pod for pod in waiting if pod.key not in helped]
        if pool and pool.problem:
            continue
        helping = f"{len(helped)} pods, such as {need.pods[0]}, need {need.nodes} nodes"
        is_counted = pool or before
        wanted.append(
            ActionSpec(
                type="AddNode",
                target=target_of(pool.group if pool else like),
                mode=settings.consolidation.mode if pool else "Recommend",
                policy=_SETTING if pool else f"the node {_NO_POOL}",
                reason="Unschedulable pods would fit on more such nodes",
                evidence=(helping, *_its_pool(like)),
                saving=_saving(like, -need.nodes),
                replicas=Replicas(before=before, after=before + need.nodes) if is_counted else None,
            )
        )
    return wanted


def _scalable(view: View, settings: OptimizeSettings) -> list[Pool]:
    """The nodes of any other pool get recommendations, like those that have none."""
    found = pools(view, settings.consolidation)
    return [pool for pool in found if may_run(pool_ceiling(pool, settings).mode)]


def _spare(pool: Pool, leaving: Collection[str]) -> int:
    return pool.replicas - pool.minimum - sum(name in pool.machines for name in leaving)


def _young(view: View, settings: OptimizeSettings, now: datetime) -> dict[str, str]:
    since = now - settings.consolidation.cool_down
    return {
        node.name: "has only just joined"
        for node in view.list(Node)
        if (node.metadata.creation_timestamp or since) > since
    }


def _removals(
    nodes: dict[str, Node], found: Plan, names: Collection[str], most: int, mode: Mode, policy: str
) -> list[ActionSpec]:
    """Those with the fewest pods to move come first."""
    departures = found.departures()
    chosen = sorted(names, key=lambda name: (departures[name], name))[:most]
    moves = defaultdict(list)
    for move in found.moves_from(chosen):
        moves[move.source].append(Move(namespace=move.namespace, pod=move.pod, to=move.target))
    return [
        ActionSpec(
            type="RemoveNode",
            target=target_of(nodes[name]),
            mode=mode,
            policy=policy,
            reason="Its pods fit on other nodes" if moves[name] else "It runs no pod to move",
            evidence=(
                f"{len(moves[name])} pods move, and {len(found.kept_nodes)} nodes stay",
                *_its_pool(nodes[name]),
            ),
            saving=_saving(nodes[name], 1),
            moves=tuple(moves[name][:MAX_LISTED]),
        )
        for name in chosen
    ]


def _candidates(view: View, settings: OptimizeSettings) -> Iterator[tuple[Pool | None, Node]]:
    """Yield each pool with a node that its new ones will be like, then samples of the rest."""
    models = {
        node.name: node
        for node in sorted(view.list(Node), key=lambda node: node.name)
        if not (node.spec.unschedulable or node.is_down or gate_among(node.spec.taints))
    }
    for pool in sorted(_scalable(view, settings), key=lambda pool: not pool.problem):
        if its_own := [models.pop(name) for name in sorted(pool.machines) if name in models]:
            yield pool, its_own[0]
    shapes: dict[object, Node] = {}
    for node in models.values():
        if not node_protection(node, settings, is_advice=True):
            shape = (frozenset(node.allocatable.items()), node.spec.taints)
            shapes.setdefault(pool_label(node) or shape, node)
    yield from ((None, node) for node in list(shapes.values())[:_MAX_SHAPES])


def _its_pool(node: Node) -> Iterator[str]:
    if name := pool_label(node):
        yield f"node {node.name} is in the pool {name}"


def _saving(node: Node, count: int) -> Saving:
    has = whole_amounts(node.allocatable)
    return Saving(
        cpu_millis=count * has.get("cpu", 0), memory_bytes=count * has.get("memory", 0), nodes=count
    )
