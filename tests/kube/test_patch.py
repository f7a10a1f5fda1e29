import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodesmith.kube.patch import contains, merge_patch

VALUES = st.recursive(
    st.sampled_from(["", "x", 0, 2]) | st.lists(st.sampled_from("xy"), max_size=2),
    lambda inner: st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)
OBJECTS = st.dictionaries(st.sampled_from("abc"), VALUES)


def patched(target, patch):
    if not isinstance(patch, dict):
        return patch
    base = target if isinstance(target, dict) else {}
    merged = base | {name: patched(base.get(name), value) for name, value in patch.items()}
    return {name: value for name, value in merged.items() if value is not None}


@given(OBJECTS, OBJECTS)
def test_a_merge_patch_turns_old_into_new_and_is_empty_only_if_they_are_equal(old, new):
    patch = merge_patch(old, new)
    assert patched(old, patch) == new
    assert (patch == {}) == (old == new)


def test_a_merge_patch_mentions_only_what_differs():
    old, new = {"a": {"b": 1, "c": 2}, "d": [1]}, {"a": {"b": 1}, "d": [1]}
    assert merge_patch(old, new) == {"a": {"c": None}}


@pytest.mark.parametrize(
    ("live", "wanted", "expected"),
    [
        ({"a": 1, "defaulted": 2}, {"a": 1}, True),
        ({"a": [{"b": 1, "defaulted": 2}]}, {"a": [{"b": 1}]}, True),
        ({}, {"a": "", "b": False, "c": []}, True),
        ({}, {"a": "x"}, False),
        ({"a": [1, 2]}, {"a": [1]}, False),
        ({"a": [2, 1]}, {"a": [1, 2]}, False),
        ({"a": True}, {"a": False}, False),
        ({"a": "text"}, {"a": {"b": 1}}, False),
    ],
)
def test_contains_allows_for_defaults_and_nothing_else(live, wanted, expected):
    assert contains(live, wanted) is expected
