"""Tuning in the operator: what is watched, and which change wakes which reconciler."""

import asyncio
from collections.abc import Set
from contextlib import suppress
from datetime import timedelta

from nodesmith.kube.core import DaemonSet, Node, Pod
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.meta import Key, Labels
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import forever, race
from nodesmith.runtime.context import Context
from nodesmith.runtime.controller import Controller, priority_of
from nodesmith.runtime.live import Live
from nodesmith.runtime.manager import PRIVILEGED_NAMESPACE, Area
from nodesmith.runtime.queue import Priority
from nodesmith.tuning import gauges, metrics
from nodesmith.tuning.api import Profile, Tuned
from nodesmith.tuning.controllers.cluster_operator import ClusterOperatorReconciler
from nodesmith.tuning.controllers.daemonset import DaemonSetReconciler
from nodesmith.tuning.controllers.policy import Policy
from nodesmith.tuning.controllers.profile import ProfileReconciler
from nodesmith.tuning.controllers.tuned import TunedReconciler
from nodesmith.tuning.defaults import Management
from nodesmith.tuning.hosted import wiring as hosted
from nodesmith.tuning.kernel import wiring as kernel
from nodesmith.tuning.openshift import ClusterOperator, MachineConfigPool
from nodesmith.tuning.performance import wiring as performance
from nodesmith.tuning.profiles import progress_of, tied_tuneds
from nodesmith.tuning.reboots import wiring as reboots
from nodesmith.tuning.resolver.refusals import Refusals
from nodesmith.tuning.resolver.wiring import Checks
from nodesmith.tuning.settings import TuningSettings
from nodesmith.tuning.staging import Hook, Wakers, unstaged
from nodesmith.tuning.validation import problems_of

# The Node Tuning Operator's own, so that the two never work at the same time.
LEASE_NAME = "node-tuning-operator-lock"
# In any namespace: wherever it runs, it tunes the same nodes.
RIVAL = Key("cluster-node-tuning-operator")
# Summaries of many nodes are written at most this often.
SUMMARY_DELAY = timedelta(seconds=1)
DOUBT_POLL = timedelta(seconds=10)

_POLICY = Key("policy")
_PARTS = (hosted, kernel, performance, reboots)


def tuning_area(settings: TuningSettings, hook: Hook = unstaged) -> Area:
    return Area(
        name="tuning",
        lease=Key(LEASE_NAME, settings.namespace),
        run=lambda context: _Wiring(context, settings).run(hook),
        requires=(Tuned, Profile),
        namespace_labels=PRIVILEGED_NAMESPACE,
        rival=RIVAL,
    )


