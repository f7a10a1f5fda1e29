import asyncio
import os
import signal
from asyncio.subprocess import PIPE, SubprocessStreamProtocol

import pytest

from nodesmith.kube import children
from nodesmith.kube.children import spawn, spawn_with
from tests.support.processes import is_alive
from tests.support.waiting import eventually


async def test_only_the_streams_that_are_asked_for_are_pipes():
    process = await spawn("sh", "-c", "echo out; exit 3", stdout=PIPE)
    assert process.stdin is None
    assert (await process.communicate(), process.returncode) == ((b"out\n", None), 3)


async def test_a_missing_program_is_the_callers_error():
    with pytest.raises(FileNotFoundError):
        await spawn("/no/such/program")


@pytest.mark.parametrize("again", [False, True])
async def test_a_start_that_is_cancelled_ends_the_childs_own_children(again):
    loop, (theirs_ended, held) = asyncio.get_running_loop(), os.pipe()
    started = []

    class Cancelling(SubprocessStreamProtocol):
        def connection_made(self, transport):
            super().connection_made(transport)
            started.append(transport)
            # This blocks, so that the grandchild is there before the start is over.
            assert os.read(theirs_ended, 1) == b"\n"
            starting.cancel()
            if again:
                loop.call_soon(loop.call_soon, starting.cancel)

    command = ("bash", "-c", f"sleep 600 & echo >&{held}; wait")
    starting = asyncio.create_task(
        spawn_with(lambda: Cancelling(1, loop), *command, start_new_session=True, pass_fds=[held])
    )
    with pytest.raises(asyncio.CancelledError):
        await starting
    assert [each.get_returncode() for each in started] == [-signal.SIGKILL]
    os.close(held)
    with os.fdopen(theirs_ended, "rb") as pipe:
        assert pipe.read() == b""


async def test_an_end_does_not_wait_for_a_grandchild_that_holds_the_pipe(monkeypatch):
    monkeypatch.setattr(children, "_REAPING_SECONDS", 600)
    child = await spawn("sh", "-c", "sleep 600 & echo $!; wait", stdout=PIPE)
    grandchild = int(await child.stdout.readline())
    try:
        await child.end()
        assert (child.returncode, await child.stdout.read()) == (-signal.SIGKILL, b"")
    finally:
        os.kill(grandchild, signal.SIGKILL)


@pytest.mark.parametrize(("then", "code"), [("wait", -signal.SIGKILL), ("exit 3", 3)])
async def test_an_end_takes_a_group_that_holds_the_pipe_with_or_without_its_leader(then, code):
    script = f"sleep 600 & echo $!; {then}"
    child = await spawn("sh", "-c", script, stdout=PIPE, start_new_session=True)
    grandchild = int(await child.stdout.readline())
    if code > 0:
        await eventually(lambda: child.returncode)
    await child.end()
    assert child.returncode == code
    await eventually(lambda: not is_alive(grandchild))


async def test_an_end_that_is_cancelled_still_reaps_and_then_says_so():
    child = await spawn("sleep", "600")
    ending = asyncio.create_task(child.end())
    while not ending.done():
        await asyncio.sleep(0)
        ending.cancel()
    assert (ending.cancelled(), child.returncode) == (True, -signal.SIGKILL)


async def test_an_end_keeps_the_code_of_a_program_that_is_over():
    child = await spawn("sh", "-c", "exit 3", stdout=PIPE)
    await child.communicate()
    await child.end()
    assert child.returncode == 3


async def test_an_end_neither_fails_nor_waits_if_the_signal_is_refused(monkeypatch):
    def refuse(pid, number):
        raise PermissionError

    child = await spawn("sleep", "600")
    with monkeypatch.context() as patch:
        patch.setattr(children, "_REAPING_SECONDS", 600)
        patch.setattr(os, "kill", refuse)
        await child.end()
    assert child.returncode is None
    os.kill(child.pid, signal.SIGKILL)
    assert await eventually(lambda: child.returncode) == -signal.SIGKILL
