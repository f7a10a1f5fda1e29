"""Workloads, their policies and Actions in a sandbox, with the Action controllers in-process."""

import contextlib
import os
import secrets

from nodesmith.disruption.api import LEDGER_NAME, DisruptionLedger
from nodesmith.disruption.policy.api import NodePolicy
from nodesmith.kube.apply import apply_all
from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.errors import TransportError
from nodesmith.kube.meta import Key
from nodesmith.kube.patch import PatchType
from nodesmith.kube.scope import EVERYTHING, Scope
from nodesmith.kube.tasks import background, race
from nodesmith.optimize import kinds
from nodesmith.optimize.actions.phases import FINISHED
from nodesmith.optimize.actions.quota_rules import LIFTED_LABEL, ResourceQuota
from nodesmith.optimize.api.action import Action
from nodesmith.optimize.area import WATCHED
from nodesmith.optimize.controllers import action, quotas, sizes
from nodesmith.optimize.settings import ActionSettings, OptimizeSettings
from nodesmith.optimize.shared import Shared
from nodesmith.runtime.context import open_context
from nodesmith.runtime.settings import Duration
from nodesmith.sandbox.audit import writes_in
from nodesmith.sandbox.sandbox import Sandbox
from tests.support import waiting
from tests.support.fixtures import logs_reported, refusals_reported
from tests.support.rehearsing import eventually, rehearsing_on

CONTROLLERS = (action, quotas, sizes)
HOME = OptimizeSettings().namespace
POLICY_API = "policy.turbonomic.io/v1alpha1"
# For the roles. Each operator has settings of its own.
MAY_MOVE = {"optimize": {"consolidation": {"mode": "Automatic"}}}
BIG = {"cpu": "200m", "memory": "256Mi"}
SMALL = {"cpu": "100m", "memory": "128Mi"}
RESTARTS = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
# The API server resizes no such pod.
UNRESIZABLE = {"os": {"name": "windows"}}
# All that the controllers watch, so that starting them costs no request.
_WATCHES = (
    *((kind, EVERYTHING) for kind in (*WATCHED, NodePolicy)),
    (Action, Scope(HOME)),
    (DisruptionLedger, Scope(name=LEDGER_NAME)),
    (ResourceQuota, Scope(label_selector=LIFTED_LABEL)),
)
_EVICTED = (kinds.Pod, kinds.PodDisruptionBudget)


class WatchedSandbox(Sandbox):
    """One for many tests, with no operator. Those that `operating` starts share its watches."""

    def __init__(self, directory, only, nodes=None):
        super().__init__(
            directory, nodes=nodes, settings=MAY_MOVE, only=only, operator=False, audit=True
        )

    @contextlib.asynccontextmanager
    async def watched(self, *also):
        """Enter it once the CRDs are there, since a watch is slow to notice a new one.

        `also` are further kinds that the tests wait for.
        """
        watches = [*_WATCHES, *((kind, EVERYTHING) for kind in also)]
        async with contextlib.AsyncExitStack() as stack:
            enter = stack.enter_async_context
            client = await enter(Client(await load_credentials(self.operator_kubeconfig)))
            self.cache = await enter(open_cache(client))
            self._audit_log = stack.enter_context((self._directory / "audit.jsonl").open("rb"))
            self._written = set()
            self._informers = [await enter(self.cache.watch(*each)) for each in watches]
            for informer in self._informers:
                await informer.synced()
            self.client = rehearsing_on(self.cache, self.client)
            yield self

    async def catch_up(self):
        """Wait until the cache has all that the lists of a new process would show."""
        # Pods and budgets also change by an eviction. Listing them first gives the server the time
        # to log the last write that it answered.
        for informer in self._informers:
            if informer.kind in _EVICTED:
                await self._catch_up_on(informer)
        lines = self._audit_log.read()
        finished = lines.rfind(b"\n") + 1
        self._audit_log.seek(finished - len(lines), os.SEEK_CUR)
        self._written |= {write.resource for write in writes_in(lines[:finished])}
        for informer in self._informers:
            if informer.kind.resource.plural in self._written and informer.kind not in _EVICTED:
                await self._catch_up_on(informer)
        self._written.clear()

    async def _catch_up_on(self, informer):
        async def is_current():
            pages = [page async for page in self.client.pages(informer.kind, informer.scope)]
            listed = {it.key: int(it.resource_version) for page in pages for it in page.items}
            cached = {it.key: int(it.resource_version) for it in informer.mirror.store.list()}
            assert all(cached.get(key, 0) >= version for key, version in listed.items())
            listed_at = int(pages[-1].resource_version)
            return all(key in listed or version > listed_at for key, version in cached.items())

        if informer.mirror.served:
            await waiting.eventually(is_current)

    @contextlib.contextmanager
    def reported(self):
        """A 403 for the operator's account fails the test, whose report shows the logs."""
        with logs_reported(self.control_plane.logs), refusals_reported(self):
            yield self


