import pytest

from nodesmith.devices.validation import validity
from nodesmith.kube.snapshot import Snapshot
from tests.support.devices import HOME, attributes, config, expression, policy

FULL = attributes("full", {f"k{number:02}": "v" for number in range(17)}, {"set": "full"})
MORE = attributes("more", {"z": "v"})


def term(kind, *test):
    return policy("p", terms=[{}, {kind: [expression(*test)]}])


def filtered(**fields):
    return policy("p", config({}, fields))


@pytest.mark.parametrize(
    ("subject", "reason", "said"),
    [
        (policy("p", config({"pfNames": ["eth0.1"]}, labels={"set": "full"})), "AsExpected", ""),
        (FULL, "AsExpected", ""),
        (policy("p", namespace="other"), "WrongNamespace", "only in the namespace home"),
        (attributes("a", {}, namespace="other"), "WrongNamespace", "DeviceAttributes counts"),
        (term("matchExpressions", "a", "In"), "InvalidSelector", "Terms[1] is skipped"),
        (term("matchExpressions", "a", "Gt", "x"), "InvalidSelector", "whole number"),
        (term("matchFields", "spec.x", "In", "a"), "InvalidSelector", "only metadata.name"),
        (term("matchFields", "metadata.name", "In", "a", "b"), "InvalidSelector", "one value"),
        (policy("p", config(labels={"a b": "c"})), "InvalidSelector", "not a label key"),
        (policy("p", {}, config(labels={"set": "x"})), "NoAttributes", "spec.configs[1].device"),
        (policy("p", config(labels={})), "TooManyAttributes", ".io/z"),
        (filtered(vendors=["0x8086"]), "InvalidFilter", "resourceFilters[1].vendors"),
        (filtered(devices=["154C"]), "InvalidFilter", "lower-case"),
        (filtered(pciAddresses=["3b:00.0"]), "InvalidFilter", "'3b:00.0'"),
        (filtered(pfNames=["eth0#0-3"]), "InvalidFilter", "no pattern or range"),
        (attributes("a", {"vfID": {"int": 1}}), "InvalidAttribute", "sets this one itself"),
        (attributes("a", {"a-b": "x"}), "InvalidAttribute", "spec.attributes['a-b']"),
        (attributes("a", {"a": {"ints": [1]}}), "InvalidAttribute", "a list"),
    ],
)
def test_the_field_and_the_cure_are_named(subject, reason, said):
    valid = validity(subject, Snapshot([FULL, MORE]), HOME)
    assert (valid.status, valid.reason) == ("False" if said else "True", reason)
    assert said in valid.message


def test_every_problem_is_named_within_a_limit():
    few, many = (attributes("a", {f"{n}{'-' * 500}": "" for n in range(c)}) for c in (3, 5000))
    assert validity(few, Snapshot(), HOME).message.count("is left out") == 3
    assert len(validity(many, Snapshot(), HOME).message) == 4096