class _Wiring:
    def __init__(self, context: Context, settings: TuningSettings) -> None:
        self._context = context
        self._cache = context.cache
        self._settings = settings
        self._policy = policy = Policy(context.cache, settings)
        self._is_managed = Live(False)
        self._needs_pods = Live(False)
        self._pod_labels = frozenset[str]()
        self._has_flaws = False
        self._refusals = Refusals(self._on_refusal, self._on_settled)
        profile = ProfileReconciler(context, policy, self._refusals)
        tuned = TunedReconciler(context, policy, self._refusals)
        agents = DaemonSetReconciler(context, policy)
        report = ClusterOperatorReconciler(context, policy)
        resync = settings.resync_period
        self._default, self._agents_key, self._report_key = tuned.default, agents.key, report.key
        self._policies = Controller("tuning-policy", self._spread_policy, keys=lambda: [_POLICY])
        self._profiles = Controller(
            "profile", profile, keys=profile.keys, workers=settings.workers, resync=resync
        )
        self._tuneds = Controller("tuned", tuned, keys=tuned.keys, workers=2, resync=resync)
        self._agents = Controller(
            "tuned-daemonset", agents, keys=lambda: [agents.key], resync=resync
        )
        self._report = Controller(
            "clusteroperator", report, keys=lambda: [report.key], resync=resync
        )
        self._checks = Checks(context, policy, self._on_policy, self._profiles.enqueue)
        publisher = self._checks.publisher
        self._reconcilers = (self._tuneds, self._agents, self._report, self._profiles, publisher)

    async def run(self, hook: Hook) -> None:
        watch, namespace = self._cache.watch, self._settings.namespace
        wake = Wakers(lambda name: self._profiles.enqueue(Key(name)), self._on_policy)
        async with (
            # In every namespace, to tell the author of a misplaced one why nothing happens.
            watch(Tuned, handler=self._on_tuned) as tuneds,
            watch(Profile, Scope(namespace), self._on_profile) as profiles,
            watch(DaemonSet, Scope(namespace, self._agents_key.name), self._on_agents) as agents,
            watch(
                ClusterOperator, Scope(name=self._report_key.name), self._report.on_change
            ) as report,
            self._checks.ready(),
            hook(self._context, self._policy, wake) as self._policy.staging,
        ):
            for informer in (tuneds, profiles, agents):
                await informer.synced()
            with (
                metrics.reporting(self._settings.release_version),
                gauges.reporting(self._cache, namespace),
            ):
                await race(
                    self._policies.run(),
                    *(controller.run() for controller in self._reconcilers),
                    report.follow_api(self._report.enqueue_all),
                    self._is_managed.while_true(self._watch_nodes),
                    self._needs_pods.while_true(self._watch_pods),
                    *(part.run(self._context, self._policy) for part in _PARTS),
                )

    async def _spread_policy(self, _: Key) -> timedelta | None:
        self._policy.reconsider()
        revision = self._policy.revision
        is_managed = revision.management is Management.MANAGED
        self._is_managed.set(is_managed)
        self._pod_labels = revision.pod_labels | frozenset(self._policy.staging.pod_labels)
        self._needs_pods.set(is_managed and bool(self._pod_labels))
        metrics.POD_LABELS_USED.set(bool(revision.pod_labels))
        self._expect_nodes()
        for controller in self._reconcilers:
            controller.enqueue_all()
        has_flaws = bool(revision.doubt)  # An unreadable Tuned makes `default` not Valid.
        for name in revision.tuneds:
            has_flaws = has_flaws or any(problems_of(name, revision))
            await asyncio.sleep(0)  # The work is bounded for each Tuned, not for all.
        self._has_flaws = has_flaws
        self._count_invalid()
        return DOUBT_POLL if revision.doubt else None

    def _expect_nodes(self) -> None:
        with suppress(UnknownStateError):
            self._refusals.expect([node.name for node in self._cache.list(Node)])

    def _on_policy(self) -> None:
        self._refusals.unsettle()
        self._policies.enqueue(_POLICY)

    def _on_refusal(self, tuned_names: Set[str]) -> None:
        self._count_invalid()
        for name in tuned_names:
            key = Key(name, self._settings.namespace)
            self._tuneds.enqueue(key, Priority.BULK, after=SUMMARY_DELAY)

    def _on_settled(self) -> None:
        self._count_invalid()
        self._tuneds.enqueue_all()

    def _count_invalid(self) -> None:
        metrics.INVALID_TUNED.set(self._has_flaws or bool(self._refusals))

    async def _watch_nodes(self) -> None:
        async with (
            self._cache.watch(Node, handler=self._on_node) as nodes,
            self._cache.watch(MachineConfigPool, handler=self._on_pool) as pools,
        ):
            await nodes.synced()
            self._expect_nodes()
            self._profiles.enqueue_all()
            await pools.follow_api(self._profiles.enqueue_all)

    async def _watch_pods(self) -> None:
        async with self._cache.watch(Pod, handler=self._on_pod) as pods:
            await pods.synced()
            self._profiles.enqueue_all()
            await forever()

    def _on_tuned(self, change: Change[Tuned]) -> None:
        self._tuneds.on_change(change)
        if self._policy.notice(change):
            self._on_policy()
        if change.latest.key == self._default:
            self._report.enqueue(self._report_key, Priority.BULK, after=SUMMARY_DELAY)

    def _on_node(self, change: Change[Node]) -> None:
        if change.alters(lambda node: (node.metadata.labels, node.spec.provider_id)):
            self._profiles.on_change(change)

    def _on_pod(self, change: Change[Pod]) -> None:
        if change.initial or not change.alters(self._tested_labels):
            return
        for pod in change.versions:
            if self._tested_labels(pod):
                # Pods come and go by the hundred, and nobody is watching one.
                self._profiles.enqueue(Key(pod.spec.node_name), Priority.BULK)

    def _tested_labels(self, pod: Pod) -> tuple[str, Labels] | None:
        """Return the pod's node and those of its labels that some rule looks at, if any."""
        labels, node_name = pod.metadata.labels, pod.spec.node_name
        tested = {key: labels[key] for key in self._pod_labels if key in labels}
        return (node_name, tested) if tested and node_name and not pod.is_finished else None

    def _on_pool(self, change: Change[MachineConfigPool]) -> None:
        if not change.initial and change.alters(lambda pool: pool.spec):
            self._profiles.enqueue_all()

    def _on_profile(self, change: Change[Profile]) -> None:
        if change.alters(lambda p: (p.spec, p.metadata.annotations, p.metadata.owner_references)):
            self._profiles.enqueue(Key(change.latest.name), priority_of(change))
        if change.alters(progress_of):
            self._summarise()
        if change.alters(tied_tuneds):
            for name in {name for profile in change.versions for name in tied_tuneds(profile)}:
                key = Key(name, self._settings.namespace)
                self._tuneds.enqueue(key, Priority.BULK, after=SUMMARY_DELAY)

    def _on_agents(self, change: Change[DaemonSet]) -> None:
        self._agents.on_change(change)
        self._summarise()

    def _summarise(self) -> None:
        self._tuneds.enqueue(self._default, Priority.BULK, after=SUMMARY_DELAY)
        self._report.enqueue(self._report_key, Priority.BULK, after=SUMMARY_DELAY)
