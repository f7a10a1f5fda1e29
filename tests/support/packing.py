"""Manifests for tests of scheduling and consolidation, by hand or at random."""

import msgspec

from nodesmith.kube.manifests import parse_manifests
from nodesmith.kube.snapshot import Snapshot

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GPU = "example.com/gpu"
DRIVER = "disks.example.com"


def manifest(api_version, kind, name, namespace=None, *, metadata=None, **fields):
    names = {"name": name, **({"namespace": namespace} if namespace else {})}
    head = {"apiVersion": api_version, "kind": kind}
    return head | {"metadata": names | (metadata or {}), **fields}


def node(name, cpu=4, *, room=None, labels=None, annotations=None, **spec):
    has = {"cpu": str(cpu), "memory": "16Gi", "pods": "110", **(room or {})}
    metadata = {"labels": {HOST: name, **(labels or {})}, "annotations": annotations or {}}
    status = {"capacity": has, "allocatable": has}
    return manifest("v1", "Node", name, metadata=metadata, spec=spec, status=status)


def container(cpu=1, name="app", *, requests=None, **fields):
    asked = {"cpu": str(cpu), **(requests or {})}
    limits = {key: value for key, value in asked.items() if key not in ("cpu", "memory")}
    resources = {"requests": asked, "limits": limits}
    return {"name": name, "image": "app", "resources": resources, **fields}


def owned_by(kind, name):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}
    return {"ownerReferences": [owner]}


def pod(name, on, cpu=1, *, app=None, owner="ReplicaSet", metadata=None, status=None, **spec):
    app = app or name
    metadata = {"labels": {"app": app}, **(owned_by(owner, app) if owner else {})} | (
        metadata or {}
    )
    spec = {"nodeName": on, "containers": [container(cpu)], **spec}
    status = {"status": status} if status else {}
    return manifest("v1", "Pod", name, "default", metadata=metadata, spec=spec, **status)


def term(app, key=HOST, **fields):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key, **fields}


def apart(*terms):
    return {"podAntiAffinity": {REQUIRED: list(terms)}}


def together(*terms):
    return {"podAffinity": {REQUIRED: list(terms)}}


def spread(app, key=ZONE, skew=1, **fields):
    return term(app, key, maxSkew=skew, whenUnsatisfiable="DoNotSchedule", **fields)


def on_nodes(key, operator, *values):
    test = {"key": key, "operator": operator, "values": list(values)}
    return {"nodeSelectorTerms": [{"matchExpressions": [test]}]}


def budget(app, status=None, name=None, **spec):
    spec = {"selector": {"matchLabels": {"app": app}}, **spec}
    status = {"status": status} if status else {}
    return manifest("policy/v1", "PodDisruptionBudget", name or app, "default", spec=spec, **status)


def disk(name, namespace="default", *, labels=None, modes=("ReadWriteOnce",), **spec):
    """Return a volume and the claim that is bound to it."""
    size = {"storage": "1Gi"}
    spec |= {
        "accessModes": list(modes),
        "capacity": size,
        "csi": {"driver": DRIVER, "volumeHandle": name},
        "claimRef": {"name": name, "namespace": namespace},
    }
    wanted = {"accessModes": list(modes), "resources": {"requests": size}, "volumeName": name}
    bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    return [
        manifest("v1", "PersistentVolume", name, metadata={"labels": labels or {}}, spec=spec),
        manifest("v1", "PersistentVolumeClaim", name, namespace, metadata=bound, spec=wanted),
    ]


def mounts(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def attach_limit(name, count):
    driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": count}}
    return manifest("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [driver]})


def view_of(objects):
    text = msgspec.json.encode({"apiVersion": "v1", "kind": "List", "items": objects})
    return Snapshot(parse_manifests(text, "test"))


APPS = ("a", "b", "c", "d")
TAINTS = (
    {"key": "team", "value": "red", "effect": "NoSchedule"},
    {"key": "team", "value": "blue", "effect": "NoExecute"},
    {"key": "soft", "effect": "PreferNoSchedule"},
)
_TOLERATIONS = (
    {"key": "team", "value": "red"},
    {"key": "team", "operator": "Exists", "effect": "NoExecute"},
    {"operator": "Exists"},
)


def random_node(chance, name):
    labels = {"disk": chance.choice(("ssd", "hdd")), "rank": str(chance.randrange(10))}
    if chance.random() < 0.9:
        labels[ZONE] = chance.choice("xyz")
    room = {"memory": f"{chance.choice((4, 8, 16))}Gi", "pods": str(chance.choice((4, 110, 110)))}
    if chance.random() < 0.5:
        room |= {GPU: str(chance.randint(1, 3)), "hugepages-2Mi": "8Mi"}
    return node(
        name,
        chance.choice((2, 4, 4, 8)),
        room=room,
        labels=labels,
        taints=[chance.choice(TAINTS)] if chance.random() < 0.25 else [],
        unschedulable=chance.random() < 0.08,
    )


def random_spec(chance, app, often):
    """Return a pod's spec, which has each sort of rule with the chance `often`."""

    def some_app():
        return chance.choice((app, app, *APPS))

    def some_key():
        return chance.choice((HOST, ZONE))

    requests = {"memory": f"{chance.choice((256, 512, 1024, 3072))}Mi"}
    if chance.random() < often:
        requests |= chance.choice(({GPU: "1"}, {GPU: "2"}, {"hugepages-2Mi": "6Mi"}))
    main = container(f"{chance.choice((100, 250, 500, 1000, 1500))}m", requests=requests)
    if chance.random() < often:
        port = {"containerPort": 80, "hostPort": chance.choice((80, 81))}
        other = ({}, {}, {"protocol": "UDP"}, {"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"})
        main["ports"] = [port | chance.choice(other)]
    rules = {
        "initContainers": [
            container(chance.choice(("200m", "1", "2")), f"init-{number}")
            | chance.choice(({}, {"restartPolicy": "Always"}))
            for number in range(chance.randint(1, 2))
        ],
        "tolerations": [chance.choice(_TOLERATIONS)],
        "nodeSelector": {"disk": chance.choice(("ssd", "hdd"))},
        "topologySpreadConstraints": [
            spread(some_app(), key, chance.choice((1, 1, 2)))
            for key in chance.sample((HOST, ZONE), chance.choice((1, 1, 2)))
        ],
    }
    affinity = apart(term(some_app(), some_key())) | together(term(some_app(), some_key()))
    spec = {name: rule for name, rule in rules.items() if chance.random() < often}
    chosen = {name: rule for name, rule in affinity.items() if chance.random() < often}
    return spec | {"containers": [main], "affinity": chosen}
