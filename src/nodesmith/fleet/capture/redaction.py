"""Taking out of an object whatever may be a secret. No decision reads any of it.

A live capture passes through here too, so that it and a snapshot cannot differ.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec

from nodesmith.kube.meta import LAST_APPLIED, Json, Resource

REDACTED = "REDACTED"

_CONTAINER_FIELDS = ("name", "image", "resources", "resizePolicy", "restartPolicy", "ports")
_CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")
_STATUS_LISTS = ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses")
# Any other annotation's value goes, unless it is a switch or a small number.
_KNOWN_ANNOTATION = re.compile(
    r"(.+\.)?(kubernetes\.io|k8s\.io|x-k8s\.io|nodesmith\.dev|openshift\.io|crio\.io|cni\.cncf\.io"
    r"|sapcloud\.io|gardener\.cloud|karpenter\.sh|kubeturbo\.io|turbonomic\.(io|com)|weave\.works"
    r"|fluxcd\.io|argoproj\.io|helm\.sh)/.+"
)
_HARMLESS_VALUE = re.compile(r"true|false|yes|no|\d{0,3}", re.IGNORECASE)
# Copies of the whole object, or of the command that made it.
_COPY = re.compile(
    r".*(last-applied-configuration|last-applied|original-configuration|encoded-deployment-config"
    r"|change-cause)|kapp\.k14s\.io/original|objectset\.rio\.cattle\.io/applied"
)
_SECRET_KEY = re.compile(
    r"(user|custom)[-_]?data|cloud[-_]?(init|config)|(?<!de)(?<!sub)script|passw|passphrase|secret"
    r"|(?<!http)token|credential|(private|access|api)[-_]?key",
    re.IGNORECASE,
)
_URL_USER = re.compile(rb'://[^/@\s"\\]+@(?!sha256:)')
_URL_QUERY = re.compile(r"(https?://[^\s?#]*)[?#].*", re.DOTALL)


def redacted(resource: Resource, body: Json) -> bytes:
    """Return an object as JSON. `body` is used up."""
    metadata = body.get("metadata") or {}
    metadata.pop("managedFields", None)
    rule = _rule_for(resource)
    is_ours = rule is None or resource.group == "machine.sapcloud.io"
    _annotations(metadata, all_of_them=is_ours, is_node=resource.kind == "Node")
    if rule:
        rule(body)
    whole = {"apiVersion": resource.api_version, "kind": resource.kind} | body
    return without_url_users(msgspec.json.encode(whole))


def without_url_users(json: bytes) -> bytes:
    return _URL_USER.sub(b"://", json)


def redacted_settings(settings: Json) -> Json:
    """Settings name the files that hold credentials, but a URL can carry some of its own."""
    cleaned: Json = msgspec.json.decode(without_url_users(msgspec.json.encode(settings)))
    for section in _mappings(cleaned):
        for key, value in section.items():
            if isinstance(value, str) and (url := _URL_QUERY.fullmatch(value)):
                section[key] = url[1]
    return cleaned


def _rule_for(resource: Resource) -> Callable[[Json], None] | None:
    if rule := _RULES.get(resource.kind):
        return rule
    if resource.kind in ("Machine", "MachineSet", "MachineDeployment", "MachineClass"):
        return _machine
    is_kubernetes = "." not in resource.group or resource.group.endswith(".k8s.io")
    return _nothing_more if is_kubernetes and resource.kind != "ConfigMap" else None


def _annotations(metadata: Json, *, all_of_them: bool = False, is_node: bool = False) -> None:
    """`all_of_them` is for the areas' own kinds, whose annotations a preview may compare."""
    annotations = metadata.get("annotations") or {}
    for key, value in list(annotations.items()):
        is_copy, is_known = _nature(key)
        if is_copy:
            del annotations[key]
            if key == LAST_APPLIED and (all_of_them or is_node) and (keys := _skeleton(value)):
                annotations[key] = keys
        elif not (all_of_them or is_known or _HARMLESS_VALUE.fullmatch(value)):
            annotations[key] = REDACTED


def _skeleton(text: str) -> str:
    """Keep which keys were applied, which a preview needs in order to merge, and no value."""
    try:
        applied = msgspec.json.decode(text, type=Json)
    except (msgspec.DecodeError, RecursionError):
        return ""
    for part in _mappings(applied):
        part.update({key: 0 for key, value in part.items() if not isinstance(value, dict)})
    return msgspec.json.encode(applied).decode()


