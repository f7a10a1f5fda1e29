"""Status, Events and guarded writes, on the real API server."""

import pytest

from nodesmith.install.crds import install_crds
from nodesmith.kube.cache import open_cache
from nodesmith.kube.core import Event, Node
from nodesmith.kube.errors import ApiError, ConflictError
from nodesmith.kube.scope import Scope
from nodesmith.runtime.conditions import condition
from nodesmith.runtime.context import open_context
from nodesmith.runtime.events import open_recorder
from nodesmith.runtime.status import status_of
from nodesmith.tuning.api import Tuned
from tests.support.builders import node, tuned_body
from tests.support.proxy import faulty_proxy, refusal

BROKEN = condition("Valid", False, "Broken", "Fix spec.x.")


@pytest.fixture
async def proxy(client):
    await install_crds(client)
    async with faulty_proxy(client) as proxy:
        yield proxy


@pytest.fixture
async def subject(client, proxy, namespace):
    return await client.create(Tuned, tuned_body("a", namespace=namespace))


def writes(proxy):
    return [seen for seen in proxy.requests if seen.method != "GET"]


async def report(client, subject, *conditions, **options):
    async with (
        open_cache(client) as cache,
        open_context(client, cache, "test") as context,
        status_of(context, subject, **options) as status,
    ):
        for found in conditions:
            status.set(found, warn=found.status == "False")
    return await client.get(Tuned, *subject.key)


async def test_a_warning_is_written_once_and_repeating_it_writes_nothing(client, proxy, subject):
    reported = await report(proxy.client, subject, BROKEN)
    proxy.requests.clear()
    assert await report(proxy.client, reported, BROKEN) == reported
    assert writes(proxy) == []
    events = await client.list(Event, Scope(subject.metadata.namespace))
    assert [(e.type, e.reason, e.message) for e in events] == [("Warning", "Broken", "Fix spec.x.")]


async def test_the_last_owned_condition_can_be_removed(client, subject):
    reported = await report(client, subject, BROKEN)
    assert (await report(client, reported, owns=["Valid"])).status.conditions == ()


async def test_a_stale_status_never_overwrites_anothers_conditions(client, subject):
    await report(client, subject, condition("Theirs", True))
    with pytest.raises(ConflictError):
        await report(client, subject, BROKEN)


async def test_a_failing_reconcile_still_reports_and_removes_nothing(client, subject):
    reported = await report(client, subject, condition("Owned", True))

    async def fail(context):
        async with status_of(context, reported, owns=["Owned"]) as status:
            status.set(BROKEN)
            raise KeyError

    async with open_cache(client) as cache, open_context(client, cache, "test") as context:
        with pytest.raises(KeyError):
            await fail(context)
    conditions = (await client.get(Tuned, *subject.key)).status.conditions
    assert [found.type for found in conditions] == ["Owned", "Valid"]


async def test_writes_spare_a_newer_object_of_the_same_name(client, subject):
    await client.delete(Tuned, subject.key)
    newer = await client.create(Tuned, tuned_body("a", namespace=subject.metadata.namespace))
    async with open_cache(client) as cache, open_context(client, cache, "test") as context:
        with pytest.raises(ApiError):
            await context.writer.patch(subject, {"spec": {"managementState": "Removed"}})
        with pytest.raises(ConflictError):
            await context.writer.delete(subject)
    assert await client.get(Tuned, *subject.key) == newer


async def test_a_repeated_event_is_counted_and_kubectl_shows_it(cluster, client, subject):
    async with open_recorder(client, "test") as events:
        for _ in range(3):
            events.normal(subject, "Noted", "Three times.")
    namespace = subject.metadata.namespace
    assert [event.count for event in await client.list(Event, Scope(namespace))] == [3]
    assert "Three times." in cluster.kubectl("describe", "tuned/a", "-n", namespace)


async def test_a_refused_event_does_not_stop_the_next(client, proxy, namespace):
    proxy.answer_next(refusal(500))
    async with open_recorder(proxy.client, "test") as events:
        events.warning(node(namespace), "Lost", "")
        events.warning(node(namespace), "Kept", "x" * 5000)
    about = Scope(
        field_selector=f"involvedObject.kind={Node.resource.kind},involvedObject.name={namespace}"
    )
    assert [event.reason for event in await client.list(Event, about)] == ["Kept"]
