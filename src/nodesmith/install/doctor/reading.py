"""Reading the cluster. Whatever fails comes back as `Unread`."""

import time
from collections.abc import Awaitable, Iterable
from typing import TypeVar

from nodesmith.devices import sriov_operator
from nodesmith.devices.agent import rival as driver
from nodesmith.errors import NodesmithError
from nodesmith.install.doctor.definitions import Seen
from nodesmith.install.doctor.kinds import Lease
from nodesmith.install.doctor.model import Unread
from nodesmith.install.doctor.operator import Watched, usurper
from nodesmith.install.objects import Objects, Ref, selector_text
from nodesmith.install.plan import Part
from nodesmith.install.readiness import Pod
from nodesmith.install.survey import why_passive
from nodesmith.kube import core
from nodesmith.kube.client import Client
from nodesmith.kube.crd import Definition
from nodesmith.kube.decoding import decode_answer
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.errors import ForbiddenError
from nodesmith.kube.meta import Key, Labels
from nodesmith.kube.scope import Scope
from nodesmith.runtime.pause import Pause
from nodesmith.runtime.polling import listing, wait_for
from nodesmith.tuning.api import DEFAULT_TUNED, Tuned
from nodesmith.tuning.defaults import Management, management_of

_T = TypeVar("_T")


async def attempt(read: Awaitable[_T]) -> _T | Unread:
    try:
        return await read
    except ForbiddenError as error:
        return Unread(str(error), "run this as a user who may")
    except NodesmithError as error:
        return Unread(str(error))


async def version(client: Client) -> str:
    return str(decode_answer(dict, await client.request("GET", "/version")).get("gitVersion", ""))


async def definitions(client: Client, wanted: Iterable[Definition]) -> list[Seen]:
    objects, discovery, seen = Objects(client), Discovery(client), []
    for definition in wanted:
        resource = definition.kind.resource
        ref = Ref(core.CustomResourceDefinition.resource, Key(str(resource)))
        live = await attempt(objects.read(ref))
        seen.append(Seen(definition, live, await attempt(discovery.serves(resource))))
    return seen


async def pods(client: Client, namespace: str, labels: Labels) -> list[Pod] | Unread:
    return await attempt(client.list(Pod, Scope(namespace, label_selector=selector_text(labels))))


async def pauses(client: Client) -> list[Pause]:
    return await client.list(Pause) if await Discovery(client).serves(Pause.resource) else []


async def lease(client: Client, key: Key, timeout: float) -> Watched:
    """Look until the Lease is renewed or runs out, as a candidate for it would."""
    first = await client.find(Lease, *key)
    seen, started = Watched(first, first, 0), time.monotonic()

    async def undecided() -> list[str]:
        nonlocal seen
        waited = time.monotonic() - started
        seen = Watched(first, await client.find(Lease, *key), waited)
        return [] if not seen.holder or seen.is_renewed or seen.has_expired else ["a renewal"]

    await wait_for(undecided, timeout, lambda _: None)
    return seen


async def is_tuning_managed(client: Client, namespace: str) -> bool:
    default = await client.find(Tuned, DEFAULT_TUNED, namespace)
    return default is None or management_of(default.spec) is Management.MANAGED


async def rivals(client: Client, part: Part, timeout: float) -> list[str | Unread]:
    """Return, for each rival of the area, the reason that it gives the area to stay passive."""
    if part.area.name == "devices":
        return [await attempt(_sriov_operator(client)), await attempt(_sriov_driver(client))]
    return [await attempt(_predecessor(client, part, timeout))] if part.area.rival else []


async def _predecessor(client: Client, part: Part, timeout: float) -> str | Unread:
    if reason := await why_passive(client, part):
        return reason
    key = part.area.lease
    found = await client.find(Lease, *key)
    return usurper(key, await lease(client, key, timeout)) if found and found.stranger else ""


async def _sriov_operator(client: Client) -> str:
    operators = await client.list(core.Deployment, Scope(name=sriov_operator.OPERATOR))
    daemons = await client.list(core.DaemonSet, Scope(name=sriov_operator.DAEMON))
    reason = sriov_operator.rivalry_over_vfs(operators, daemons)
    return reason and f"creating VFs is {reason}"


async def _sriov_driver(client: Client) -> str:
    found = await client.list(core.Pod, Scope(label_selector=driver.SELECTOR))
    reasons = {pod.spec.node_name: why for pod in found if (why := driver.rivalry([pod], False))}
    nodes = sorted(filter(None, reasons))
    return f"on {listing(nodes)}, the agent is {reasons[nodes[0]]}" if nodes else ""
