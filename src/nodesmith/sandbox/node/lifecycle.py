"""What the node lifecycle controller would say of a node, without its grace period."""

import contextlib
from datetime import datetime

from nodesmith.kube.client import Client
from nodesmith.kube.core import Node, Pod
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import Json, Object, now
from nodesmith.kube.patch import PatchType
from nodesmith.kube.scope import Scope, field_equals


async def pods_on(client: Client, node_name: str) -> list[Pod]:
    return await client.list(Pod, Scope(field_selector=field_equals("spec.nodeName", node_name)))


async def report_silence(client: Client, name: str, uid: str) -> None:
    """Mark a Node's readiness as unknown and its pods as not ready, unless it is gone."""
    node = await client.find(Node, name)
    if node is None or node.metadata.uid != uid:
        return
    with contextlib.suppress(NotFoundError):
        await set_condition(client, node, "Ready", "Unknown", "NodeStatusUnknown")
    for pod in await pods_on(client, name):
        with contextlib.suppress(NotFoundError):
            await set_condition(client, pod, "Ready", "False", "")


async def set_condition(
    client: Client,
    target: Object,
    aspect: str,
    status: str,
    reason: str,
    since: datetime | None = None,
) -> None:
    condition: Json = {
        "type": aspect,
        "status": status,
        "reason": reason,
        "message": "",
        "lastTransitionTime": since or now(),
    }
    patch = {"metadata": {"uid": target.metadata.uid}, "status": {"conditions": [condition]}}
    await client.patch(
        type(target), target.key, patch, subresource="status", patch_type=PatchType.STRATEGIC
    )
