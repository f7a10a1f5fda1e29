"""The driver for `provider: AWS`. Only `sdk` imports boto3, and only a worker thread imports it."""

from importlib.util import find_spec

from nodesmith.machines.driver import Code, Driver, DriverError
from nodesmith.machines.drivers.aws.driver import AwsDriver


def load() -> Driver:
    if find_spec("boto3") is None:
        raise DriverError(
            Code.FAILED_PRECONDITION,
            "provider AWS needs boto3: install nodesmith with its `aws` extra, `nodesmith[aws]`",
        )
    return AwsDriver()
