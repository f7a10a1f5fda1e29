"""Only the values concerned change, byte for byte."""

import codecs
import json

import pytest
import yaml

from nodesmith.errors import InputError
from nodesmith.optimize.api.action import Target
from nodesmith.optimize.api.gitops import Directory, GitCredentials
from nodesmith.optimize.changes import Change
from nodesmith.optimize.gitops.applications import GitRoute
from nodesmith.optimize.gitops.manifests import edit_manifest, manifest_files
from nodesmith.optimize.gitops.remotes import checked_branch, checked_folder, parse_remote
from nodesmith.optimize.gitops.repository import File

TARGET = Target(api_version="apps/v1", kind="Deployment", namespace="shop", name="web")
CPU = Change(
    field='.spec.template.spec.containers[?(@.name=="app")].resources.requests.cpu',
    value="250m",
    olds=("1000m",),
)
MANIFEST = """\
# Größe 🙂
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
      - name: other
        resources: {requests: {cpu: 1}}
      - name:   app   # the shop
%s
        image: app
"""
BLOCK = "        resources:\n          requests:\n            cpu: %s  # measured"


def git_route(**directory):
    who = GitCredentials(email="", username="", secret_name="", secret_namespace="")
    return GitRoute(
        application="a",
        url="",
        branch="",
        folder="k8s",
        directory=Directory(**directory),
        default_namespace="shop",
        commit_mode="direct",
        credentials=who,
    )


def edit(*contents, change=CPU):
    files = {
        File(f"k8s/{n}.yaml", "100644", "", 0): each.encode() if isinstance(each, str) else each
        for n, each in enumerate(contents)
    }
    return edit_manifest(files, git_route(), TARGET, [change])[1]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (BLOCK % "1", BLOCK % "250m"),
        (BLOCK % '"1"', BLOCK % '"250m"'),
        (BLOCK % "'1000m'", BLOCK % "'250m'"),
        (BLOCK % "&a1 !!str 1", BLOCK % "&a1 !!str 250m"),
        (BLOCK % "0.25", BLOCK % "0.25"),
        ("        resources: {}", "        resources: {requests: {cpu: 250m}}"),
        ("        resources:", "        resources: {requests: {cpu: 250m}}"),
        ("        resources: null # x", "        resources: {requests: {cpu: 250m}} # x"),
        (
            "        resources: { requests: { memory: 1Gi } }",
            "        resources: { requests: { cpu: 250m, memory: 1Gi } }",
        ),
        ("", "\n        resources:\n          requests:\n            cpu: 250m"),
    ],
)
@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [
        (b"", "utf-8", "\n"),
        (codecs.BOM_UTF8, "utf-8", "\r\n"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
    ],
)
def test_the_rest_of_the_file_stays(before, after, mark, encoding, newline):
    def saved(part):
        return mark + (MANIFEST % part).replace("\n", newline).encode(encoding)

    assert edit(saved(before)) == saved(after)


def test_json_stays_json():
    def saved(cpu):
        return json.dumps(yaml.safe_load(MANIFEST % BLOCK % cpu), indent="\t").encode()

    assert edit(saved("1")) == saved("250m")


def test_replicas_are_added_where_they_were_left_out():
    edited = edit(MANIFEST % "", change=Change(field=".spec.replicas", value=3, olds=(1,)))
    assert edited.decode() == (MANIFEST % "").replace("  template:", "  replicas: 3\n  template:")


def test_the_document_is_found_by_kind_name_and_namespace():
    ours = MANIFEST % BLOCK % "1"
    others = "---\n".join(
        ours.replace(*swap)
        for swap in (
            ("Deployment", "StatefulSet"),
            ("name: web", "name: web2"),
            ("name: web", "name: web, namespace: test"),
            ("apps/v1", "example.com/v1"),
        )
    )
    edited = edit("Deployment web: {{", f"{others}---\n{ours}")
    assert edited.decode() == f"{others}---\n{MANIFEST % BLOCK % '250m'}"


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ([MANIFEST % BLOCK % "2"], "is no longer 1000m"),
        ([MANIFEST % BLOCK % "&x 1" + "x: *x"], "YAML anchor"),
        ([MANIFEST % "        resources: {<<: {requests: {cpu: 1}}}"], "YAML anchor"),
        ([MANIFEST % "        resources: {}\n        resources: {}"], "repeated at line 13"),
        ([MANIFEST % "        resources: []"], "unexpected type"),
        ([(MANIFEST % "").replace("  app ", "x")], "there is no .*app"),
        ([MANIFEST % ""] * 2, "and again in k8s/1.yaml"),
        (["Deployment web: {{"], "no manifest .* k8s/0.yaml: not valid YAML"),
        (["Deployment web: " + "[" * 2000], "not valid YAML"),
    ],
)
def test_what_cannot_be_edited_safely_is_refused(files, problem):
    with pytest.raises(InputError, match=problem):
        edit(*files)


def test_only_the_files_that_argo_cd_reads_count():
    def chosen(*names, **directory):
        files = [File(f"k8s/{name}", "100644", "", 1) for name in names]
        return [each.path[4:] for each in manifest_files(files, git_route(**directory))]

    names = ("a.yaml", "b.json", "c.md", "old/d.yml")
    assert chosen(*names) == ["a.yaml", "b.json"]
    assert chosen(*names, recurse=True, exclude="{a*,b*}") == ["old/d.yml"]
    assert chosen(*names, include="*.json") == ["b.json"]
    with pytest.raises(InputError, match="Kustomize"):
        chosen("a.yaml", "kustomization.yaml")


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("https://me:secret@Git.Example:443/a/b/c.git/", "https://git.example/a/b/c.git"),
        ("git@git.example:a/b.git", "https://git.example/a/b.git"),
        ("ssh://git@git.example:2222/a/b", "https://git.example/a/b"),
        ("http://[::1]:3000/a", "http://[::1]:3000/a"),
    ],
)
def test_remotes(given, url):
    assert parse_remote(given).url == url


@pytest.mark.parametrize(
    ("check", "texts"),
    [
        (parse_remote, ["/srv/a.git", "../a", "file:///a", "ext::a b", "-x", "a::https://h/a"]),
        (
            parse_remote,
            ["https://h/a/../b", "https://h/%2E%2e/b", "https://h/a?b", "https://h/a\n"],
        ),
        (checked_branch, ["-x", "a:b", "a..b", "v1.*", "a b", "a" * 40, "refs/tags/v1", "a\n"]),
        (checked_folder, ["..", "a/../../b", "/etc", "a\0"]),
    ],
)
def test_text_cannot_be_more_than_it_says(check, texts):
    for text in texts:
        with pytest.raises(InputError):
            check(text)
