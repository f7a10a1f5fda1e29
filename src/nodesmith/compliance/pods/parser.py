"""The pod that turns a bundle's content into Profiles, Rules and Variables."""

from nodesmith.compliance import marks
from nodesmith.compliance.api.content import ProfileBundle
from nodesmith.compliance.bundles import store
from nodesmith.compliance.pods.parts import Content, container, roaming_tolerations
from nodesmith.kube.core import OS_LABEL
from nodesmith.kube.meta import Json, Key, controller_reference, to_json
from nodesmith.runtime.footprint import Agent

ACCOUNT = Agent("profileparser", store.PERMISSIONS, confinement="none")
SELECTOR = "workload=profileparser"

_RESOURCES = {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}}


def parser_key(bundle: Key) -> Key:
    """Each attempt has the same name, so two parsers never write at once."""
    return Key(f"{bundle.name}-pp", bundle.namespace)


def parser_pod(bundle: ProfileBundle, content: Content, image: str) -> Json:
    files = {"content": bundle.spec.content_file, "cel-content": bundle.spec.cel_content_file}
    parser = container(
        "profileparser",
        image,
        "parse",
        f"--namespace={bundle.metadata.namespace}",
        f"--bundle={bundle.name}",
        f"--uid={bundle.metadata.uid}",
        *(f"--{flag}={content.path(file)}" for flag, file in files.items() if file),
    )
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            **parser_key(bundle.key)._asdict(),
            "labels": {"workload": "profileparser", marks.BUNDLE: bundle.name},
            "annotations": {marks.PARSE: bundle.metadata.annotations[marks.PARSE]},
            "ownerReferences": [to_json(controller_reference(bundle))],
        },
        "spec": {
            "serviceAccountName": ACCOUNT.account,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "nodeSelector": {OS_LABEL: "linux"},
            "tolerations": roaming_tolerations(),
            "initContainers": content.init_containers,
            "containers": [parser | {"resources": _RESOURCES, "volumeMounts": content.mounts}],
            "volumes": content.volumes,
        },
    }
