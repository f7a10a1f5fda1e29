import bz2
import codecs
import gzip
import io
import lzma

import pytest

from nodesmith.compliance.content import xml
from nodesmith.compliance.content.xml import XmlError, elements, local_name


def read(source, *tags, **options):
    return [(local_name(e), e.text) for e in elements(source, "in.xml", tags, **options)]


def test_only_the_outermost_wanted_elements_come_in_order():
    document = b'<r xmlns="urn:x"><a>1<b>2</b></a><c/><s><x>3</x><a>4</a></s><b>5</b></r>'
    assert read(document, "a", "b", children_of=["s"]) == [
        ("a", "1"),
        ("x", "3"),
        ("a", "4"),
        ("b", "5"),
    ]
    assert read(b"<r>all</r>", "r") == [("r", "all")]


@pytest.mark.parametrize("options", [{"tags": ["a"]}, {"children_of": ["s"]}])
def test_a_long_document_is_never_held_whole_and_loses_nothing(options):
    count = 60_000
    items = "".join(f"<a>{n}<b/></a>" for n in range(count))
    document = f"<r><skipped>{'<n/>' * count}</skipped><s>{items}</s></r>".encode()
    texts, most_held = [], 0
    for element in elements(document, "in.xml", **options):
        assert len(element) == 1
        texts.append(element.text)
        if len(texts) % 5000 == 0:
            most_held = max(most_held, sum(1 for _ in element.getroottree().iter()))
    assert texts == [str(n) for n in range(count)]
    assert most_held < count / 4


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + "<r><a>é\r\nb</a></r>".encode(),
        "<r><a>é\nb</a></r>".encode("utf-16"),
        '<?xml version="1.0" encoding="UTF-8"?><r><a>é\nb</a></r>'.encode("utf-16"),
        '<?xml version="1.0" encoding="ISO-8859-1"?><r><a>é\nb</a></r>'.encode("latin-1"),
        "<r><a>é<!-- c -->\n<![CDATA[b]]></a></r>".encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert read(saved, "a") == [("a", "é\nb")]


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        (b"", "is empty"),
        (b"  \n", "not well-formed"),
        (b"kind: Pod", "not well-formed"),
        (b"<r><a>", "not well-formed"),
        (b"<r/><r/>", "not well-formed"),
        (b"<r>&unknown;</r>", "not well-formed"),
        (gzip.compress(b"<r/>", mtime=0), "compressed with gzip"),
        (bz2.compress(b"<r/>"), "compressed with bzip2"),
        (lzma.compress(b"<r/>"), "compressed with xz"),
        (b"<d>" * 300, "deeper than 256 levels"),
        (b'<!DOCTYPE r [<!ENTITY e "text">]><r><a>&e;</a></r>', "has a DOCTYPE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_document_is_refused_with_the_cause(document, problem):
    with pytest.raises(XmlError, match=f"^in.xml .*{problem}"):
        read(document, "a")


def test_an_entity_never_brings_in_a_file(tmp_path):
    (tmp_path / "other").write_text("private")
    document = f'<!DOCTYPE r [<!ENTITY e SYSTEM "{tmp_path / "other"}">]><r><a>&e;</a></r>'
    with pytest.raises(XmlError, match="DOCTYPE"):
        next(elements(document.encode(), "in.xml", ["a"]))


def test_sizes_are_limited(tmp_path, monkeypatch):
    document = b"<r><a>" + b"<b/>" * 100_000 + b"</a></r>"
    (tmp_path / "big").write_bytes(document)
    for source in (document, io.BytesIO(document), tmp_path / "big"):
        with pytest.raises(XmlError, match="larger than the limit of 100000 bytes"):
            read(source, "a", max_bytes=100_000)
    monkeypatch.setattr(xml, "MAX_ELEMENT_BYTES", 100_000)
    with pytest.raises(XmlError, match=r"one <a> in in\.xml is larger"):
        read(document, "a")
    assert len(read(document, children_of=["a"])) == 100_000


def test_a_path_that_is_no_file_says_so(tmp_path):
    with pytest.raises(XmlError, match="does not exist"):
        read(tmp_path / "absent")
    with pytest.raises(XmlError, match="cannot be read: Is a directory"):
        read(tmp_path)
