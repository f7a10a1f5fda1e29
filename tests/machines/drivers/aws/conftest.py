import os
import secrets
import uuid

import pytest

from nodesmith.kube.backoff import Backoff
from nodesmith.machines.driver import Blueprint, MachineRef
from nodesmith.machines.drivers.aws import driver as driver_module
from nodesmith.machines.drivers.aws import ec2, load
from tests.machines.drivers.aws.front import open_front


@pytest.fixture
async def front(moto, monkeypatch):
    async with open_front(moto.url) as front:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in {**moto.environment, "AWS_ENDPOINT_URL": front.url}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(ec2, "RETRY", Backoff(0, 0))
        monkeypatch.setattr(driver_module, "POLL", Backoff(0, 0))
        yield front


@pytest.fixture
def driver(front):
    return load()


@pytest.fixture
def cluster_name():
    return secrets.token_hex(4)


@pytest.fixture
def blueprint(moto, cluster_name):
    return Blueprint(
        name="workers",
        provider_spec=moto.provider_spec(cluster_name),
        secret={key: value.encode() for key, value in moto.credentials.items()},
        owner="this-operator",
    )


@pytest.fixture
def machine():
    return MachineRef(name="worker-1", uid=str(uuid.uuid4()))
