import json
from datetime import UTC, datetime, timedelta
from typing import Any

import pytest

from nodesmith.kube.duration import parse_duration
from nodesmith.kube.manifests import ManifestError, dump_manifests, parse_document, parse_manifests
from nodesmith.kube.meta import Model
from nodesmith.tuning.api import Tuned

TUNED = """\
# A comment.
---
apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata:
  name: a
  creationTimestamp: null
  annotations:
  labels:
    first: x
    example.com/b: y1
    last: z
spec:
  recommend:
  - profile: p
    priority: 10
    operand:
    match:
    - label: l
      type: pod
"""


class Section(Model, forbid_unknown_fields=True):
    retry_after: timedelta | None = None
    workers: int | None = 4


class Delay:
    def __init__(self, duration):
        self.duration = duration


class Settings(Model, forbid_unknown_fields=True):
    tuning: Section = Section()
    areas: dict[str, Section] = {}
    delay: Delay | None = None
    extra: Any = None


def settings(text):
    document = parse_document(text.encode(), "s.yaml")
    return document.decode(Settings, dec_hook=lambda _, text: Delay(parse_duration(text)))


def failure(action):
    with pytest.raises(ManifestError) as error:
        action()
    return error.value


def only(text):
    (manifest,) = parse_manifests(text.encode(), "f")
    return manifest


def test_a_manifest_says_what_and_where_it_is():
    manifest = only(TUNED)
    assert (manifest.api_version, manifest.kind) == ("tuned.openshift.io/v1", "Tuned")
    assert (manifest.name, manifest.namespace, manifest.location) == ("a", "", "f:3")


def test_null_fields_are_absent_in_both_formats():
    manifest = only(TUNED.replace("last: z", "last:"))
    tuned = manifest.decode(Tuned)
    assert tuned.metadata.labels == {"first": "x", "example.com/b": "y1"}
    assert tuned.metadata.annotations == {}
    assert tuned.spec.recommend[0].operand.verbosity == 0
    assert manifest.body["metadata"]["annotations"] is None
    assert only(json.dumps(manifest.body)).decode(Tuned) == tuned


def test_null_gives_the_default_even_where_none_is_allowed():
    decoded = parse_document(b"tuning: {workers: null}\nextra: {a: null}", "f").decode(Settings)
    assert decoded == Settings(extra={"a": None})


def test_timestamps_and_whole_floats_decode():
    tuned = only(TUNED.replace("null", "2024-01-02T03:04:05Z").replace("10", "1e1")).decode(Tuned)
    assert tuned.metadata.creation_timestamp == datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC)
    as_json = json.dumps(only(TUNED).body).replace("10", "10.0")
    assert only(as_json).decode(Tuned).spec == tuned.spec


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("10", "high", "f:16: spec.recommend[0].priority: expected an integer, got a string"),
        ("10", "-1", "f:16: spec.recommend[0].priority: expected an integer >= 0"),
        (" 10", "", "f:16: spec.recommend[0].priority: this field is required"),
        ("priority", "other", "f:15: spec.recommend[0].priority: this field is required"),
        ("pod", "Pod", "f:20: spec.recommend[0].match[0].type: expected one of node, pod"),
        (
            "y1",
            "y",
            (
                'f:11: metadata.labels["example.com/b"]: '
                "expected a string, got a boolean: put it in quotes"
            ),
        ),
        (": z", ": [z]", "f:12: metadata.labels.last: expected a string, got a list"),
        (": x", ": {}", "f:10: metadata.labels.first: expected a string, got a mapping"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_mismatch_names_file_line_and_field(old, new, message, newline):
    manifest = only(TUNED.replace(old, new).replace("\n", newline))
    assert str(failure(lambda: manifest.decode(Tuned))) == message


@pytest.mark.parametrize("write", [lambda body: json.dumps(body, indent=2) + "\n", None])
def test_lines_are_right_in_later_documents_and_in_lists(write):
    good, bad = only(TUNED).body, only(TUNED.replace("10", "wrong")).body
    bodies = [good, {"kind": "List", "items": [good] * 200 + [bad, good]}]
    text = "".join(map(write, bodies)) if write else dump_manifests(bodies)
    manifest = parse_manifests(text.encode(), "f")[-2]
    error = failure(lambda: manifest.decode(Tuned))
    assert error.field == "spec.recommend[0].priority"
    assert "wrong" in text.splitlines()[error.line - 1]
    start = int(manifest.location.removeprefix("f:"))
    assert text.splitlines()[start - 1].strip() in ("{", "- apiVersion: tuned.openshift.io/v1")
    assert 0 < error.line - start < 25


def test_a_merged_field_is_blamed_where_it_is_written():
    error = failure(lambda: settings("extra: &x\n  workers: many\ntuning:\n  <<: *x"))
    assert (error.line, error.field) == (2, "tuning.workers")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extra: 1\ntunning:", "s.yaml:2: tunning: unknown field: did you mean tuning?"),
        (
            "areas:\n  a: {}\n  b:\n    retry_after: 1\n  c: {}",
            "s.yaml:4: areas.b.retry_after: unknown field: did you mean retryAfter?",
        ),
        ("tuning: {z: 1}", "s.yaml:1: tuning.z: unknown field: expected one of retryAfter, work"),
        ("\ndelay: 1d", "s.yaml:2: delay: '1d' is not a duration"),
        ("- a", "s.yaml:1: expected a mapping of fields, got a list"),
        ("extra: 1\n---\nextra: 2", "s.yaml:3: a second document starts here"),
    ],
)
def test_a_document_has_the_same_form_of_error(text, message):
    assert str(failure(lambda: settings(text))).startswith(message)


def test_a_hook_converts_its_own_types():
    assert settings("delay: 90s").delay.duration == timedelta(seconds=90)


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf", b"\xff\xfe", b"# c\n---\n", b"null"])
def test_a_file_without_content_is_no_document(data):
    assert parse_document(data, "f") is None
