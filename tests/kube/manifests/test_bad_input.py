import io
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodesmith.kube.manifests import ManifestError, limits, parse_manifests, read_manifests

HEAD = b"apiVersion: v1\nkind: Thing\n"
OPEN = b'{"apiVersion": "v1",\n"kind": "Thing",\n'


def refusal(data):
    with pytest.raises(ManifestError) as error:
        parse_manifests(data, "f")
    return str(error.value)


def nested(depth):
    return b"[" * depth + b"]" * depth


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (HEAD + b"a: b: hunter2", 3, "mapping values are not allowed"),
        (HEAD + b"hunter2\nb: 1", 3, "could not find expected ':'"),
        (HEAD + b"a: 'hunter2\nb: 1\n", 4, "quoted scalar from line 3"),
        (HEAD + b"a:\n\tb: hunter2", 4, "spaces, not tabs"),
        (b"```yaml\n" + HEAD, 1, "line 1 is a Markdown fence"),
        (b"a:\xc2\xa0hunter2\n" + HEAD, 2, "line 1 has a no-break space"),
        (b"// hunter2\n" + OPEN + b"}", 2, "line 1 is a comment"),
        (HEAD + b"a: !%c0%80 hunter2", 3, "not valid UTF-8"),
        (HEAD + b"a: *hunter2", 3, "a: this alias has no anchor"),
        (HEAD + b"a: [1, !!int hunter2]", 3, "a[1]: the value does not fit its tag"),
        (HEAD + b"a: \x1bhunter2", 3, "control characters"),
        (HEAD + b"a: hunter2\xe9", 3, "not valid UTF-8"),
        (HEAD + b"a: !!binary /w==", 3, "must be UTF-8 text"),
        (HEAD + b"...\n" + HEAD, 4, "start the next one with ---"),
        (HEAD + b"---\nkind: Thing", 4, "apiVersion: this field is required"),
        (OPEN + b'"a": "hunter2"\n"b": 1}', 4, "invalid JSON: expected ',' or '}'"),
        (OPEN + b'"a": "hunter2', 3, "cut short"),
        (OPEN + b'"a": "hunter2\xe9"}', 3, "not valid UTF-8"),
        (OPEN + b'"a": 1}\n---\na: b: c', 5, "invalid YAML"),
        (HEAD.decode().encode("utf-16") + b"a", 3, "not valid UTF-16"),
        (HEAD.decode().encode("utf-32"), 1, "save it as UTF-8"),
    ],
)
def test_an_error_names_the_line_and_the_cause_but_no_value(data, line, cause):
    message = refusal(data)
    assert message.startswith(f"f:{line}: ")
    assert cause in message
    assert "hunter2" not in message


@pytest.mark.parametrize("form", [HEAD + b"a: %s", OPEN + rb'"s": ["\\", "\"[[{"], "a": %s}'])
def test_depth_is_limited_exactly(form):
    (deepest,) = parse_manifests(form % nested(limits.MAX_DEPTH - 1), "f")
    assert deepest.body["a"] == json.loads(nested(limits.MAX_DEPTH - 1))
    for depth in (limits.MAX_DEPTH, 10**6):
        assert limits.TOO_DEEP in refusal(form % nested(depth))


def test_aliases_cannot_add_depth():
    chain = b"".join(b"a%d: &a%d [*a%d]\n" % (n + 1, n + 1, n) for n in range(300))
    assert limits.TOO_DEEP in refusal(HEAD + b"a0: &a0 1\n" + chain)


@pytest.mark.parametrize("form", [b"[*a%d, *a%d]", b"{<<: [*a%d, *a%d]}"])
def test_aliases_cannot_multiply_without_end(form):
    levels = b"".join(b"a%d: &a%d %s\n" % (n + 1, n + 1, form % (n, n)) for n in range(60))
    assert limits.TOO_MANY_ALIASES in refusal(HEAD + b"a0: &a0 {a: 1}\n" + levels)


def test_the_alias_limit_counts_text_across_a_whole_file():
    document = HEAD + b"a: &a " + b"x" * 10_000 + b"\nb: [" + b"*a," * 1000 + b"]\n---\n"
    assert len(parse_manifests(document, "f")) == 1
    assert limits.TOO_MANY_ALIASES in refusal(document * 2)


@pytest.mark.parametrize(
    ("start", "limit", "name"),
    [(b"a: 1", limits.MAX_YAML_BYTES, "YAML"), (b"{", limits.MAX_JSON_BYTES, "JSON")],
)
def test_a_file_past_the_size_limit_is_refused(start, limit, name, tmp_path):
    file = tmp_path / "sparse"
    file.write_bytes(start)
    os.truncate(file, limit + 1)
    with pytest.raises(ManifestError, match=f"limit of {limit // 2**20} MiB for {name}"):
        read_manifests([file])


def test_an_endless_stream_is_refused(monkeypatch):
    class Endless(io.RawIOBase):
        def read(self, size):
            return b"#" * size

    monkeypatch.setattr("sys.stdin", type("Stdin", (), {"buffer": Endless()}))
    with pytest.raises(ManifestError, match="<stdin>: larger than the limit"):
        read_manifests(["-"])


def test_bulk_json_is_held_to_the_same_rules():
    item = OPEN + b'"a": %s}'
    padding = b" " * limits.BULK_JSON_BYTES
    bulk = b'\n{"kind": "List",' + padding + b'"items": [\n' + item + b"]}\n"
    (manifest,) = parse_manifests(bulk % b"1", "f")
    assert (manifest.body["a"], manifest.location) == (1, "f:3")
    assert len(parse_manifests(bulk % b"1" + item % b"2", "f")) == 2
    assert refusal((bulk % b"1")[:-3]) == "f:5: invalid JSON: the file is cut short"
    assert refusal(bulk % b'"\xe9"').startswith("f:5: not valid UTF-8")
    assert limits.TOO_DEEP in refusal(bulk % nested(10**6))
    with pytest.raises(ManifestError, match=limits.TOO_DEEP):
        _ = parse_manifests(bulk % nested(limits.MAX_DEPTH), "f")[0].body


PIECES = [
    *(bytes([byte]) for byte in b"{}[]\"':,-?\n\r \t#|\\a1\xff\0"),
    *(b"&a ", b"*a ", b"<<: ", b"!!int ", b"---\n", b"...\n", b"1e999", b"items: ", b"null"),
    *(b'"items":', b'"metadata":', b"\\ud800", b"\xe2\x80\xa8", b"!%ff ", HEAD, OPEN),
]


@given(st.sampled_from([b"", HEAD, OPEN]), st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_input_gives_objects_or_a_manifest_error(start, pieces):
    try:
        outcome = [
            (each.body["kind"], each.location)
            for each in parse_manifests(start + b"".join(pieces), "f")
        ]
    except ManifestError as error:
        outcome = [(error.problem, str(error))]
    assert all(what and where.startswith("f:") for what, where in outcome)
