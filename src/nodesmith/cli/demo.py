"""`nodesmith demo`."""

import asyncio


def demo() -> None:
    """Watch nodesmith work on a throwaway cluster with simulated nodes."""
    from nodesmith.sandbox.binaries import ensure_binaries
    from nodesmith.sandbox.demo.run import run_demo

    # Outside the event loop, where Ctrl-C can interrupt the download.
    ensure_binaries()
    asyncio.run(run_demo())
