"""The rights of fixes, as the real controller manager aggregates them."""

from pathlib import Path

import yaml

from nodesmith.compliance.remediation.roles import remediation_roles
from nodesmith.runtime.footprint import Site
from tests.support.waiting import until_equal

PAGE = Path(__file__).parents[3] / "docs/compliance-remediations.md"


async def test_the_documented_role_extends_what_fixes_may_do(own_cluster):
    own_cluster.start_controller_manager()

    def may(verb, group, resource, name=""):
        action = {"verb": verb, "group": group, "resource": resource, "name": name}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {"user": "system:serviceaccount:home:operator", "resourceAttributes": action},
        }
        answer = own_cluster.kubectl("create", "-f-", "-oyaml", stdin=yaml.safe_dump(review))
        return yaml.safe_load(answer)["status"]["allowed"]

    roles = remediation_roles(Site("operator", "home"))
    own_cluster.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(roles))
    await until_equal(lambda: may("patch", "config.openshift.io", "apiservers", "cluster"), True)
    assert not may("create", "networking.k8s.io", "networkpolicies")
    extension = PAGE.read_text().partition("```yaml\n")[2].partition("```")[0]
    own_cluster.kubectl("apply", "-f", "-", stdin=extension)
    await until_equal(lambda: may("create", "networking.k8s.io", "networkpolicies"), True)
