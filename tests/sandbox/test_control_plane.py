import errno
import os
import signal
import socket
import stat
from pathlib import Path

import pytest

from nodesmith.sandbox.control_plane import ControlPlane
from nodesmith.sandbox.errors import SandboxError
from nodesmith.sandbox.process import Process
from tests.support.waiting import eventually


async def test_the_audit_log_holds_writes_and_refusals_but_no_reads(cluster, namespace):
    cluster.kubectl("-n", namespace, "create", "configmap", "a")
    cluster.kubectl("-n", namespace, "get", "configmap", "a")
    assert "exists" in cluster.kubectl("-n", namespace, "create", "configmap", "a", check=False)

    def both():
        found = [w for w in cluster.writes() if (w.namespace, w.name) == (namespace, "a")]
        return found if len(found) >= 2 else None

    writes = await eventually(both)
    assert [(w.verb, w.resource, w.user, w.code) for w in writes] == [
        ("create", "configmaps", "admin", 201),
        ("create", "configmaps", "admin", 409),
    ]
    assert writes[0].user_agent.startswith("kubectl/")


def test_a_failing_kubectl_raises_its_complaint(cluster):
    with pytest.raises(SandboxError, match='"absent" not found'):
        cluster.kubectl("get", "namespace", "absent")


def test_a_stopped_api_server_keeps_its_port_and_data(own_cluster):
    own_cluster.kubectl("create", "configmap", "kept")
    own_cluster.stop_api_server()
    assert "refused" in own_cluster.kubectl("get", "--raw", "/readyz", check=False)
    with socket.socket() as rival, pytest.raises(OSError, check=_is_in_use):
        rival.bind(("127.0.0.1", own_cluster.port))
    own_cluster.start_api_server()
    assert own_cluster.kubectl("get", "configmap", "kept", "-o", "name") == "configmap/kept\n"


async def test_a_stop_in_the_middle_of_a_check_is_no_crash(own_cluster, monkeypatch):
    running, stops = Process.running.fget, [own_cluster.stop_api_server]

    def after_a_stop(process):
        if stops:
            stops.pop()()
        return running(process)

    monkeypatch.setattr(Process, "running", property(after_a_stop))
    own_cluster.check()
    assert stops == []
    os.kill(own_cluster.pid_of(own_cluster.binaries.etcd), signal.SIGKILL)
    with pytest.raises(SandboxError, match="etcd exited"):
        await eventually(own_cluster.check)


def _is_in_use(error):
    return error.errno == errno.EADDRINUSE


def test_other_users_can_reach_neither_the_files_nor_etcd(cluster):
    for path in (cluster.directory, cluster.kubeconfig, *cluster.pki.directory.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    etcd = Path("/proc", str(cluster.pid_of(cluster.binaries.etcd)))
    held = {link.readlink().name for link in (etcd / "fd").iterdir()}
    tables = [(etcd / "net" / name).read_text().splitlines()[1:] for name in ("tcp", "tcp6")]
    assert not held & {f"socket:[{row.split()[9]}]" for table in tables for row in table}


def test_a_start_failure_quotes_the_log_and_leaves_no_process(tmp_path, binaries):
    plane = ControlPlane(tmp_path, binaries, controllers=False, api_server_flags=["--no-such"])
    with pytest.raises(SandboxError, match=r"(?s)kube-apiserver exited.*unknown flag: --no-such"):
        plane.start()
    with socket.socket(socket.AF_UNIX) as probe, pytest.raises(ConnectionRefusedError):
        probe.connect(str(tmp_path / "etcd:0"))
