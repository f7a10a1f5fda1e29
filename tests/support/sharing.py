"""Sandboxes that outlive a test, whose users must all run on the fixture's loop."""

import contextlib
import shutil

from nodesmith.kube.errors import NotFoundError
from nodesmith.sandbox.sandbox import Sandbox
from tests.support.fixtures import logs_reported
from tests.support.waiting import eventually


@contextlib.asynccontextmanager
async def lasting_sandbox(tmp_path_factory, **options):
    """It is audited: lend it to each test inside `refusals_reported`."""
    directory = tmp_path_factory.mktemp("sandbox")
    with logs_reported(directory / "logs"):
        async with Sandbox(directory, audit=True, **options) as sandbox:
            yield sandbox
    shutil.rmtree(directory / "etcd")


async def delete_all(client, *kinds):
    """One kind after another, in every namespace, also what a controller makes meanwhile."""

    async def is_gone(kind):
        found = await client.list(kind)
        for each in found:
            with contextlib.suppress(NotFoundError):
                await client.delete(kind, each.key, grace_seconds=0)
        return not found

    for kind in kinds:
        await eventually(lambda kind=kind: is_gone(kind))