@lru_cache(maxsize=4096)
def _nature(annotation: str) -> tuple[bool, bool]:
    return bool(_COPY.fullmatch(annotation)), bool(_KNOWN_ANNOTATION.fullmatch(annotation))


def _nothing_more(body: Json) -> None:
    """The rule of Kubernetes' kinds that hold free text only in their annotations."""


def _pod(body: Json) -> None:
    spec, status = body.get("spec") or {}, body.get("status") or {}
    for field in _CONTAINER_LISTS:
        if containers := spec.get(field):
            spec[field] = [{k: c[k] for k in _CONTAINER_FIELDS if k in c} for c in containers]
    for volume in spec.get("volumes") or ():
        for source in volume.keys() - {"name", "persistentVolumeClaim"}:
            volume[source] = {}
    for field in _STATUS_LISTS:
        for container in status.get(field) or ():
            # These repeat a container's last output, or the command that would not start.
            for state in (container.get("state"), container.get("lastState")):
                for detail in (state or {}).values():
                    detail.pop("message", None)


def _workload(body: Json) -> None:
    spec = body.get("spec") or {}
    for field, rule in (("template", _pod), ("jobTemplate", _workload)):
        if template := spec.get(field):
            _annotations(template.get("metadata") or {})
            rule(template)


def _deployment_config(body: Json) -> None:
    _workload(body)
    # Its hooks have commands and an environment.
    strategy = (body.get("spec") or {}).get("strategy") or {}
    strategy.pop("customParams", None)
    for parameters in _mappings(strategy):
        for hook in ("pre", "mid", "post"):
            parameters.pop(hook, None)


def _volume(body: Json) -> None:
    for part in _mappings(body.get("spec")):
        for field in ("mountOptions", "volumeAttributes", "options"):
            part.pop(field, None)
    # What a driver hands to its node plugin, which for iSCSI can be a CHAP secret.
    (body.get("status") or {}).pop("attachmentMetadata", None)


def _machine(body: Json) -> None:
    spec = body.get("spec") or {}
    template = (spec.get("template") or {}).get("spec") or {}
    for holder in (body, spec, template):
        _by_key(holder.get("providerSpec"))
        _by_key(holder.get("bootstrap"))
    # A driver's own notes.
    (body.get("status") or {}).pop("lastKnownState", None)


def _machine_config(body: Json) -> None:
    # Ignition: the pull secret, SSH keys and any file.
    (body.get("spec") or {}).pop("config", None)


def _remediation(body: Json) -> None:
    for part in _mappings(body.get("spec")):
        if part.get("kind") == "Secret":
            part.pop("data", None)
            part.pop("stringData", None)


def _application(body: Json) -> None:
    """Helm values, patches and plugins' variables can be anywhere in it, so keep what is read."""
    spec, status = body.get("spec") or {}, body.get("status") or {}
    for source in (spec.get("source") or {}, *(spec.get("sources") or ())):
        source.update({tool: {} for tool in ("helm", "kustomize", "plugin") if tool in source})
        (source.get("directory") or {}).pop("jsonnet", None)
    body.pop("operation", None)
    body["spec"] = {k: spec[k] for k in ("source", "sources", "destination") if k in spec}
    body["status"] = {
        k: status[k] for k in ("resources", "sourceType", "sourceTypes") if k in status
    }


def _by_key(free_form: Any) -> None:
    """Blank what is named like a secret, or is a list's entry that is: `{key: ..., value: ...}`."""
    for part in _mappings(free_form):
        named = " ".join(str(part.get(field, "")) for field in ("key", "name"))
        for key, value in part.items():
            is_script = isinstance(value, str) and "\n" in value
            if is_script or _SECRET_KEY.search(named if key == "value" else key):
                part[key] = REDACTED


def _mappings(value: Any) -> "list[Json]":
    found, unvisited = [], [value]
    while unvisited:
        part = unvisited.pop()
        if isinstance(part, dict):
            found.append(part)
            unvisited += part.values()
        elif isinstance(part, list):
            unvisited += part
    return found


_WORKLOADS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController")
_RULES: dict[str, Callable[[Json], None]] = {
    "Pod": _pod,
    **dict.fromkeys((*_WORKLOADS, "Job", "CronJob"), _workload),
    "DeploymentConfig": _deployment_config,
    "PersistentVolume": _volume,
    "VolumeAttachment": _volume,
    "MachineConfig": _machine_config,
    "ComplianceRemediation": _remediation,
    "Application": _application,
}
