"""What AWS's error codes mean to a machine."""

import re

from nodesmith.machines.driver import Code, DriverError

_THROTTLED = re.compile(r"RequestLimitExceeded|\w*Throttl\w*|TooManyRequestsException")
_EXHAUSTED = re.compile(
    r"Insufficient\w*Capacity\w*|(Instance|Vcpu|Volume|MaxIOPS|Route)LimitExceeded|Unsupported"
    r"|InsufficientFreeAddressesInSubnet|MaxSpotInstanceCountExceeded|ReservationCapacityExceeded"
)
# By the part of the code before its dot.
_FIELDS = {
    "InvalidAMIID": "providerSpec.ami",
    "InvalidBlockDeviceMapping": "providerSpec.blockDevices",
    "InvalidCapacityReservationId": "providerSpec.capacityReservation",
    "InvalidGroup": "providerSpec.networkInterfaces[].securityGroupIDs",
    "InvalidGroupId": "providerSpec.networkInterfaces[].securityGroupIDs",
    "InvalidHostID": "providerSpec.placement.hostId",
    "InvalidInstanceType": "providerSpec.machineType",
    "InvalidKeyPair": "providerSpec.keyName",
    "InvalidParameter": "providerSpec",
    "InvalidParameterCombination": "providerSpec",
    "InvalidParameterDependency": "providerSpec",
    "InvalidParameterValue": "providerSpec",
    "InvalidPlacementGroup": "providerSpec.placement",
    "InvalidSecurityGroupID": "providerSpec.networkInterfaces[].securityGroupIDs",
    "InvalidSnapshot": "providerSpec.blockDevices[].ebs.snapshotID",
    "InvalidSnapshotID": "providerSpec.blockDevices[].ebs.snapshotID",
    "InvalidSubnetID": "providerSpec.networkInterfaces[].subnetID",
    "InvalidSubnetId": "providerSpec.networkInterfaces[].subnetID",
    "InvalidUserData": "the Secret's userData",
}
_FIRST_SERVER_STATUS = 500


class NoAnswerError(DriverError):
    """The request may or may not have taken effect."""

    def __init__(self, action: str, detail: str) -> None:
        super().__init__(Code.UNAVAILABLE, f"no answer from AWS to {action}: {detail}")


class RefusedError(DriverError):
    """AWS did nothing, and `aws_code` says why."""

    def __init__(self, code: Code, aws_code: str, message: str) -> None:
        super().__init__(code, message)
        self.aws_code = aws_code


def is_exhaustion(aws_code: str) -> bool:
    return _EXHAUSTED.fullmatch(aws_code) is not None


def failure(action: str, status: int, aws_code: str, detail: str) -> DriverError:
    message = f"AWS refused {action} with {aws_code}: {detail}"
    # Both of these may come with a status of 500 or more.
    if _THROTTLED.fullmatch(aws_code):
        return RefusedError(Code.UNAVAILABLE, aws_code, message)
    if is_exhaustion(aws_code):
        return RefusedError(Code.RESOURCE_EXHAUSTED, aws_code, message)
    # Without a code of AWS's, the reply came from something on the way.
    if status >= _FIRST_SERVER_STATUS or not aws_code[:1].isalpha():
        return NoAnswerError(action, f"HTTP {status} {aws_code} {detail}".rstrip())
    field = _FIELDS.get(aws_code.partition(".")[0])
    if field and action in ("RunInstances", "DescribeImages"):
        return RefusedError(Code.INVALID_ARGUMENT, aws_code, f"{field}: {message}")
    return RefusedError(Code.INTERNAL, aws_code, message)
