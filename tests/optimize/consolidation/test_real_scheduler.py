"""The model's verdicts against those of the real kube-scheduler, on random clusters.

An extender hears which nodes have passed the scheduler's filters, and refuses them all. So no probe
is ever bound, and each gives a verdict on every node.
"""

import asyncio
import json
import random
from collections import Counter
from functools import partial

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from nodesmith.fleet.capture.live import from_cluster
from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.meta import Key
from nodesmith.kube.scope import EVERYTHING, collection_path
from nodesmith.optimize.kinds import WATCHED, Node, Pod, ResourceClaim
from nodesmith.optimize.scheduling import fits
from nodesmith.optimize.scheduling.cluster import Cluster
from tests.support import packing
from tests.support.packing import APPS, HOST, REQUIRED, ZONE, manifest
from tests.support.waiting import PATIENCE, eventually

ROUNDS, NODES, RESIDENTS, PROBES = 3, 10, 22, 100
NAMESPACES = {"default": None, "red": "red", "blue": "blue"}
KINDS = {kind.resource.kind: kind for kind in WATCHED}


class Case:
    """The objects of one round, and the statuses that kubelets and drivers would write."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.nodes = [f"n{seed}-{number}" for number in range(NODES)]
        self.objects = [packing.random_node(self.chance, name) for name in self.nodes]
        self.objects += [packing.attach_limit(name, 1) for name in self.nodes[::2]]
        self.objects[1]["status"]["allocatable"]["pods"] = "1"
        self.objects[2]["spec"]["unschedulable"] = True
        self.objects[3]["spec"]["taints"] = [packing.TAINTS[seed % 2]]
        self.statuses = []
        for number in range(RESIDENTS):
            self._add_pod(f"resident-{seed}-{number}", self.chance.choice(self.nodes))
        for number in range(PROBES):
            self._add_pod(f"probe-{seed}-{number}", "")

    def _maybe(self, chance):
        return self.chance.random() < chance

    def _add_pod(self, name, on):
        choice = self.chance.choice
        app, namespace = choice(APPS), choice(("default", "default", *NAMESPACES))
        spec = packing.random_spec(self.chance, app, 0.15 if on else 0.3)
        self._refine_rules(spec)
        if on:
            spec["containers"][0]["resources"]["requests"] |= {"cpu": "400m", "memory": "256Mi"}
            if self._maybe(0.3):
                self._resize(Key(name, namespace))
        elif self._maybe(0.15):
            spec["resources"] = {"requests": choice(({"cpu": "6"}, {"memory": "7Gi"}))}
        elif self._maybe(0.15):
            spec["runtimeClassName"] = "heavy"
        if self._maybe(0.25):
            spec["volumes"] = packing.mounts(name)
            where = (
                {},
                {"nodeAffinity": {"required": self._node_selector()}},
                {"labels": {ZONE: choice(("x", "y__z"))}},
            )
            self.objects += packing.disk(name, namespace, **choice(where))
        if not on and self._maybe(0.1):
            spec["resourceClaims"] = [{"name": "device", "resourceClaimName": name}]
            claim = manifest("resource.k8s.io/v1", "ResourceClaim", name, namespace, spec={})
            self.objects.append(claim)
            status = {"allocation": {"nodeSelector": self._node_selector()}}
            self.statuses.append((ResourceClaim, Key(name, namespace), status))
        metadata = {"namespace": namespace, "labels": {"app": app, "version": choice("12")}}
        self.objects.append(packing.pod(name, on, owner=None, metadata=metadata, **spec))

    def _node_selector(self):
        tests = (
            (ZONE, "In", "x", "y"),
            (ZONE, "NotIn", "x"),
            (ZONE, "Exists"),
            (ZONE, "DoesNotExist"),
            ("rank", "Gt", "4"),
            ("rank", "Lt", "7"),
        )
        return packing.on_nodes(*self.chance.choice(tests))

    def _refine_rules(self, spec):
        choice, affinity = self.chance.choice, spec["affinity"]
        for rule in affinity.values():
            if self._maybe(0.2):
                rule[REQUIRED].append(packing.term(choice(APPS), choice((HOST, ZONE))))
            for term in rule[REQUIRED]:
                scopes = (
                    {"namespaces": ["red", "blue"]},
                    {"namespaceSelector": {}},
                    {
                        "namespaces": ["default"],
                        "namespaceSelector": {"matchLabels": {"team": "red"}},
                    },
                )
                keys = ({"matchLabelKeys": ["version"]}, {"mismatchLabelKeys": ["version"]})
                term.update(choice(({}, {}, *scopes)) | choice(({}, {}, *keys)))
        for rule in spec.get("topologySpreadConstraints", ()):
            options = {
                "minDomains": choice((2, 4)),
                "nodeAffinityPolicy": "Ignore",
                "nodeTaintsPolicy": "Honor",
                "matchLabelKeys": ["version"],
                "labelSelector": choice(
                    ({}, {"matchExpressions": [{"key": "app", "operator": "Exists"}]})
                ),
            }
            rule |= {key: value for key, value in options.items() if self._maybe(0.3)}
        if self._maybe(0.25):
            selector = self._node_selector()
            by_name = {"key": "metadata.name", "operator": "In", "values": [choice(self.nodes)]}
            selector["nodeSelectorTerms"] += choice(([], [{"matchFields": [by_name]}], [{}]))
            affinity["nodeAffinity"] = {REQUIRED: selector}

    def _resize(self, key):
        allocated, actual = (self.chance.choice(("100m", "900m", "1900m")) for _ in range(2))
        status = {
            "name": "app",
            "allocatedResources": {"cpu": allocated},
            "resources": {"requests": {"cpu": actual}},
        }
        reason = self.chance.choice(("Infeasible", "Deferred"))
        pending = {"type": "PodResizePending", "status": "True", "reason": reason}
        self.statuses.append((Pod, key, {"containerStatuses": [status], "conditions": [pending]}))

    async def create(self, client):
        await asyncio.gather(*(client.create(KINDS[each["kind"]], each) for each in self.objects))
        for kind, key, status in self.statuses:
            await client.patch(kind, key, {"status": status}, subresource="status")


@pytest.fixture
async def passed(whole_cluster, tmp_path):
    """By pod, the nodes that passed the filters of a scheduler that has `scheduler.json`."""
    heard = {}

    async def refuse(request):
        question = await request.json()
        heard[question["Pod"]["metadata"]["name"]] = set(question["NodeNames"])
        return web.json_response({"NodeNames": []})

    application = web.Application()
    application.router.add_post("/filter", refuse)
    async with TestServer(application, host="127.0.0.1") as server:
        extender = {"urlPrefix": str(server.make_url("")), "filterVerb": "filter"}
        configuration = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(whole_cluster.kubeconfig), "qps": -1},
            "leaderElection": {"leaderElect": False},
            "extenders": [extender | {"nodeCacheCapable": True, "httpTimeout": "5m"}],
            "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
        }
        (tmp_path / "scheduler.json").write_text(json.dumps(configuration))
        yield heard


@pytest.mark.timeout(600)
async def test_the_model_and_the_scheduler_agree_on_every_node(whole_cluster, passed, tmp_path):
    shared = [
        manifest("v1", "Namespace", name, metadata={"labels": {"team": team}})
        for name, team in NAMESPACES.items()
        if team
    ]
    heavy = {"handler": "heavy", "overhead": {"podFixed": {"cpu": "1200m"}}}
    shared.append(manifest("node.k8s.io/v1", "RuntimeClass", "heavy", **heavy))
    whole_cluster.kubectl("create", "-f", "-", stdin="".join(map(json.dumps, shared)))
    rules = Counter()
    async with Client(await load_credentials(whole_cluster.kubeconfig)) as client:

        def all_refused(cache):
            probes = [pod for pod in cache.list(Pod) if not pod.spec.node_name]
            reasons = {getattr(pod.condition("PodScheduled"), "reason", "") for pod in probes}
            assert reasons == {"Unschedulable"}
            return True

        for seed in range(ROUNDS):
            await Case(seed).create(client)
            view = (await from_cluster(client)).view
            # Started last, it knows every pod and node before it looks at a probe.
            whole_cluster.start_scheduler(f"--config={tmp_path / 'scheduler.json'}")
            try:
                async with open_cache(client) as cache, cache.watch_all(EVERYTHING, {Pod: id}):
                    await eventually(partial(all_refused, cache), within=3 * PATIENCE)
                # A probe that it tried before it had heard of its claim is tried again.
                rules += await eventually(lambda view=view: compare(view, passed))
            finally:
                whole_cluster.stop_scheduler()
            for kind, namespace in ((Node, ""), *((Pod, each) for each in NAMESPACES)):
                path = collection_path(kind.resource, namespace)
                await client.request("DELETE", path, body={"gracePeriodSeconds": 0})
    assert rules.pop("fits") > ROUNDS * PROBES
    assert rules.keys() >= {
        "taint or cordon",
        "node selector or affinity",
        "volume topology",
        "allocated devices",
        f"no label {ZONE}",
        *(f"no room for more {name}" for name in ("cpu", "memory", "pods", packing.GPU)),
        "no room for more hugepages-2Mi",
        f"no room for more attachments of {packing.DRIVER}",
        "host port 80",
        "pod affinity",
        "pod anti-affinity",
        "another pod's anti-affinity",
        "topology spread",
    }


def compare(view, passed):
    """Return how often each rule was the one to refuse a node."""
    probes = [pod for pod in view.list(Pod) if not pod.spec.node_name]
    cluster = Cluster(view, probes, [pod for pod in view.list(Pod) if pod.spec.node_name])
    rules = Counter()
    for turn, (pod, profile) in enumerate(zip(probes, cluster.profiles, strict=True)):
        expected = [node.name in passed.get(pod.name, ()) for node in cluster.nodes]
        assert cluster.hosts(profile).tolist() == expected, pod
        assert [cluster.takes(profile, node) for node in range(NODES)] == expected, pod
        assert fits(view, pod, cluster.nodes[turn % NODES].name) == expected[turn % NODES], pod
        rules.update(dict(cluster.objections(profile, cluster.table.all)), fits=sum(expected))
    return rules
