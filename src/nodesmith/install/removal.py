"""Uninstalling: stop the operator, let each area hand back what it holds, delete our objects.

Every step may be repeated, and the ConfigMap that says what was installed goes last.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from nodesmith.errors import InputError, NodesmithError
from nodesmith.install import kinds
from nodesmith.install.objects import Objects, Outcome, Ref, selector_text
from nodesmith.install.options import InstallOptions
from nodesmith.install.plan import Part, Plan, installed_plan, make_plan
from nodesmith.install.progress import SILENT, InTarget, Progress
from nodesmith.install.survey import survey, why_passive
from nodesmith.install.target import check_token_secret
from nodesmith.kube.client import Client
from nodesmith.kube.core import Deployment, DeploymentSpec, Lease, Node, Pod
from nodesmith.kube.meta import Labels, Object, Resource
from nodesmith.kube.scope import Scope
from nodesmith.runtime import pause
from nodesmith.runtime.footprint import Departure
from nodesmith.runtime.pausing import stops_on
from nodesmith.runtime.permissions import Permission
from nodesmith.runtime.polling import listing, wait_for

DEFAULT_TIMEOUT = 300.0


class _ReplicaSet(Object):
    resource: ClassVar = Resource("apps/v1", "ReplicaSet", "replicasets", namespaced=True)
    spec: DeploymentSpec = DeploymentSpec()


async def uninstall(
    client: Client,
    options: InstallOptions,
    *,
    target: Client | None = None,
    progress: Progress = SILENT,
    timeout: float = DEFAULT_TIMEOUT,
    force: bool = False,
    wait: bool = False,
    assume_installed: bool = False,
) -> None:
    """Remove the installation that `options` name.

    With `assume_installed`, their areas and settings count if the cluster has no readable record.
    """
    facts = await survey(client, options)
    try:
        plan = installed_plan(options, facts)
    except InputError as error:
        if not assume_installed:
            raise InputError(f"{error}\nCorrect that, or pass --assume-installed") from None
        plan, facts = None, replace(facts, installed=None)
    if plan is None and assume_installed:
        plan = make_plan(options, replace(facts, has_target_access=target is not None))
    if plan is None:
        progress.report(f"no installation {options.operator_account} is on record")
    parts = plan.parts if plan else ()
    if target and plan and plan.record.renews_token:
        await check_token_secret(client, target, options, force=force)
    removal = Removal(client, target, options, progress, timeout, force)
    removal.require_target(parts)
    await removal.require_no_pause(parts)
    await removal.stop_operator()
    released = await removal.release(parts)
    objects = Objects(client)
    # The target's token goes before its account, or a second run would doubt the cluster.
    await removal.sweep([kinds.SECRET])
    await removal.sweep_target()
    deleted = await removal.sweep(await removable_kinds(objects, plan))

    async def remaining() -> list[str]:
        left = [ref for ref in deleted if await objects.read(ref)]
        return [f"{ref} is still there" for ref in left + await _agent_pods(client, released)]

    if wait and (late := await wait_for(remaining, timeout, progress.report)):
        raise NodesmithError(f"after {timeout:g}s, {listing(late, '; ')}")


async def _agent_pods(client: Client, parts: Sequence[Part]) -> list[Ref]:
    """Return those that outlast their DaemonSet or scan. A node that is down ends no pod."""
    pods: list[Pod] = []
    for part in parts:
        for agent in part.footprint.agents:
            selector = f"spec.serviceAccountName={agent.account}"
            pods += await client.list(Pod, Scope(part.namespace, field_selector=selector))
    # A deleted pod finishes some time before it goes. Other finished ones belong to results.
    going = [pod for pod in pods if pod.metadata.deletion_timestamp or not pod.is_finished]
    nodes = await client.list(Node) if going else []
    ready = {node.name for node in nodes if node.is_ready}
    return [Ref(Pod.resource, pod.key) for pod in going if pod.spec.node_name in ready]


async def release_areas(
    client: Client,
    options: InstallOptions,
    *,
    target: Client | None = None,
    progress: Progress = SILENT,
    timeout: float = DEFAULT_TIMEOUT,
    force: bool = False,
) -> None:
    """Stop the operator and release the areas of `options`, for a tool that deletes the rest."""
    plan = installed_plan(options, await survey(client, options))
    if plan is None:
        progress.report(f"no installation {options.operator_account} is on record")
        return
    names = {entry.name for entry in options.areas}
    parts = [part for part in plan.parts if part.area.name in names]
    removal = Removal(client, target, options, progress, timeout, force)
    removal.require_target(parts)
    await removal.require_no_pause(parts)
    await removal.stop_operator()
    # Left at no replicas, it would conflict with that tool's next server-side apply.
    found = await client.find(Deployment, *options.operator_account)
    if found and options.ownership().items() <= found.metadata.labels.items():
        await Objects(client).delete(Ref(kinds.DEPLOYMENT, found.key))
    await removal.release(parts)


def release_permissions(options: InstallOptions) -> list[Permission]:
    """Return what `release_areas` takes, apart from each area's own release."""
    home, names = options.namespace, (options.name,)
    return [
        Permission(kinds.NAMESPACE, ("get",), names=(home,)),
        Permission(kinds.CONFIG_MAP, ("get",), namespace=home, names=names),
        Permission(kinds.DEPLOYMENT, ("get", "patch", "delete"), namespace=home, names=names),
        Permission(_ReplicaSet.resource, ("list",), namespace=home),
        Permission(Pod.resource, ("list",), namespace=home),
        pause.PERMISSION,
    ]


