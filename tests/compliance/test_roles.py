"""The rights of fixes, as the real controller manager aggregates them."""

import json
from pathlib import Path

import pytest

from nodesmith.sandbox.sandbox import OPERATOR_USER
from tests.support.waiting import until_equal

PAGE = Path(__file__).parents[2] / "docs/compliance-remediations.md"
REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


@pytest.mark.asyncio(loop_scope="session")
async def test_the_documented_role_extends_what_fixes_may_do(shared_sandbox):
    async def may(verb, group, resource, name=""):
        action = {"verb": verb, "group": group, "resource": resource, "name": name}
        review = {"spec": {"user": OPERATOR_USER, "resourceAttributes": action}}
        answer = await shared_sandbox.client.request("POST", REVIEWS, body=review)
        return json.loads(answer)["status"]["allowed"]

    await until_equal(lambda: may("patch", "config.openshift.io", "apiservers", "cluster"), True)
    assert not await may("create", "networking.k8s.io", "networkpolicies")
    extension = PAGE.read_text().partition("```yaml\n")[2].partition("```")[0]
    await shared_sandbox.kubectl("apply", "-f", "-", stdin=extension)
    await until_equal(lambda: may("create", "networking.k8s.io", "networkpolicies"), True)
