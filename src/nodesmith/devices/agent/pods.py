"""The two parts that serve pods. They fail apart, but share one ledger that outlasts both."""

from collections.abc import Awaitable, Callable
from functools import partial

from nodesmith.devices.agent import attachment
from nodesmith.devices.agent.attacher import Attacher
from nodesmith.devices.agent.node import Local
from nodesmith.devices.plugin import plugin
from nodesmith.devices.plugin.ledger import Ledger


class _Part:
    def __init__(self, name: str, run: Callable[[Local], Awaitable[None]]) -> None:
        self.__name__ = name
        self._run = run

    async def run(self, local: Local, /) -> None:
        await self._run(local)


def parts(local: Local) -> tuple[_Part, ...]:
    ledger = Ledger(local)
    attacher = Attacher(local, ledger)
    return (
        _Part("plugin", partial(plugin.run, ledger=ledger, detach=attacher.detach)),
        _Part("attachment", partial(attachment.run, attacher=attacher)),
    )
