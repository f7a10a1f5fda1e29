"""moto's EC2 on loopback, with what a MachineClass needs already in it."""

import os
import re
import sys
import time
from contextlib import closing, contextmanager

import pytest

from nodesmith.sandbox.process import Process
from tests.support.fixtures import logs_reported
from tests.support.waiting import PATIENCE

REGION = "eu-west-1"
ACCESS_KEY_ID = "AKIADUMMYDUMMYDUMMY0"
SECRET_ACCESS_KEY = "dummy-secret-access-key"
LIVE = ("pending", "running", "stopping", "stopped")


class Moto:
    """`subnet`, `security_group`, `instance_profile`, `key_name` and `ami` exist in `region`."""

    region = REGION
    instance_profile = "nodes"
    key_name = "nodes"

    def __init__(self, url):
        self.url = url
        self.ec2 = self.client("ec2")
        self.vpc = self.ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        subnet = self.ec2.create_subnet(VpcId=self.vpc, CidrBlock="10.0.0.0/18")
        self.subnet = subnet["Subnet"]["SubnetId"]
        group = self.ec2.create_security_group(VpcId=self.vpc, GroupName="nodes", Description="-")
        self.security_group = group["GroupId"]
        self.ami = self.ec2.register_image(Name="nodes", RootDeviceName="/dev/sda1")["ImageId"]
        self.ec2.create_key_pair(KeyName=self.key_name, KeyType="ed25519")
        with closing(self.client("iam")) as iam:
            iam.create_instance_profile(InstanceProfileName=self.instance_profile)

    @property
    def environment(self):
        """The variables that keep a process's AWS requests on this server."""
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }

    @property
    def credentials(self):
        """For a Secret's `stringData`, beside `userData`."""
        return {"providerAccessKeyId": ACCESS_KEY_ID, "providerSecretAccessKey": SECRET_ACCESS_KEY}

    def provider_spec(self, cluster, **overrides):
        """The least that a class needs. Tests stay apart by each naming another `cluster`."""
        return {
            "region": self.region,
            "ami": self.ami,
            "machineType": "m5.large",
            "iam": {"name": self.instance_profile},
            "blockDevices": [{"ebs": {"volumeSize": 20, "volumeType": "gp3"}}],
            "networkInterfaces": [
                {"subnetID": self.subnet, "securityGroupIDs": [self.security_group]}
            ],
            "tags": {f"kubernetes.io/cluster/{cluster}": "1", "kubernetes.io/role/node": "1"},
            **overrides,
        }

    def instances(self, cluster, states=LIVE):
        """Return a cluster's instances as EC2 describes them, but with `Tags` as a dict."""
        filters = [
            {"Name": "tag-key", "Values": [f"kubernetes.io/cluster/{cluster}"]},
            {"Name": "instance-state-name", "Values": list(states)},
        ]
        return [
            {**instance, "Tags": {tag["Key"]: tag["Value"] for tag in instance["Tags"]}}
            for reservation in self.ec2.describe_instances(Filters=filters)["Reservations"]
            for instance in reservation["Instances"]
        ]

    def client(self, service):
        # Imported here, since every test run loads this plugin.
        import boto3
        from botocore.config import Config

        return boto3.Session(ACCESS_KEY_ID, SECRET_ACCESS_KEY, region_name=self.region).client(
            service, endpoint_url=self.url, config=Config(proxies={})
        )


@contextmanager
def _server(directory):
    command = [sys.executable, "-m", "moto.server", "--host=127.0.0.1", "--port=0"]
    env = {"AWS_EC2_METADATA_DISABLED": "true", "MOTO_EC2_LOAD_DEFAULT_AMIS": "false"}
    server = Process(command, log=directory / "moto.log", cwd=directory, env=env)
    try:
        # Its imports alone can take long on a busy machine.
        deadline = time.monotonic() + 3 * PATIENCE
        while not (url := re.search(r"(http://127\.0\.0\.1:\d+)\s", server.log.read_text())):
            server.check("moto")
            assert time.monotonic() < deadline, "moto did not start"
            time.sleep(0.05)
        yield url[1]
    finally:
        server.kill()


@pytest.fixture(scope="session")
def moto(tmp_path_factory):
    """One server for all tests. It ignores ClientToken, so a repeated launch makes a second VM."""
    directory = tmp_path_factory.mktemp("moto")
    with logs_reported(directory), _server(directory) as url:
        cloud = Moto(url)
        with closing(cloud.ec2):
            yield cloud
