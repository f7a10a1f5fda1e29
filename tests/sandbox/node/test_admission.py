import msgspec
import pytest

from nodesmith.kube.core import Node
from nodesmith.kube.meta import ObjectMeta
from nodesmith.sandbox.node.admission import belongs_on
from nodesmith.sandbox.node.api import PodSpec

NODE = Node(metadata=ObjectMeta(name="n", labels={"rack": "7"}))


def rack(operator, *values):
    return {"matchExpressions": [{"key": "rack", "operator": operator, "values": values}]}


def name(operator, value):
    return {"matchFields": [{"key": "metadata.name", "operator": operator, "values": [value]}]}


@pytest.mark.parametrize(
    ("selector", "terms", "belongs"),
    [
        ({}, [], True),
        ({"rack": "7"}, [name("In", "n")], True),
        ({"rack": "8"}, [name("In", "n")], False),
        ({}, [name("NotIn", "n")], False),
        ({}, [name("In", "other"), rack("Exists")], True),
        ({}, [name("In", "other") | rack("Exists")], False),
        ({}, [rack("Gt", "6")], True),
        ({}, [rack("Lt", "7")], False),
        ({}, [rack("Gt", "six")], False),
        ({}, [{}], False),
    ],
)
def test_a_pod_needs_its_selector_and_one_whole_term(selector, terms, belongs):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    spec = {"nodeSelector": selector, "affinity": {"nodeAffinity": required}}
    assert belongs_on(msgspec.convert(spec, PodSpec), NODE) == belongs
