"""The order of the checks, and what each is given. Nothing here writes."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from nodesmith.errors import InputError
from nodesmith.fleet.installed import NAME_LABEL
from nodesmith.install import kinds, render
from nodesmith.install.crds import crd_manifest, crd_manifests
from nodesmith.install.doctor import agents, cluster, operator, reading, reviews, rights
from nodesmith.install.doctor.definitions import definitions
from nodesmith.install.doctor.installation import Installation, elsewhere, recognise
from nodesmith.install.doctor.model import Check, Finding, Report, Unread, report_of
from nodesmith.install.doctor.reading import attempt
from nodesmith.install.installer import check_ownership
from nodesmith.install.objects import Objects, Ref
from nodesmith.install.options import InstallOptions
from nodesmith.install.plan import Facts, Part, Plan
from nodesmith.install.survey import served_apis
from nodesmith.kube.client import Client
from nodesmith.kube.core import ConfigMap, DaemonSet, Deployment, Pod
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.errors import KubeError
from nodesmith.kube.meta import Json, Key, now
from nodesmith.kube.scope import Scope

DEFAULT_TIMEOUT = 30.0

# In the order in which one fault explains the next.
_ORDER = (
    *("version", "apis", "installation", "settings", "crds", "objects", "permissions"),
    *("rivals", "pause", "operator", "lease", "agents"),
)
_NO_SETTINGS = Unread("this depends on the settings", "see the check `settings`")
_NO_TARGET = Unread("the target cluster was not examined", "pass --target-kubeconfig")
_THERE = " in the target cluster"


async def examine(
    client: Client,
    options: InstallOptions,
    target: Client | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    *,
    has_only: bool = False,
) -> Report:
    """`timeout` is how long a Lease is watched for a renewal.

    With `has_only` the user has named the areas, even if they are all that there are.
    """
    try:
        apis = await served_apis(client)
    except KubeError as error:
        cure = "check --kubeconfig and --context, and that `kubectl get --raw /apis` works"
        return report_of("Unknown", [Check("connection").broken(str(error), cure)])
    key = options.operator_account
    config_map = await attempt(client.find(ConfigMap, *key))
    deployment = await attempt(client.find(Deployment, *key))
    facts = Facts(apis, has_target_access=bool(target))
    found = recognise(options, facts, config_map, deployment, has_only=has_only)
    findings = [cluster.version(await attempt(reading.version(client))), *found.findings]
    for entry in found.areas:
        seen = await reading.definitions(client, entry.definitions())
        findings += definitions(entry.name, found.state, seen)
    names = [entry.name for entry in found.areas]
    findings += operator.pauses(names, await attempt(reading.pauses(client)))
    if found.state == "NotInstalled":
        findings += elsewhere(
            await attempt(client.list(ConfigMap, Scope(label_selector=NAME_LABEL)))
        )
    elif found.state == "Installed" or deployment:
        pods = await reading.pods(client, key.namespace, options.selector)
        findings.append(operator.deployment(key, deployment, pods))
    findings += await _by_plan(client, target, found, timeout)
    return report_of(found.state, sorted(findings, key=lambda each: _ORDER.index(each.check)))


async def _by_plan(
    client: Client, target: Client | None, found: Installation, timeout: float
) -> list[Finding]:
    if found.plan is None:
        later = () if found.state == "NotInstalled" else ("objects", "lease", "agents")
        return [
            Check(name).unknown(_NO_SETTINGS) for name in ("apis", "permissions", "rivals", *later)
        ]
    names = {entry.name for entry in found.areas}
    parts = [part for part in found.plan.parts if part.area.name in names]
    can_resize = await attempt(Discovery(client).serves_subresource(Pod.resource, "resize"))
    findings = list(cluster.apis(parts, can_resize))
    reasons = await asyncio.gather(*(reading.rivals(client, part, timeout) for part in parts))
    rivals = {part.area.name: why for part, why in zip(parts, reasons, strict=True)}
    findings += (each for area, why in rivals.items() for each in operator.rivals(area, why))
    visit = _Visit(client, target, found.plan, parts)
    if found.state == "NotInstalled":
        return findings + await visit.before_installing()
    running = (visit.running(part, rivals[part.area.name], timeout) for part in parts)
    for some in await asyncio.gather(visit.accounts(), visit.target_cluster(), *running):
        findings += some
    return findings


@dataclass(frozen=True, slots=True)
class _Visit:
    client: Client
    target: Client | None
    plan: Plan
    parts: Sequence[Part]

    async def before_installing(self) -> list[Finding]:
        plan, findings = self.plan, [await self._obstacle()]
        bodies = [*render.namespaces(plan), *crd_manifests(plan.options.areas)]
        bodies += [*render.commons(plan), *render.control_objects(plan)]
        clusters = [(self.client, bodies, "")]
        if self.target:
            theirs = [*map(crd_manifest, render.target_definitions(plan))]
            clusters.append((self.target, [*theirs, *render.target_objects(plan)], _THERE))
        for client, wanted, where in clusters:
            denied = await attempt(reviews.denied_to_installer(client, plan, wanted))
            findings.append(rights.may_install(denied, where))
        return findings

    async def _obstacle(self) -> Finding:
        check, plan = Check("installation"), self.plan

        async def refusal() -> str:
            try:
                await check_ownership(self.client, self.target, plan)
            except InputError as error:
                return str(error)
            objections = [await p.footprint.objection(self.client, self.target) for p in self.parts]
            return next(filter(None, objections), "")

        if isinstance(reason := await attempt(refusal()), Unread):
            return check.unknown(reason)
        if reason:
            return check.broken(reason, "`nodesmith install` refuses until that is settled")
        return check.ok("no object of somebody else's is in the way")

    async def accounts(self) -> list[Finding]:
        findings = await self._existing("", [self.plan.options.operator_account], [])
        for part in self.parts:
            bodies = [
                body
                for agent in part.footprint.agents
                for body in render.agent_objects(self.plan, part, agent)
            ]
            findings += await self._existing(part.area.name, [], [*bodies, *part.footprint.objects])
        claims = list(rights.claims(self.plan, self.parts))
        denied = {}
        # Areas share many of the operator's rights, and each is asked about once.
        for account in dict.fromkeys(claim.account for claim in claims):
            asks = (ask for claim in claims if claim.account == account for ask in claim.asks)
            denied[account] = await attempt(reviews.denied(self.client, asks, account))
        findings += (rights.granted(claim, denied[claim.account]) for claim in claims)
        return findings

    async def _existing(self, area: str, accounts: list[Key], bodies: list[Json]) -> list[Finding]:
        objects, refs = Objects(self.client), [Ref(kinds.ACCOUNT, key) for key in accounts]
        for body in bodies:
            if isinstance(ref := await attempt(objects.locate(body)), Unread):
                return [Check("objects", area).unknown(ref)]
            refs.append(ref)
        found = {ref: await attempt(objects.read(ref)) for ref in refs}
        return list(operator.objects(area, found))

    async def target_cluster(self) -> list[Finding]:
        findings, account = [], self.plan.options.target_account
        for part in self.parts:
            area, wanted = part.area.name, part.footprint.target
            if wanted and self.target:
                asks = rights.asks_of(render.target_needs(self.plan, [part]))
                denied = await attempt(reviews.denied(self.target, asks, account))
                findings.append(rights.granted(rights.Claim(area, account, asks), denied, _THERE))
            elif wanted:
                findings.append(Check("permissions", area).unknown(_NO_TARGET))
        return findings

    async def running(
        self, part: Part, rivals: Sequence[str | Unread], timeout: float
    ) -> list[Finding]:
        """A passive area's Lease and DaemonSet are its rival's, and say nothing of us."""
        area, rivalry = part.area.name, rivals[0] if part.area.rival else ""
        if isinstance(rivalry, Unread):
            doubt = Unread("whether it should run depends on its rival", "see the check `rivals`")
            names = ["lease", *["agents"] * bool(agents.daemonset_of(self.plan, part))]
            return [Check(name, area).unknown(doubt) for name in names]
        if rivalry:
            return []
        if self.plan.settings.leader_election.enabled:
            seen = await attempt(reading.lease(self.client, part.area.lease, timeout))
            lease = operator.lease(part, self.plan.options.operator_account, seen)
        else:
            lease = Check("lease", area).ok("leader election is off, so none is needed")
        return [lease, *await self._agents(part)]

    async def _agents(self, part: Part) -> list[Finding]:
        area, client = part.area.name, self.client
        if (wanted := agents.daemonset_of(self.plan, part)) is None:
            return []
        found = await attempt(client.find(DaemonSet, wanted["metadata"]["name"], part.namespace))
        if found is None and area == "tuning":
            is_managed = await attempt(reading.is_tuning_managed(client, part.namespace))
            if not is_managed:
                return [Check("agents", area).ok("none is wanted: Tuned default is not Managed")]
            found = is_managed if isinstance(is_managed, Unread) else None
        pods = await reading.pods(client, part.namespace, wanted["spec"]["selector"]["matchLabels"])
        return agents.agents(area, wanted, found, pods, now())
