"""Random changes to random clusters: what `plan` says beforehand is what the sandbox then does."""

import random
from functools import partial

import pytest

from nodesmith.compliance import marks
from nodesmith.compliance.api import ComplianceScan
from nodesmith.devices.api.node import NodeDevices
from nodesmith.devices.slices import ResourceSlice
from nodesmith.disruption.api import DisruptionLedger
from nodesmith.fleet.capture.live import from_cluster
from nodesmith.fleet.plan.applying import Request
from nodesmith.fleet.plan.engine import make_plan
from nodesmith.kube.cache import open_cache
from nodesmith.kube.core import ConfigMap, Node
from nodesmith.kube.manifests import dump_manifests
from nodesmith.kube.scope import Scope
from nodesmith.machines.api import Machine
from nodesmith.sandbox.standins.nics import Nic
from nodesmith.tuning.api import Profile
from nodesmith.tuning.profiles import Progress, progress_of
from tests.fleet.plan import bodies
from tests.fleet.plan.support import manifests, of, pool_tuned, tuned
from tests.support import scap
from tests.support.rehearsing import eventually, rehearsing_on
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.timeout(900)

SETTINGS = {
    "tuning": {"stock": False, "reboots": {"enabled": True}},
    "leaderElection": {"enabled": False},
}
IMAGE = "content.test/banner"
ROUNDS = 8
LABELS = ("db", "web")
# No host starts with a value from 11 to 19.
SYSCTLS = ("vm.swappiness", "vm.dirty_background_ratio")
ARGUMENTS = ("nosmt", "skew_tick=1")
RESULTS = Scope(bodies.COMPLIANCE, label_selector=marks.RESULT)
WATCHED = (DisruptionLedger, Profile, Machine, NodeDevices, ResourceSlice, ComplianceScan)
# Otherwise kubectl has the server build each API's schema. The plan has checked the fields.
APPLY = ("apply", "--validate=false", "--openapi-patch=false")


class Author:
    """Writes changes to nodes a and b, a pool of machines, and the one node of the role rt."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.live = {}
        self.nodes = {name: self.labels() | {"metal": "yes"} for name in "ab"}

    def labels(self):
        return {label: "yes" for label in LABELS if self.chance.random() < 0.6}

    def change(self):
        """Return what to apply, and what to delete."""
        makers = (self.tuned, self.tuned, self.pool, self.vfs, self.offer, self.scan, self.kernel)
        made = [make() for make in self.chance.sample(makers, 3)]
        apply, delete = [], []
        for key, body in {(each["kind"], each["metadata"]["name"]): each for each in made}.items():
            # An edit would leave the last run's results, and a scan is judged by those.
            if key in self.live and (self.chance.random() < 0.25 or key[0] == "ComplianceScan"):
                delete.append(self.live.pop(key))
            else:
                apply.append(self.live.setdefault(key, body) | body)
        # Between two writes that both bear on VFs, a node could be drained for a passing state.
        has_vfs = any(each["kind"] == "SriovNetworkNodePolicy" for each in made)
        if self.chance.random() < 0.6 and not has_vfs:
            name, labels = self.chance.choice("ab"), dict.fromkeys(LABELS) | self.labels()
            apply.append(of(Node, {"metadata": {"name": name, "labels": labels}}))
        return apply, delete

    def sysctls(self):
        keys = self.chance.sample(SYSCTLS, self.chance.randint(1, 2))
        return "[sysctl]\n" + "".join(f"{key}={self.chance.randint(11, 19)}\n" for key in keys)

    def tuned(self):
        return tuned(self.chance.choice(LABELS), self.sysctls(), self.chance.randint(10, 11))

    def kernel(self):
        return pool_tuned("rt", self.chance.choice(ARGUMENTS), self.sysctls())

    def pool(self):
        its_class = self.chance.choice(("small", "small", "large"))
        return bodies.deployment(self.chance.randint(0, 2), its_class, self.labels())

    def vfs(self):
        kind = self.chance.choice(("netdevice", "vfio-pci"))
        labels = {self.chance.choice(LABELS): "yes"}
        return bodies.vf_policy(self.chance.randint(2, 4), labels, deviceType=kind)

    def offer(self):
        return bodies.offer(self.chance.choice(LABELS))

    def scan(self):
        labels = {"metal": "yes", self.chance.choice(LABELS): "yes"}
        content = {"contentImage": IMAGE, "content": scap.FILE, "profile": scap.profile_id()}
        return bodies.scan(labels, rule=scap.rule_id("banner"), **content)


async def once(sandbox, client, check):
    """Return the first state that passes `check`."""

    async def look():
        check(state := await observed(sandbox, client))
        return state

    return await eventually(look, within=3 * PATIENCE)


async def observed(sandbox, client):
    """Return the state under the plan's own field names, from the hosts wherever they show it."""
    state, nodes = {}, await client.list(Node)
    assert all(node.name in sandbox.nodes and not node.spec.unschedulable for node in nodes)
    assert not any(ledger.spec.permits for ledger in await client.list(DisruptionLedger))
    for node in nodes:
        host = sandbox.nodes[node.name].host
        state |= {(node.name, f"label.{k}"): node.metadata.labels.get(k) for k in LABELS}
        for key in SYSCTLS:
            value = (host / "proc/sys" / key.replace(".", "/")).read_text().strip()
            assert value, "the file is being rewritten"
            state[node.name, f"sysctl.{key}"] = value if 11 <= int(value) <= 19 else None
        words = set((host / "proc/cmdline").read_text().split()).intersection(ARGUMENTS)
        state[node.name, "bootcmdline"] = " ".join(words) or None
    for profile in await client.list(Profile):
        assert progress_of(profile) is Progress.APPLIED
        state[profile.name, "profile"] = profile.status.tuned_profile
    for machine in await client.list(Machine):
        assert (machine.phase, machine.is_terminating) == ("Running", False)
        state[machine.node_name, "machineClass"] = machine.spec.machine_class.name
    state |= await observed_devices(client) | await observed_scans(client)
    return {key: value for key, value in state.items() if value is not None}


