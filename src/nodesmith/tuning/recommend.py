"""Which profile a node gets, and why."""

from collections.abc import Iterator
from dataclasses import dataclass

from nodesmith.kube.core import OS_LABEL, Node
from nodesmith.kube.view import View
from nodesmith.tuning.api import (
    DEFAULT_TUNED,
    DEFERRAL_MODES,
    DEFERRED_ANNOTATION,
    ProfileConfig,
    ProfileSpec,
)
from nodesmith.tuning.hosted.api import NODE_POOL
from nodesmith.tuning.matching import MalformedMatchError, first_pass
from nodesmith.tuning.pools import pools_of
from nodesmith.tuning.resolver.api import facts_of
from nodesmith.tuning.resolver.refusals import Refusal
from nodesmith.tuning.resolver.result import Fault, Flaw
from nodesmith.tuning.revision import Revision, Rule


@dataclass(frozen=True, slots=True)
class Hit:
    """A rule that selects a node."""

    rule: Rule
    because: str
    # The pool through which it does, if not by its label tests.
    pool: str = ""


@dataclass(frozen=True, slots=True)
class Tune:
    """The node is to have this Profile."""

    spec: ProfileSpec
    hit: Hit
    # Hits of the winner's priority that would have given another profile.
    ties: tuple[Hit, ...]
    # The generation of each Tuned that has a say in `spec`.
    generations: dict[str, int]

    @property
    def reason(self) -> str:
        rule = self.hit.rule
        return f"{rule} at priority {rule.recommend.priority}: {self.hit.because}"

    @property
    def deferred(self) -> str | None:
        mode = self.hit.rule.tuned.metadata.annotations.get(DEFERRED_ANNOTATION)
        return mode if mode in DEFERRAL_MODES else None


@dataclass(frozen=True, slots=True)
class Release:
    """The node is to have no Profile, and so no tuning of ours."""

    reason: str


@dataclass(frozen=True, slots=True)
class Hold:
    """The node keeps what it has."""

    reason: str
    # Set where its profile would not load on it.
    refusal: Refusal | None = None


Recommendation = Tune | Release | Hold


def recommend(view: View, node: Node, revision: Revision) -> Recommendation:
    """Decide for one node. Raises UnknownStateError if that takes pods that the view lacks."""
    if node.metadata.labels.get(OS_LABEL) != "linux":
        return Hold(f"it is not labelled {OS_LABEL}=linux")
    revision = revision.seen_by(node)
    if revision.doubt:
        return Hold(revision.doubt)
    hits = _best_hits(view, node, revision)
    try:
        winner = next(hits, None)
        added = [hit for rule in revision.add_ons if (hit := try_rule(view, node, rule, revision))]
    except MalformedMatchError as error:
        return Hold(str(error))
    chosen = [winner, *added] if winner else added
    if not chosen:
        return Release("no Tuned selects it")
    winner = chosen[0]
    wanted = winner.rule.recommend
    # TuneD loads them in turn, and the later one wins.
    profile = " ".join(dict.fromkeys(hit.rule.recommend.profile for hit in chosen))
    provider = node.spec.provider_id.partition("://")[0]
    names = revision.closure(profile, provider)
    for hit in chosen:
        if obstacle := _find_obstacle(hit.rule, names if hit is winner else (), revision):
            return Hold(obstacle)
    facts = facts_of(view, node, winner.rule.tuned.metadata.namespace)
    for fault in revision.library.faults(profile, facts, provider):
        return Hold(str(fault), Refusal(sentence(fault), _to_blame(fault, winner.rule, revision)))
    config = ProfileConfig(
        tuned_profile=profile,
        debug=wanted.operand.debug,
        verbosity=wanted.operand.verbosity,
        tuned_config=wanted.operand.tuned_config,
        provider_name=provider,
    )
    authors = [hit.rule.tuned for hit in chosen]
    authors += (source.tuned for name in names for source in revision.sources[name])
    return Tune(
        spec=ProfileSpec(config=config, profile=revision.profiles(names)),
        hit=winner,
        ties=tuple(hit for hit in hits if hit.rule.recommend.profile != wanted.profile),
        generations={tuned.name: tuned.metadata.generation for tuned in authors},
    )


def try_rule(view: View, node: Node, rule: Rule, revision: Revision) -> Hit | None:
    """Try one rule on a node: its label tests first, then its pools."""
    if rule.node_pool:
        is_member = node.metadata.labels.get(NODE_POOL) == rule.node_pool
        return Hit(rule, f"node pool {rule.node_pool}", rule.node_pool) if is_member else None
    if rule.tests is not None and (chain := first_pass(rule.tests, node, view)) is not None:
        return Hit(rule, " and ".join(map(str, chain)) or "it selects every node")
    if not revision.hosted and (labels := rule.recommend.machine_config_labels) is not None:
        for pool in pools_of(node, view, revision.roles):
            if pool.takes(labels):
                return Hit(rule, f"pool {pool.name}", pool.name)
    return None


def _best_hits(view: View, node: Node, revision: Revision) -> Iterator[Hit]:
    """Yield the first hit, then the others of its priority."""
    best: int | None = None
    for rule in revision.rules:
        if rule.is_add_on:
            continue
        if best is not None and rule.recommend.priority != best:
            return
        try:
            hit = try_rule(view, node, rule, revision)
        except MalformedMatchError as error:
            if best is not None:
                continue  # It would have lost anyway.
            raise MalformedMatchError(f"Tuned {rule.tuned.name}: {error}") from error
        if hit:
            best = rule.recommend.priority
            yield hit


def sentence(fault: Fault) -> str:
    """Return how a Tuned's status puts it."""
    return f"In {fault}."


def _to_blame(fault: Fault, rule: Rule, revision: Revision) -> frozenset[str]:
    """An assertion is about how its profile is used, and an include about the profile itself."""
    authors, user = revision.authors(fault), frozenset({rule.tuned.name})
    is_misused = fault.flaw is Flaw.ASSERTION and rule.tuned.name != DEFAULT_TUNED
    return user if is_misused or not authors else authors


def _find_obstacle(rule: Rule, names: tuple[str, ...], revision: Revision) -> str:
    if rule.defect:
        return f"Tuned {rule.tuned.name}: {rule.defect}"
    for name in names:
        sources = revision.sources[name]
        if name in revision.clashes:
            authors = ", ".join(sorted({source.tuned.name for source in sources}))
            return f"profile {name!r} has different definitions, in {authors}"
        if sources[0].defect:
            return f"Tuned {sources[0].tuned.name}: {sources[0].defect}"
    return ""
