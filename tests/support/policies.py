"""Workloads, policies and histories for the tests of what the optimizer proposes."""

import msgspec
import numpy as np

from nodesmith.kube.meta import to_json
from nodesmith.optimize.api.policy import ContainerVerticalScale, PolicyBinding, SLOHorizontalScale
from nodesmith.optimize.kinds import Deployment
from nodesmith.optimize.kinds.neighbours import HorizontalPodAutoscaler, Service
from nodesmith.optimize.usage.history import DAY, History, OomKill

NOW = 20_000 * DAY
MB = 10**6


def make(kind, name, spec, namespace="shop", status=None, **metadata):
    metadata = {"name": name, "namespace": namespace, **metadata}
    return msgspec.convert({"metadata": metadata, "spec": spec, "status": status or {}}, kind)


def container(name="app", cpu=("1", "2"), memory=("1G", "2G")):
    """Each resource is a request and a limit, either of which may be None."""
    sides = {
        side: {key: pair[n] for key, pair in (("cpu", cpu), ("memory", memory)) if pair[n]}
        for n, side in enumerate(("requests", "limits"))
    }
    return {"name": name, "image": "app", "resources": sides}


def workload_spec(name, *containers, replicas=2):
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": list(containers or [container()])},
    }
    return {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}


def workload(*containers, name="web", kind=Deployment, replicas=2, **fields):
    return make(kind, name, workload_spec(name, *containers, replicas=replicas), **fields)


def binding(name, policy, *targets, **fields):
    reference = {"kind": policy.resource.kind, "name": policy.name}
    return make(PolicyBinding, name, {"policyRef": reference, "targets": targets}, **fields)


def vertical(mode="Automatic", name="p", target=None, namespace="shop", **settings):
    """Return a policy and its binding."""
    spec = {"behavior": {"resize": mode}, "settings": settings}
    policy = make(ContainerVerticalScale, name, spec, namespace)
    target = {"kind": "Deployment", "name": "web", "container": ".*"} | (target or {})
    return policy, binding(name, policy, target, namespace=namespace)


def horizontal(up="Automatic", down="Manual", name="slo", namespace="shop", **spec):
    """Return a policy, its binding, and the Service of the workload `web`."""
    spec = {"behavior": {"scaleUp": up, "scaleDown": down}, **spec}
    policy = make(SLOHorizontalScale, name, spec, namespace)
    return (
        policy,
        binding(name, policy, {"kind": "Service", "name": "front"}, namespace=namespace),
        make(Service, "front", {"selector": {"app": "web"}}, namespace),
    )


def autoscaler(**spec):
    target = {"kind": "Deployment", "name": "web"}
    return make(HorizontalPodAutoscaler, "hpa", {"scaleTargetRef": target, **spec})


async def create(client, *objects):
    return [await client.create(type(each), to_json(each)) for each in objects]


def steady(cpu=250, memory=300 * MB, days=3, now=NOW):
    return History.from_samples(np.arange(now - days * DAY, now, 600), cpu, memory)


def killed(limit, request=0, at=NOW - 60):
    return History.from_oom_kills([OomKill(at, "pod", limit, request)])
