"""Values that change while the process runs, and work that follows them."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from nodesmith.kube.tasks import background

T = TypeVar("T")
PartT = TypeVar("PartT")


class Live(Generic[T]):
    """The current value of something, such as the settings."""

    def __init__(self, value: T) -> None:
        self._value = value
        self._changed = asyncio.Event()

    @property
    def value(self) -> T:
        return self._value

    def set(self, value: T) -> None:
        self._value = value
        self._changed.set()
        self._changed.clear()

    async def until(self, holds: Callable[[T], object]) -> None:
        while not holds(self._value):
            await self._changed.wait()

    async def follow(
        self, part: Callable[[T], PartT], job: Callable[[PartT], Coroutine[Any, Any, object]]
    ) -> None:
        """Run `job` on a part of the value, and start it afresh whenever that part changes."""
        while True:
            await self._run_until_changed(part, job)

    async def on_change(
        self, react: Callable[[], None], part: Callable[[T], object] = lambda value: value
    ) -> None:
        """Call `react` now, and again whenever a part of the value changes."""

        async def job(_: object) -> None:
            react()

        await self.follow(part, job)

    async def while_true(self, job: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """Run `job` whenever the value is true, and cancel it when it stops being so."""
        while True:
            await self.until(bool)
            async with background(job()):
                await self.until(lambda value: not value)

    async def _run_until_changed(
        self, part: Callable[[T], PartT], job: Callable[[PartT], Coroutine[Any, Any, object]]
    ) -> None:
        current = part(self._value)
        async with background(job(current)):
            await self.until(lambda value: part(value) != current)
