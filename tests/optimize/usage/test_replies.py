"""What kubelets say, and the samples that come of it."""

import json
import math

import pytest

from nodesmith.errors import InputError
from nodesmith.optimize.kinds import Pod
from nodesmith.optimize.usage.cadvisor import MAX_LINE, CadvisorReader, Counters, growth
from nodesmith.optimize.usage.kills import new_oom_kills
from nodesmith.optimize.usage.sampler import phase_of
from nodesmith.optimize.usage.summary import Instance, Reading, cpu_millis, read_summary
from tests.support.builders import build
from tests.support.samples import capture

APP = Instance("shop", "web", "app")
BEFORE = Reading("uid", started=0, at=100, used_seconds=10, cpu_millis=1, memory_bytes=1)
AFTER = BEFORE._replace(at=160, used_seconds=40, cpu_millis=7)


def summary(*containers):
    pod = {"podRef": {"name": "web", "namespace": "shop"}, "containers": containers}
    return json.dumps({"node": {"nodeName": "n"}, "pods": [pod]}).encode()


def test_a_real_kubelets_summary_is_read():
    reading = read_summary(capture("kubelet-summary.json"))[Instance("default", "p1", "c")]
    assert reading[3:] == (1.474769, 0, 221184)
    assert reading.at - reading.started == 124


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        pytest.param(BEFORE, AFTER, 500, id="the counter"),
        pytest.param(None, AFTER, 7, id="the first reading"),
        pytest.param(BEFORE, AFTER._replace(used_seconds=3), 7, id="a reset"),
        pytest.param(BEFORE, AFTER._replace(started=120), 7, id="a restart"),
        pytest.param(BEFORE, AFTER._replace(pod_uid="new"), 7, id="a new pod"),
        pytest.param(BEFORE, AFTER._replace(at=90), 7, id="a clock set back"),
        pytest.param(BEFORE, AFTER._replace(at=9000), 7, id="a long gap"),
        pytest.param(BEFORE, AFTER._replace(used_seconds=math.nan), 7, id="no counter"),
    ],
)
def test_the_counter_is_preferred_where_it_can_tell(before, now, expected):
    assert cpu_millis(before, now, longest=300) == expected


def test_missing_figures_and_ended_containers_are_gaps():
    assert all(map(math.isnan, read_summary(summary({"name": "app"}))[APP][2:]))
    ended = {"name": "app", "cpu": {"usageNanoCores": 0}, "memory": {"workingSetBytes": 0}}
    assert read_summary(summary(ended)) == {}
    new, old = (
        {
            "name": "app",
            "startTime": f"2026-01-0{day}T00:00:00Z",
            "memory": {"workingSetBytes": day},
        }
        for day in (2, 1)
    )
    assert read_summary(summary(new, old))[APP].memory_bytes == 2


@pytest.mark.parametrize("content", [b"", b"<html>", b"{}", b"\xff", summary()[:-3]])
def test_another_reply_is_not_an_empty_node(content):
    with pytest.raises(InputError, match="not a kubelet's summary"):
        read_summary(content)


def lines(cgroup, started, container="app", quota=50000):
    labels = (
        rf'container="{container}",id="{cgroup}",image="a\"}} 9,pod=\"x",namespace="shop",pod="web"'
    )
    return (
        "# TYPE container_cpu_usage_seconds_total counter\n"
        f'container_cpu_usage_seconds_total{{cpu="cpu00",{labels}}} 1.5e+01 1700000000000\n'
        f'container_cpu_usage_seconds_total{{cpu="cpu01",{labels}}} 5 1700000000000\n'
        f"container_cpu_cfs_throttled_periods_total{{{labels}}} 999\n"
        f"container_cpu_cfs_throttled_seconds_total{{{labels}}} 4 1700000000000\n"
        f"container_spec_cpu_period{{{labels}}} 100000\n"
        f"container_start_time_seconds{{{labels}}} {started}\n"
        f"container_spec_cpu_quota{{{labels}}} {quota}\n"
    )


@pytest.mark.parametrize("size", [1, 7, 1000, 10**6])
def test_cadvisor_reads_the_same_however_it_arrives(size):
    others = lines("pod", 1, "") + lines("pause", 1, "POD") + lines("free", 1, "unlimited", 0)
    text = (lines("new", 2) + lines("old", 1) + others + lines("cut", 1, "cut")[:-3]).encode()
    reader = CadvisorReader()
    for start in range(0, len(text), size):
        reader.feed(text[start : start + size])
    assert reader.counters() == {APP: Counters(b"new", 4, 20, 500)}


def test_an_endless_line_is_refused():
    with pytest.raises(InputError, match="longer than"):
        CadvisorReader().feed(b"x" * MAX_LINE)


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (Counters(b"a", 5, 23, 500), (1, 3)),
        (Counters(b"a", 3, 23, 500), None),
        (Counters(b"a", 5, 19, 500), None),
        (Counters(b"a", 5, 23, 600), None),
        (Counters(b"b", 5, 23, 500), None),
    ],
)
def test_a_step_is_skipped_if_a_counter_falls_or_the_limit_changes(now, expected):
    assert growth(Counters(b"a", 4, 20, 500), now) == expected
    assert growth(None, now) is None


def test_nodes_are_spread_over_the_interval():
    tenths = [int(phase_of(f"node-{n}") * 10) for n in range(5000)]
    assert all(400 < tenths.count(tenth) < 600 for tenth in range(10))


def test_a_kill_is_new_once_and_has_the_size_that_the_container_ran_with():
    def pod(state, reason="OOMKilled"):
        end = {"terminated": {"reason": reason, "finishedAt": "1970-01-01T00:01:00Z"}}
        status = {"name": "app", state: end, "resources": {"limits": {"memory": "1Ki"}}}
        spec = {"containers": [{"name": "app", "resources": {"limits": {"memory": "9Ki"}}}]}
        body = {"spec": spec, "status": {"containerStatuses": [status]}}
        return build(Pod, {"metadata": {"name": "web"}, **body})

    assert new_oom_kills(None, pod("state")) == [("app", (60, "web", 1024, 0))]
    assert new_oom_kills(pod("state"), pod("lastState")) == []
    assert new_oom_kills(None, pod("state", "Error")) == []
