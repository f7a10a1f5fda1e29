"""What is said of a claim's devices: in its status, and in metadata files for its pod. No I/O."""

import ipaddress

import msgspec

from nodesmith.devices.api.policy import DRIVER, Attribute
from nodesmith.devices.plugin.claim import parent_request
from nodesmith.devices.plugin.record import ClaimRecord, Grant
from nodesmith.kube.meta import Json, to_json

MAX_DATA_BYTES = 10240
MAX_IPS = 16

_METADATA_ROOT = "/var/run/kubernetes.io/dra-device-attributes"


def status_entries(record: ClaimRecord, pool: str) -> list[Json]:
    return [
        {"driver": DRIVER, "pool": pool, "device": grant.device.name, "data": _data(grant)}
        | _network_data(grant)
        for grant in record.grants
    ]


def metadata_mount(record: ClaimRecord, request: str, host_path: str) -> Json:
    claim = f"resourceclaims/{record.name}"
    if record.pod_claim_name:
        claim = f"resourceclaimtemplates/{record.pod_claim_name}"
    path = f"{_METADATA_ROOT}/{claim}/{parent_request(request)}/{DRIVER}-metadata.json"
    return {"hostPath": host_path, "containerPath": path, "options": ["ro", "bind"]}


def metadata(record: ClaimRecord, request: str, pool: str) -> Json:
    devices = [
        {"driver": DRIVER, "pool": pool, "name": grant.device.name}
        | {"attributes": _attributes(grant)}
        | _network_data(grant)
        for grant in record.grants
        if grant.request == request
    ]
    return {
        "apiVersion": "metadata.resource.k8s.io/v1alpha1",
        "kind": "DeviceMetadata",
        "metadata": {**record.key._asdict(), "uid": record.uid, "generation": record.generation},
        **({"podClaimName": record.pod_claim_name} if record.pod_claim_name else {}),
        "requests": [{"name": request, "devices": devices}],
    }


def _attributes(grant: Grant) -> Json:
    attributes = dict(grant.device.attributes)
    if grant.interface:
        attributes[f"{DRIVER}/interfaceName"] = Attribute(string=grant.interface)
    return {name: to_json(value) for name, value in attributes.items()}


def _data(grant: Grant) -> Json:
    config, sandbox = grant.config.parameters(), grant.sandbox
    if sandbox is None or sandbox.cni_result is None:
        return config
    data = {"vfConfig": config, "cniResult": sandbox.cni_result, "cniConfig": sandbox.cni_config}
    while len(msgspec.json.encode(data)) > MAX_DATA_BYTES:
        data.popitem()
    return data


def _network_data(grant: Grant) -> Json:
    result = grant.sandbox.cni_result if grant.sandbox else None
    if result is None:
        return {}
    inside = [each for each in result.get("interfaces") or () if each.get("sandbox")]
    interface = inside[-1] if inside else {}
    # The server takes only the canonical form of an address, and each only once.
    ips = dict.fromkeys(
        str(ipaddress.ip_interface(ip["address"])) for ip in result.get("ips") or ()
    )
    fields = {
        "interfaceName": interface.get("name"),
        "hardwareAddress": interface.get("mac"),
        "ips": list(ips)[:MAX_IPS],
    }
    return {"networkData": {name: value for name, value in fields.items() if value}}
