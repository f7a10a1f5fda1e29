import functools

import pytest

from nodesmith.kube.snapshot import Snapshot
from nodesmith.tuning.api import DEFAULT_NAMESPACE
from nodesmith.tuning.revision import revision_of
from nodesmith.tuning.settings import TuningSettings
from nodesmith.tuning.validation import validity
from tests.support.builders import rule, tuned


def judge(*tuneds):
    revision = revision_of(Snapshot(tuneds), TuningSettings())
    return {each.name: validity(each, revision, DEFAULT_NAMESPACE) for each in tuneds}


def nested(test):
    return tuned("t", rule("p", match=[{"label": "a", "match": [test]}]))


DEEP = functools.reduce(lambda inner, _: {"match": [inner]}, range(60), {})


@pytest.mark.parametrize(
    ("subject", "cause"),
    [
        (tuned("t", profiles={"..": "[main]"}), "spec.profile[0].name '..' is not"),
        (tuned("t", profiles={"a/b": "[main]"}), "spec.profile[0].name 'a/b' is not"),
        (tuned("t", profiles={"p": "[main]\noops"}), "spec.profile[0].data of profile 'p', line 2"),
        (tuned("t", rule(" ")), "spec.recommend[0].profile ' ' is not"),
        (nested({"value": True}), "spec.recommend[0].match[0].match[0].value must be a string"),
        (nested({"match": "x"}), "match[0].match[0].match must be a list"),
        (nested({"match": ["x"]}), "match[0].match[0].match[0] must be an object"),
        (nested(DEEP), "more than 32 levels deep"),
        (nested({"label": "b", "type": "pod"}), "Deprecated pod label matching detected."),
        (tuned("t", namespace="default"), f"only Tuneds in {DEFAULT_NAMESPACE} count"),
    ],
)
def test_an_invalid_tuned_is_told_the_field_and_the_cause(subject, cause):
    verdict = judge(subject)["t"]
    assert (verdict.status, verdict.reason) == ("False", "InvalidConfiguration")
    assert cause in verdict.message


def test_a_clash_blames_only_the_tuneds_that_clash():
    verdicts = judge(
        tuned("a", profiles={"clash": "[a]"}),
        tuned("b", profiles={"clash": "[b]", "twin": "[same]"}),
        tuned("c", profiles={"twin": "[same]"}),
    )
    expected = 'Duplicate TuneD profile "clash" with conflicting content detected.'
    assert [verdict.message for verdict in verdicts.values()] == [expected, expected, ""]
    assert (verdicts["c"].status, verdicts["c"].reason) == ("True", "AsExpected")


def test_management_state_on_another_tuned_is_pointed_out():
    verdict = judge(tuned("t", managementState="Removed"))["t"]
    assert verdict.status == "True"
    assert "set it on Tuned default" in verdict.message
