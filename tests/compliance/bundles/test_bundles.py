import subprocess
import sys
from dataclasses import replace

import pytest

from nodesmith.compliance import marks
from nodesmith.compliance.api import Profile, ProfileBundle, Rule, Variable
from nodesmith.compliance.bundles.facts import RuleFacts
from nodesmith.compliance.bundles.parser import parse
from nodesmith.compliance.bundles.progress import ParserPod
from nodesmith.compliance.cel.builtin import built_in_content
from nodesmith.compliance.controllers import bundle as controller
from nodesmith.errors import InputError
from nodesmith.runtime import conditions
from nodesmith.runtime.settings import Duration
from tests.support import scap
from tests.support.waiting import eventually, until_equal

FIX = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '%s'}\ndata: {t: '{{.var_timeout}}'}"
CEL = """
rules:
- name: no-pods
  id: no_pods
  title: No pods
  checkType: Platform
  expression: %s
  controls: {CIS: ["5.1"]}
  inputs: [{name: pods, kubernetesInputSpec: {apiVersion: v1, resource: pods}}]
profiles: [{name: empty, id: empty, title: Empty, rules: [no-pods]}]
"""


def first_version(folder):
    return scap.write_stream(
        folder,
        scap.rule(
            "idle_Timeout",
            scap.text_file("/etc/a", "(.*)", variable="var_timeout"),
            description=f"At most {scap.sub('var_timeout')} seconds.",
            warnings=["Sessions end."],
            nist=["AC-1", "AC-2"],
            fix=FIX % "a",
        ),
        scap.rule("api", scap.yaml_file("/a", ".a"), warnings=[scap.endpoint("/version")]),
        scap.rule("by_hand", instructions="Ask.", fix=FIX % "a/refused/name"),
        values=[
            scap.value("var_timeout", "300", kind="number", short="60"),
            scap.value("function", "f", hidden=True),
        ],
        profiles=[
            scap.profile("node", "idle_Timeout", "by_hand", values={"var_timeout": "1"}),
            scap.profile("cluster", "api", platforms=[scap.CLUSTER_PLATFORM], status="deprecated"),
        ],
        platform=scap.NODE_PLATFORM,
    )


async def test_a_bundle_is_parsed_updated_and_pruned(rig, tmp_path):
    stream = first_version(tmp_path / "1")
    async with rig.operator():
        bundle = await rig.add_bundle("os", stream)
        assert conditions.is_true(bundle.status.conditions, "Ready")
        assert not conditions.problems(bundle.status.conditions)
        await until_equal(lambda: rig.client.find(ParserPod, *rig.key("os-pp")), None)

        rules, profiles = await rig.members(Rule, "os"), await rig.members(Profile, "os")
        assert {name: rule.check_type for name, rule in rules.items()} == {
            "os-idle-timeout": "Node",
            "os-api": "Platform",
            "os-by-hand": "",
        }
        rule = rules["os-idle-timeout"]
        assert (rule.description, rule.warning) == ("At most 300 seconds.", "Sessions end.")
        assert rule.available_fixes[0].fix_object["data"] == {"t": "300"}
        assert rules["os-by-hand"].available_fixes is None
        assert rule.metadata.owner_references[0].uid == bundle.metadata.uid
        assert rule.metadata.annotations.items() >= {
            (marks.RULE, "idle-timeout"),
            (marks.RULE_PROFILES, "os-node"),
            (marks.RULE_VARIABLES, "var-timeout"),
            (f"{marks.CONTROL_PREFIX}NIST-800-53", "AC-1;AC-2"),
        }
        assert not (await rig.get(RuleFacts, rule.name)).metadata.annotations
        assert profiles["os-node"].rules == ("os-idle-timeout", "os-by-hand")
        assert profiles["os-node"].metadata.annotations[marks.PRODUCT_TYPE] == "Node"
        assert profiles["os-cluster"].metadata.annotations == {
            marks.PRODUCT: "nodesmith_test_cluster_1",
            marks.PRODUCT_TYPE: "Platform",
            marks.SCANNER_TYPE: "OpenSCAP",
            marks.PROFILE_STATUS: "deprecated",
        }
        [variable] = (await rig.members(Variable, "os")).values()
        assert (variable.name, variable.type, variable.value) == ("os-var-timeout", "number", "300")

        await parse(rig.client, bundle, stream, None)
        assert await rig.members(Rule, "os") == rules

        mine = {"metadata": {"annotations": {"team": "a"}, "labels": {"tier": "1"}}}
        await rig.client.patch(Rule, rule.key, mine)
        await rig.edit(ProfileBundle, "os", contentImage="content:2", celContentFile="cel.yaml")
        (tmp_path / "cel.yaml").write_text(CEL % "size(pods.items) == 0")
        second = scap.write_stream(tmp_path / "2", scap.rule("idle_Timeout", title="New"))
        await rig.run_parser("os", second, tmp_path / "cel.yaml")
        await rig.reaches(ProfileBundle, "os", "VALID")

    assert set(await rig.members(Profile, "os")) == {"os-default", "os-empty"}
    assert not await rig.members(Variable, "os")
    rules = await rig.members(Rule, "os")
    assert set(rules) == {"os-idle-timeout", "os-no-pods"}
    assert rules["os-no-pods"].scanner_type == "CEL"
    rule = rules["os-idle-timeout"]
    assert (rule.title, rule.available_fixes, rule.metadata.labels["tier"]) == ("New", None, "1")
    notes = {"team", marks.RULE, marks.RULE_PROFILES, marks.LAST_CHECK_TYPE}
    assert set(rule.metadata.annotations) == notes


