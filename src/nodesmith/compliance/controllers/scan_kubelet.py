"""Handing a kubelet's live configuration to the scanner of its node."""

import asyncio
import itertools

from nodesmith.compliance import marks, names
from nodesmith.compliance.pods.parts import Run
from nodesmith.compliance.scans.kinds import ConfigMapMetadata
from nodesmith.kube.backoff import Backoff
from nodesmith.kube.client import Client
from nodesmith.kube.core import Node
from nodesmith.kube.errors import ForbiddenError, KubeError, TransportError
from nodesmith.kube.scope import object_path
from nodesmith.runtime.context import Context

PATIENCE = 5.0
MAX_SIZE = 512 * 1024
_RETRY = Backoff(first=0.2, ceiling=2.0)


async def store_kubelet_config(context: Context, run: Run, node: Node) -> bool:
    """Return whether it is stored. If not, an Event says why, and the scan goes on without."""
    try:
        # A lane of its own: dead kubelets must not hold up the area's other requests.
        config = await _fetch(context.client.lane(), node)
    except KubeError as error:
        text = f"The rules about the kubelet of {node.name} cannot pass without its configuration"
        context.events.warning(run.scan, "KubeletConfigUnavailable", f"{text}: {error}")
        return False
    name = names.kubelet_config(run.scan.name, node.name)
    body = {
        "metadata": run.metadata(name, {marks.KUBELET_CONFIG: ""}),
        "immutable": True,
        "data": {names.KUBELET_CONFIG_KEY: config.decode(errors="replace")},
    }
    await context.writer.create(ConfigMapMetadata, body)
    return True


async def _fetch(client: Client, node: Node) -> bytes:
    path = object_path(Node.resource, node.key, "proxy/configz")
    failure: KubeError = TransportError(f"no answer within {PATIENCE:g}s")
    try:
        async with asyncio.timeout(PATIENCE):
            for failures in itertools.count(1):
                try:
                    config = await client.request("GET", path, resource=Node.resource)
                    break
                except ForbiddenError:
                    raise
                except KubeError as error:
                    failure = error
                await asyncio.sleep(_RETRY.delay(failures))
    except TimeoutError:
        raise failure from None
    if len(config) > MAX_SIZE:
        raise KubeError(f"its answer is over {MAX_SIZE // 1024} KiB")
    return config
