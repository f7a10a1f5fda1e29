from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from nodesmith.machines import names
from nodesmith.machines.driver import Code
from nodesmith.machines.lifecycle import Clock, Move, Stay, after, judge, retry_delay
from nodesmith.machines.limits import NEVER, limits_of
from nodesmith.machines.settings import MachinesSettings
from tests.support.machines import machine, node_with

BORN = datetime(2030, 1, 1, tzinfo=UTC)
STARTING = {"taints": [{"key": names.NOT_READY_TAINT, "effect": "NoSchedule"}]}
PRESERVED = {"currentStatus": {"preserveExpiryTime": BORN + timedelta(days=4)}}
WELL, DOWN = node_with(), node_with(Ready="Unknown")


def at(minutes):
    return BORN + timedelta(minutes=minutes)


def born(phase, *, annotations=None, **fields):
    metadata = {"creationTimestamp": BORN, "annotations": annotations or {}}
    return machine(phase=phase, metadata=metadata, **{"since": at(5)} | fields)


def refused(code):
    return {"lastOperation": {"errorCode": code}}


def verdict(subject, node, minute, watching_since=0):
    limits = limits_of(subject, MachinesSettings())
    return judge(subject, node, limits, Clock(at(minute), at(watching_since)))


@pytest.mark.parametrize(
    ("subject", "node", "minute", "expected"),
    [
        (born(""), None, 999, Stay()),
        (born("CrashLoopBackOff", status=refused("Internal")), None, 19, Stay(at(20))),
        (born("CrashLoopBackOff", status=refused("Internal")), None, 20, "Failed"),
        (born("CrashLoopBackOff", status=refused("Unavailable")), None, 999, Stay()),
        (born("Pending"), None, 19, Stay(at(20))),
        (born("Pending"), DOWN, 20, "Failed"),
        (born("Pending"), WELL, 999, "Running"),
        (born("Pending"), node_with(spec=STARTING), 1, Stay(at(20))),
        (born("Pending", creationTimeout="1h"), None, 20, Stay(at(60))),
        (born("Pending", annotations={names.CREATION_RESUMED: at(30)}), None, 31, Stay(at(50))),
        (born("Pending", annotations={names.CREATION_RESUMED: "2031-01-01"}), None, 20, "Failed"),
        (born("Available"), None, 999, Stay()),
        (born("Running"), WELL, 999, Stay()),
        (born("Running"), node_with(spec=STARTING), 999, Stay()),
        (born("Running"), None, 6, "Unknown"),
        (born("Running"), node_with(KernelDeadlock="Unknown"), 6, "Unknown"),
        (born("Running"), node_with(KernelDeadlock="False", MemoryPressure="True"), 6, Stay()),
        (born("Running", nodeConditions=""), node_with(DiskPressure="True"), 6, Stay()),
        (born("Running", nodeConditions="A, B"), node_with(B="True"), 6, "Unknown"),
        (born("Unknown"), DOWN, 14, Stay(at(15))),
        (born("Unknown"), DOWN, 15, "Failed"),
        (born("Unknown"), WELL, 999, "Running"),
        (born("Unknown", disableHealthTimeout=True), DOWN, 999, Stay(at(5) + NEVER)),
        (born("Unknown", healthTimeout="1 day"), DOWN, 999, Stay(at(5) + NEVER)),
        (born("Failed"), WELL, 999, Stay()),
        (born("Failed", status=PRESERVED), WELL, 999, "Running"),
        (born("InPlaceUpdating"), DOWN, 999, Stay()),
    ],
)
def test_the_next_phase(subject, node, minute, expected):
    found = verdict(subject, node, minute)
    assert (found.phase if isinstance(found, Move) else found) == expected


def test_a_failed_creation_keeps_the_code_that_the_autoscaler_reads():
    sold_out = born("CrashLoopBackOff", status=refused("ResourceExhausted"))
    assert verdict(sold_out, None, 20).error_code == "ResourceExhausted"


@pytest.mark.parametrize(
    ("code", "creating", "deleting"),
    [
        ("Unavailable", 5, 5),
        ("Aborted", 5, 5),
        ("ResourceExhausted", 600, 600),
        ("Internal", 180, 600),
    ],
)
def test_retry_delays(code, creating, deleting):
    delays = [
        retry_delay(Code(code), MachinesSettings(), deleting=flag).seconds for flag in (False, True)
    ]
    assert delays == [creating, deleting]


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"drainTimeout": "2"}, "spec.drainTimeout: '2' is not a duration"),
        ({"creationTimeout": "-1m"}, "spec.creationTimeout: must not be negative"),
        ({"maxEvictRetries": -1}, "spec.maxEvictRetries: must not be negative"),
    ],
)
def test_a_bad_limit_names_its_field(fields, problem):
    [found] = limits_of(machine(**fields), MachinesSettings()).problems
    assert found.startswith(problem)


NODES = st.sampled_from([None, WELL, DOWN, node_with(DiskPressure="True")])
# Minutes until the next look, the Node by then, and whether the API servers were away meanwhile.
HISTORIES = st.lists(st.tuples(st.integers(0, 12), NODES, st.booleans()), max_size=30)
EDGES = {
    ("Pending", "Running"),
    ("Pending", "Failed"),
    ("Running", "Unknown"),
    ("Unknown", "Running"),
    ("Unknown", "Failed"),
}


def settle(subject, node, minute, watching_since):
    """Apply moves until there are none, and return each state on the way."""
    states = [subject]
    while isinstance(move := verdict(states[-1], node, minute, watching_since), Move):
        states.append(replace(subject, status=after(states[-1].status, move, at(minute))))
        assert (states[-2].phase, move.phase) in EDGES
        assert len(states) <= 2
    return states[-1]


@given(HISTORIES)
def test_a_machine_fails_only_when_seen_unwell_for_its_whole_timeout_and_then_it_does(history):
    subject, minute, watching_since = born("Pending", since=BORN), 0, 0
    unwell_since, allowed = 0, 20
    for passed, node, was_away in history:
        minute += passed
        watching_since = minute if was_away else watching_since
        if node is WELL:
            unwell_since, allowed = None, 10
        elif unwell_since is None:
            unwell_since = minute
        subject = settle(subject, node, minute, watching_since)
        is_due = unwell_since is not None and minute - max(unwell_since, watching_since) >= allowed
        assert (subject.phase == "Failed") == is_due
        assert (subject.phase == "Running") == (node is WELL)
        if is_due:
            assert settle(subject, WELL, minute + 1, watching_since) == subject
            return


@given(st.sampled_from(["Pending", "Running", "Unknown"]), NODES, st.integers(5, 60))
def test_every_machine_ends_running_or_failed_by_the_times_that_it_names(phase, node, minute):
    subject = settle(born(phase), node, minute, 0)
    while until := verdict(subject, node, minute).until:
        minute = (until - BORN) / timedelta(minutes=1)
        assert settle(subject, node, minute - 0.1, 0) == subject
        subject = settle(subject, node, minute, 0)
    assert subject.phase == ("Running" if node is WELL else "Failed")


def test_a_repeated_move_changes_no_time():
    move = verdict(born("Running"), DOWN, 6)
    once = after(born("Running").status, move, at(6))
    assert after(once, move, at(7)) == once
