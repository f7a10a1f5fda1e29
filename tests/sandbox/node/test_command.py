from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodesmith.kube.meta import ObjectMeta
from nodesmith.sandbox.errors import ContainerError
from nodesmith.sandbox.node.api import Container, Pod, PodSpec
from nodesmith.sandbox.node.command import arguments, check_host_root, environment, expand, under

POD = Pod(metadata=ObjectMeta(name="p", labels={"a/b": "c"}), spec=PodSpec(node_name="n"))


def container(**fields):
    return msgspec.convert({"name": "c", "command": ["nodesmith"], **fields}, Container)


def field(name, path):
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("$(A)-$(A)", "$(B)-$(B)"),
        ("$$(A)", "$(A)"),
        ("$$$(B)", "$b"),
        ("$(UNKNOWN) $A $(A $", "$(UNKNOWN) $A $(A $"),
    ],
)
def test_references_are_expanded_once(text, expanded):
    assert expand(text, {"A": "$(B)", "B": "b"}) == expanded


def test_a_variable_sees_fields_and_only_the_variables_before_it():
    env = [
        field("NODE", "spec.nodeName"),
        {"name": "BOTH", "value": "$(NODE) $(LABEL)"},
        field("LABEL", "metadata.labels['a/b']"),
    ]
    assert environment(POD, container(env=env), "", "") == {
        "NODE": "n",
        "BOTH": "n $(LABEL)",
        "LABEL": "c",
    }


@pytest.mark.parametrize(
    "fields", [{"envFrom": [{}]}, {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {}}}]}]
)
def test_an_unsupported_source_of_variables_is_not_passed_over(fields):
    with pytest.raises(ContainerError, match="simulated nodes"):
        environment(POD, container(**fields), "", "")


@pytest.mark.parametrize(
    ("word", "translated"),
    [
        ("/", "/root"),
        ("--flag=/", "--flag=/root"),
        ("--flag=$(DIR)/a=/b", "--flag=/root/etc/a=/b"),
        ("//../../etc", "/root/etc"),
        ("relative/path", "relative/path"),
        ("--url=https://example.com/a", "--url=https://example.com/a"),
    ],
)
def test_absolute_paths_move_into_the_root(word, translated):
    assert arguments(container(args=[word]), {"DIR": "/etc"}, Path("/root")) == [translated]


@given(st.text(alphabet="/.a"))
def test_no_path_leaves_the_root(path):
    placed = under(Path("/root"), path)
    assert placed.is_relative_to("/root")
    assert ".." not in placed.parts


def check(node, line):
    root = node / "root"
    check_host_root(arguments(container(args=line.split()), {}, root), root, node)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--host-root",
        "--host-root=../..",
        "--host-root=/ --host-root ../..",
        "--node-name --host-root=/",
        "--host-root=/way-out",
    ],
)
@pytest.mark.parametrize("area", ["tuning", "devices"])
def test_an_agent_whose_host_is_not_the_simulated_one_is_refused(tmp_path, area, flags):
    (tmp_path / "node/root").mkdir(parents=True)
    (tmp_path / "node/root/way-out").symlink_to(tmp_path)
    with pytest.raises(ContainerError, match="refused"):
        check(tmp_path / "node", f"agent {area} {flags}")
    for allowed in ("agent tuning --host-root=/", "agent x --node-name n --host-root /h", "status"):
        check(tmp_path / "node", allowed)
