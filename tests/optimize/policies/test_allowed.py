import pytest

from nodesmith.kube.snapshot import Snapshot
from nodesmith.optimize.api.action import Action
from nodesmith.optimize.kinds import Node, Pod
from nodesmith.optimize.policies import allowed_mode
from nodesmith.optimize.proposals.resizes import recommend_for
from nodesmith.optimize.settings import ConsolidationSettings, OptimizeSettings
from nodesmith.optimize.workloads import target_of
from nodesmith.runtime.pause import HANDS_OFF_LABEL
from tests.support.policies import (
    NOW,
    autoscaler,
    container,
    horizontal,
    make,
    steady,
    vertical,
    workload,
)

SETTINGS = OptimizeSettings(consolidation=ConsolidationSettings(mode="Manual"))
MOVE = {"type": "Move", "moves": [{"namespace": "shop", "pod": "p", "to": "n"}]}
OWNER = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "db", "controller": True}
REMOVE = {"type": "RemoveNode", "target": {"apiVersion": "v1", "kind": "Node", "name": "n"}}
ON_N = make(Pod, "p", {"nodeName": "n"})


def hands_off(name):
    return make(Node, name, {}, "", labels={HANDS_OFF_LABEL: "true"})


def resize(name="app", **sizes):
    # What it says of the present size is not to be believed.
    after = container(**sizes)["resources"]
    return {"type": "Resize", "containers": [{"name": name, "before": after, "after": after}]}


def scale(after, before=2):
    return {"type": "Scale", "replicas": {"before": before, "after": after}}


@pytest.mark.parametrize(
    ("spec", "objects", "mode", "words"),
    [
        (resize(cpu=("1", "3")), vertical(), "Automatic", "PolicyBinding p"),
        (resize(cpu=("1", "3")), vertical("Manual"), "Manual", "PolicyBinding p"),
        (resize() | {"mode": "Recommend"}, vertical(), "Recommend", "own mode"),
        (resize(cpu=("1", "3")), (), "Recommend", "no policy binds"),
        (resize(cpu=("1", "65")), vertical(), "Recommend", "cpu limit is beyond"),
        (resize(cpu=("1m", "2")), vertical(), "Recommend", "cpu request is beyond"),
        (resize(cpu=("1", None)), vertical(), "Recommend", "removes a cpu limit"),
        (resize(cpu=("1", "3")), (*vertical(), autoscaler()), "Recommend", "scales on its cpu"),
        (resize(cpu=("much", "3")), vertical(), "Disabled", "not a quantity"),
        (resize("mesh"), vertical(), "Disabled", "not in the workload's template"),
        ({"type": "Resize"}, vertical(), "Disabled", "containers is missing"),
        (scale(3), horizontal(), "Automatic", "PolicyBinding slo"),
        (scale(1), horizontal(), "Manual", "PolicyBinding slo"),
        (scale(1, before=0), horizontal(), "Manual", "PolicyBinding slo"),
        (scale(2, before=1), horizontal(), "Automatic", "PolicyBinding slo"),
        (scale(11), horizontal(), "Recommend", "beyond"),
        (scale(0), horizontal(), "Disabled", "1 or more"),
        (scale(3), vertical(), "Recommend", "no policy binds"),
        (scale(3), (*horizontal(), autoscaler()), "Disabled", "hpa scales it"),
        (MOVE, [make(Pod, "p", {})], "Manual", "consolidation.mode"),
        (
            MOVE,
            [make(Pod, "p", {}, annotations={"karpenter.sh/do-not-disrupt": "true"})],
            "Disabled",
            "do-not-disrupt",
        ),
        (
            MOVE,
            [
                workload(name="db", annotations={"kubeturbo.io/controllable": "False"}),
                make(Pod, "p", {}, ownerReferences=[OWNER]),
            ],
            "Disabled",
            "belongs to a workload that is annotated",
        ),
        (MOVE, [ON_N, make(Node, "n", {}, ""), hands_off("m")], "Manual", "consolidation.mode"),
        (MOVE, [ON_N, hands_off("n")], "Recommend", "pod shop/p stays as it is"),
        (REMOVE, [make(Node, "n", {}, "")], "Manual", "consolidation.mode"),
        (
            REMOVE,
            [make(Node, "n", {}, "", labels={"karpenter.sh/nodepool": "a"})],
            "Recommend",
            "Karpenter",
        ),
    ],
)
def test_an_action_gets_no_more_than_its_policy_allows(spec, objects, mode, words):
    claims = {"target": target_of(workload()), "mode": "Automatic", "reason": "by hand"}
    view = Snapshot([workload(), *objects])
    allowance = allowed_mode(view, make(Action, "a", claims | spec, "turbo"), SETTINGS)
    assert allowance.mode == mode
    assert words in allowance.reason
    assert allowed_mode(view, make(Action, "a", claims | spec, "shop"), SETTINGS).mode == "Disabled"


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "a"}}, "Flux's Kustomization a"),
        ({"labels": {"helm.toolkit.fluxcd.io/name": "a"}}, "Flux's HelmRelease a"),
        ({"annotations": {"meta.helm.sh/release-name": "a"}}, "the Helm release a"),
    ],
)
@pytest.mark.parametrize("bypass", [{}, {"kubeturbo.io/skipOperator": "true"}])
@pytest.mark.parametrize("spec", [resize(cpu=("1", "3")), scale(3)])
def test_no_policy_or_approval_changes_what_flux_or_helm_keeps(spec, bypass, metadata, words):
    subject = workload(**metadata | {"labels": metadata.get("labels", {}) | bypass})
    claims = {"target": target_of(subject), "mode": "Automatic", "approved": True, "reason": ""}
    view = Snapshot([subject, *vertical(), *horizontal()])
    mode, reason = allowed_mode(view, make(Action, "a", claims | spec, "turbo"), SETTINGS)
    assert (mode, words in reason) == ("Recommend", True)
    proposals = recommend_for(view, subject, lambda *key: steady(), SETTINGS, NOW).actions
    assert [(each.mode, words in each.policy) for each in proposals] == [("Recommend", True)]
