"""Objects for tests, with only the fields that matter spelt out."""

import msgspec

from nodesmith.kube.core import ConfigMap, Node, Pod
from nodesmith.tuning.api import DEFAULT_NAMESPACE, Tuned


def build(kind, body):
    return msgspec.convert(body, kind)


def config_map_body(name, namespace, **data):
    return {"metadata": {"name": name, "namespace": namespace}, "data": data}


def config_map(name, version, namespace="ns", **data):
    body = config_map_body(name, namespace, **data)
    body["metadata"]["resourceVersion"] = str(version)
    return build(ConfigMap, body)


def node_body(name="node", labels=None, provider_id=""):
    return {
        "metadata": {"name": name, "labels": {"kubernetes.io/os": "linux", **(labels or {})}},
        "spec": {"providerID": provider_id},
    }


def node(*args, **fields):
    return build(Node, node_body(*args, **fields))


def pod_body(name, node_name, labels=None, namespace="default", phase="Running"):
    return {
        "metadata": {"name": name, "namespace": namespace, "labels": labels or {}},
        "spec": {"nodeName": node_name, "containers": [{"name": "app", "image": "app"}]},
        "status": {"phase": phase},
    }


def pod(*args, **fields):
    return build(Pod, pod_body(*args, **fields))


def rule(profile, priority=20, *, label=None, **fields):
    match = {"match": [{"label": label}]} if label else {}
    return {"profile": profile, "priority": priority, **match, **fields}


def tuned_body(name, *rules, profiles=None, namespace=DEFAULT_NAMESPACE, annotations=None, **spec):
    return {
        "metadata": {"name": name, "namespace": namespace, "annotations": annotations or {}},
        "spec": {
            "profile": [{"name": key, "data": data} for key, data in (profiles or {}).items()],
            "recommend": list(rules),
            **spec,
        },
    }


def tuned(*args, generation=1, **fields):
    body = tuned_body(*args, **fields)
    body["metadata"] |= {"generation": generation, "uid": f"uid-{body['metadata']['name']}"}
    return build(Tuned, body)


def profile_text(include="", **sysctls):
    settings = "".join(f"{key.replace('_', '.', 1)}={value}\n" for key, value in sysctls.items())
    return f"[main]\n{f'include={include}' if include else ''}\n[sysctl]\n{settings}"


def schemaless_crd(resource):
    """A stand-in for an API that another project defines."""
    version = {
        "name": resource.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        },
    }
    return {
        "metadata": {"name": str(resource)},
        "spec": {
            "group": resource.group,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "names": {"kind": resource.kind, "plural": resource.plural},
            "versions": [version],
        },
    }
