import asyncio

import pytest

from nodesmith.kube.tasks import background, forever, race
from nodesmith.runtime.live import Live
from tests.support.virtual_time import virtual_time


def journal():
    entries = []

    async def job(value=""):
        entries.append(f"start{value}")
        try:
            await forever()
        finally:
            entries.append(f"stop{value}")

    return job, entries


async def play(live, values):
    for value in values:
        await asyncio.sleep(1)
        live.set(value)
    await asyncio.sleep(1)


@virtual_time
async def test_a_job_restarts_only_when_its_part_changes():
    (job, entries), live = journal(), Live((1, "a"))
    async with background(live.follow(lambda value: value[0], job)):
        await play(live, [(1, "b"), (2, "b")])
    assert entries == ["start1", "stop1", "start2", "stop2"]


@virtual_time
async def test_a_job_runs_only_while_it_is_needed():
    (job, entries), live = journal(), Live(False)
    async with background(live.while_true(job)):
        await play(live, [True, True, False, False, True])
        assert entries == ["start", "stop", "start"]


@virtual_time
async def test_a_failure_comes_out_as_itself_after_the_other_jobs_have_stopped():
    job, entries = journal()

    async def fail():
        await asyncio.sleep(1)
        raise KeyError

    with pytest.raises(KeyError):
        await race(job(), fail())
    assert entries == ["start", "stop"]