async def removable_kinds(objects: Objects, *plans: Plan | None) -> list[Resource]:
    """Return every kind that these plans may have installed, in the order of deletion."""
    own = [body for plan in plans if plan for part in plan.parts for body in part.footprint.objects]
    extra = {(await objects.locate(body)).resource for body in own}.difference(kinds.REMOVABLE)
    return [*sorted(extra, key=str), *kinds.REMOVABLE]


@dataclass(frozen=True, slots=True)
class Removal:
    """The steps that an uninstall shares with an upgrade that drops something."""

    client: Client
    target: Client | None
    options: InstallOptions
    progress: Progress
    timeout: float
    force: bool

    def require_target(self, parts: Sequence[Part]) -> None:
        if self.target is None and not self.force and any(part.footprint.target for part in parts):
            raise InputError(
                "this installation has nodes in a target cluster: pass --target-kubeconfig, "
                "or --force to leave our finalizers, taints and roles there"
            )

    async def require_no_pause(self, parts: Sequence[Part]) -> None:
        """Releasing an area changes nodes, which whoever paused it did not want."""
        stops = await stops_on(self.client, [part.area.name for part in parts])
        if stops and not self.force:
            raise InputError(
                f"{stops[0]}, so nothing was removed: run `nodesmith resume` first, or pass "
                "--force to go on and leave nodes tuned until they reboot"
            )
        if stops:
            self.progress.warn(f"{stops[0]}. That stays, and would stop a new installation too")

    async def stop_operator(self) -> None:
        """Return once no pod of it is left that could undo what follows.

        The Deployment is only scaled down, so that an upgrade keeps what the user added to it.
        """
        options = self.options
        ours = {**options.selector, **options.ownership()}
        found = await self.client.find(Deployment, *options.operator_account)
        if found and found.spec.replicas and ours.items() <= found.metadata.labels.items():
            await self.client.patch(Deployment, found.key, {"spec": {"replicas": 0}})
            self.progress.report(f"Deployment {found.key} scaled to 0")

        async def running() -> list[str]:
            # In this order: a ReplicaSet that still wants a pod may yet make one.
            scope = Scope(options.namespace, label_selector=selector_text(ours))
            sets = await self.client.list(_ReplicaSet, scope)
            pods = await self.client.list(Pod, scope)
            return [
                *(
                    f"replicaset/{each.name} is not scaled down"
                    for each in sets
                    if each.spec.replicas
                ),
                *(f"pod/{pod.name} has not stopped" for pod in pods if not pod.is_finished),
            ]

        late = await wait_for(running, self.timeout, self.progress.report)
        if late and not self.force:
            raise NodesmithError(
                f"after {self.timeout:g}s, {listing(late, '; ')}: "
                "run this again, or pass --force if its node is gone"
            )

    async def release(self, parts: Sequence[Part]) -> list[Part]:
        """Return the parts that were released, not handed back."""
        released = []
        report, warn = self.progress.report, self.progress.warn
        departure = Departure(self.client, self.target, self.timeout, self.force, report, warn)
        for part in parts:
            # The operator that we replace uses the same finalizers, taints and objects.
            if reason := await why_passive(self.client, part):
                await part.footprint.hand_back(departure)
                warn(f"{part.area.name} is handed back, not released, as it is {reason}")
                continue
            await part.footprint.release(departure)
            await Objects(self.client).delete(Ref(Lease.resource, part.area.lease))
            report(f"{part.area.name} released")
            released.append(part)
        return released

    async def sweep(self, resources: Sequence[Resource], keep: Collection[Ref] = ()) -> list[Ref]:
        """Delete this installation's objects, except those to `keep`."""
        labels = self.options.ownership()
        return await _sweep(Objects(self.client), resources, labels, keep, self.progress)

    async def sweep_target(self, keep: Collection[Ref] = ()) -> None:
        if self.target:
            labels, progress = self.options.ownership(in_target=True), InTarget(self.progress)
            await _sweep(Objects(self.target), kinds.REMOVABLE, labels, keep, progress)


async def _sweep(
    objects: Objects,
    resources: Sequence[Resource],
    labels: Labels,
    keep: Collection[Ref],
    progress: Progress,
) -> list[Ref]:
    unwanted = [ref for ref in await objects.labelled(resources, labels) if ref not in keep]
    for ref in unwanted:
        await objects.delete(ref)
        progress.outcome(str(ref), Outcome.DELETED)
    return unwanted
