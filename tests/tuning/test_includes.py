import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodesmith.tuning.includes import include_closure
from nodesmith.tuning.stock_includes import STOCK_INCLUDES

DEFAULT = "-provider-${f:exec:cat:/var/lib/ocp-tuned/provider},openshift"


def profiles(includes):
    return {
        name: f"[main]\ninclude={include}" if include else "[main]"
        for name, include in includes.items()
    }


def reached(include, others, provider="aws"):
    """Which of `others` a profile with that include may read."""
    texts = profiles({"top": include} | dict.fromkeys(others.split(), ""))
    return " ".join(sorted(include_closure("top", texts, provider) - {"top"}))


@pytest.mark.parametrize(
    ("include", "others", "expected"),
    [
        ("a , -b;\n  c", "a b c d", "a b c"),
        ("../../a", "a b", "a"),
        ("p-${f:exec:cat:/var/lib/ocp-tuned/provider}", "p-aws p-gce", "p-aws"),
        ("p-${f:exec:cat:/var/lib/tuned/provider}", "p-aws p-gce", "p-aws"),
        ("${f:virt_check:a:b}", "a b c", "a b"),
        ("a${f:regex_search_ternary:${f:exec:uname:-r}:rt:,b:}", "a b rt", "a b"),
        (r"x${f:lscpu_check:ID\:\s*I:i:A:a}", "x xi xa xA xb", "x xa xi"),
        ("x${f:cpuinfo_check:I:i:else}", "x xi xelse xI", "xelse xi"),
        ("${f:virt_check:${f:virt_check:a:b}:c}", "a b c d", "a b c"),
        ("a-${f:exec:hostname}-z", "a-1-z a--z a-z b-1-z", "a--z a-1-z"),
        ("a${variable}", "a ab b", "a ab"),
        ("${f:exec:hostname}", "a b", "a b"),
        ("virtual-guest", "throughput-performance realtime", "throughput-performance"),
        ("virtual-${f:exec:x}", "throughput-performance realtime", "throughput-performance"),
        ("only-in-the-image", "realtime mine", "realtime"),
        ("-provider-aws", "realtime", ""),
    ],
)
def test_an_include_reaches_what_it_may_name(include, others, expected):
    assert reached(include, others) == expected


def test_stock_profiles_lead_back_to_custom_ones():
    others = dict.fromkeys(["provider-aws", "provider-gce", "throughput-performance", "oracle"], "")
    texts = profiles({"openshift": DEFAULT} | others)
    expected = {"openshift", "provider-aws", "throughput-performance"}
    assert include_closure("openshift-node", texts, "aws") == expected


@pytest.mark.parametrize(
    ("recommended", "includes", "reads_stock"),
    [
        ("realtime", {"realtime": ""}, False),
        ("realtime", {"realtime": "realtime"}, True),
        ("realtime", {"realtime": "a", "a": "realtime"}, True),
        ("a b", {"realtime": "", "a": "realtime", "b": "realtime"}, True),
        ("a", {"realtime": "", "a": "realtime${f:virt_check:,a:}"}, False),
    ],
)
def test_a_custom_profile_hides_the_stock_one_until_it_is_named_again(
    recommended, includes, reads_stock
):
    texts = profiles(includes | {"network-latency": ""})
    assert ("network-latency" in include_closure(recommended, texts, "")) == reads_stock


def test_unparsable_text_includes_nothing():
    assert include_closure("a", {"a": "[main]\ninclude=b\noops", "b": ""}, "") == {"a"}


def test_a_long_chain_needs_no_recursion():
    texts = profiles({f"p{number}": f"p{number + 1}" for number in range(3000)})
    assert include_closure("p0", texts, "") == set(texts)


@pytest.mark.parametrize(
    "include",
    [
        "${f:virt_check:a:b}" * 200,
        "${f:x}a" * 50_000,
        ",".join(f"${{x}}{number}" for number in range(20_000)),
    ],
    ids=["choices", "wildcards", "patterns"],
)
def test_text_too_costly_to_analyse_reaches_everything(include):
    assert reached(include, "y z") == "y z"


def test_deep_nesting_and_near_misses_do_not_stall():
    assert reached("${" * 200_000, "y") == ""
    assert reached("${x}a" * 60 + "b", "a" * 255) == ""


@given(st.lists(st.sampled_from(["${", "f", ":", "}", "\\", ",", "-", "virt_check", "a", "\0"])))
def test_any_text_gives_an_answer(pieces):
    assert reached("".join(pieces), "a") in ("", "a")


def test_the_stock_table_is_closed():
    assert {name for names in STOCK_INCLUDES.values() for name in names} <= set(STOCK_INCLUDES)
