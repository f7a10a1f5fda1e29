"""`nodesmith demo`."""

import asyncio


def demo() -> None:
    """Watch nodesmith work on a throwaway cluster with simulated nodes."""
    from nodesmith.sandbox.binaries import ensure_binaries
    from nodesmith.sandbox.demo.run import run_demo
    from nodesmith.sandbox.openscap import ensure_openscap

    # Outside the event loop, where Ctrl-C can interrupt the download.
    ensure_binaries()
    ensure_openscap()
    asyncio.run(run_demo())
