"""Follows one node's Profile, and reports what came of it."""

import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from nodesmith.errors import InputError
from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.core import Node
from nodesmith.kube.meta import Key
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import Scope, object_path
from nodesmith.runtime.context import Context, open_context
from nodesmith.runtime.controller import Controller
from nodesmith.runtime.status import Draft, status_of
from nodesmith.tuning.agent import conditions
from nodesmith.tuning.agent.host_service import HostServiceError
from nodesmith.tuning.agent.lock import sole_agent
from nodesmith.tuning.agent.programs import find_programs
from nodesmith.tuning.agent.steps import wanted_tuning
from nodesmith.tuning.agent.tuned_log import End
from nodesmith.tuning.agent.tuner import DEFAULT_TIMING, Timing, Tuner
from nodesmith.tuning.api import (
    BOOTCMDLINE_ANNOTATION,
    BOOTCMDLINE_DEPS_ANNOTATION,
    DEFAULT_NAMESPACE,
    Profile,
    ProfileStatus,
)

COMPONENT = "nodesmith-tuning-agent"


class Agent:
    """Several can share a process, each with its own root.

    Making one checks its arguments and changes nothing. `search_path` stands in for PATH, and
    `on_verbosity` hears the Profile's `verbosity` when that changes.
    """

    _context: Context

    def __init__(
        self,
        node_name: str,
        root: Path,
        namespace: str = DEFAULT_NAMESPACE,
        *,
        search_path: str | None = None,
        timing: Timing = DEFAULT_TIMING,
        on_verbosity: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._key = Key(node_name, namespace)
        object_path(Profile.resource, self._key)  # An empty name would watch every Profile.
        self._root = root = root.absolute()
        self._tuner = Tuner(root, find_programs(root, search_path), timing, self._wake)
        self._controller = Controller("tuning-agent", self._reconcile, keys=lambda: [self._key])
        self._release_after = timing.release
        self._missing_since: float | None = None
        self._verbosity = 0
        self._on_verbosity = on_verbosity

    async def run(self, client: Client) -> None:
        """Work until cancelled, then stop TuneD and leave the tuning in place."""
        name, namespace = self._key
        async with (
            sole_agent(self._root),
            open_cache(client) as cache,
            open_context(client, cache, COMPONENT) as self._context,
            cache.watch(Node, Scope(name=name), self._on_node),
            cache.watch(Profile, Scope(namespace, name), self._on_profile) as profiles,
        ):
            self._tuner.reread()
            await profiles.synced()
            try:
                await self._controller.run()
            finally:
                await self._tuner.stop()

    def _wake(self) -> None:
        self._controller.enqueue(self._key)

    def _on_node(self, _: Change[Node]) -> None:
        self._wake()

    def _on_profile(self, _: Change[Profile]) -> None:
        self._missing_since = None
        self._wake()

    async def _reconcile(self, key: Key) -> timedelta | None:
        profile = self._context.cache.get(Profile, *key)
        if profile is None:
            return await self._release()
        self._follow_verbosity(profile)
        async with status_of(
            self._context, profile, blank=ProfileStatus(tuned_profile="")
        ) as status:
            try:
                delay = await self._tune(profile, status)
            except (OSError, HostServiceError) as error:
                self._report(profile, status, conditions.after_host_failure(str(error)))
                raise
            finally:
                await self._mark_held()
        return None if delay is None else timedelta(seconds=delay)

    async def _tune(self, profile: Profile, status: Draft) -> float | None:
        """Return the seconds until TuneD may be started again, if it is down."""
        tuner = self._tuner
        try:
            wanted = wanted_tuning(profile.spec, tuner.files.reserved_names)
        except InputError as error:
            delay = await tuner.apply(tuner.in_force) if tuner.in_force else None
            self._report(profile, status, conditions.after_refusal(str(error)))
            return delay
        delay = await tuner.apply(wanted)
        self._report(profile, status, conditions.after_load(tuner.load))
        if tuner.load.end is End.APPLIED:
            # Before the status is written, so that whoever sees Applied finds them current.
            deps = profile.metadata.annotations.get(BOOTCMDLINE_DEPS_ANNOTATION)
            await self._annotate(tuner.files.bootcmdline(), deps)
        return delay

    async def _mark_held(self) -> None:
        """Whoever removes the agents waits for this annotation to go, after a failed load too."""
        node = self._context.cache.get(Node, self._key.name)
        is_unmarked = node and BOOTCMDLINE_DEPS_ANNOTATION not in node.metadata.annotations
        if is_unmarked and self._tuner.holds_node:
            await self._annotate(None, "")

    def _report(self, profile: Profile, status: Draft, outcome: conditions.Conditions) -> None:
        status.update(
            tuned_profile=self._tuner.files.active_profile(),
            observed_generation=profile.metadata.generation,
        )
        for condition in outcome:
            status.set(condition)

    async def _release(self) -> timedelta | None:
        if self._tuner.holds_node:
            if self._missing_since is None:
                self._missing_since = time.monotonic()
            if (left := self._missing_since + self._release_after - time.monotonic()) > 0:
                return timedelta(seconds=left)
            # The watch may have broken since, and missed the Profile's return.
            if await self._context.client.find(Profile, *self._key):
                return timedelta(seconds=self._release_after)
            await self._tuner.release()
        await self._annotate(None, None)
        return None

    async def _annotate(self, bootcmdline: str | None, deps: str | None) -> None:
        node = self._context.cache.get(Node, self._key.name)
        if node is None:
            return
        wanted = {BOOTCMDLINE_ANNOTATION: bootcmdline, BOOTCMDLINE_DEPS_ANNOTATION: deps}
        if any(node.metadata.annotations.get(key) != value for key, value in wanted.items()):
            await self._context.writer.patch(node, {"metadata": {"annotations": wanted}})

    def _follow_verbosity(self, profile: Profile) -> None:
        if profile.spec and profile.spec.config.verbosity != self._verbosity:
            self._verbosity = profile.spec.config.verbosity
            self._on_verbosity(self._verbosity)
