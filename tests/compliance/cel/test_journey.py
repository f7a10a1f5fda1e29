"""The built-in profile and the example, with the real operator, pod and account."""

from pathlib import Path

from nodesmith.compliance import marks
from nodesmith.compliance.api.results import ComplianceCheckResult
from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.compliance.cel.builtin import built_in_content
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.kube.meta import Key
from tests.support.waiting import eventually

EXAMPLE = Path(__file__).parents[3] / "examples/compliance/custom-rule.yaml"
SCAN = Key("house-rules", ComplianceSettings().namespace)


async def test_a_fresh_cluster_raises_no_false_alarm(new_sandbox):
    async with new_sandbox(nodes={"a": {}, "b": {}}) as sandbox:
        client = sandbox.client

        async def results(index):
            async def is_done():
                status = (await client.get(ComplianceScan, *SCAN)).status
                return (status.current_index, status.phase) == (index, "DONE") and status

            status = await eventually(is_done)
            assert status.result == "NON-COMPLIANT", status
            checks = await client.list(ComplianceCheckResult)
            assert len(checks) == len(built_in_content().rules) + 1
            return {c.id: (c.status, *c.warnings) for c in checks if c.status != "PASS"}

        for node in sandbox.nodes.values():
            node.kubelet_config.update(
                serverTLSBootstrap=True,
                tlsMinVersion="VersionTLS13",
                podPidsLimit=4096,
                seccompDefault=True,
            )
        sandbox.nodes["b"].kubelet_config["readOnlyPort"] = 10255
        await sandbox.kubectl("create", "deployment", "web", "--image=web", "--replicas=0")
        await sandbox.kubectl("apply", "-f", EXAMPLE)

        found = await results(0)
        assert "default/web" in found.pop("deployments_have_an_owner")
        # Kubernetes really does leave the namespace `default` open.
        open_by_default = ("pod_admission", "network_policy", "network_ingress", "network_egress")
        assert found == {
            "kubelet_read_only_port": ("FAIL", "Offenders (1):", "b"),
            **dict.fromkeys(open_by_default, ("FAIL", "Offenders (1):", "default")),
        }

        await sandbox.switch_off("b")
        await sandbox.kubectl("cordon", "b")
        await client.patch(ComplianceScan, SCAN, {"metadata": {"annotations": {marks.RESCAN: ""}}})
        kubelets = [each for name, each in (await results(1)).items() if "kubelet" in name]
        assert len(kubelets) == 10
        for status, warning in kubelets:
            assert status == "ERROR"
            assert warning.startswith("Kubelets that could not be read (1): b.")
