"""A process is killed before each of its changes to the disk or to sysfs, and another goes on."""

import contextlib
import io
import itertools
import os
import signal
import subprocess
import sys
import threading

import pytest

from nodesmith.devices.api.policy import DRIVER
from nodesmith.devices.plugin.preparer import Preparer
from nodesmith.devices.plugin.record import State
from nodesmith.devices.plugin.recovery import Recovery
from nodesmith.errors import NodesmithError
from nodesmith.kube.meta import Key
from nodesmith.kube.tasks import background
from nodesmith.sandbox.node.dra import DraError
from tests.support.claims import PF, VFIO, VFS
from tests.support.waiting import eventually, until_equal


class Killed(BaseException):
    pass


@contextlib.contextmanager
def killed_before(step):
    """Yield the changes that worker threads make. From number `step` on, none has any effect."""
    steps = []

    def guard(module, name, is_change=lambda *_, **__: True):
        real = getattr(module, name)

        def guarded(*args, **options):
            if threading.current_thread().name.startswith("asyncio") and is_change(
                *args, **options
            ):
                if len(steps) == step:
                    raise Killed
                steps.append((name, str(args[0])))
            return real(*args, **options)

        patch.setattr(module, name, guarded)

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Killed):
        guard(os, "open", lambda _, flags, *__, **___: flags & os.O_WRONLY)
        guard(io, "open", lambda _, mode="r", *__, **___: "r" not in mode)
        guard(os, "unlink", lambda path, **options: options or os.path.lexists(path))
        for name in ("replace", "fsync", "rmdir"):
            guard(os, name)
        yield steps


@contextlib.asynccontextmanager
async def new_process(rig):
    rig.kernel.settle()
    async with rig.process(device_metadata=True):
        preparer = Preparer(rig.local, rig.ledger, rig.detach)
        await Recovery(rig.local, rig.ledger, preparer).load()
        yield preparer


async def prepare(preparer, ref):
    return await preparer.prepare(Key(ref.name, ref.namespace), ref.uid)


async def assert_safe(rig, preparer, ref, rivals):
    """While any trace of a claim is left, its record has the driver and keeps others away."""
    record = rig.stored().get(ref.uid)
    if record is None:
        rig.assert_untouched()
        return
    assert [grant.original_driver for grant in record.grants] == ["iavf", "iavf"]
    for rival in rivals:
        with pytest.raises(NodesmithError, match="still holds"):
            await prepare(preparer, rival)


@pytest.mark.parametrize("sequel", ["prepare", "unprepare", "resume"])
@pytest.mark.parametrize("victim", ["prepare", "unprepare"])
async def test_a_kill_at_any_step_loses_no_driver_and_shares_no_device(rig, victim, sequel):
    ref = await rig.claim(VFS[:2], VFIO)
    rivals = [await rig.claim(wanted, VFIO, pod="pod-2") for wanted in (VFS[1:2], [PF])]
    for step in itertools.count():
        async with new_process(rig) as preparer:
            if victim == "unprepare":
                await prepare(preparer, ref)
            survived = False
            with killed_before(step):
                await (
                    prepare(preparer, ref) if victim == "prepare" else preparer.unprepare(ref.uid)
                )
                survived = True
        async with new_process(rig) as preparer:
            await assert_safe(rig, preparer, ref, rivals)
            if sequel == "prepare":
                await prepare(preparer, ref)
            elif sequel == "resume":
                await preparer.resume()
            if sequel != "unprepare" and (record := rig.stored().get(ref.uid)):
                assert record.state is State.PREPARED
                assert list(map(rig.driver, VFS[:2])) == ["vfio-pci", "vfio-pci"]
                assert len(rig.edits(ref.uid)) == 2
                assert rig.edits("pod-1")
            await assert_safe(rig, preparer, ref, rivals)
            await preparer.unprepare(ref.uid)
        rig.assert_untouched()
        assert list(rig.folder.glob("metadata/*")) == []
        if survived:
            break
    assert step > 15


async def test_the_checkpoint_is_durable_before_the_host_changes(rig):
    ref = await rig.claim(VFS[:1], VFIO)
    async with new_process(rig) as preparer:
        for job in (prepare(preparer, ref), preparer.unprepare(ref.uid)):
            with killed_before(None) as steps:
                await job
            assert [name for name, _ in steps[:4]] == ["open", "fsync", "replace", "fsync"]
            assert steps[2][1].endswith("checkpoint.json.new")
            assert steps[4][1].endswith("/unbind")


async def test_a_real_sigkill_between_unbind_and_bind(rig, cluster, pytestconfig):
    ref = await rig.claim(VFS[:1], VFIO)
    command = ["-m", "tests.support.claims", cluster.kubeconfig, rig.namespace, rig.root]

    async def ask():
        with pytest.raises(DraError):
            await rig.prepare(ref)

    with subprocess.Popen([sys.executable, *command], cwd=pytestconfig.rootpath) as process:
        try:
            async with rig.kubelet.watching():
                await rig.kubelet.until_registered(DRIVER)
                with rig.kernel.refusing("vfio-pci/bind"):
                    async with background(ask()):
                        await eventually(lambda: any(write.error for write in rig.kernel.writes))
                        process.kill()
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    assert rig.driver(VFS[0]) == ""
    async with rig.agent():
        await until_equal(lambda: rig.driver(VFS[0]), "vfio-pci")
        assert await rig.unprepare(ref) == ""
    rig.assert_untouched()
