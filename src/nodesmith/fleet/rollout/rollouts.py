"""Which revision each node may have, under all the policies that select it. No I/O.

The operator, `plan` and `explain` all ask here. The view needs NodePolicies, RolloutRecords,
Profiles and the ledger, besides what `recommend` reads.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from nodesmith.disruption.policy.api import NodePolicy
from nodesmith.disruption.policy.rollout import TuningRollout
from nodesmith.disruption.policy.selection import all_policies, selects
from nodesmith.fleet.rollout.api import FORMAT, RolloutRecord, Stored
from nodesmith.fleet.rollout.stage import Stage, same
from nodesmith.fleet.rollout.stored import restore
from nodesmith.kube.core import Node
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.view import View
from nodesmith.tuning.recommend import Recommendation, recommend
from nodesmith.tuning.revision import Revision

Unpack = Callable[[Stored], Revision]


class Rollouts:
    """Valid until a policy, a record or `live` changes. May raise UnknownStateError throughout."""

    def __init__(
        self, view: View, live: Revision, namespace: str, unpack: Unpack | None = None
    ) -> None:
        self._view = view
        self.live = live
        unpack = unpack or partial(restore, live=live)
        self.stages = {
            policy.name: _stage(view, policy, rules, live, namespace, unpack)
            for policy in all_policies(view)
            if (rules := policy.spec.tuning_rollout) is not None
        }

    def of(self, node: Node) -> list[Stage]:
        """Return the rollouts that have a say, the one with the oldest good revision first."""
        found = [
            stage
            for stage in self.stages.values()
            if not stage.is_at_rest and selects(stage.policy, node.metadata.labels)
        ]
        return sorted(found, key=_good_since)

    def decide(self, node: Node, asked: Recommendation) -> Recommendation:
        """Return what the node is to have now, given what the Tuneds as they are ask for it."""
        return self._decide(node, asked)[0]

    def waits_for(self, node: Node) -> str:
        """Say why the node is not given what the Tuneds ask for it, if it is not."""
        _, stage = self._decide(node, recommend(self._view, node, self.live))
        if stage is None:
            return ""
        name, trial = f"NodePolicy {stage.policy.name}", stage.trial
        if trial and trial.failure:
            return f"the rollout of {name} failed and is undone: {trial.failure}"
        if problem := stage.damage or next(stage.policy.spec.problems(), ""):
            return f"the rollout of {name} is blocked: {problem}"
        if stage.rules.paused:
            return f"the rollout of {name} is paused"
        where = f", which is at step {trial.step}" if trial and trial.step else ""
        return f"it waits for its turn in the rollout of {name}{where}"

    def awaited(self, policy_name: str) -> list[str]:
        """Return the nodes that the other policies have admitted, the earliest first."""
        admissions = [
            (trial.admitted, node)
            for name, stage in self.stages.items()
            if name != policy_name and (trial := stage.trial) and not trial.failure
            for node in trial.nodes
            if trial.admitted
        ]
        return [node for _, node in sorted(admissions)]

    def _decide(self, node: Node, asked: Recommendation) -> tuple[Recommendation, Stage | None]:
        on_trial = None
        for stage in self.of(node):
            if (new := stage.admitted(self._view, node)) is None:
                if not same(old := stage.last_good(self._view, node), asked):
                    return old, stage
            elif not same(new, asked):
                on_trial = on_trial or (new, stage)
        return on_trial or (asked, None)


def _good_since(stage: Stage) -> datetime:
    since = stage.progress.good_since if stage.progress else None
    return since or datetime.max.replace(tzinfo=UTC)


def _stage(
    view: View,
    policy: NodePolicy,
    rules: TuningRollout,
    live: Revision,
    namespace: str,
    unpack: Unpack,
) -> Stage:
    view.list(RolloutRecord, namespace)  # An unsynced view is everyone's doubt, not a damage.
    try:
        record = view.get(RolloutRecord, policy.name, namespace)
        if record is None:
            return Stage(policy, rules, namespace, live, live)
        progress = record.spec
        if progress.format != FORMAT:
            raise UnknownStateError(f"it has format {progress.format}, of another release")
        good = unpack(progress.good) if progress.good else None
        target = unpack(progress.trial.revision) if progress.trial else live
    except UnknownStateError as error:
        damage = f"RolloutRecord {policy.name} cannot be read, so delete it: {error}"
        return Stage(policy, rules, namespace, live, live, damage=damage)
    return Stage(policy, rules, namespace, live, target, progress, good)