async def observed_devices(client):
    def span(numbers):
        return f"VFs {min(numbers)}-{max(numbers)}" if numbers else None

    state = {}
    for own in await client.list(NodeDevices):
        assert own.status.functions
        [function] = own.status.functions
        state[own.name, "ens1f0.numVfs"] = str(len(function.vfs))
        bound = [vf.id for vf in function.vfs if vf.driver == "vfio-pci"]
        state[own.name, "ens1f0.driver.vfio-pci"] = span(bound)
    for each in await client.list(ResourceSlice):
        key = f"{each.spec.driver}/vfID"
        offered = [entry.attributes[key].integer for entry in each.entries]
        state[each.spec.node_name, "ens1f0.offeredBy.offer"] = span(offered)
    return state


async def observed_scans(client):
    for scan in await client.list(ComplianceScan):
        assert scan.status.phase == "DONE"
        assert marks.RESCAN not in scan.metadata.annotations
    results = await client.list(ConfigMap, RESULTS)
    nodes = [each.metadata.annotations["openscap-scan-result/node"] for each in results]
    return {(node, "scan.audit"): "banner" for node in nodes}


def predicted(state, plan, relabelled):
    """Return the state of the nodes that there are, and the classes of the machines to come."""
    state, born = dict(state), []
    for change in plan.changes:
        if not change.node:
            born += [change.reason.rpartition(" ")[2]] * int(change.after or 0)
            continue
        assert state.pop((change.node, change.field), None) == change.before, change
        if change.after is not None:
            state[change.node, change.field] = change.after
    for body in relabelled:
        for key, value in body["metadata"]["labels"].items():
            state[body["metadata"]["name"], f"label.{key}"] = value
    gone = {each.node for each in plan.disruptions if each.deletes_machine}
    return {k: v for k, v in state.items() if v is not None and k[0] not in gone}, born


async def carry_out(sandbox, apply, delete):
    for body in apply:
        if body["kind"] == "Node":
            metadata = body["metadata"]
            words = [f"{k}={v}" if v else f"{k}-" for k, v in metadata["labels"].items()]
            await sandbox.kubectl("label", "--overwrite", "node", metadata["name"], *words)
    for verb, objects in ((APPLY, apply), (("delete",), delete)):
        if objects := [each for each in objects if each["kind"] != "Node"]:
            await sandbox.kubectl(*verb, "-f", "-", stdin=dump_manifests(objects))


@pytest.mark.usefixtures("openscap")
@pytest.mark.parametrize("seed", [1, 3])
async def test_what_is_planned_comes_true(new_sandbox, seed, tmp_path):
    author, cordoned = Author(seed), set()
    only = ["machines", "tuning", "devices", "compliance"]

    def on_node(change):
        if change.new and change.new.spec.unschedulable:
            cordoned.add(change.new.name)

    async with (
        new_sandbox(nodes=author.nodes, nics=[Nic()], settings=SETTINGS, only=only) as sandbox,
        open_cache(sandbox.client) as cache,
        cache.watch_all(Scope(), dict.fromkeys(WATCHED, id) | {Node: on_node}),
        cache.watch_all(Scope(bodies.COMPLIANCE), {ConfigMap: id}),
    ):
        scap.write_stream(tmp_path, scap.rule("banner", scap.text_file("/etc/issue", "^Keep out$")))
        sandbox.add_image(IMAGE, tmp_path)
        await sandbox.add_node("c", {"node-role.kubernetes.io/rt": ""})
        await carry_out(sandbox, [bodies.machine_class(each) for each in ("small", "large")], [])
        start = {(name, "ens1f0.numVfs"): "0" for name in "ab"}
        start |= {(n, f"label.{k}"): "yes" for n in "ab" for k in LABELS if k in author.nodes[n]}
        until = partial(once, sandbox, rehearsing_on(cache, sandbox.client))
        await until(partial(is_outcome, (start, []), {*"abc"}))
        for _ in range(ROUNDS):
            cordoned.clear()
            plan = await play(sandbox, until, *author.change())
            assert cordoned == {each.node for each in plan.disruptions}


def is_outcome(expected, known, now):
    born = [v for (node, f), v in now.items() if node not in known and f == "machineClass"]
    assert ({key: value for key, value in now.items() if key[0] in known}, born) == expected


async def play(sandbox, until, apply, delete):
    state = await until(lambda state: None)
    known = {node.name for node in await sandbox.client.list(Node)}
    request = Request(apply=manifests(apply), delete=manifests(delete), config=SETTINGS)
    plan = make_plan(await from_cluster(sandbox.client, SETTINGS), request)
    # A failure's report shows this.
    print(apply, delete, *plan.changes, *plan.disruptions, sep="\n")  # noqa: T201
    assert not plan.errors
    expected = predicted(state, plan, [each for each in apply if each["kind"] == "Node"])
    await carry_out(sandbox, apply, delete)
    if any(each.waits for each in plan.changes if each.area == "compliance"):
        rescan = ("annotate", "-n", bodies.COMPLIANCE, "compliancescan/audit", f"{marks.RESCAN}=")
        await sandbox.kubectl(*rescan)
    await until(partial(is_outcome, expected, known))
    return plan