class MortalClient(Client):
    """`survives(path, body)` is asked after each write. If not, its answer is lost.

    `is_dead(path)` stops writes from being sent.
    """

    async def request(self, method, path, **options):
        if method == "GET" or "/events" in path:
            return await super().request(method, path, **options)
        if self.fate.is_dead(path):
            raise TransportError("killed")
        answer = await super().request(method, path, **options)
        if not self.fate.survives(path, options["body"]):
            raise TransportError("killed")
        return answer


@contextlib.asynccontextmanager
async def operating(
    sandbox, fate=None, user_agent="nodesmith", sections=None, controllers=CONTROLLERS, **options
):
    """Run the controllers under the operator's account. Durations are in seconds."""
    options = {"settle": 0, "timeout": 600, "patience": 600, **options}
    options |= {name: Duration(seconds=options[name]) for name in ("settle", "timeout", "patience")}
    settings = OptimizeSettings(actions=ActionSettings(**options), **(sections or {}))
    credentials = await load_credentials(sandbox.operator_kubeconfig)
    client = (MortalClient if fate else Client)(credentials, user_agent=user_agent)
    client.fate = fate
    await sandbox.catch_up()
    async with client, open_context(client, sandbox.cache, "nodesmith") as context:
        shared = Shared(context, settings)
        shared.usage.set_loaded()
        async with background(race(*(each.run(shared) for each in controllers))):
            yield sandbox.cache


