"""The admission policy that keeps each agent to the objects of its node, or of its pod.

RBAC cannot, since all agents share one account. But the token of a pod names the pod and its node,
and the API server vouches for that.
"""

import json

from nodesmith.install import kinds
from nodesmith.install.kinds import manifest
from nodesmith.kube.core import Event
from nodesmith.kube.meta import Json
from nodesmith.runtime.footprint import Agent
from nodesmith.runtime.permissions import READ

_CLAIM = "request.userInfo.?extra[?'authentication.kubernetes.io/{}-name'][?0].orValue('')"
_ONLY_OWN_ANNOTATIONS = " && ".join(
    (
        "!has(request.subResource)",
        "request.operation == 'UPDATE'",
        *(
            f"object.{field} == oldObject.{field}"
            for field in (
                "?spec",
                "metadata.?labels",
                "metadata.?finalizers",
                "metadata.?ownerReferences",
            )
        ),
        "variables.after.all(k, k in variables.own || variables.before[?k] == variables.after[?k])",
        "variables.before.all(k, k in variables.own || k in variables.after)",
    )
)


def confinement(name: str, agent: Agent, namespace: str) -> list[Json]:
    """Return the policy and its binding; nothing for an agent that only reads or is unconfined."""
    rules = [
        {
            "apiGroups": [need.resource.group],
            "apiVersions": ["*"],
            "operations": ["*"],
            "resources": need.rule()["resources"],
        }
        for need in agent.permissions
        if not set(need.verbs).issubset(READ) and need.resource != Event.resource
    ]
    unit = agent.confinement
    if not rules or unit == "none":
        return []
    user = json.dumps(f"system:serviceaccount:{namespace}:{agent.account}")
    variables = {
        unit: _CLAIM.format(unit),
        "own": json.dumps(agent.node_annotations),
        "before": "oldObject.metadata.?annotations.orValue({})",
        "after": "object.metadata.?annotations.orValue({})",
    }
    validations = {
        f"variables.{unit} != ''": "a node agent must use the token of its pod",
        _is_own(agent): f"a node agent may change only the objects of its own {unit}",
        f"request.kind.kind != 'Node' || ({_ONLY_OWN_ANNOTATIONS})": (
            "a node agent may change only its own annotations on its Node"
        ),
    }
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": rules},
        "matchConditions": [
            {"name": "agent", "expression": f"request.userInfo.username == {user}"}
        ],
        "variables": [{"name": key, "expression": text} for key, text in variables.items()],
        "validations": [
            {"expression": expression, "message": message, "reason": "Forbidden"}
            for expression, message in validations.items()
        ],
    }
    return [
        manifest(kinds.POLICY, name, spec=policy),
        manifest(
            kinds.POLICY_BINDING, name, spec={"policyName": name, "validationActions": ["Deny"]}
        ),
    ]


def _is_own(agent: Agent) -> str:
    expression = f"request.?name.orValue('') == variables.{agent.confinement}"
    for resource, tests in agent.own_objects.items():
        is_of_kind = (
            f"request.resource.group == '{resource.group}' && "
            f"request.resource.resource == '{resource.plural}'"
        )
        expression = f"{is_of_kind} ? ({') && ('.join(tests)}) : {expression}"
    return expression
