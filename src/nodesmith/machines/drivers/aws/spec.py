"""The `providerSpec` of an AWS MachineClass, and the rules that it must keep."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta, field

from nodesmith.kube.meta import Model

CLUSTER_TAG_PREFIX = "kubernetes.io/cluster/"
ROLE_TAG_PREFIX = "kubernetes.io/role/"
NAME_TAG = "Name"
OWNER_TAG = "nodesmith.dev/owner"
ROOT_DEVICE = "/root"
# The region becomes part of a host name, where even a plain `s3` would name somebody's bucket.
REGION = re.compile(r"[a-z]{2,4}(?:-[a-z]{1,16}){1,3}-[0-9]{1,2}")

_DATA_DEVICE = re.compile(r"/dev/(sd[a-z]|xvd[a-c][a-z]?)")
_MAX_TAGS, _MAX_TAG_KEY, _MAX_TAG_VALUE = 50, 128, 256

_Text = Annotated[str, Meta(min_length=1)]
_Count = Annotated[int, Meta(ge=0, lt=2**31)]
_Positive = Annotated[int, Meta(ge=1, lt=2**31)]
_Switch = Literal["enabled", "disabled"]


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise ValueError(rule)


class Iam(Model):
    name: str | None = None
    arn: str | None = None

    def __post_init__(self) -> None:
        _require(bool(self.name) != bool(self.arn), "set exactly one of name and arn")


class Ebs(Model):
    volume_size: _Positive
    volume_type: Literal["gp2", "gp3", "io1", "st1", "sc1", "standard"]
    iops: _Count = 0
    throughput: _Positive | None = None
    encrypted: bool | None = None
    kms_key_id: str | None = field(default=None, name="kmsKeyID")
    snapshot_id: str | None = field(default=None, name="snapshotID")
    delete_on_termination: bool = True

    def __post_init__(self) -> None:
        _require(self.iops or self.volume_type != "io1", "volumeType io1 needs iops")
        _require(
            not (self.kms_key_id and self.encrypted is False), "kmsKeyID needs encrypted: true"
        )


class BlockDevice(Model):
    device_name: str = ""
    ebs: Ebs


class NetworkInterface(Model):
    subnet_id: str = field(name="subnetID")
    security_group_ids: Annotated[tuple[_Text, ...], Meta(min_length=1)] = field(
        name="securityGroupIDs"
    )
    associate_public_ip_address: bool | None = field(default=None, name="associatePublicIPAddress")
    description: str | None = None
    ipv6_address_count: _Count = 0
    ipv6_prefix_count: _Count = 0
    primary_ipv6: bool = True
    interface_type: Literal["interface", "efa", "efa-only"] | None = None
    device_index: _Count | None = None
    network_card_index: _Count | None = None
    delete_on_termination: bool = True


class MarketOptions(Model):
    market_type: Literal["spot", "capacity-block", "interruptible-capacity-reservation"]


class MetadataOptions(Model):
    http_endpoint: _Switch | None = None
    http_tokens: Literal["required", "optional"] | None = None
    http_put_response_hop_limit: Annotated[int, Meta(ge=0, le=64)] = 0
    http_protocol_ipv6: _Switch | None = None


class CpuOptions(Model):
    core_count: _Positive | None = None
    threads_per_core: Literal[1, 2] | None = None
    amd_sev_snp: _Switch | None = None

    def __post_init__(self) -> None:
        together = bool(self.core_count) == bool(self.threads_per_core)
        _require(together, "set both coreCount and threadsPerCore, or neither")


class CapacityReservation(Model):
    preference: str | None = field(default=None, name="capacityReservationPreference")
    id: str | None = field(default=None, name="capacityReservationId")
    group: str | None = field(default=None, name="capacityReservationResourceGroupArn")

    def __post_init__(self) -> None:
        _require(
            sum(map(bool, (self.preference, self.id, self.group))) <= 1,
            "set only one of capacityReservationPreference, capacityReservationId "
            "and capacityReservationResourceGroupArn",
        )


class Placement(Model):
    group_id: str | None = None
    tenancy: Literal["default", "dedicated", "host"] | None = None
    host_id: str | None = None
    partition_number: _Positive | None = None
    affinity: Literal["default", "host"] | None = None

    def __post_init__(self) -> None:
        _require(not self.host_id or self.tenancy == "host", "hostId needs tenancy: host")


class AnnotatedPlacement(Placement):
    """The node template's annotation, which is EC2's own structure."""

    availability_zone: str | None = None
    availability_zone_id: str | None = None
    group_name: str | None = None
    host_resource_group_arn: str | None = None
    spread_domain: str | None = None

    def __post_init__(self) -> None:
        """EC2 is the judge of which fields go together."""


class Site(Model):
    """Enough to find and delete VMs, so that a mistake in another field strands none."""

    region: str
    tags: Mapping[str, str]

    def __post_init__(self) -> None:
        _require(
            REGION.fullmatch(self.region),
            f"region: {self.region!r} is not the name of a region, such as eu-west-1",
        )
        for prefix in (CLUSTER_TAG_PREFIX, ROLE_TAG_PREFIX):
            found = any(key.startswith(prefix) for key in self.tags)
            _require(found, f"tags: add one whose key starts with {prefix}")

    @property
    def cluster_keys(self) -> list[str]:
        """The tags that every VM of the cluster has, whatever their values."""
        prefixes = (CLUSTER_TAG_PREFIX, ROLE_TAG_PREFIX)
        return sorted(key for key in self.tags if key.startswith(prefixes))


class ProviderSpec(Site):
    api_version: str = ""
    ami: str
    machine_type: str
    iam: Iam
    block_devices: Annotated[tuple[BlockDevice, ...], Meta(min_length=1)]
    network_interfaces: Annotated[tuple[NetworkInterface, ...], Meta(min_length=1)]
    key_name: str | None = None
    monitoring: bool = False
    ebs_optimized: bool = False
    # Empty asks for a spot instance, too, at no more than the on-demand price.
    spot_price: str | None = None
    instance_market_options: MarketOptions | None = None
    src_and_dst_checks_enabled: bool = True
    instance_metadata_options: MetadataOptions = MetadataOptions()
    cpu_options: CpuOptions = CpuOptions()
    capacity_reservation: CapacityReservation = CapacityReservation()
    placement: Placement | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_tags(self.tags)
        if len(self.block_devices) > 1:
            _check_device_names([device.device_name for device in self.block_devices])
        slots = len(self.interfaces_by_slot())
        _require(
            slots == len(self.network_interfaces),
            "networkInterfaces: two have the same networkCardIndex and deviceIndex",
        )

    def interfaces_by_slot(self) -> dict[tuple[int, int], NetworkInterface]:
        """Key each by its network card and its device index, which defaults to its position."""
        slots = {}
        for position, interface in enumerate(self.network_interfaces):
            device = position if interface.device_index is None else interface.device_index
            slots[interface.network_card_index or 0, device] = interface
        return slots


def _check_tags(tags: Mapping[str, str]) -> None:
    _require(
        len({*tags, NAME_TAG, OWNER_TAG}) <= _MAX_TAGS,
        f"tags: EC2 allows {_MAX_TAGS}, of which {NAME_TAG} and {OWNER_TAG} take two",
    )
    for key, value in tags.items():
        _require(not key.lower().startswith("aws:"), f"tags: the key {key!r} is reserved by AWS")
        _require(
            0 < len(key) <= _MAX_TAG_KEY and len(value) <= _MAX_TAG_VALUE,
            f"tags: {key!r} needs a key of 1 to {_MAX_TAG_KEY} characters "
            f"and a value of up to {_MAX_TAG_VALUE}",
        )


def _check_device_names(names: list[str]) -> None:
    for position, name in enumerate(names):
        _require(
            name == ROOT_DEVICE or _DATA_DEVICE.fullmatch(name),
            f"blockDevices[{position}].deviceName: {name!r} must be {ROOT_DEVICE} "
            f"or match {_DATA_DEVICE.pattern}",
        )
    _require(ROOT_DEVICE in names, f"blockDevices: one of several must be named {ROOT_DEVICE}")
    [(commonest, uses)] = Counter(names).most_common(1)
    _require(uses == 1, f"blockDevices: {uses} are named {commonest}")