class App:
    """A workload `web` in a namespace of its own. Its Actions are named after the namespace."""

    def __init__(self, sandbox, kind=kinds.Deployment):
        self.sandbox, self.client, self.kind = sandbox, sandbox.client, kind
        self.namespace = f"app-{secrets.token_hex(4)}"
        self.key = Key("web", self.namespace)

    async def add(self, api_version, kind, spec, name="web"):
        metadata = {"name": name, "namespace": self.namespace}
        body = {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
        await apply_all(self.client, [body])

    async def make_namespace(self):
        await self.client.create(kinds.Namespace, {"metadata": {"name": self.namespace}})
        return self

    async def deploy(self, replicas=2, *, requests=BIG, mode="Automatic", **parts):
        """`parts` are further fields of the `container`, `pod`, `annotations` and `spec`."""
        await self.make_namespace()
        container = {"name": "app", "image": "app", "resources": {"requests": requests}}
        template = {
            "metadata": {"labels": {"app": "web"}, "annotations": parts.get("annotations", {})},
            "spec": {
                "containers": [container | parts.get("container", {})],
                **parts.get("pod", {}),
            },
        }
        spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
        if self.kind is not kinds.DaemonSet:
            spec["replicas"] = replicas
        await self.add("apps/v1", self.kind.resource.kind, spec | parts.get("spec", {}))
        await self.allow(mode)
        await self.has_pods([requests["cpu"]] * replicas)
        return self

    async def allow(self, mode):
        target = {"kind": self.kind.resource.kind, "name": "web", "container": ".*"}
        await self._bind("ContainerVerticalScale", {"behavior": {"resize": mode}}, target)

    async def allow_scaling(self):
        service = {"clusterIP": "None", "selector": {"app": "web"}}
        await self.add("v1", "Service", service)
        policy = {"behavior": {"scaleUp": "Automatic", "scaleDown": "Automatic"}}
        await self._bind("SLOHorizontalScale", policy, {"kind": "Service", "name": "web"})

    async def _bind(self, kind, policy, target):
        await self.add(POLICY_API, kind, policy)
        binding = {"policyRef": {"kind": kind, "name": "web"}, "targets": [target]}
        await self.add(POLICY_API, "PolicyBinding", binding, name=kind.lower())

    async def limit(self, hard):
        await self.add("v1", "ResourceQuota", {"hard": hard})

        async def is_enforced():
            status = (await self.quota()).status
            return status.hard == hard and status.used.keys() == hard.keys()

        await eventually(is_enforced)

    async def protect(self, **rule):
        await self.add("policy/v1", "PodDisruptionBudget", {"selector": {}, **rule})

        async def is_counted():
            budget = await self.client.get(kinds.PodDisruptionBudget, *self.key)
            return budget.status.observed_generation == budget.metadata.generation

        await eventually(is_counted)

    async def resize(self, before=BIG, after=SMALL, part="requests", **options):
        change = {"name": "app", "before": {part: before}, "after": {part: after}}
        return await self._propose("Resize", containers=[change], **options)

    async def scale(self, before, after, **options):
        return await self._propose("Scale", replicas={"before": before, "after": after}, **options)

    async def _propose(self, type_, suffix="", **spec):
        resource = self.kind.resource
        target = {"apiVersion": resource.api_version, "kind": resource.kind, **self.key._asdict()}
        spec = {"type": type_, "target": target, "mode": "Automatic", "reason": "a test", **spec}
        metadata = {"name": self.namespace + suffix, "namespace": HOME}
        return await self.client.create(Action, {"metadata": metadata, "spec": spec})

    async def action(self, suffix=""):
        return await self.client.find(Action, self.namespace + suffix, HOME)

    async def reaches(self, phase, saying="", suffix=""):
        async def check():
            action = await self.action(suffix)
            status = action.status
            if status.phase in FINISHED and status.phase != phase:
                raise RuntimeError(f"{status.phase}: {status.message}")
            assert (status.phase, saying in status.message) == (phase, True), status
            assert phase not in FINISHED or not action.metadata.finalizers
            return action

        return await eventually(check)

    async def withdraw(self, suffix=""):
        await self.client.delete(Action, Key(self.namespace + suffix, HOME))

    async def is_without_action(self):
        return await self.action() is None

    async def workload(self):
        return await self.client.get(self.kind, *self.key)

    async def template(self):
        return dict((await self.workload()).template.spec.containers[0].resources.requests)

    async def quota(self):
        return await self.client.get(ResourceQuota, *self.key)

    async def pods(self):
        pods = await self.client.list(kinds.Pod, Scope(self.namespace))
        return [pod for pod in pods if not pod.is_terminating]

    async def has_pods(self, cpus):
        """Wait until the pods are ready, and really run with these CPU requests."""

        async def check():
            pods = await self.pods()
            assert all(pod.is_ready for pod in pods), [pod.status.conditions for pod in pods]
            asked = [pod.spec.containers[0].resources.requests["cpu"] for pod in pods]
            given = [pod.container_status("app").resources.requests["cpu"] for pod in pods]
            assert sorted(asked) == sorted(given) == sorted(cpus)
            status = (await self.workload()).status
            assert max(status.available_replicas, status.number_available) == len(cpus)
            return (pods,)

        return (await eventually(check))[0]

    async def edit(self, patch):
        await self.client.patch(self.kind, self.key, patch, patch_type=PatchType.STRATEGIC)

    async def edit_container(self, **fields):
        await self.edit(
            {"spec": {"template": {"spec": {"containers": [{"name": "app", **fields}]}}}}
        )

    async def remove(self):
        """Free its room on the nodes."""
        await self.client.delete(self.kind, self.key)

        async def is_gone():
            return not await self.client.list(kinds.Pod, Scope(self.namespace))

        await eventually(is_gone)


def uids(pods):
    return {pod.metadata.uid for pod in pods}
