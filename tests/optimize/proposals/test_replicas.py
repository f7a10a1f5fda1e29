import pytest

from nodesmith.optimize.api.policy import HorizontalSpec
from nodesmith.optimize.proposals.queries import query_for
from nodesmith.optimize.proposals.replicas import Reading, Window, desired_replicas


@pytest.mark.parametrize(
    ("current", "ready", "observed", "expected"),
    [
        (4, 4, [600], 8),
        (4, 4, [100, 450], 6),
        (4, 4, [330], 4),
        (10, 10, [270], 10),
        (4, 4, [331], 5),
        (9, 9, [100], 3),
        (4, 4, [0], 2),
        (4, 4, [1e308], 10),
        (8, 2, [600], 8),
        (4, 6, [260], 4),
        (12, 12, [300], 10),
        (12, 12, [], 12),
        (4, 0, [600], 4),
        (0, 1, [600], 0),
    ],
)
def test_replicas_follow_the_worst_objective(current, ready, observed, expected):
    readings = [Reading("ResponseTime", "front", each, 300) for each in observed]
    assert desired_replicas(HorizontalSpec(min_replicas=2), current, ready, readings) == expected


@pytest.mark.parametrize(
    ("desired", "expected"),
    [
        ([9], 9),
        ([2], None),
        ([2, 2, 2], None),
        ([2, 2, 2, 2], 2),
        ([2, 4, 2, 2], 4),
        ([9, 2], 6),
        ([9, 2, 2, 2], 6),
        ([9, 2, 2, 2, 2], 2),
    ],
)
def test_fewer_replicas_must_have_been_enough_for_a_whole_window(desired, expected):
    window = Window()
    for number, replicas in enumerate(desired):
        window = window.then(100 * number, replicas, 300)
    assert window.settled(6) == expected


def test_a_query_gets_its_names_and_keeps_other_dollars():
    given = {"Transaction": 'x{a="$namespace/$service",b=~"$workload-.*$",c="$1"}'}
    filled = query_for("Transaction", given, namespace="n", service="s", workload="w")
    assert filled == 'x{a="n/s",b=~"w-.*$",c="$1"}'
