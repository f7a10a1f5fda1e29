"""Which profile a node gets, and why."""

from collections.abc import Iterator
from dataclasses import dataclass

from nodesmith.kube.core import OS_LABEL, Node
from nodesmith.kube.view import View
from nodesmith.tuning.api import DEFERRED_ANNOTATION, ProfileConfig, ProfileSpec
from nodesmith.tuning.matching import MalformedMatchError, first_pass
from nodesmith.tuning.pools import pools_of
from nodesmith.tuning.revision import Revision, Rule

DEFERRAL_MODES = ("always", "update")


@dataclass(frozen=True, slots=True)
class Hit:
    """A rule that selects a node."""

    rule: Rule
    because: str
    by_pool: bool = False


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


Recommendation = Tune | Release | Hold


def recommend(view: View, node: Node, revision: Revision) -> Recommendation:
    """Decide for one node. Raises UnknownStateError if that takes pods that the view lacks."""
    if node.metadata.labels.get(OS_LABEL) != "linux":
        return Hold(f"it is not labelled {OS_LABEL}=linux")
    if revision.doubt:
        return Hold(revision.doubt)
    hits = _best_hits(view, node, revision)
    try:
        winner = next(hits, None)
    except MalformedMatchError as error:
        return Hold(str(error))
    if winner is None:
        return Release("no Tuned selects it")
    wanted = winner.rule.recommend
    provider = node.spec.provider_id.partition("://")[0]
    names = revision.closure(wanted.profile, provider)
    if obstacle := _find_obstacle(winner.rule, names, revision):
        return Hold(obstacle)
    config = ProfileConfig(
        tuned_profile=wanted.profile,
        debug=wanted.operand.debug,
        verbosity=wanted.operand.verbosity,
        tuned_config=wanted.operand.tuned_config,
        provider_name=provider,
    )
    authors = [winner.rule.tuned, *(s.tuned for name in names for s in revision.sources[name])]
    return Tune(
        spec=ProfileSpec(config=config, profile=revision.profiles(names)),
        hit=winner,
        ties=tuple(hit for hit in hits if hit.rule.recommend.profile != wanted.profile),
        generations={tuned.name: tuned.metadata.generation for tuned in authors},
    )


def try_rule(view: View, node: Node, rule: Rule, revision: Revision) -> Hit | None:
    """Try one rule on a node: its label tests first, then its pools."""
    if rule.tests is not None and (chain := first_pass(rule.tests, node, view)) is not None:
        return Hit(rule, " and ".join(map(str, chain)) or "it selects every node")
    if (labels := rule.recommend.machine_config_labels) is not None:
        for pool in pools_of(node, view, revision.roles):
            if pool.takes(labels):
                return Hit(rule, f"pool {pool.name}", by_pool=True)
    return None


def _best_hits(view: View, node: Node, revision: Revision) -> Iterator[Hit]:
    """Yield the first hit, then the others of its priority."""
    best: int | None = None
    for rule in revision.rules:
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
