"""Ownership of asyncio tasks: none outlives its block, and none fails unseen."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

_T = TypeVar("_T")


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """A TaskGroup that raises a lone failure as itself, so that callers can catch it by type."""
    try:
        async with asyncio.TaskGroup() as tasks:
            yield tasks
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        failure = group.exceptions[0]
    else:
        return
    raise failure


@asynccontextmanager
async def background(*jobs: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    """Run `jobs` during the block and cancel them at its end. One that fails ends the block."""
    async with task_group() as tasks:
        running = [tasks.create_task(job) for job in jobs]
        yield
        for task in running:
            task.cancel()


async def race(*jobs: Coroutine[Any, Any, object]) -> None:
    """Run `jobs` until the first one ends, then cancel the others and wait for them."""
    async with task_group() as tasks:
        running = [tasks.create_task(job) for job in jobs]
        await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        for task in running:
            task.cancel()


async def gather(jobs: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
    """Run `jobs` at once. The first failure cancels the others, and is raised alone."""
    try:
        async with asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(job) for job in jobs]
    except BaseExceptionGroup as group:
        failure = group.exceptions[0]
    else:
        return [task.result() for task in running]
    raise failure


async def uninterrupted(job: Coroutine[Any, Any, _T]) -> _T:
    """Run `job` to its end. Cancellations, however many, wait for that and are then raised."""
    running = asyncio.create_task(job)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        while not running.done():
            with suppress(asyncio.CancelledError, Exception):
                await asyncio.shield(running)
        raise


async def forever() -> None:
    """Wait until cancelled."""
    await asyncio.Event().wait()
