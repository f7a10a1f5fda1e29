"""Replays a plan on plain manifests, slowly and literally. It shares no logic with the planner."""

import copy
from collections import Counter

from nodesmith.kube.quantity import parse_quantity
from tests.support.packing import REQUIRED


def amounts(given):
    return Counter({name: parse_quantity(amount).nanos for name, amount in given.items()})


def requests(pod):
    sidecars, peak = Counter(), Counter()
    for container in pod["spec"].get("initContainers", ()):
        asked = amounts(container["resources"]["requests"])
        peak |= sidecars + asked
        if container.get("restartPolicy"):
            sidecars += asked
    asked = (amounts(each["resources"]["requests"]) for each in pod["spec"]["containers"])
    return (sum(asked, sidecars) | peak) + amounts({"pods": 1})


def labels(subject):
    return subject["metadata"]["labels"]


def selects(term, pod):
    return term["labelSelector"]["matchLabels"].items() <= labels(pod).items()


def terms(pod, kind):
    return pod["spec"].get("affinity", {}).get(kind, {}).get(REQUIRED, ())


def ports(pod):
    return [port for each in pod["spec"]["containers"] for port in each.get("ports", ())]


def clash(one, other):
    addresses = {one.get("hostIP"), other.get("hostIP")}
    is_same = all(one.get(field) == other.get(field) for field in ("hostPort", "protocol"))
    return is_same and (None in addresses or len(addresses) == 1)


def tolerates(pod, taint):
    return taint["effect"] == "PreferNoSchedule" or any(
        each.get("key", taint["key"]) == taint["key"]
        and each.get("effect", taint["effect"]) == taint["effect"]
        and (each.get("operator") == "Exists" or each["value"] == taint.get("value"))
        for each in pod["spec"].get("tolerations", ())
    )


def owner_kind(pod):
    return next((owner["kind"] for owner in pod["metadata"].get("ownerReferences", ())), None)


class World:
    def __init__(self, objects):
        self.objects = copy.deepcopy(objects)
        self.nodes, self.pods = (
            {each["metadata"]["name"]: each for each in self.objects if each["kind"] == kind}
            for kind in ("Node", "Pod")
        )

    def placed(self):
        return [pod for pod in self.pods.values() if pod["spec"]["nodeName"]]

    def near(self, name, key):
        value = labels(self.nodes[name]).get(key)
        return [
            pod
            for pod in self.placed()
            if value and labels(self.nodes[pod["spec"]["nodeName"]]).get(key) == value
        ]

    def objections(self, pod, name):
        """Yield what keeps a pod that is on no node off this one."""
        node = self.nodes[name]
        here = [other for other in self.placed() if other["spec"]["nodeName"] == name]
        used, has = (
            sum(map(requests, [pod, *here]), Counter()),
            amounts(node["status"]["allocatable"]),
        )
        yield from (resource for resource in requests(pod) if used[resource] > has[resource])
        taints = list(node["spec"].get("taints", ()))
        if node["spec"].get("unschedulable"):
            taints.append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
        yield from (taint for taint in taints if not tolerates(pod, taint))
        yield from pod["spec"].get("nodeSelector", {}).items() - labels(node).items()
        yield from (a for a in ports(pod) for other in here for b in ports(other) if clash(a, b))
        for term in terms(pod, "podAntiAffinity"):
            yield from (
                term for other in self.near(name, term["topologyKey"]) if selects(term, other)
            )
        for other in self.placed():
            for term in terms(other, "podAntiAffinity"):
                if selects(term, pod) and other in self.near(name, term["topologyKey"]):
                    yield term
        yield from self._unmet_affinity(pod, name)
        yield from self._skews(pod, node)

    def _unmet_affinity(self, pod, name):
        for term in terms(pod, "podAffinity"):
            key = term["topologyKey"]
            found = [n for n in self.nodes if any(selects(term, p) for p in self.near(n, key))]
            is_first = not found and selects(term, pod) and key in labels(self.nodes[name])
            if name not in found and not is_first:
                yield term

    def _skews(self, pod, node):
        rules = pod["spec"].get("topologySpreadConstraints", ())
        counted = {
            name: labels(each)
            for name, each in self.nodes.items()
            if all(rule["topologyKey"] in labels(each) for rule in rules)
            and pod["spec"].get("nodeSelector", {}).items() <= labels(each).items()
        }
        for rule in rules:
            key = rule["topologyKey"]
            counts = {each[key]: 0 for each in counted.values()}
            for other in self.placed():
                if other["spec"]["nodeName"] in counted and selects(rule, other):
                    counts[counted[other["spec"]["nodeName"]][key]] += 1
            own = counts.get(labels(node).get(key))
            if own is None or own + selects(rule, pod) - min(counts.values()) > rule["maxSkew"]:
                yield rule

    def accompanied(self):
        """Return the pods that run beside what they asked for."""
        return {
            name
            for name, pod in self.pods.items()
            for term in terms(pod, "podAffinity")
            for other in self.near(pod["spec"]["nodeName"], term["topologyKey"])
            if selects(term, other)
        }


def verify(objects, plan):
    """Fail unless the plan is sound, and return the objects as it leaves them."""
    world = World(objects)
    accompanied = world.accompanied()
    for move in plan.moves:
        pod = world.pods[move.pod]
        assert pod["spec"]["nodeName"] == move.source != move.target
        assert owner_kind(pod) not in (None, "DaemonSet")
        pod["spec"]["nodeName"] = ""
        assert list(world.objections(pod, move.target)) == [], move
        pod["spec"]["nodeName"] = move.target
    alive = {pod["spec"]["nodeName"] for pod in world.placed() if owner_kind(pod) != "DaemonSet"}
    assert not alive.intersection(plan.freed_nodes)
    assert world.accompanied() >= accompanied
    assert not plan.moves or {move.source for move in plan.moves}.intersection(plan.freed_nodes)
    return world.objects
