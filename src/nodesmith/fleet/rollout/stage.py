"""One policy's rollout, and where a node stands in it. No I/O."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from nodesmith.disruption.api import LEDGER_NAME, DisruptionLedger
from nodesmith.disruption.policy.api import NodePolicy
from nodesmith.disruption.policy.rollout import TuningRollout
from nodesmith.disruption.policy.selection import ailment, is_leaving
from nodesmith.fleet.rollout.api import Progress, Trial
from nodesmith.fleet.rollout.stored import store
from nodesmith.kube.core import Node
from nodesmith.kube.view import View
from nodesmith.runtime.conditions import find, shorten
from nodesmith.runtime.pause import hands_off
from nodesmith.tuning.api import APPLIED, BOOTCMDLINE_DEPS_ANNOTATION, DEFERRED, DEGRADED, Profile
from nodesmith.tuning.kernel.votes import pool_of
from nodesmith.tuning.profiles import is_applied
from nodesmith.tuning.recommend import Hold, Recommendation, Release, Tune, recommend
from nodesmith.tuning.revision import Revision


class Health(Enum):
    WELL = auto()
    DEFERRED = auto()
    # Its agent has not reported on the Profile that it has now.
    SILENT = auto()
    DEGRADED = auto()
    DOWN = auto()
    # Down, but meant to be.
    AWAY = auto()
    # It takes no part, and follows the last good revision.
    EXEMPT = auto()


@dataclass(frozen=True, slots=True)
class Standing:
    name: str
    # The last good revision and the one on trial differ for it.
    is_affected: bool
    is_updated: bool
    health: Health
    detail: str = ""
    degraded_since: datetime | None = None
    # The Tuneds now ask something else for it than the revision on trial does.
    is_outdated: bool = False
    # Why the Tuneds as they are cannot be given to it.
    refusal: str = ""
    # The pools whose kernel arguments must wait for it.
    pools: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Stage:
    """A policy with its record unpacked. Without a trial, `target` is `live`."""

    policy: NodePolicy
    rules: TuningRollout
    namespace: str
    live: Revision
    target: Revision
    # None if there is no record yet, or it cannot be read.
    progress: Progress | None = None
    good: Revision | None = None
    damage: str = ""

    @property
    def trial(self) -> Trial | None:
        return self.progress.trial if self.progress else None

    @property
    def is_at_rest(self) -> bool:
        good = self.progress.good if self.progress else None
        return bool(good and good.id == store(self.live).id and not self.trial)

    def last_good(self, view: View, node: Node) -> Recommendation:
        if self.good is None:
            return Hold(f"NodePolicy {self.policy.name} has no last good revision")
        return recommend(view, node, self.good)

    def admitted(self, view: View, node: Node) -> Recommendation | None:
        """Return what the revision on trial gives the node, if the node may have it."""
        if self.trial is None or self.trial.failure:
            return None
        new = recommend(view, node, self.target)
        if isinstance(new, Hold) or self._is_latecomer(node, new):
            return None
        # The Profile is the proof of an earlier step's admission, so no list of them is kept.
        has_it = has(view.get(Profile, node.name, self.namespace), new)
        return new if has_it or (node.name in self.trial.nodes and not ailment(node)) else None

    def standing(self, view: View, node: Node) -> Standing | None:
        """Return None for a node to which none of the revisions makes a difference."""
        profile = view.get(Profile, node.name, self.namespace)
        old, asked = self.last_good(view, node), recommend(view, node, self.live)
        new = asked if self.target is self.live else recommend(view, node, self.target)
        if isinstance(old, Hold):
            in_step = self.trial is not None and node.name in self.trial.nodes
            # Nothing tells an earlier step's node from one that was never changed.
            differs = in_step or not has(profile, new) or self._has_fallen_ill(node, profile)
        else:
            differs = not same(old, new)
        is_affected, is_outdated = differs and not isinstance(new, Hold), not same(new, asked)
        refusal = asked.reason if isinstance(asked, Hold) and not isinstance(old, Hold) else ""
        # With nothing to compare it with, any node may have changed.
        if not (is_affected or is_outdated or refusal or self.good is None):
            return None
        health, detail, since = health_of(view, node, profile)
        if self._is_latecomer(node, new):
            health, detail = Health.EXEMPT, "it joined after the rollout began"
        revisions = (self.good or self.live, self.live)
        return Standing(
            node.name,
            is_affected,
            is_affected and has(profile, new),
            health,
            detail,
            since,
            is_outdated,
            refusal,
            frozenset(filter(None, (pool_of(view, node, each) for each in revisions))),
        )

    def _has_fallen_ill(self, node: Node, profile: Profile | None) -> bool:
        """Whether it has turned Degraded or NotReady since the rollout began."""
        if not (self.trial and self.trial.step and profile):
            return False
        ready = find(node.status.conditions, "Ready")
        degraded = find(profile.status.conditions, DEGRADED) if profile.status else None
        # A node that joins is NotReady at first.
        created = node.metadata.creation_timestamp
        was_there = created is None or created <= self.trial.started
        ills = (
            ready if ready and ready.status != "True" and was_there else None,
            degraded if degraded and degraded.status == "True" else None,
        )
        times = (each.last_transition_time for each in ills if each)
        return any(time > self.trial.started for time in times if time)

    def _is_latecomer(self, node: Node, new: Recommendation) -> bool:
        """A new node has no Profile, which must not pass for an admitted release."""
        created = node.metadata.creation_timestamp
        is_new = self.trial is not None and created is not None and created > self.trial.started
        return is_new and isinstance(new, Release)


def same(one: Recommendation, other: Recommendation) -> bool:
    if isinstance(one, Tune) and isinstance(other, Tune):
        return one.spec == other.spec
    return type(one) is type(other)


def has(profile: Profile | None, decision: Recommendation) -> bool:
    if isinstance(decision, Tune):
        return profile is not None and profile.spec == decision.spec
    return isinstance(decision, Hold) or profile is None


def health_of(
    view: View, node: Node, profile: Profile | None
) -> tuple[Health, str, datetime | None]:
    """Return a node's health, its cause, and since when it has been Degraded."""
    if reason := hands_off(node):
        return Health.EXEMPT, reason, None
    if is_leaving(node):
        return Health.EXEMPT, "it is being deleted", None
    status = profile.status if profile else None
    is_current = profile and status and status.observed_generation == profile.metadata.generation
    conditions = status.conditions if status and is_current else ()
    applied, degraded = find(conditions, APPLIED), find(conditions, DEGRADED)
    is_deferred = applied is not None and applied.reason == DEFERRED
    if ailing := ailment(node):
        return Health.AWAY if is_deferred or _has_permit(view, node) else Health.DOWN, ailing, None
    # A deferral shows as Degraded too, unless something worse does.
    if degraded and degraded.status == "True" and degraded.reason != "TunedDeferredUpdate":
        detail = f"Degraded: {shorten(degraded.message, 500).rstrip('.')}"
        return Health.DEGRADED, detail, degraded.last_transition_time
    if is_deferred:
        return Health.DEFERRED, "", None
    # An agent drops this annotation once it has given the node back.
    is_done = (
        is_applied(profile)
        if profile
        else BOOTCMDLINE_DEPS_ANNOTATION not in node.metadata.annotations
    )
    return Health.WELL if is_done else Health.SILENT, "", None


def _has_permit(view: View, node: Node) -> bool:
    ledger = view.get(DisruptionLedger, LEDGER_NAME)
    return ledger is not None and any(each.node == node.name for each in ledger.spec.permits)
