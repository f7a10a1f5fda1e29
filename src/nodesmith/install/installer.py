"""Installing and upgrading. Whatever can be refused is refused before the first write."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from nodesmith.errors import InputError
from nodesmith.fleet.installed import NAME_LABEL
from nodesmith.install import kinds, render
from nodesmith.install.crds import install_crds, install_definitions
from nodesmith.install.objects import Objects, Outcome, Ref, labels_of
from nodesmith.install.options import NAMESPACE_LABEL, InstallOptions
from nodesmith.install.plan import KUBECONFIG_KEY, Part, Plan, installed_plan, make_plan
from nodesmith.install.progress import SILENT, InTarget, Progress
from nodesmith.install.removal import DEFAULT_TIMEOUT, Removal, removable_kinds
from nodesmith.install.survey import survey, why_passive
from nodesmith.install.target import TargetAccess, check_token_secret, token_secret
from nodesmith.install.workload import CONTAINER
from nodesmith.kube.client import Client
from nodesmith.kube.core import Deployment, Namespace, Secret
from nodesmith.kube.meta import Json, Key
from nodesmith.kube.patch import PatchType

_CHART_LABEL = "helm.sh/chart"
_NEVER_ADOPTED = (kinds.CONFIG_MAP, kinds.SERVICE, kinds.BUDGET, kinds.NETWORK_POLICY)


async def install(
    client: Client,
    options: InstallOptions,
    *,
    target: TargetAccess | None = None,
    progress: Progress = SILENT,
    timeout: float = DEFAULT_TIMEOUT,
    force: bool = False,
) -> Plan:
    """Make the cluster hold what `options` ask for, and nothing else of this installation.

    An area that is no longer wanted is released as by `uninstall`, with `timeout` and `force`.
    """
    facts = replace(await survey(client, options), has_target_access=target is not None)
    plan, last = make_plan(options, facts), installed_plan(options, facts)
    control = Objects(client)
    await _check_target(client, plan)
    await check_ownership(client, target.client if target else None, plan)
    if target and plan.record.renews_token:
        await check_token_secret(client, target.client, options, force=force)

    for part in plan.parts if not force else ():
        if reason := await part.footprint.objection(client, target.client if target else None):
            raise InputError(f"{reason}, or pass --force")

    removal = Removal(client, target.client if target else None, options, progress, timeout, force)
    if leaving := _leaving(last, plan):
        removal.require_target(leaving)
        await removal.require_no_pause(leaving)
        await removal.stop_operator()
        await removal.release(leaving)

    await _apply(control, render.namespaces(plan), progress)
    _tell(await install_crds(client, options.areas), progress)
    for body in render.commons(plan):
        progress.outcome(str(await control.locate(body)), await control.supply(body))
    plan = replace(plan, facts=replace(facts, home=await client.get(Namespace, options.namespace)))
    secrets = await _pull_secrets(client, plan, progress)
    if target:
        await _install_target(target, plan, removal, progress)
        if plan.record.renews_token:
            secrets.append(await token_secret(client, target, options))
    await _evict_predecessor(client, plan)
    bodies = [*(render.marked(body, options) for body in secrets), *render.control_objects(plan)]
    wanted = await _apply(control, bodies, progress, shared=_shared(plan))
    # Without access to the target its Secret cannot be made again, but is still wanted.
    wanted.append(Ref(kinds.SECRET, Key(plan.record.target_secret, options.namespace)))
    await removal.sweep(await removable_kinds(control, plan, last), keep=wanted)
    await _advise(client, plan, progress)
    return plan


def _leaving(last: Plan | None, plan: Plan) -> list[Part]:
    """Return the areas that are dropped, or that move to another namespace or cluster."""

    def place(part: Part) -> tuple[str, str, bool]:
        return part.area.name, part.namespace, part.footprint.target is None

    staying = set(map(place, plan.parts))
    return [part for part in (last.parts if last else ()) if place(part) not in staying]


def _shared(plan: Plan) -> list[Ref]:
    """Return the objects that may be another's, and then serve us as they are.

    The operator's account is one: clouds' tools make it beforehand, to tie it to an identity.
    """
    return [Ref(kinds.ACCOUNT, plan.options.operator_account)] + [
        ref
        for part in plan.parts
        for agent in part.footprint.agents
        for ref in (
            Ref(kinds.ACCOUNT, Key(agent.account, part.namespace)),
            *(Ref(kinds.SECRET, Key(name, part.namespace)) for name in plan.options.pull_secrets),
        )
    ]


async def _check_target(client: Client, plan: Plan) -> None:
    name, namespace = plan.record.target_secret, plan.options.namespace
    is_ours_to_make = plan.record.renews_token and plan.facts.has_target_access
    if not plan.has_target or not name or is_ours_to_make:
        return
    secret = await client.find(Secret, name, namespace)
    if secret is None or not secret.data.get(KUBECONFIG_KEY):
        cure = "pass --target-kubeconfig" if plan.record.renews_token else "create it first"
        raise InputError(
            f"there is no Secret {namespace}/{name} with a key `{KUBECONFIG_KEY}`: {cure}"
        )


async def check_ownership(client: Client, target: Client | None, plan: Plan) -> None:
    """Refuse to write over what is somebody else's, in either cluster."""
    await _check_owners(Objects(client), render.control_objects(plan), plan)
    if target:
        await _check_owners(Objects(target), render.target_objects(plan), plan)


