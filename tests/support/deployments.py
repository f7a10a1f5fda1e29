"""Somebody else's Deployment."""


def deployment_body(name, namespace, selector=None):
    labels = selector or {"app": name}
    pod = {"containers": [{"name": "theirs", "image": "theirs"}]}
    return {
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }
