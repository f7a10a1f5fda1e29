import asyncio
import gc
import weakref

from nodesmith.kube.tasks import background
from nodesmith.runtime.interpreter import (
    COLLECTION_SECONDS,
    collect_regularly,
    sparing_lasting_objects,
    without_collections,
)
from tests.support.virtual_time import virtual_time


def test_collections_resume_after_blocks_that_overlap():
    first, second = without_collections(), without_collections()
    first.__enter__()
    second.__enter__()
    assert not gc.isenabled()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.isenabled()


def test_a_cycle_is_spared_in_each_term_and_freed_after_it():
    class Wiring:
        pass

    for _ in range(2):
        wiring = Wiring()
        wiring.itself, seen = wiring, weakref.ref(wiring)
        with sparing_lasting_objects():
            del wiring
            gc.collect()
            assert seen()
        gc.collect()
        assert not seen()


@virtual_time
async def test_an_old_cycle_goes_within_a_minute_but_not_during_a_plan():
    class Failure:
        pass

    cycle = Failure()
    cycle.cause, left = cycle, weakref.ref(cycle)
    gc.collect()
    async with background(collect_regularly()):
        with without_collections():
            del cycle
            await asyncio.sleep(COLLECTION_SECONDS + 1)
            assert left()
        await asyncio.sleep(COLLECTION_SECONDS)
        assert left() is None
