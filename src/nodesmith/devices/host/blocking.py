"""Blocking work that is never left half done."""

import asyncio
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from nodesmith.kube.tasks import uninterrupted

_P = ParamSpec("_P")
_T = TypeVar("_T")


async def to_the_end(work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Run `work` in a thread. A cancellation waits for it, so the caller's locks cover it all."""
    return await uninterrupted(asyncio.to_thread(work, *args, **kwargs))
