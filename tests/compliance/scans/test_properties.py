"""Random fleets, faults and crashes against the pure state machine."""

import heapq
import itertools
import random
from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodesmith.compliance import marks
from nodesmith.compliance.api import ComplianceScan
from nodesmith.compliance.scans.kinds import ScanPod
from nodesmith.compliance.scans.slots import Slots
from nodesmith.kube.core import Node
from nodesmith.runtime import conditions
from tests.compliance.scans.world import CrashError, World
from tests.support.builders import node_body

UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}


class Chaos:
    def __init__(self, seed):
        self.random = dice = random.Random(seed)
        nodes = [f"n{number}" for number in range(dice.randint(1, 6))]
        self.world = world = World(nodes, max_scanners=dice.randint(1, 4))
        self.faults = 0
        self._fault_rate, self._crash_rate = dice.choice([0, 0.3, 0.9]), dice.choice([0, 0.2])
        self._agenda, self._order = [], itertools.count()
        world.on_pod, world.before_write = self._on_pod, self._maybe_crash
        for number in range(dice.randint(1, 3)):
            world.add_scan(
                f"s{number}",
                scanType=dice.choice(["Node", "Node", "Platform"]),
                strictNodeScan=dice.random() < 0.5,
                maxRetryOnTimeout=dice.randint(0, 2),
                timeout=dice.choice(["5m", "30m"]),
                debug=dice.random() < 0.3,
                rawResultStorage={"enabled": dice.random() < 0.5},
            )
        if dice.random() < self._fault_rate:
            self.faults += 1
            self._later(lambda: world.remove(Node, dice.choice(nodes)))

    def run(self):
        """Go on for as long as anything is due."""
        world = self.world
        for _ in range(2000):
            moments = [world.settle(), self._agenda and self._agenda[0][0]]
            if not any(moments):
                return
            world.now = min(filter(None, moments))
            while self._agenda and self._agenda[0][0] <= world.now:
                heapq.heappop(self._agenda)[2]()
        raise AssertionError("the scans never end")

    def _maybe_crash(self):
        if self.random.random() < self._crash_rate:
            raise CrashError

    def _later(self, action):
        due = self.world.now + timedelta(seconds=self.random.randint(1, 100))
        heapq.heappush(self._agenda, (due, next(self._order), action))

    def _on_pod(self, pod):
        world, name = self.world, pod.name
        live = [each for each in world.all(ScanPod) if not each.is_finished]
        # One that is told to stop may linger, in the API, on a node that is dead.
        live = [
            each for each in live if (each.metadata.deletion_timestamp or world.now) >= world.now
        ]
        assert sum(each.workload == "scanner" for each in live) <= world.settings.max_scanners
        if pod.workload == "scanner":
            fate = lambda: world.finish(name)  # noqa: E731
        else:
            fate = lambda: world.aggregate(pod.metadata.labels[marks.SCAN_NAME])  # noqa: E731
        if self.random.random() < self._fault_rate:
            self.faults += 1
            fate = self.random.choice(self._mishaps(name))

        def unless_gone():
            if (found := world.get(ScanPod, name)) and found.metadata.uid == pod.metadata.uid:
                fate()

        self._later(unless_gone)

    def _mishaps(self, name):
        world = self.world
        return [
            lambda: None,
            lambda: world.set_pod(name, phase="Running"),
            lambda: world.set_pod(name, phase="Failed"),
            lambda: world.set_pod(name, phase="Succeeded"),
            lambda: world.set_pod(name, conditions=[UNSCHEDULABLE]),
            lambda: world.remove(ScanPod, name),
            lambda: world.finish(name, "1"),
            lambda: (world.set_pod(name, phase="Running"), world.report(name, "2")),
        ]


@pytest.mark.parametrize("seed", range(50))
def test_every_run_ends_with_a_cause_and_is_then_left_alone(seed):
    chaos = Chaos(seed)
    world = chaos.world
    for index in (0, 1):
        chaos.run()
        for scan in world.all(ComplianceScan):
            status = scan.status
            assert (status.phase, status.current_index) == ("DONE", index)
            assert status.result == "COMPLIANT" or chaos.faults
            assert status.result != "ERROR" or status.error_message
            assert status.remaining_retries == scan.spec.max_retry_on_timeout
            assert conditions.problems(status.conditions) == []
        assert all(pod.is_finished or pod.workload != "scanner" for pod in world.all(ScanPod))
        assert chaos.faults or set(Counter(world.started).values()) <= {1}

        ended = {scan.name: scan.status for scan in world.all(ComplianceScan)}
        world.add(Node, node_body(f"late{index}"))
        world.restart()
        changes = world.changes
        world.wait(days=30)
        assert world.changes == changes
        assert {scan.name: scan.status for scan in world.all(ComplianceScan)} == ended
        world.started.clear()
        for name in ended:
            world.edit(ComplianceScan, name, {"metadata": {"annotations": {marks.RESCAN: ""}}})


@given(st.integers(1, 12), st.lists(st.integers(0, 20), min_size=1, max_size=5))
def test_slots_are_all_used_and_evenly_shared(limit, demands):
    slots, wanted = Slots(limit), {f"s{number}": each for number, each in enumerate(demands)}
    for scan, count in wanted.items():
        assert slots.take(scan, count, Counter(others=limit)) == 0
    granted = {scan: slots.take(scan, count, Counter()) for scan, count in wanted.items()}
    assert sum(granted.values()) == min(limit, sum(demands))
    for scan, count in granted.items():
        assert count == wanted[scan] or max(granted.values()) - 1 <= count < wanted[scan]
