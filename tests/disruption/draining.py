"""A drain whose clock the test moves."""

import contextlib
import dataclasses
from datetime import UTC, datetime, timedelta

from nodesmith.disruption.drain import DrainOptions, open_drainer
from tests.disruption.world import DRIVER, process
from tests.support.waiting import eventually


def volume_ids(specs):
    return [spec["csi"]["volumeHandle"] for spec in specs if spec["csi"]["driver"] == DRIVER]


class Drain:
    def __init__(self, world, node, **options):
        self.node = node
        self.holder = "test"
        self.now = datetime.now(UTC)
        self.options = DrainOptions(
            deadline=self.now + timedelta(hours=2), volume_ids=volume_ids, **options
        )
        self.woken = []
        self._client = world.restricted

    @contextlib.asynccontextmanager
    async def running(self, client=None):
        """Each block is a new process."""
        async with (
            process(client or self._client) as self.context,
            open_drainer(self.context, self.woken.append, clock=lambda: self.now) as self.drainer,
        ):
            yield self
            await self.context.events.flush()

    def change(self, **options):
        self.options = dataclasses.replace(self.options, **options)

    async def step(self, *, after=0):
        self.now += timedelta(seconds=after)
        self.woken.clear()
        return await self.drainer.step(self.node, self.holder, self.options)

    async def woken_until(self, words):
        """Step only when woken, until the message has those words."""
        while True:
            await eventually(lambda: self.node.name in self.woken)
            progress = await self.step()
            if words in progress.message:
                return progress
