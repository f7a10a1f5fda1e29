import asyncio

import pytest
from aiohttp import web

from nodesmith.errors import InputError
from nodesmith.kube import errors, transport
from nodesmith.kube.apply import apply_all
from nodesmith.kube.core import ConfigMap, Node
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.meta import Key, Resource
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import forever
from nodesmith.kube.transport import MAX_ATTEMPTS
from nodesmith.runtime.lease import LeaseLostError
from tests.support.builders import config_map_body
from tests.support.proxy import HANG_UP, faulty_proxy, refusal


@pytest.fixture
async def proxy(client):
    async with faulty_proxy(client) as proxy:
        yield proxy


async def test_an_object_is_created_patched_and_deleted(client, namespace):
    made = await client.create(ConfigMap, config_map_body("a", namespace, x="1", y="2"))
    await client.patch(ConfigMap, made.key, {"data": {"x": None, "z": "3"}})
    assert (await client.get(ConfigMap, "a", namespace)).data == {"y": "2", "z": "3"}
    await client.delete(ConfigMap, made.key)
    assert await client.find(ConfigMap, "a", namespace) is None


async def test_refusals_are_typed_by_reason(client, namespace):
    made = await client.create(ConfigMap, config_map_body("a", namespace))
    await client.patch(ConfigMap, made.key, {"data": {"x": "1"}})
    with pytest.raises(errors.AlreadyExistsError):
        await client.create(ConfigMap, config_map_body("a", namespace))
    with pytest.raises(errors.ConflictError):
        await client.patch(
            ConfigMap, made.key, {"metadata": {"resourceVersion": made.resource_version}}
        )
    with pytest.raises(errors.ConflictError):
        await client.delete(ConfigMap, made.key, uid="another")
    with pytest.raises(errors.InvalidError, match=r"metadata\.name"):
        await client.create(ConfigMap, config_map_body("Not A Name", namespace))
    with pytest.raises(errors.NotFoundError):
        await client.get(ConfigMap, "b", namespace)


async def test_apply_owns_only_the_fields_that_it_sets(client, namespace):
    made = await client.apply(ConfigMap, config_map_body("a", namespace, ours="1", dropped="1"))
    await client.request(
        "PATCH",
        f"/api/v1/namespaces/{namespace}/configmaps/a",
        params={"fieldManager": "person"},
        body={"data": {"theirs": "1", "ours": "edited"}},
        content_type="application/merge-patch+json",
    )
    await client.apply(ConfigMap, config_map_body("a", namespace, ours="2"))
    assert (await client.get(ConfigMap, *made.key)).data == {"ours": "2", "theirs": "1"}


async def test_a_list_comes_in_pages(client, namespace):
    for number in range(5):
        await client.create(ConfigMap, config_map_body(f"c{number}", namespace))
    pages = [page async for page in client.pages(ConfigMap, Scope(namespace), page_size=2)]
    assert [[item.name for item in page.items] for page in pages] == [
        ["c0", "c1"],
        ["c2", "c3"],
        ["c4"],
    ]


@pytest.mark.parametrize("name", ["", ".", "..", "a/b", "../secrets/a", "a%2Fb"])
async def test_a_name_cannot_reach_another_path(proxy, name):
    with pytest.raises(InputError):
        await proxy.client.delete(ConfigMap, Key(name, "default"))
    assert proxy.requests == []


async def test_a_name_cannot_change_a_query(client, namespace):
    await client.create(ConfigMap, config_map_body("a", namespace))
    assert await client.find(ConfigMap, "a?watch=true", namespace) is None
    assert await client.list(ConfigMap, Scope(namespace, "a,metadata.name=a")) == []


@pytest.mark.parametrize("status", [429, 503])
async def test_a_write_is_repeated_when_the_server_asks(proxy, namespace, status):
    proxy.answer_next(refusal(status, retry_after=0), refusal(status, retry_after=0))
    await proxy.client.create(ConfigMap, config_map_body("a", namespace))
    assert len(proxy.requests) == 3


async def test_the_wait_is_as_long_as_the_server_asks(proxy, namespace, monkeypatch):
    waits, real_sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda delay: waits.append(delay) or real_sleep(0))
    proxy.answer_next(refusal(429, retry_after=7), refusal(429, retry_after=86400))
    await proxy.client.list(ConfigMap, Scope(namespace))
    assert waits == [7, 30]


async def test_repeats_come_to_an_end(proxy):
    proxy.intercept = lambda seen: refusal(429, retry_after=0)
    with pytest.raises(errors.TooManyRequestsError):
        await proxy.client.list(Node)
    assert len(proxy.requests) == MAX_ATTEMPTS


