"""A rule's verdict, through the real worker process."""

import json

import pytest

from nodesmith.compliance.api.content import KubernetesInput, RuleInput, RulePayload
from nodesmith.compliance.cel.engine import Engine, Source
from nodesmith.compliance.cel.inputs import Fetched
from nodesmith.compliance.cel.judge import judge
from nodesmith.compliance.cel.selection import Selected
from nodesmith.kube.meta import ObjectMeta

PODS = KubernetesInput(api_version="v1", resource="pods")


@pytest.fixture
async def verdict(tmp_path):
    path = tmp_path / "pods"
    path.write_text("".join(json.dumps({"name": f"p{n:03}"}) + "\n" for n in range(250)))

    async def run(expression, *, offenders="", gap="", seconds=30):
        async def fetch(target):
            return Fetched(Source(str(path)), gap)

        payload = RulePayload(
            id="a_rule",
            title="A rule",
            scanner_type="CEL",
            expression=expression,
            inputs=(RuleInput(name="pods", kubernetes_input_spec=PODS),),
            failure_reason="Not so.",
        )
        check = await judge(Selected(ObjectMeta(), payload, offenders), fetch, engine, seconds)
        return check.status, "\n".join(check.warnings)

    async with Engine() as engine:
        yield run


async def test_verdicts(verdict):
    assert await verdict("size(pods.items) == 250") == ("PASS", "")
    assert await verdict("size(pods.items) == 0") == ("FAIL", "Not so.")
    for expression, status, words in [
        ("pods.items[0].spec.hostPID", "FAIL", "no such key: spec"),
        ("pods.items[0].name", "ERROR", "it gave string, but must give bool"),
        ("pods.items", "ERROR", "it gave list, but must give bool"),
        ("size(pods.items)", "ERROR", "it gives int, but must give bool"),
        ("pods.items[0].name > 1", "ERROR", "does not apply"),
        ("pods.", "ERROR", "line 1:6"),
    ]:
        found, warnings = await verdict(expression)
        assert found == status
        assert words in warnings


async def test_a_rule_cannot_pass_on_part_of_an_input(verdict):
    assert await verdict("true", gap="Not node-2.") == ("ERROR", "Not node-2.")
    assert await verdict("false", gap="Not node-2.") == ("FAIL", "Not node-2.\nNot so.")


async def test_offenders_stop_at_100_and_never_change_the_verdict(verdict):
    _, warnings = await verdict("false", offenders="pods.items.map(p, p.name)")
    assert warnings.splitlines()[1:] == [
        "Offenders (250, of which the first 100):",
        *(f"p{n:03}" for n in range(100)),
    ]
    status, warnings = await verdict("false", offenders="pods.items")
    assert status == "FAIL"
    assert "could not be listed: it must give a list of strings" in warnings


@pytest.mark.parametrize(
    ("expression", "seconds", "cause"),
    [
        ("pods.items.all(p, " * 5 + "true" + ")" * 5, 0.3, "stopped after 0.3 s"),
        ("cel.bind(s, 'x', " + "cel.bind(s, s+s+s+s+s+s, " * 11 + "s == ''" + ")" * 12, 30, "MiB"),
        ("(" * 5000 + "true" + ")" * 5000, 30, "recursion"),
        ("true || " * 50_000 + "true", 30, "limit"),
    ],
    ids=["time", "memory", "depth", "length"],
)
async def test_a_runaway_rule_hurts_only_itself(verdict, expression, seconds, cause):
    status, warnings = await verdict(expression, seconds=seconds)
    assert status == "ERROR"
    assert cause in warnings
    assert await verdict("size(pods.items) == 250") == ("PASS", "")
