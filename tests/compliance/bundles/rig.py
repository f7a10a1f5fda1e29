"""The bundle and tailoring controllers on a real API server, with the test as the kubelet."""

import contextlib
import json

from nodesmith.compliance import marks
from nodesmith.compliance.api import DEFINITIONS, ProfileBundle, TailoredProfile
from nodesmith.compliance.bundles.parser import parse
from nodesmith.compliance.bundles.progress import ParserPod
from nodesmith.compliance.controllers import bundle, tailored_profile
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.errors import InputError
from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.core import Event
from nodesmith.kube.meta import Key
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import background
from nodesmith.runtime.context import open_context
from tests.support.waiting import eventually


def install_crds(cluster, text=""):
    text = text or "\n".join(json.dumps(definition.manifest()) for definition in DEFINITIONS)
    # Validating would make the server build its OpenAPI documents.
    flags = ("--server-side", "--force-conflicts", "--validate=false")
    cluster.kubectl("apply", *flags, "-f-", stdin=text)
    cluster.kubectl("wait", "--for=condition=Established", "-f-", stdin=text)


class Rig:
    def __init__(self, cluster, client, namespace):
        self.cluster, self.client, self.namespace = cluster, client, namespace

    @contextlib.asynccontextmanager
    async def operator(self, **settings):
        chosen = ComplianceSettings(namespace=self.namespace, **{"image": "own:1", **settings})
        async with (
            Client(self.client.credentials, user_agent=self.namespace) as own,
            open_cache(own) as cache,
            open_context(own, cache, "content") as context,
            background(bundle.run(context, chosen), tailored_profile.run(context, chosen)),
        ):
            yield

    def writes(self):
        return [w for w in self.cluster.writes() if w.namespace == self.namespace]

    def key(self, name):
        return Key(name, self.namespace)

    async def create(self, kind, name, metadata=None, **spec):
        metadata = {**self.key(name)._asdict(), **(metadata or {})}
        return await self.client.create(kind, {"metadata": metadata, "spec": spec})

    async def edit(self, kind, name, **spec):
        return await self.client.patch(kind, self.key(name), {"spec": spec})

    async def get(self, kind, name):
        return await self.client.get(kind, name, self.namespace)

    async def members(self, kind, bundle_name):
        scope = Scope(self.namespace, label_selector=f"{marks.BUNDLE}={bundle_name}")
        return {member.name: member for member in await self.client.list(kind, scope)}

    async def reaches(self, kind, name, state, message=""):
        async def check():
            found = await self.get(kind, name)
            actual = (
                found.status.state if kind is TailoredProfile else found.status.data_stream_status
            )
            assert actual == state, found.status
            assert message in found.status.error_message
            return found

        return await eventually(check)

    async def warned(self, reason):
        async def check():
            events = await self.client.list(Event, Scope(self.namespace))
            return [event for event in events if event.reason == reason]

        return await eventually(check)

    async def pod(self, bundle_name):
        """Wait for a parser that has not ended."""

        async def check():
            pod = await self.get(ParserPod, f"{bundle_name}-pp")
            return pod.status.phase == "Pending" and pod

        return await eventually(check)

    async def end_pod(self, pod, exit_code, message=""):
        ended = {"terminated": {"exitCode": exit_code, "message": message}}
        status = {
            "phase": "Failed" if exit_code else "Succeeded",
            "containerStatuses": [{"name": "profileparser", "state": ended}],
        }
        await self.client.patch(ParserPod, pod.key, {"status": status}, subresource="status")

    async def run_parser(self, bundle_name, stream=None, cel=None):
        pod = await self.pod(bundle_name)
        try:
            await parse(self.client, await self.get(ProfileBundle, bundle_name), stream, cel)
        except InputError as error:
            await self.end_pod(pod, 1, f"a log line\nerror: {error}\n")
        else:
            await self.end_pod(pod, 0)

    async def add_bundle(self, name, stream):
        await self.create(ProfileBundle, name, contentImage="content:1", contentFile=stream.name)
        await self.run_parser(name, stream)
        return await self.reaches(ProfileBundle, name, "VALID")
