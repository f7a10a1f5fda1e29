"""Files of CEL content, the choice of rules, and what is refused before anything runs."""

import pytest
from msgspec.structs import replace

from nodesmith.compliance import marks
from nodesmith.compliance.api.content import (
    CustomRule,
    KubernetesInput,
    Profile,
    Rule,
    RuleInput,
    RulePayload,
    TailoredProfile,
    Variable,
)
from nodesmith.compliance.cel.content import CelContent, read_cel_content
from nodesmith.compliance.cel.definitions import names_in
from nodesmith.compliance.cel.selection import select
from nodesmith.compliance.cel.targets import Target, target_of
from nodesmith.compliance.cel.validation import check_fields
from nodesmith.errors import InputError
from nodesmith.kube.snapshot import Snapshot
from tests.support.builders import build

FILE = """\
variables:
- {name: most, id: most, title: Most, value: "3"}
definitions:
- name: names
  inputs: [{name: pods, kubernetesInputSpec: {apiVersion: v1, resource: pods}}]
  expression: pods.items.map(p, p.metadata.name)
- {name: unused, expression: "1"}
rules:
- {name: short-names, title: Short, offenders: "names.filter(n, size(n) > int(most))"}
profiles:
- {name: all, id: all, title: All}
"""


def test_a_rule_comes_out_standing_alone():
    content = read_cel_content(FILE.encode(), "file")
    (rule,) = content.rules
    assert (rule.payload.id, rule.payload.scanner_type) == ("short_names", "CEL")
    assert [each.name for each in rule.payload.inputs] == ["pods"]
    assert rule.annotations[marks.RULE_VARIABLES] == "most"
    assert "pods.items" in rule.payload.expression
    assert "unused" not in rule.payload.expression
    assert content.profiles[0].rules == ("short-names",)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    saved = FILE.replace("\n", "\r\n").encode(encoding)
    assert read_cel_content(saved, "file") == read_cel_content(FILE.encode(), "file")
    assert read_cel_content("".encode(encoding), "file") == CelContent()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("title: All", "title: All, rules: [nope]", r"file:11: .*no rule named 'nope'"),
        ("rules:\n", "rules:\n- {name: short-names, title: Too}\n", r"file:10: .*used twice"),
        ("title: Short, ", "", r"file:9: .*title"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(old, new, message):
    with pytest.raises(InputError, match=message):
        read_cel_content(FILE.replace(old, new).encode(), "file")


def test_only_names_count_as_names():
    assert names_in(r"""a.b + 'c\'d' + r'\' + e.?f + '''g'h''' + i // j""") == {"a", "e", "i"}


def spec(api_version="v1", resource="pods", **fields):
    return KubernetesInput(api_version=api_version, resource=resource, **fields)


@pytest.mark.parametrize(
    "given", [spec("apps/v1"), spec("v1", group="apps"), spec("apps/v1", "Pods", group="apps")]
)
def test_a_group_may_be_given_in_either_field(given):
    assert target_of(given) == Target("apps/v1", "pods")


def reading(*specs, name="a"):
    return {"inputs": tuple(RuleInput(name=name, kubernetes_input_spec=each) for each in specs)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scanner_type": "OpenSCAP"}, "scannerType must be CEL"),
        ({"check_type": "Node"}, "checkType must be Platform"),
        (reading(spec(), name="my-pods"), r"inputs\[0\].name"),
        (reading(spec(), spec()), "used twice"),
        (reading(spec("apps/v1", group="batch")), "remove one"),
        (reading(spec("../v1")), "apiVersion must be"),
        (reading(spec(resource="pods/log")), "resource must be"),
        (reading(spec(resource_name="a/log")), "cannot be the name"),
    ],
)
def test_bad_fields_are_named(change, message):
    with pytest.raises(InputError, match=message):
        check_fields(replace(RulePayload(id="a", title="A", scanner_type="CEL"), **change))


def chosen(profile="mine", only="", custom_id="c", **tailoring):
    def made(kind, name, **fields):
        return build(kind, {"metadata": {"name": name, "namespace": "ns"}, **fields})

    words = {"title": "T", "description": "D"}
    payload = {"title": "T", "scannerType": "CEL", "expression": "most == b_most"}
    view = Snapshot(
        [
            *(made(Rule, name, id=name, **payload) for name in "ab"),
            made(CustomRule, "c", spec={"id": custom_id, **payload}),
            made(Variable, "b-most", id="most", title="T", type="number", value="3"),
            made(Profile, "base", id="base", rules=["a", "b"], **words),
            made(TailoredProfile, "mine", spec={"extends": "base", **words, **tailoring}),
        ]
    )
    return {rule.metadata.name: rule for rule in select(view, "ns", profile, only)}


def references(name, **fields):
    return [{"name": name, "rationale": "", **fields}]


CUSTOM = references("c", kind="CustomRule")


def test_a_tailored_profile_changes_rules_and_values():
    assert chosen("base")["a"].values == {"most": "3", "b_most": "3"}
    assert list(chosen("base", only="b")) == ["b"]
    rules = chosen(
        disableRules=references("a"),
        enableRules=CUSTOM,
        manualRules=references("c"),
        setValues=references("b-most", value="5"),
    )
    assert {name: rule.is_manual for name, rule in rules.items()} == {"b": False, "c": True}
    assert (rules["b"].values["most"], rules["b"].variables) == ("5", ("b-most",))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"profile": "nope"}, "no Profile 'nope'"),
        ({"enableRules": references("c")}, "no Rule 'c'"),
        ({"setValues": references("nope", value="")}, "no Variable 'nope'"),
        ({"only": "nope"}, "selects no rule 'nope'"),
        ({"enableRules": CUSTOM, "custom_id": "a"}, "both have the id 'a'"),
    ],
)
def test_a_profile_that_cannot_be_followed_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        chosen(**options)
