"""Gives the same input to the reader and to the real kubectl."""

import codecs
import json
import random
import subprocess

import pytest

from nodesmith.kube.manifests import ManifestError, dump_manifests, parse_manifests, read_manifests

HEAD = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n"
OBJECT = '{"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "j"}}'
TWO = f"{HEAD}v: |\n  é\n  😀\n---\n{HEAD}"
SCALARS = """
    y Y n N yes YES yEs no on On oN off true True tRue null Null NULL nULL ~ = << 0 -0 +1 007 08
    0644 0o17 0O17 -0o17 0x1F 0X1f -0x1f 0x_1f 0x 0b101 0b-11 -0b11 0b2 1_000 1__0 _1 1_ -_1 1e3
    1E+3 1e-3 1.0 1. .5 -.5 +.5 .5_0 ._5 1_0.5 . 1e 1e999 -0.0 1e20 1e21 1.10 1.2.3 1:20 1:20.5
    2001-01-01 2001-12-14T21:59:43.10-05:00 9223372036854775807 9223372036854775808
    -9223372036854775808 -9223372036854775809 18446744073709551616 1234567890123456789.0
    0xFFFFFFFFFFFFFFFF 0x1FFFFFFFFFFFFFFFF +0xFFFFFFFFFFFFFFFF 0777777777777777777777777 inf .Nan
    100m 1Gi ٣ 'yes' "1"
"""
TAGGED = [
    "! 12", "!x 12", "!!str 1", "!!str", '!!int "0x10"', "!!float 1", "!!bool 'y'", '!!null ""',
    "!!binary aMOp", "!!binary |\n  aM\n  Op", "!!timestamp 2001-01-01", "!!set {a}",
]  # fmt: skip
KEYS = "y off 1 0x10 010 1.0 1.5 -0.0 1e5 1e6 1234567.0 1e-4 1e-5 0.1234567891 1e40 .nan 2001-01-01"

ACCEPTED = {
    "scalars": HEAD + "v:\n" + "".join(f"- {text}\n" for text in SCALARS.split() + TAGGED),
    "keys": HEAD + "v:\n" + "".join(f"- {key}: 1\n" for key in KEYS.split()),
    "duplicate keys": HEAD + "v: {a: {b: 1}, a: {c: 2}}",
    "merges": HEAD + "a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {p: 0, <<: [*a, *b], r: 3}",
    "quoted merge key": HEAD + "v: {'<<': {a: 1}}",
    "anchors": HEAD + "a: &x 1\nb: &x [&x 2]\nc: *x\n*x : key",
    "block at the end": HEAD + "v: |\n  a",
    "empty documents": f"---\n---\n# c\n--- # c\n{HEAD}---#c\nnull\n---\n{HEAD}...\n---",
    "nothing": "",
    "only a comment": "# c",
    "crlf": TWO.replace("\n", "\r\n"),
    "bom": codecs.BOM_UTF8 + TWO.encode(),
    "bom in each document": f"\ufeff{HEAD}---\n\ufeff{HEAD}",
    "utf-16le": codecs.BOM_UTF16_LE + TWO.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16be": codecs.BOM_UTF16_BE + TWO.encode("utf-16-be"),
    "latin-1 comment": f"# é\n{HEAD}".encode("latin-1"),
    "utf-16 json": OBJECT.encode("utf-16"),
    "bom json": f"\ufeff\r\n{OBJECT}\r\n",
    "json values": OBJECT[:-1] + r',"v":[1.0,1e3,0.5,12345678901234567890123,"\ud83d\ude00\/"]}',
    "json stream": f"{OBJECT}{OBJECT}\n null\t{OBJECT}\n",
    "json then yaml": f"{OBJECT}\n---\n{OBJECT}\n---\n{HEAD}",
    "trailing comma": OBJECT[:-1] + ",}",
    "flow yaml": "{apiVersion: v1, kind: Thing, metadata: {name: a}, v: yes}",
    "list": f'{{"items": [{OBJECT}, {OBJECT}], "kind": "List"}}',
    "typed list": f"apiVersion: x/v1\nkind: PodList\nitems: [{{metadata: {{name: p}}}}, {OBJECT}]",
    "empty list": "apiVersion: v1\nkind: List\nitems:",
    "list of any kind": f"{HEAD}items: [{OBJECT}]",
    "item with items": f'kind: List\nitems: [{OBJECT[:-1]}, "items": 3}}]',
}
REFUSED = {
    "infinity": HEAD + "v: .inf",
    "null key": HEAD + "~: 1",
    "mapping key": HEAD + "v: {{ template }}",
    "wrong tag": HEAD + "v: !!int x",
    "bad base64": HEAD + "v: !!binary '*'",
    "bad merge": HEAD + "<<: 1",
    "anchor of another document": f"{HEAD}a: &x 1\n---\n{HEAD}b: *x",
    "cycle": HEAD + "a: &x [*x]",
    "text after separator": f"--- {OBJECT}",
    "directive": f"%YAML 1.1\n---\n{HEAD}",
    "tab": HEAD + "v:\n\ta: 1",
    "array": f"[{OBJECT}]",
    "no kind": "{}",
    "numeric name": "apiVersion: v1\nkind: Thing\nmetadata: {name: 1}",
    "untyped item": "apiVersion: v1\nkind: List\nitems: [{metadata: {name: a}}]",
    "half-typed item": "apiVersion: v1\nkind: PodList\nitems: [{kind: Pod}]",
    "nested list": f"kind: List\nitems: [{{apiVersion: v1, kind: List, items: [{OBJECT}]}}]",
    "items of another type": HEAD + "items: 3",
    "yaml after two json objects": f"{OBJECT}{OBJECT}\n---\n{HEAD}",
    "cut short": OBJECT[:-1],
    "utf-16 without a mark": HEAD.encode("utf-16-le"),
}


