"""Fixes for nodes, which OpenShift's Machine Config Operator rolls out to a pool."""

import re
from contextlib import suppress
from typing import ClassVar

from nodesmith.compliance import marks
from nodesmith.compliance.api import ComplianceRemediation, ComplianceScan
from nodesmith.compliance.names import fitted
from nodesmith.errors import InputError
from nodesmith.kube.core import ROLE_LABEL_PREFIX, Node
from nodesmith.kube.meta import Json, Labels, Model, Object, Resource
from nodesmith.kube.selectors import LabelSelector
from nodesmith.kube.view import View

GROUP = "machineconfiguration.openshift.io"
MACHINE_CONFIG = "MachineConfig"
KUBELET_CONFIG = "KubeletConfig"

_GENERATED = re.compile(r"99-.*generated-kubelet(?:-([0-9]{1,19}))?")


class _Source(Model):
    name: str = ""


class _Configuration(Model):
    source: tuple[_Source, ...] | None = None


class PoolSpec(Model):
    paused: bool = False
    node_selector: LabelSelector | None = None
    machine_config_selector: LabelSelector | None = None
    configuration: _Configuration = _Configuration()


class MachineConfigPool(Object):
    resource: ClassVar = Resource(
        f"{GROUP}/v1", "MachineConfigPool", "machineconfigpools", namespaced=False
    )
    spec: PoolSpec = PoolSpec()

    @property
    def node_labels(self) -> Labels:
        return self.spec.node_selector.match_labels if self.spec.node_selector else {}

    @property
    def config_labels(self) -> Labels:
        """Those that a MachineConfig for this pool is given."""
        roles = sorted(key for key in self.node_labels if key.startswith(ROLE_LABEL_PREFIX))
        return {f"{GROUP}/role": roles[0].removeprefix(ROLE_LABEL_PREFIX) if roles else self.name}

    def selects(self, node: Node) -> bool:
        return _matches(self.spec.node_selector, node.metadata.labels)

    def is_held_for(self, namespace: str) -> bool:
        """Whether we have paused it, for the remediations in that namespace."""
        return self.metadata.annotations.get(marks.PAUSED_FOR) == namespace


def _matches(selector: LabelSelector | None, labels: Labels) -> bool:
    """A pool's selector selects nothing if it is empty or invalid."""
    with suppress(InputError):
        return selector is not None and not selector.is_empty and selector.matches(labels)
    return False


def pools_taking(view: View, labels: Labels) -> list[MachineConfigPool]:
    """Return the pools that a MachineConfig reaches. A custom pool takes the workers' too."""
    return [
        pool
        for pool in view.list(MachineConfigPool)
        if pool.config_labels.items() <= labels.items()
        or _matches(pool.spec.machine_config_selector, labels)
    ]


def hold_patch(namespace: str | None) -> Json:
    """Pause a pool, or with None resume it. The mark and the pause come and go in one write."""
    return {
        "metadata": {"annotations": {marks.PAUSED_FOR: namespace}},
        "spec": {"paused": namespace is not None},
    }


def is_for_nodes(body: Json) -> bool:
    is_in_group = body.get("apiVersion", "").startswith(f"{GROUP}/")
    return is_in_group and body.get("kind") in (MACHINE_CONFIG, KUBELET_CONFIG)


def pool_of(view: View, remediation: ComplianceRemediation) -> MachineConfigPool:
    """Return the pool that selects exactly the nodes that its scan does."""
    metadata = remediation.metadata
    scan_name = metadata.labels.get(marks.SCAN_NAME, "")
    scan = view.get(ComplianceScan, scan_name, metadata.namespace) if scan_name else None
    if scan is None:
        raise InputError(f"a fix for nodes needs the label {marks.SCAN_NAME} to name a scan")
    selector = scan.spec.node_selector
    if not selector and (role := metadata.annotations.get(marks.NODE_ROLE)):
        selector = {ROLE_LABEL_PREFIX + role: ""}
    pools = [pool for pool in view.list(MachineConfigPool) if pool.node_labels == selector]
    if not (selector and pools):
        raise InputError(
            f"no MachineConfigPool has the nodeSelector of ComplianceScan {scan.name}: "
            "list the pools' roles in the ScanSetting"
        )
    return min(pools, key=lambda pool: pool.name)


def pool_if_any(view: View, remediation: ComplianceRemediation) -> MachineConfigPool | None:
    if is_for_nodes(remediation.spec.current.object or {}):
        with suppress(InputError):  # Its own status says why it has none.
            return pool_of(view, remediation)
    return None


def generated_kubelet_config(pool: MachineConfigPool) -> str:
    """Name the MachineConfig that was made from the pool's winning KubeletConfig, if it has one."""
    matches = (_GENERATED.fullmatch(each.name) for each in pool.spec.configuration.source or ())
    last = max(filter(None, matches), key=lambda match: int(match[1] or 0), default=None)
    return last[0] if last else ""


def machine_config(body: Json, remediation: ComplianceRemediation, pool: MachineConfigPool) -> Json:
    metadata = body["metadata"] | {
        "name": fitted(f"75-{remediation.name}"),
        "labels": body["metadata"].get("labels", {}) | pool.config_labels,
    }
    return body | {"metadata": metadata}


def kubelet_config(body: Json, pool: MachineConfigPool, existing: str) -> Json:
    """Only one KubeletConfig counts for a pool, so all fixes go into the `existing` one."""
    name = existing or f"compliance-operator-kubelet-{pool.name}"
    selector = {"matchLabels": {f"pools.operator.{GROUP}/{pool.name}": ""}}
    spec = body.get("spec") or {}
    if not isinstance(spec, dict):
        raise InputError("the spec of a KubeletConfig must be a mapping")
    return body | {
        "metadata": body["metadata"] | {"name": name},
        "spec": spec if existing else spec | {"machineConfigPoolSelector": selector},
    }
