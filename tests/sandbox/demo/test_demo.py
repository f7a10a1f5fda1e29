import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from nodesmith.kube.mirror import Change
from nodesmith.sandbox.demo import rollout
from nodesmith.sandbox.demo.stage import Narrator
from nodesmith.sandbox.sandbox import OPERATOR_USER
from tests.support.fixtures import logs_reported
from tests.support.processes import working_in

RECORDED = Path(__file__).with_name("recorded.py")


@pytest.fixture
def records(tmp_path):
    with logs_reported(tmp_path / "logs"):
        yield tmp_path


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("binaries", "openscap")
def test_the_demo_makes_tunes_connects_scans_rolls_and_frees_nodes(records, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("demo")
    env = {**os.environ, "TMPDIR": str(temporary), "COLUMNS": "200"}
    command = [sys.executable, "-P", "-Werror", RECORDED, records]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Exception ignored" not in done.stderr
    seen, told = pickle.loads((records / "record").read_bytes()), done.stdout
    assert seen.refusals == []
    for shown in ("pool edge", "pod label", "vm.swappiness=1", "left untouched"):
        assert shown in told
    before, _, after = told.partition("Rolling the pool edge")
    after, _, saved = after.partition("Sizing web by what it uses")

    assert "0 of 0 nodes to change, 5 machines to make" in before
    assert re.search(r"\+ sysctl.vm.swappiness = 1 ", before)
    assert re.search(r"(?s)nodesmith explain node/general-.*Tuned database", before)
    assert "machineClass = small → large" in after
    for vm in seen.history:
        name = vm.node_name
        assert re.search(rf"(?s){name} has joined, behind the gate.*{name} is released", told)

    edge = [vm for vm in seen.history if vm.machine_name.startswith("edge-")]
    assert len(edge) == 4
    for vm in edge[:2]:
        assert re.search(rf"{vm.machine_name} +Running +small +{vm.provider_id}", before)
        assert re.search(rf"{vm.node_name}: profile edge.*=32768\s+Tuned edge", before)
        assert re.search(rf"(?s)for {vm.node_name} is held.*for {vm.node_name} has ended", after)
        assert vm.provider_id not in seen.vms
    for vm in edge[2:]:
        assert re.search(rf"{vm.machine_name} +Running +large +{vm.provider_id}", after)
        assert re.search(rf"{vm.node_name}: profile edge.*=32768\s+Tuned edge", after)
    assert re.search(r"general-\S+: profile search.*max_map_count=262144\s+Tuned search", before)
    assert re.search(r"general-\S+: profile database.*swappiness=1\s+Tuned database", before)
    assert re.search(r"general-\S+: no profile\s+No Tuned selects it", before)

    assert re.search(r"agent on fast-\S+ has created and published 4 VFs", before)
    [number] = re.findall(r"kube-scheduler gave 0000-3b-02-(\d) to the pod router", before)
    assert f"interface net1 is 0000:3b:02.{number}, with 192.0.2.2/24" in before
    assert f"SRIOVNETWORK_PCI_ADDRESSES=0000:3b:02.{number}" in before
    assert f"back on the host as ens1f0v{number}" in before

    [careless] = re.findall(r"(\S+) lets root log in over SSH", before)
    found, _, fixed = before.partition("and scanning again")
    assert re.search(
        rf"(?s)INCONSISTENT +\w+ +sshd-disable-root-login.*FAIL on {careless}\n", found
    )
    assert re.search(r"PASS +\w+ +sshd-disable-root-login", fixed)
    assert re.search(rf"fixed +sshd-disable-root-login.*no longer fails on {careless}", fixed)
    assert "2 of 2 nodes scanned" in fixed
    assert re.search(r"The cluster is NON-COMPLIANT: .*\d+ PASS", fixed)

    writes = [w for w in seen.writes if w.user == OPERATOR_USER]
    evicted = {w.name for w in writes if w.subresource == "eviction" and w.name.startswith("web-")}
    packed = set(re.findall(r"pod (\S+) is evicted", saved))
    evicted -= packed
    assert evicted == set(re.findall(r"pod (\S+) is evicted", after))
    assert f"after {len(evicted)} evictions, web never had fewer than 3 of 4 pods ready" in after
    assert len(evicted) >= 4

    assert len({w.name for w in writes if w.subresource == "resize"} - packed) >= 2
    assert re.search(r"the same 4 pods now request \d+m", saved)
    [retired] = [vm for vm in edge[2:] if vm.provider_id not in seen.vms]
    assert f"held by Machine/nodesmith/{retired.machine_name}" in saved
    assert "after 2 evictions, web never had fewer than 3 of 4 pods ready" in saved
    assert "Planning again finds 0 nodes to free" in saved
    assert "Cleaned up" in saved
    assert "To see that one in a browser: nodesmith ui" in saved
    assert list(temporary.iterdir()) == []
    assert working_in(temporary) == []


def pod(name, ready="True", **metadata):
    conditions = [{"type": "Ready", "status": ready}]
    body = {"metadata": {"name": name, **metadata}, "status": {"conditions": conditions}}
    return msgspec.convert(body, rollout.WatchedPod)


@pytest.mark.parametrize(
    "lost", [None, pod("a", ready="False"), pod("a", deletionTimestamp="2026-01-01T00:00:00Z")]
)
def test_the_witness_sees_the_shortest_dip(lost):
    witness = rollout.Witness(Narrator())
    for change in (Change(None, pod("a")), Change(pod("a"), lost), Change(None, pod("b"))):
        witness.on_pod(change)
    assert witness.counts == [1, 0, 1]