@pytest.fixture
def kubectl_reads(binaries, tmp_path_factory):
    """Return the objects that kubectl finds, or None if it refuses."""
    home = tmp_path_factory.mktemp("home")
    (home / "config").touch()

    def read(*args, stdin=b""):
        result = subprocess.run(
            [binaries.kubectl, "annotate", "--local", "absent-", "-ojson", *args],
            input=stdin,
            capture_output=True,
            env={"KUBECONFIG": str(home / "config"), "HOME": str(home)},
            check=False,
        )
        if result.returncode:
            return None
        joined = result.stdout.replace(b"\n}\n{", b"\n},{")
        objects = json.loads(b"[" + joined + b"]", parse_int=int64_or_float)
        for each in objects:
            assert each["metadata"].pop("annotations") == {}
        return objects

    return read


def int64_or_float(text):
    return int(text) if -(2**63) <= int(text) < 2**63 else float(text)


def exactly(bodies):
    """Python holds 1, 1.0 and True equal, and their JSON differs."""
    return json.dumps(bodies, sort_keys=True, indent=1)


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def bodies(data):
    return [manifest.body for manifest in parse_manifests(data, "f")]


@pytest.mark.parametrize("name", ACCEPTED)
def test_both_find_the_same_objects(name, kubectl_reads):
    data = as_bytes(ACCEPTED[name])
    assert exactly(bodies(data)) == exactly(kubectl_reads("-f-", stdin=data))


@pytest.mark.parametrize("name", REFUSED)
def test_both_refuse(name, kubectl_reads):
    data = as_bytes(REFUSED[name])
    assert kubectl_reads("-f-", stdin=data) is None
    with pytest.raises(ManifestError, match=r"^f:\d+: "):
        parse_manifests(data, "f")


def random_texts(alphabet, count):
    rng = random.Random(1)
    return ["".join(rng.choices(alphabet, k=rng.randint(0, 7))) for _ in range(count)]


def test_both_agree_on_whatever_looks_like_a_number(kubectl_reads):
    texts = [text for text in random_texts("000111789+-._eExXbo", 20_000) if text != "-"]
    data = (HEAD + "v:\n" + "".join(f"- {text}\n" for text in texts)).encode()
    assert exactly(bodies(data)) == exactly(kubectl_reads("-f-", stdin=data))


def test_both_read_back_what_was_dumped(kubectl_reads):
    pieces = [*"\n\n\n  \t\r#:-?'\"\\|>&*!%@,[{a1é😀\0\x7f\x85\xa0\u2028\ufeff", "---", "..."]
    texts = [*SCALARS.split(), *KEYS.split(), *random_texts(pieces, 3000), "long " * 400]
    values = [{text: text for text in texts}, texts, [1e21, 1e-7, -2, None, True, {}, []]]
    values += ["kept\n\n", " indented\n", "\n", "a\n---\nb"]
    written = [{**json.loads(OBJECT), "v": value} for value in values]
    data = dump_manifests(written).encode()
    assert exactly(bodies(data)) == exactly(written)
    assert exactly(kubectl_reads("-f-", stdin=data)) == exactly(written)


@pytest.mark.parametrize("recursive", [False, True])
@pytest.mark.parametrize("pattern", ["", "*.y*ml", "notes.txt"])
def test_both_take_the_same_files_in_the_same_order(pattern, recursive, tmp_path, kubectl_reads):
    names = "b.yaml B.yml 10.json 9.yaml .hidden.yaml .yaml c.YAML notes.txt b/z.yaml b-c.yaml"
    for index, name in enumerate([*names.split(), "d.yaml/e/f.yml"]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{HEAD}file: {index}")
    (tmp_path / "link.yaml").symlink_to("notes.txt")
    (tmp_path / "loop").symlink_to(".")

    source = tmp_path / pattern
    ours = [manifest.body for manifest in read_manifests([source], recursive=recursive)]
    assert ours == kubectl_reads("-f", source, f"--recursive={recursive}")
