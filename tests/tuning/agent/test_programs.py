"""No program is run here: the real ones are played by files that only look like them."""

import shutil
from pathlib import Path

import pytest

from nodesmith.errors import InputError
from nodesmith.tuning.agent import programs
from nodesmith.tuning.agent.programs import find_programs
from tests.support.simulated_node import SimulatedNode


@pytest.fixture
def node(tmp_path):
    return SimulatedNode(tmp_path)


@pytest.mark.parametrize(
    ("name", "content"),
    [("tuned", b"#!/bin/false\nimport tuned.daemon\n"), ("systemctl", b"\x7fELF")],
)
def test_a_real_program_is_refused_under_another_root(node, name, content):
    (node.bin / name).write_bytes(content)
    with pytest.raises(InputError, match=f"refusing to run .*{name}: it would change this machine"):
        find_programs(node.root, str(node.bin))


def test_a_link_to_a_system_directory_is_refused(node, tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "_SYSTEM_DIRECTORIES", {node.bin.resolve()})
    (tmp_path / "tuned").symlink_to(node.bin / "tuned")
    with pytest.raises(InputError, match="refusing to run"):
        find_programs(node.root, str(tmp_path))


def test_real_programs_are_right_for_the_real_root(node):
    (node.bin / "tuned").write_bytes(b"\x7fELF")
    assert find_programs(Path("/"), str(node.bin)).tuned == node.bin / "tuned"


def test_a_root_without_systemd_does_without_systemctl(node):
    shutil.rmtree(node.host / "run/systemd")
    (node.bin / "systemctl").write_bytes(b"\x7fELF")
    assert find_programs(node.root, str(node.bin)).systemctl is None


def test_what_is_missing_is_named(node, tmp_path):
    with pytest.raises(InputError, match="no `tuned` on PATH"):
        find_programs(node.root, str(tmp_path))
    with pytest.raises(InputError, match="nowhere is not a directory"):
        find_programs(tmp_path / "nowhere", str(node.bin))
