import itertools

from hypothesis import given
from hypothesis import strategies as st

from nodesmith.compliance.scanner.doubts import Doubts
from nodesmith.compliance.scanner.report import Criteria, Criterion, Evaluation, Extension, Probe
from nodesmith.compliance.scanner.sight import Blind, Sight

BLIND = Blind("error", "it did not run")
SIGHT = Sight("", probes={"sysctl": BLIND})
PROBES = {"blind": [Probe("sysctl", "does not exist")], "seen": [Probe("file", "complete")]}
YES, NO, UNSEEN = Criterion("seen", "true"), Criterion("seen", "false"), Criterion("blind", "true")

leaves = st.builds(
    Criterion, st.sampled_from(["blind", "seen"]), st.sampled_from(["true", "false"]), st.booleans()
)


def criteria_of(parts):
    operators = st.sampled_from(["AND", "OR", "ONE", "XOR"])
    some = st.lists(parts, min_size=1, max_size=3).map(tuple)
    return st.builds(Criteria, operators, some, st.booleans())


def doubts(criteria, references=None, **others):
    definitions = {key: [each] for key, each in {"rule": criteria, **others}.items()}
    return Doubts(Evaluation(definitions, references or {}, PROBES), SIGHT.doubt).about("rule")


def possible(node):
    """Every result that it could have, whatever the blind probes would find."""
    if isinstance(node, Criterion):
        values = {True, False} if node.test == "blind" else {node.result == "true"}
    else:
        decide = {
            "AND": all,
            "OR": any,
            "ONE": lambda row: sum(row) == 1,
            "XOR": lambda row: sum(row) % 2 == 1,
        }[node.operator]
        values = {decide(row) for row in itertools.product(*map(possible, node.parts))}
    return {value != node.negate for value in values}


@given(criteria_of(st.recursive(leaves, criteria_of, max_leaves=8)))
def test_a_result_is_doubted_exactly_if_a_blind_probe_could_change_it(criteria):
    assert doubts(criteria) == ({BLIND} if len(possible(criteria)) > 1 else set())


def test_doubt_passes_through_other_definitions():
    removed = Criteria("AND", (UNSEEN,))
    assert doubts(Criteria("OR", (Extension("removed"), NO)), removed=removed) == {BLIND}
    assert doubts(Criteria("OR", (Extension("removed"), YES)), removed=removed) == set()


def test_doubt_passes_through_variables_and_sets_and_cycles_end():
    references = {"test": ["object"], "object": ["variable"], "variable": ["object", "blind"]}
    criteria = Criteria("AND", (Criterion("test", "true"), Extension("rule")))
    assert doubts(criteria, references) == {BLIND}


def test_a_test_that_does_not_apply_decides_nothing():
    assert doubts(Criteria("AND", (Criterion("seen", "not applicable"), UNSEEN))) == {BLIND}
