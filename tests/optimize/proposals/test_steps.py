import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodesmith.optimize.policies.rules import Bounds, ResourceRules
from nodesmith.optimize.proposals.steps import Need, Pair, next_step, round_up


@pytest.mark.parametrize(
    ("rate", "current", "wanted", "expected"),
    [
        ("high", 2000, 230, 300),
        ("high", 2000, 300, 300),
        ("high", 2000, 0, 100),
        ("high", 250, 901, 1000),
        ("medium", 2000, 230, 1500),
        ("medium", 200, 1000, 400),
        ("medium", 350, 230, 300),
        ("low", 2000, 230, 1900),
        ("low", 250, 1000, 350),
        ("low", 330, 230, 300),
    ],
)
def test_a_step_goes_by_whole_increments_at_the_rate(rate, current, wanted, expected):
    rules = ResourceRules(100, rate)
    assert next_step(Pair(current), Need(Pair(wanted, wanted)), rules) == Pair(expected)


@pytest.mark.parametrize(
    ("current", "wanted", "expected"),
    [(2000, 100, 500), (2000, 9000, 4000), (300, 100, 300), (200, 400, 400), (5000, 9000, 5000)],
)
def test_a_step_stops_at_a_bound_and_never_goes_further_outside(current, wanted, expected):
    rules = ResourceRules(100, limit=Bounds(500, 4000))
    need = Need(Pair(wanted, wanted))
    assert next_step(Pair(current, current), need, rules) == Pair(expected, expected)


def test_a_request_waits_below_a_limit_that_is_at_its_bound():
    rules = ResourceRules(100, limit=Bounds(1, 1000))
    assert next_step(Pair(100, 500), Need(Pair(5000, 5000)), rules) == Pair(900, 1000)


amounts = st.integers(1, 5000)
ordered = st.tuples(amounts, amounts).map(sorted)
pairs = st.one_of(
    ordered.map(lambda two: Pair(*two)),
    amounts.map(Pair),
    amounts.map(lambda both: Pair(both, both)),
    st.just(Pair()),
)
wants = ordered.map(lambda two: Pair(*two))
needs = st.builds(Need, st.none() | wants, st.just(Pair()) | wants)
all_rules = st.builds(
    ResourceRules,
    st.sampled_from([50, 100, 128, 1000]),
    st.sampled_from(["low", "medium", "high"]),
    amounts.map(Bounds),
    ordered.map(lambda two: Bounds(*two)),
)


@settings(max_examples=500)
@given(pairs, needs, all_rules)
def test_any_step_keeps_the_class_and_the_bounds(current, need, rules):
    step = next_step(current, need, rules)
    assert [bool(each) for each in step] == [bool(each) for each in current]
    assert (step.request == step.limit) == (current.request == current.limit)
    assert not step.limit or step.request <= step.limit
    for bounds, was, now in zip((rules.request, rules.limit), current, step, strict=True):
        assert min(was, bounds.low) <= now <= max(was, bounds.high)
        assert need.usual or now >= was


@settings(max_examples=300)
@given(pairs, needs, all_rules)
def test_steps_come_to_rest_without_turning_back(current, need, rules):
    path = [current]
    while (step := next_step(path[-1], need, rules)) != path[-1]:
        path.append(step)
        assert len(path) < 250
    for values in map(list, zip(*path, strict=True)):
        assert values in (sorted(values), sorted(values, reverse=True))


@given(amounts, amounts, all_rules)
def test_every_rate_ends_on_the_rounded_target(current, wanted, rules):
    rules, pair = ResourceRules(rules.increment, rules.rate), Pair(current)
    for _ in range(100):
        pair = next_step(pair, Need(Pair(wanted, wanted)), rules)
    assert pair == Pair(round_up(wanted, rules.increment))
