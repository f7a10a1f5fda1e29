"""Writes each claim's `status.devices`, in the background and as best it can."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from http import HTTPStatus

import msgspec
import structlog

from nodesmith.devices.agent.node import Local
from nodesmith.devices.api.policy import DRIVER
from nodesmith.devices.plugin.claim import ResourceClaim
from nodesmith.devices.plugin.ledger import Ledger
from nodesmith.devices.plugin.protocol import claim_pb2
from nodesmith.devices.plugin.record import ClaimRecord, State
from nodesmith.devices.plugin.reporting import status_entries
from nodesmith.kube.backoff import Backoff
from nodesmith.kube.client import Client, write_params
from nodesmith.kube.errors import ConflictError, InvalidError, KubeError
from nodesmith.kube.meta import Json, Key
from nodesmith.kube.scope import object_path
from nodesmith.runtime.controller import Controller

log = structlog.get_logger()

TRIES = 5
RETRY = Backoff(first=0.1, ceiling=1.0)
# Each claim costs a GET, since an agent cannot watch only those of its node.
RESYNC = timedelta(hours=1)

_PROTOBUF = "application/vnd.kubernetes.protobuf"
_MAGIC = b"k8s\0"


def status_controller(local: Local, ledger: Ledger) -> Controller:
    client, pool = local.context.client, local.options.node_name

    def prepared() -> list[ClaimRecord]:
        return [record for record in ledger.records.values() if record.state is State.PREPARED]

    async def update(key: Key) -> None:
        claim = await client.find(ResourceClaim, *key)
        record = ledger.records.get(claim.metadata.uid) if claim else None
        if not (claim and record and record.state is State.PREPARED):
            return
        if any(pod.uid == record.pod_uid for pod in claim.status.reserved_for):
            await write_devices(client, claim, status_entries(record, pool))

    async def reconcile(key: Key) -> None:
        for attempt in range(1, TRIES + 1):
            try:
                return await update(key)
            except KubeError as error:
                if attempt == TRIES:
                    log.warning("claim status not written", error=str(error))
                else:
                    await asyncio.sleep(RETRY.delay(attempt))
        return None

    return Controller(
        "claim-status",
        reconcile,
        keys=lambda: [record.key for record in prepared()],
        workers=2,
        resync=RESYNC,
    )


async def write_devices(client: Client, claim: ResourceClaim, ours: Sequence[Json]) -> None:
    """Make `ours` this driver's entries, unless the claim has changed since it was read."""
    present = claim.status.devices
    if [_essence(entry) for entry in present if entry["driver"] == DRIVER] == list(ours):
        return
    devices = [*(entry for entry in present if entry["driver"] != DRIVER), *ours]
    patch = {
        "metadata": {"resourceVersion": claim.resource_version},
        "status": {"devices": devices},
    }
    try:
        await client.patch(ResourceClaim, claim.key, patch, subresource="status")
    except InvalidError:
        # A patch encodes the claim's opaque parameters anew, and the server then finds that their
        # bytes have changed, unless they were compact. Only protobuf leaves them alone.
        await _write_as_protobuf(client, claim, ours)


def _essence(entry: Json) -> Json:
    return {name: value for name, value in entry.items() if value is not None}


async def _write_as_protobuf(client: Client, claim: ResourceClaim, ours: Sequence[Json]) -> None:
    resource = ResourceClaim.resource
    path = object_path(resource, claim.key)
    stored = await client.request("GET", path, accept=_PROTOBUF, resource=resource)
    if not stored.startswith(_MAGIC):
        raise KubeError("the API server did not answer in protobuf")
    envelope = claim_pb2.Envelope.FromString(stored.removeprefix(_MAGIC))
    if envelope.claim.metadata.resource_version != claim.resource_version:
        raise ConflictError(f"claim {claim.key} has changed", HTTPStatus.CONFLICT)
    devices = envelope.claim.status.devices
    for index in reversed(range(len(devices))):
        if devices[index].driver == DRIVER:
            del devices[index]
    devices.extend(map(_as_message, ours))
    await client.request(
        "PUT",
        f"{path}/status",
        params=write_params(_PROTOBUF),
        # Raw is sent as it is.
        body=msgspec.Raw(_MAGIC + envelope.SerializeToString()),
        content_type=_PROTOBUF,
        resource=resource,
    )


def _as_message(entry: Json) -> claim_pb2.DeviceStatus:
    network = None
    if (given := entry.get("networkData")) is not None:
        network = claim_pb2.NetworkData(
            interface_name=given.get("interfaceName"),
            ips=given.get("ips"),
            hardware_address=given.get("hardwareAddress"),
        )
    return claim_pb2.DeviceStatus(
        driver=entry["driver"],
        pool=entry["pool"],
        device=entry["device"],
        data=claim_pb2.Data(json=msgspec.json.encode(entry["data"])),
        network_data=network,
    )
