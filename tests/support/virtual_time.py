"""An event loop whose clock jumps ahead whenever there is nothing to do but wait."""

import asyncio
import functools
import inspect
import selectors


class _SkippingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting, and no timer is set"
        self.now += timeout
        return super().select(0)


class _VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._skipping = _SkippingSelector()
        super().__init__(self._skipping)

    def time(self):
        return self._skipping.now


def virtual_time(test):
    """Run an async test that does no I/O in virtual time, where `asyncio.sleep` takes none."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        with asyncio.Runner(loop_factory=_VirtualLoop) as runner:
            runner.run(test(*args, **kwargs))

    del run.__wrapped__  # Or pytest-asyncio would run it on a loop of its own.
    run.__signature__ = inspect.signature(test)
    return run


def clock():
    return asyncio.get_running_loop().time()
