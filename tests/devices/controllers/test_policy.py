import contextlib
from datetime import timedelta

import pytest

from nodesmith.devices.api import DEFINITIONS
from nodesmith.devices.api.policy import DeviceAttributes, SriovResourcePolicy
from nodesmith.devices.controllers import policy
from nodesmith.devices.settings import DevicesSettings
from nodesmith.install.crds import install_definitions
from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.core import CustomResourceDefinition, Event
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import background
from nodesmith.runtime.context import open_context
from tests.support.devices import attributes_body, config, policy_body
from tests.support.waiting import eventually, until_equal

HOME, ELSEWHERE = "default", "kube-public"


@contextlib.asynccontextmanager
async def operator(client):
    async with (
        open_cache(client) as cache,
        open_context(client, cache, "test") as context,
        background(policy.run(context, DevicesSettings(namespace=HOME))),
    ):
        yield


async def install(client, has_status):
    definitions = DEFINITIONS[:2]
    for definition in () if has_status else definitions:
        crd = definition.manifest()
        [version] = crd["spec"]["versions"]
        del version["subresources"], version["schema"]["openAPIV3Schema"]["properties"]["status"]
        await client.create(CustomResourceDefinition, crd)
    await install_definitions(client, definitions)


@pytest.mark.parametrize("has_status", [True, False], ids=["ours", "without a status"])
async def test_each_mistake_is_reported_once(own_cluster, monkeypatch, has_status):
    async def events():
        return sorted((each.reason, each.count) for each in await client.list(Event, warnings))

    async def reason():
        found = await client.get(SriovResourcePolicy, "p", HOME)
        return [each.reason for each in found.status.conditions]

    async def counting(*args):
        await reconcile(*args)
        reconciled.add(args[-1])

    def writes():
        return [
            str(each) for each in own_cluster.writes() if each.user_agent.startswith("operator")
        ]

    reconcile, reconciled, warnings = policy._reconcile, set(), Scope(field_selector="type=Warning")
    monkeypatch.setattr(policy, "_reconcile", counting)
    monkeypatch.setattr(policy, "PATIENCE", timedelta(milliseconds=20))
    credentials = await load_credentials(own_cluster.kubeconfig)
    async with Client(credentials, user_agent="operator") as client:
        await install(client, has_status)
        selecting = config(labels={"set": "1"})
        await client.create(SriovResourcePolicy, policy_body("p", selecting, namespace=HOME))
        await client.create(SriovResourcePolicy, policy_body("p", namespace=ELSEWHERE))
        source = await client.create(DeviceAttributes, attributes_body("a", {"-": ""}, {}, HOME))
        expected = [("InvalidAttribute", 1), ("NoAttributes", 1), ("WrongNamespace", 1)]
        async with operator(client):
            await until_equal(events, expected)
            assert await reason() == ["NoAttributes"] * has_status
        before = writes()
        reconciled.clear()
        async with operator(client):
            await eventually(lambda: len(reconciled) == 3)
            assert writes() == before
            patch = {"metadata": {"labels": {"set": "1"}}, "spec": {"attributes": {"+": {}}}}
            await client.patch(DeviceAttributes, source.key, patch)
            await until_equal(events, [("InvalidAttribute", 1), *expected])
            await until_equal(reason, ["AsExpected"] * has_status)
        assert before
