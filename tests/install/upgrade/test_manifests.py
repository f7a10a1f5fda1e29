"""What earlier releases install, beside what the checkout does."""

import itertools
import subprocess

import pytest

from nodesmith import __version__
from nodesmith.kube.crd import fields_of
from nodesmith.kube.manifests import parse_manifests
from nodesmith.sandbox.node.launcher import NODESMITH
from tests.support.in_process import nodesmith

DRY_RUN = ("install", "--dry-run")


def output(command, *args):
    return subprocess.run([*command, *args], capture_output=True, check=True).stdout


def bodies_in(text):
    return [each.body for each in parse_manifests(text, "install")]


@pytest.fixture(scope="module")
def ours():
    return bodies_in(nodesmith(*DRY_RUN).stdout.encode())


@pytest.fixture(scope="module", params=["previous", "first"])
def installed(request, ours):
    """The objects of a release, and those of the checkout."""
    return bodies_in(output(request.getfixturevalue(request.param).command, *DRY_RUN)), ours


def fields(bodies):
    return {
        (body["metadata"]["name"], version["name"], path): (schema, is_required)
        for body in bodies
        if body["kind"] == "CustomResourceDefinition"
        for version in body["spec"]["versions"]
        for path, schema, is_required in fields_of(version["schema"]["openAPIV3Schema"])
    }


def rights(bodies, accounts):
    def key(kind, body, name):
        return kind, body["metadata"]["namespace"] if kind == "Role" else "", name

    roles = {
        key(body["kind"], body, body["metadata"]["name"]): body.get("rules") or ()
        for body in bodies
        if body["kind"] in ("Role", "ClusterRole")
    }
    return {
        (subject["name"], binding["metadata"].get("namespace", ""), *right)
        for binding in bodies
        for subject in binding.get("subjects", ())
        if subject["name"] in accounts
        for rule in roles[key(binding["roleRef"]["kind"], binding, binding["roleRef"]["name"])]
        for right in itertools.product(
            rule["apiGroups"], rule["resources"], rule["verbs"], rule.get("resourceNames", [""])
        )
    }


def test_the_last_release_is_another_program(previous):
    assert output(previous.command, "--version").endswith(b"-previous\n")
    assert output(NODESMITH, "--version").endswith(f"{__version__}\n".encode())


def test_every_object_that_its_crds_held_fits_ours(installed):
    old, new = map(fields, installed)
    assert old.keys() <= new.keys()
    for field, (before, _) in old.items():
        after, _ = new[field]
        assert (before.get("type"), before.get("default")) == (
            after.get("type"),
            after.get("default"),
        ), field
        assert "enum" not in after or set(before["enum"]) <= set(after["enum"]), field
    for field, (_, is_required) in new.items():
        kind, version, path = field
        parent = path.rpartition(".")[0].removesuffix("[]")
        had_parent = (kind, version, parent or "kind") in old
        assert not (is_required and had_parent) or old.get(field, (None, False))[1], field


def test_its_agents_and_scanners_keep_their_rights(installed):
    accounts = {
        body["metadata"]["name"] for body in installed[0] if body["kind"] == "ServiceAccount"
    }
    old, new = (rights(bodies, accounts - {"nodesmith"}) for bodies in installed)
    assert {"tuned", "devices-agent"} < {account for account, *_ in old}
    assert old - new == set()