async def _check_owners(objects: Objects, bodies: Sequence[Json], plan: Plan) -> None:
    options = plan.options
    rivals = {part.area.rival.name for part in plan.parts if part.area.rival}
    replaces_in_place = options.name in rivals
    for body in bodies:
        ref = await objects.locate(body)
        live = await objects.read(ref)
        labels = labels_of(live) if live else {}
        owner = Key(labels.get(NAME_LABEL, ""), labels.get(NAMESPACE_LABEL, ""))
        if owner.name and _CHART_LABEL in labels:
            raise InputError(f"{ref} was installed from the Helm chart: use `helm upgrade`")
        if owner.name and owner != options.operator_account:
            raise InputError(
                f"{ref} belongs to the installation {owner}: upgrade that one with "
                f"--name {owner.name} -n {owner.namespace}, uninstall it, or leave its areas out"
            )
        # A predecessor's objects are taken over by giving the installation its name.
        is_taken = live and not owner.name and not replaces_in_place
        if is_taken and ref.key == options.operator_account and ref.resource in _NEVER_ADOPTED:
            raise InputError(f"{ref} exists and is not ours: delete it, or pass --name")
        is_deployment = live and ref.resource == kinds.DEPLOYMENT
        if live and is_deployment and live["spec"]["selector"] != body["spec"]["selector"]:
            raise InputError(f"{ref} exists and selects other pods: delete it, or pass --name")


async def _apply(
    objects: Objects, bodies: Iterable[Json], progress: Progress, shared: Sequence[Ref] = ()
) -> list[Ref]:
    refs = []
    for body in bodies:
        ref = await objects.locate(body)
        live = await objects.read(ref)
        is_foreign = ref in shared and live is not None and NAME_LABEL not in labels_of(live)
        outcome = Outcome.FOREIGN if is_foreign else await objects.apply_over(ref, live, body)
        progress.outcome(str(ref), outcome)
        refs.append(ref)
    return refs


def _tell(crds: dict[str, Outcome], progress: Progress) -> None:
    for name, outcome in crds.items():
        progress.outcome(f"customresourcedefinition/{name}", outcome)


async def _install_target(
    target: TargetAccess, plan: Plan, removal: Removal, progress: Progress
) -> None:
    there = InTarget(progress)
    _tell(await install_definitions(target.client, render.target_definitions(plan)), there)
    wanted = await _apply(Objects(target.client), render.target_objects(plan), there)
    await removal.sweep_target(keep=wanted)


async def _pull_secrets(client: Client, plan: Plan, progress: Progress) -> list[Json]:
    """Return copies for the agents, since a pod can use only the Secrets of its own namespace."""
    home, objects = plan.options.namespace, Objects(client)
    others = sorted({part.namespace for part in plan.parts if part.footprint.agents} - {home})
    copies = []
    for name in plan.options.pull_secrets:
        source = await objects.read(Ref(kinds.SECRET, Key(name, home)))
        if source is None:
            progress.warn(f"there is no pull Secret {home}/{name}: create it and run this again")
            continue
        content = {"type": source["type"], "data": source.get("data", {})}
        copies += [kinds.manifest(kinds.SECRET, name, other, **content) for other in others]
    return copies


async def _evict_predecessor(client: Client, plan: Plan) -> None:
    """Empty a Deployment that we take over: an apply would keep its containers beside ours."""
    key = plan.options.operator_account
    found = await client.find(Deployment, *key)
    if found and NAME_LABEL not in found.metadata.labels:
        pod = {"containers": [{"name": CONTAINER, "image": plan.settings.image}]}
        patch: list[Json] = [
            {"op": "test", "path": "/metadata/uid", "value": found.metadata.uid},
            {"op": "add", "path": "/spec/replicas", "value": 0},
            {"op": "add", "path": "/spec/template/spec", "value": pod},
        ]
        await client.patch(Deployment, key, patch, patch_type=PatchType.JSON)


async def _advise(client: Client, plan: Plan, progress: Progress) -> None:
    if plan.stale_image:
        progress.warn(plan.stale_image)
    if plan.options.vpa and not plan.facts.apis.serves(kinds.VPA):
        progress.warn(f"the cluster has no {kinds.VPA}, so none was created")
    if plan.has_target and not plan.facts.has_target_access:
        progress.warn(
            "the target cluster was not touched: pass --target-kubeconfig, "
            "or apply there what `nodesmith install --dry-run --for-target` prints"
        )
    for part in plan.parts:
        for note in part.footprint.notes:
            progress.warn(note)
        if reason := await why_passive(client, part):
            progress.warn(f"{part.area.name} is {reason}")
