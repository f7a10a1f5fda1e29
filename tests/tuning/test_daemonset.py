import json

from nodesmith.sandbox.standins import seed_host
from nodesmith.tuning.daemonset import DAEMONSET_NAME, agent_daemonset

POD = agent_daemonset("ns", "image", "1")["spec"]["template"]["spec"]


def test_the_api_server_takes_it_in_place_of_upstreams(cluster, namespace):
    labels = {"openshift-app": "tuned"}
    ours = agent_daemonset(namespace, "example.test/nodesmith:1", "1")
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "tuned", "image": "theirs"}]},
    }
    theirs = ours | {"spec": {"selector": {"matchLabels": labels}, "template": template}}
    cluster.kubectl("create", "-f-", stdin=json.dumps(theirs))
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f-", stdin=json.dumps(ours))
    images = "-ojsonpath={.spec.template.spec.containers[*].image}"
    found = cluster.kubectl("get", "daemonset", DAEMONSET_NAME, "-n", namespace, images)
    assert found == "example.test/nodesmith:1"


def test_tuned_does_not_get_the_hosts_configuration_or_bootloader():
    paths = {mount["mountPath"] for mount in POD["containers"][0]["volumeMounts"]}
    assert not paths & {"/", "/etc", "/etc/tuned", "/etc/default", "/boot"}


def test_every_host_path_is_a_checked_directory_that_a_plain_host_has(tmp_path):
    seed_host(tmp_path)
    for volume in POD["volumes"]:
        assert volume["hostPath"]["type"].startswith("Directory")
        assert (tmp_path / volume["hostPath"]["path"].lstrip("/")).is_dir()
