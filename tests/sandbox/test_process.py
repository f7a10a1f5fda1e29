import asyncio
import subprocess
import sys

from nodesmith.sandbox.process import Process
from tests.support.processes import working_in
from tests.support.waiting import eventually, until_equal

OWNER = """
import signal, sys
from pathlib import Path
from nodesmith.sandbox.process import Process
folder = Path(sys.argv[1])
child = Process(["sh", "-c", "sleep 600 & echo started; wait"], log=folder / "log", cwd=folder)
signal.pause()
"""


async def test_children_and_grandchildren_die_with_an_owner_that_is_killed(tmp_path):
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path]) as owner:
        try:
            await eventually((tmp_path / "log").read_text)
            assert len(working_in(tmp_path)) >= 2
        finally:
            owner.kill()
    await until_equal(lambda: working_in(tmp_path), [])


async def test_a_child_outlives_the_thread_that_started_it(tmp_path):
    script = "until [ -e go ]; do sleep 0.02; done; exit 7"

    async def start():
        return await asyncio.to_thread(
            Process, ["sh", "-c", script], log=tmp_path / "log", cwd=tmp_path
        )

    # The inner loop's end waits for its threads to exit.
    child = await asyncio.to_thread(asyncio.run, start())
    (tmp_path / "go").touch()
    assert await child.wait() == 7


async def test_arguments_stay_text(tmp_path):
    child = Process(["printf", "%s|", "a b", "$HOME; *", ""], log=tmp_path / "log", cwd=tmp_path)
    await child.wait()
    assert child.log.read_text() == "a b|$HOME; *||"


async def test_a_child_that_ignores_sigterm_is_killed_after_its_grace(tmp_path):
    script = "trap '' TERM; echo started; sleep 600"
    child = Process(["sh", "-c", script], log=tmp_path / "log", cwd=tmp_path)
    await eventually(child.log.read_text)
    assert await child.stop(grace=0.05) == 137
    await until_equal(lambda: working_in(tmp_path), [])
