import json
from urllib.parse import urlencode

import msgspec
import pytest

from nodesmith.errors import InputError
from nodesmith.kube.selectors import LabelSelector, Requirement, parse_selector

LABELS = {
    "bare": {},
    "blank": {"a": ""},
    "one": {"a": "1", "x.io/b": "in"},
    "ten": {"a": "10", "in": "x"},
    "word": {"a": "x", "x.io/b": "y"},
}
VALID = [
    "", " ", "a", "!a", "! a", "a=", "a=1", "a == 1", "a!=1", "a!=", "a=1,a=10", "a=,x.io/b",
    "a in (1,10)", "a in(x)", "a notin ( 1 , x )", "a in ()", "a in (1,)", "a in (,1)",
    "a notin (,)", "a>1", "a<10", "a>01", "in", "in in (x)", "x.io/b=in", " a , !in ",
]  # fmt: skip
INVALID = [
    ",", "a,", ",a", "a b", "a=1=2", "a===1", "!a=1", "!", "=1", "a in 1", "a in (1", "a IN (1)",
    "a in (1 2)", "a in (1))", "a>x", "a>", "a>-1", "a>=1", "a=-x", "-a", "A.io/b", "/a", "a/b/c",
    "a=é", "a=1&limit=1", "a=" + "x" * 64, "a" * 64, "a>" + "9" * 19,
]  # fmt: skip


def select(cluster, namespace, query):
    url = f"/api/v1/namespaces/{namespace}/configmaps?{urlencode({'labelSelector': query})}"
    output = cluster.kubectl("get", "--raw", url, check=False)
    if "BadRequest" in output:
        return None
    return {item["metadata"]["name"] for item in json.loads(output)["items"]} & set(LABELS)


def test_the_api_server_selects_the_same_objects(cluster, namespace):
    objects = [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels}}
        for name, labels in LABELS.items()
    ]
    cluster.kubectl("create", "-n", namespace, "-f-", stdin="".join(map(json.dumps, objects)))
    for text in VALID:
        selector = parse_selector(text)
        ours = {name for name, labels in LABELS.items() if selector.matches(labels)}
        for query in {text, str(selector)}:
            assert select(cluster, namespace, query) == ours, query


def test_what_the_api_server_refuses_is_refused(cluster):
    for text in INVALID:
        assert select(cluster, "default", text) is None, text
        with pytest.raises(InputError):
            parse_selector(text)


def test_an_empty_selector_matches_everything():
    assert LabelSelector().is_empty
    assert LabelSelector().matches({"a": "b"})
    assert str(LabelSelector()) == ""
    assert not parse_selector("!a").is_empty


def test_the_query_holds_labels_and_expressions():
    selector = LabelSelector(
        match_labels={"b": "2", "a": ""},
        match_expressions=(
            Requirement(key="c", operator="NotIn", values=("y", "x")),
            Requirement(key="d", operator="DoesNotExist"),
        ),
    )
    assert str(selector) == "a=,b=2,c notin (x,y),!d"


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ({}, "not a label key"),
        ({"key": "a", "operator": "in", "values": ["x"]}, "unknown operator 'in'"),
        ({"key": "a", "operator": "Gt", "values": ["1"]}, "unknown operator 'Gt'"),
        ({"key": "a", "operator": "In"}, "needs values"),
        ({"key": "a", "operator": "Exists", "values": ["x"]}, "takes no values"),
        ({"key": "!a", "operator": "Exists"}, "not a label key"),
        ({"key": "a", "operator": "In", "values": ["x),b in (y"]}, "not a label value"),
    ],
)
def test_an_invalid_selector_decodes_but_cannot_be_used(expression, cause):
    fields = {"matchLabels": {"other": "x"}, "matchExpressions": [expression]}
    selector = msgspec.convert(fields, LabelSelector)
    with pytest.raises(InputError, match=cause):
        selector.matches({})
    with pytest.raises(InputError, match=cause):
        str(selector)


@pytest.mark.parametrize("labels", [{"a": "x,b"}, {"a,b": "x"}, {"a!": "x"}, {"a": "x\n"}])
def test_text_cannot_add_terms_to_a_query(labels):
    with pytest.raises(InputError):
        str(LabelSelector(match_labels=labels))
