from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from nodesmith.runtime.conditions import MAX_MESSAGE, condition, merge, name_some, problems

THEN, NOW = datetime(2020, 1, 1, tzinfo=UTC), datetime(2021, 1, 1, tzinfo=UTC)
BEFORE = merge([], [condition("Theirs", True), condition("Ready", True)], (), THEN)


def summary(conditions):
    return [(found.type, found.status, found.last_transition_time) for found in conditions]


@pytest.mark.parametrize(
    ("wanted", "ours"),
    [
        ([condition("Ready", True, "Other", "new text")], [("Ready", "True", THEN)]),
        ([condition("Ready", False)], [("Ready", "False", NOW)]),
        ([condition("New", None)], [("New", "Unknown", NOW)]),
        ([], []),
    ],
)
def test_time_moves_with_status_and_only_our_conditions_go(wanted, ours):
    assert summary(merge(BEFORE, wanted, ["Ready"], NOW)) == [("Theirs", "True", THEN), *ours]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"type": "Theirs"}, "appears twice"),
        ({"reason": "not camel", "message": "why"}, "reason that is not CamelCase"),
        ({"status": "true"}, "not True, False or Unknown"),
        ({"last_transition_time": None}, "no transition time"),
        ({"reason": "Broken"}, "does not explain"),
    ],
)
def test_the_checker_names_each_breach(change, complaint):
    assert problems(BEFORE) == []
    assert complaint in problems([BEFORE[0], replace(BEFORE[1], **change)])[0]


def test_messages_do_not_grow_with_the_cluster():
    assert name_some(["b", "a"]) == "a, b"
    assert name_some([f"n{number:04}" for number in range(5000)]).endswith("n0099 and 4900 more")
    assert len(name_some([f"{number:0250}" for number in range(5000)])) < MAX_MESSAGE
    assert len(condition("Ready", False, "Long", "x" * 10**6).message) == MAX_MESSAGE