async def test_bad_content_keeps_the_last_good_objects_until_it_is_mended(rig, tmp_path):
    stream = first_version(tmp_path)
    (tmp_path / "cut.xml").write_bytes(stream.read_bytes()[:-500])
    async with rig.operator():
        await rig.add_bundle("os", stream)
        before = await rig.members(Rule, "os")
        await rig.edit(ProfileBundle, "os", contentFile="cut.xml")
        await rig.run_parser("os", tmp_path / "cut.xml")
        bundle = await rig.reaches(ProfileBundle, "os", "INVALID")
        assert bundle.status.error_message.startswith("cut.xml is not well-formed XML")
        assert await rig.members(Rule, "os") == before
        await rig.warned("Invalid")

        await rig.client.delete(ParserPod, rig.key("os-pp"))
        await rig.run_parser("os", stream)
        assert not (await rig.reaches(ProfileBundle, "os", "VALID")).status.error_message

        await rig.edit(ProfileBundle, "os", contentFile="../etc/shadow")
        await rig.reaches(ProfileBundle, "os", "INVALID", "not the name of a content file")
        await rig.edit(ProfileBundle, "os", contentFile="")
        await rig.reaches(ProfileBundle, "os", "INVALID", "set spec.contentFile")


async def test_content_that_cannot_be_stored_whole_writes_nothing(rig, tmp_path):
    one, other = [await rig.create(ProfileBundle, name) for name in ("a", "a-b")]
    await parse(rig.client, other, scap.write_stream(tmp_path, scap.rule("c")), None)
    fine = scap.write_stream(tmp_path, scap.rule("fine"), name="fine.xml")
    (tmp_path / "typo.yaml").write_text(CEL % "size(pod.items) == 0")
    (tmp_path / "blank.yaml").write_text("# nothing\n")
    for rules, cel, problem in (
        (["b_c"], None, "the Rule a-b-c exists, and is not this bundle's"),
        (["x_y", "x-y"], None, "would both be the Rule a-x-y"),
        ([], "typo.yaml", "rule no_pods: .*pod"),
        ([], "blank.yaml", "blank.yaml has no profile"),
        ([], "absent.yaml", "absent.yaml cannot be read"),
    ):
        stream = scap.write_stream(tmp_path, *map(scap.rule, rules)) if rules else fine
        with pytest.raises(InputError, match=problem):
            await parse(rig.client, one, stream, cel and tmp_path / cel)
    assert not [w for w in rig.writes() if w.name in ("a-default", "a-fine", "a-x-y")]


async def test_a_pod_that_is_refused_or_never_ends_gives_the_cause(rig, tmp_path):
    stream = first_version(tmp_path)
    async with rig.operator(phase_timeout=Duration(seconds=1)):
        await rig.create(ProfileBundle, "refused", contentImage=" spaced", contentFile=stream.name)
        await rig.reaches(ProfileBundle, "refused", "INVALID", "cannot create the parser's pod")
        await rig.create(ProfileBundle, "slow", contentFile=stream.name)
        await rig.reaches(ProfileBundle, "slow", "INVALID", "not parsed within phaseTimeout")
        await rig.run_parser("slow", stream)
        await rig.reaches(ProfileBundle, "slow", "VALID")


async def test_the_built_in_bundle_is_made_repaired_and_upgraded(rig, monkeypatch):
    content = built_in_content()
    async with rig.operator():
        await rig.reaches(ProfileBundle, "kubernetes", "VALID")
        rules = await rig.members(Rule, "kubernetes")
        assert len(rules) == len(content.rules)
        profile = await rig.get(Profile, "kubernetes-baseline")
        assert profile.metadata.annotations[marks.SCANNER_TYPE] == "CEL"
        rule = rules[profile.rules[0]]
        await rig.client.patch(Rule, rule.key, {"expression": "true"})

        async def is_restored():
            return (await rig.get(Rule, rule.name)).expression == rule.expression

        await eventually(is_restored)

    older = replace(content, rules=content.rules[:1], profiles=())
    monkeypatch.setattr(controller, "built_in_content", lambda: older)
    async with rig.operator():

        async def is_pruned():
            return len(await rig.members(Rule, "kubernetes")) == 1

        await eventually(is_pruned)
    assert not [w for w in rig.writes() if w.resource == "pods"]


async def test_a_restart_writes_nothing_and_an_upgrade_parses_again(rig, tmp_path):
    stream = first_version(tmp_path)
    async with rig.operator():
        await rig.add_bundle("os", stream)
        await rig.reaches(ProfileBundle, "kubernetes", "VALID")
        await until_equal(lambda: rig.client.find(ParserPod, *rig.key("os-pp")), None)
    before = len(rig.writes())
    async with rig.operator():
        await rig.create(ProfileBundle, "last")
        await rig.reaches(ProfileBundle, "last", "INVALID")
    written = {w.name for w in rig.writes()[before:] if w.resource != "events"}
    assert written == {"last"}

    async with rig.operator(image="own:2"):
        await rig.reaches(ProfileBundle, "os", "PENDING")
        await rig.run_parser("os", stream)
        await rig.reaches(ProfileBundle, "os", "VALID")


def test_the_controllers_load_no_xml_parser():
    code = (
        "import sys, nodesmith.compliance.controllers.bundle,"
        " nodesmith.compliance.controllers.tailored_profile; print('lxml' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