async def test_a_write_that_may_have_happened_is_not_repeated(proxy, namespace):
    proxy.answer_next(refusal(500))
    with pytest.raises(errors.ApiError, match="HTTP 500: refused by the proxy"):
        await proxy.client.create(ConfigMap, config_map_body("a", namespace))
    assert len(proxy.requests) == 1


async def test_a_403_is_not_final_just_after_an_outage(proxy, namespace, monkeypatch):
    async def failure():
        with pytest.raises(errors.KubeError) as caught:
            await proxy.client.create(ConfigMap, config_map_body("a", namespace))
        return caught.value

    monkeypatch.setattr(transport, "RESTART_SECONDS", 600)
    proxy.answer_next(refusal(403), HANG_UP, refusal(403), refusal(422), refusal(403))
    before, outage, doubted, invalid = [await failure() for _ in range(4)]
    monkeypatch.setattr(transport, "RESTART_SECONDS", 0)
    assert [type(each) for each in (before, outage, doubted, invalid, await failure())] == [
        errors.ForbiddenError,
        errors.TransportError,
        errors.ApiError,
        errors.InvalidError,
        errors.ForbiddenError,
    ]
    assert "refused by the proxy (the API server may still be starting)" in str(doubted)


async def test_a_slow_answer_casts_no_doubt_on_a_403(proxy):
    proxy.intercept = lambda seen: forever()
    with pytest.raises(errors.TransportError, match="timed out"):
        await proxy.client.lane(timeout=0.05).list(Node)
    proxy.intercept = lambda seen: refusal(403)
    with pytest.raises(errors.ForbiddenError):
        await proxy.client.list(Node)


async def test_a_redirect_is_not_followed(proxy):
    proxy.answer_next(web.Response(status=302, headers={"Location": "/api"}))
    with pytest.raises(errors.ApiError, match="HTTP 302"):
        await proxy.client.list(Node)


async def test_a_login_page_is_not_taken_for_an_empty_list(proxy):
    proxy.answer_next(web.Response(text="<html>Sign in</html>"), web.Response(text="{}"))
    for _ in range(2):
        with pytest.raises(errors.TransportError, match="not the answer of a Kubernetes API"):
            await proxy.client.list(Node)


async def test_a_request_that_hangs_times_out(proxy):
    proxy.intercept = lambda seen: asyncio.Event().wait()
    with pytest.raises(errors.TransportError, match="timed out"):
        await proxy.client.lane(timeout=0.05).list(Node)


@pytest.mark.parametrize("is_connected", [False, True])
async def test_a_lease_that_ends_before_the_first_byte_stops_the_write(
    proxy, namespace, is_connected
):
    if is_connected:
        await proxy.client.list(ConfigMap, Scope(namespace))
        proxy.requests.clear()
    lease = asyncio.Event()

    def guard():
        if lease.is_set():
            raise LeaseLostError
        lease.set()

    with pytest.raises(LeaseLostError):
        await proxy.client.lane(write_guard=guard).create(
            ConfigMap, config_map_body("a", namespace)
        )
    assert proxy.requests == []
    assert await proxy.client.list(ConfigMap, Scope(namespace)) == []


async def test_the_guard_is_asked_before_every_attempt_at_a_write(proxy, namespace):
    def guard():
        if proxy.requests:
            raise InputError("no longer allowed")

    guarded = proxy.client.lane(write_guard=guard)
    proxy.answer_next(refusal(429, retry_after=0))
    with pytest.raises(InputError):
        await guarded.create(ConfigMap, config_map_body("a", namespace))
    assert await guarded.list(ConfigMap, Scope(namespace)) == []


async def test_discovery_tells_absent_from_unknown(proxy):
    discovery = Discovery(proxy.client)
    assert await discovery.resolve("v1", "Node") == Node.resource
    assert await discovery.resolve("v1", "Nothing") is None
    assert not await discovery.serves(Resource("example.com/v1", "Thing", "things", True))
    proxy.answer_next(refusal(503))
    with pytest.raises(errors.ApiError):
        await discovery.serves(Node.resource)


async def test_manifests_of_any_kind_are_applied_strictly(client, namespace):
    body = {"apiVersion": "v1", "kind": "ConfigMap", **config_map_body("a", namespace, x="1")}
    await apply_all(client, [body])
    assert (await client.get(ConfigMap, "a", namespace)).data == {"x": "1"}
    with pytest.raises(errors.ApiError, match="dtaa"):
        await apply_all(client, [body | {"dtaa": {}}])
    with pytest.raises(InputError, match="no kind Thing"):
        await apply_all(client, [body | {"kind": "Thing"}])
