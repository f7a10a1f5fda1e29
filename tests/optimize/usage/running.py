"""The usage controller in this process."""

import asyncio
import contextlib

from nodesmith.kube.cache import open_cache
from nodesmith.kube.scope import EVERYTHING
from nodesmith.kube.tasks import background
from nodesmith.optimize.controllers import usage
from nodesmith.optimize.kinds import CONTROLLERS, Node, Pod
from nodesmith.optimize.settings import OptimizeSettings
from nodesmith.optimize.shared import Shared
from nodesmith.runtime.context import open_context
from tests.support.waiting import PATIENCE


@contextlib.asynccontextmanager
async def running(client, namespace, **sections):
    """Yield the store once it is loaded."""
    settings = OptimizeSettings(namespace=namespace, **sections)
    kinds = dict.fromkeys((Pod, Node, *CONTROLLERS), lambda change: None)
    async with (
        open_cache(client) as cache,
        open_context(client, cache, "test") as context,
        cache.watch_all(EVERYTHING, kinds),
    ):
        shared = Shared(context, settings)
        async with background(usage.run(shared)):
            await asyncio.wait_for(shared.usage.loaded(), PATIENCE)
            yield shared.usage
