import io
from pathlib import Path

import pytest

from nodesmith.kube.manifests import ManifestError, read_manifests

THING = "apiVersion: v1\nkind: Thing\nmetadata: {name: %s}\n"


@pytest.mark.parametrize("dash", ["-", Path("-")])
def test_sources_are_read_in_the_order_given(dash, tmp_path, monkeypatch):
    piped = (THING % "piped").encode("utf-16")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped)))
    file = tmp_path / "a [1].txt"
    file.write_text("#\n" * 2**20 + THING % "large")
    found = [(each.name, each.location) for each in read_manifests([file, dash])]
    assert found == [("large", f"{file}:{2**20 + 1}"), ("piped", "<stdin>:1")]


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (["absent.yaml"], "absent.yaml: cannot be read: no such file or directory"),
        (["."], "holds no .json, .yaml or .yml file"),
        (["-", "-"], "only once"),
        ([""], "cannot be empty"),
    ],
)
def test_a_source_that_cannot_be_read_is_named(sources, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ManifestError, match=message):
        read_manifests(sources)
