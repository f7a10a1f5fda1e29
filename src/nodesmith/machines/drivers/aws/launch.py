"""The parameters of RunInstances. Equal inputs give equal ones, as EC2 demands of a repeat."""

import hashlib

import msgspec

from nodesmith.kube.meta import Json, Model
from nodesmith.machines.driver import Code, DriverError, MachineRef
from nodesmith.machines.drivers.aws.reading import read_placement
from nodesmith.machines.drivers.aws.spec import (
    NAME_TAG,
    OWNER_TAG,
    ROOT_DEVICE,
    CapacityReservation,
    Ebs,
    NetworkInterface,
    ProviderSpec,
)

MAX_USER_DATA = 16 * 1024


def client_token(machine: MachineRef) -> str:
    """Changing this would let a new release launch again what the last one had just launched."""
    return "nodesmith-1-" + hashlib.sha256(machine.uid.encode()).hexdigest()[:40]


def launch_parameters(
    spec: ProviderSpec, machine: MachineRef, *, owner: str, root_device: str, user_data: bytes
) -> Json:
    """`root_device` is the AMI's name for it. boto3 does the base64 of `user_data`."""
    if len(user_data) > MAX_USER_DATA:
        raise DriverError(
            Code.INVALID_ARGUMENT,
            f"the Secret's userData comes to {len(user_data)} bytes; EC2 takes {MAX_USER_DATA}",
        )
    tags = sorted({**spec.tags, NAME_TAG: machine.name, OWNER_TAG: owner}.items())
    return _given(
        ClientToken=client_token(machine),
        MinCount=1,
        MaxCount=1,
        ImageId=spec.ami,
        InstanceType=spec.machine_type,
        UserData=user_data,
        KeyName=spec.key_name,
        IamInstanceProfile=_capitalized(spec.iam),
        BlockDeviceMappings=_block_devices(spec, root_device),
        NetworkInterfaces=[
            _interface(interface, device)
            for (_, device), interface in spec.interfaces_by_slot().items()
        ],
        TagSpecifications=[
            {"ResourceType": kind, "Tags": [{"Key": key, "Value": value} for key, value in tags]}
            for kind in ("instance", "volume", "network-interface")
        ],
        Monitoring={"Enabled": True} if spec.monitoring else None,
        EbsOptimized=spec.ebs_optimized or None,
        InstanceMarketOptions=_market(spec),
        MetadataOptions=_capitalized(spec.instance_metadata_options),
        CpuOptions=_capitalized(spec.cpu_options),
        CapacityReservationSpecification=_reservation(spec.capacity_reservation),
        Placement=_capitalized(spec.placement or read_placement(machine.node_annotations)),
    )


def _given(**parameters: object) -> Json:
    return {name: value for name, value in parameters.items() if value not in (None, {})}


def _capitalized(part: Model) -> Json:
    """For the parts whose fields have EC2's own names. Those at their default are left out."""
    return {name[0].upper() + name[1:]: value for name, value in msgspec.to_builtins(part).items()}


def _block_devices(spec: ProviderSpec, root_device: str) -> list[Json]:
    names = [device.device_name for device in spec.block_devices]
    if len(names) == 1:
        names = [ROOT_DEVICE]
    if root_device in names:
        raise DriverError(
            Code.INVALID_ARGUMENT,
            f"providerSpec.blockDevices[{names.index(root_device)}].deviceName: "
            f"{root_device} is the root device of {spec.ami}; choose another name",
        )
    return [
        {"DeviceName": root_device if name == ROOT_DEVICE else name, "Ebs": _ebs(device.ebs)}
        for name, device in zip(names, spec.block_devices, strict=True)
    ]


def _ebs(ebs: Ebs) -> Json:
    return _given(
        VolumeSize=ebs.volume_size,
        VolumeType=ebs.volume_type,
        Iops=ebs.iops or None,
        Throughput=ebs.throughput,
        Encrypted=True if ebs.kms_key_id else ebs.encrypted,
        KmsKeyId=ebs.kms_key_id,
        SnapshotId=ebs.snapshot_id,
        DeleteOnTermination=ebs.delete_on_termination,
    )


def _interface(interface: NetworkInterface, device: int) -> Json:
    return _given(
        SubnetId=interface.subnet_id,
        Groups=list(interface.security_group_ids),
        DeviceIndex=device,
        NetworkCardIndex=interface.network_card_index,
        InterfaceType=interface.interface_type,
        Description=interface.description,
        AssociatePublicIpAddress=interface.associate_public_ip_address,
        Ipv6AddressCount=interface.ipv6_address_count or None,
        PrimaryIpv6=interface.primary_ipv6 if interface.ipv6_address_count else None,
        DeleteOnTermination=interface.delete_on_termination,
    )


def _market(spec: ProviderSpec) -> Json:
    if spec.instance_market_options:
        return _capitalized(spec.instance_market_options)
    if spec.spot_price is None:
        return {}
    options = _given(SpotInstanceType="one-time", MaxPrice=spec.spot_price or None)
    return {"MarketType": "spot", "SpotOptions": options}


def _reservation(reservation: CapacityReservation) -> Json:
    return _given(
        CapacityReservationPreference=reservation.preference,
        CapacityReservationTarget=_given(
            CapacityReservationId=reservation.id,
            CapacityReservationResourceGroupArn=reservation.group,
        ),
    )
