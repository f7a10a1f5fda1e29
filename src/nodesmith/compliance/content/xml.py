"""The one XML reader: streaming, within limits, and blind to entities and the network."""

import io
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, TypeAlias

from lxml import etree

from nodesmith.errors import InputError

Element: TypeAlias = etree._Element
Source = Path | bytes | io.BufferedIOBase | IO[bytes]

MIB = 2**20
MAX_BYTES = 256 * MIB
# For one element that is held whole, and for what comes before the root.
MAX_ELEMENT_BYTES = 8 * MIB
# libxml2 enforces this one.
MAX_DEPTH = 256

_CHUNK = 64 * 1024
_COMPRESSED = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"PK\x03\x04": "zip",
}


class XmlError(InputError):
    """A document cannot be read."""


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def elements(
    source: Source,
    name: str,
    tags: Collection[str] = (),
    *,
    children_of: Collection[str] = (),
    max_bytes: int = MAX_BYTES,
) -> Iterator[Element]:
    """Yield, whole and in order, the elements named in `tags` and the children of `children_of`.

    Both hold names without a namespace. What lies inside a yielded element is not yielded again.
    An element and its ancestors' attributes are valid until the next one is asked for; all else
    is dropped as it is read. `name` is what errors call the document.
    """
    try:
        with _opened(source, name, max_bytes) as file:
            yield from _select(_chunks(file, name, max_bytes), name, tags, children_of)
    except etree.XMLSyntaxError as error:
        if "Excessive depth" in error.msg:
            raise XmlError(f"{name} is nested deeper than {MAX_DEPTH} levels") from None
        raise XmlError(f"{name} is not well-formed XML: {error.msg.strip()}") from None
    except FileNotFoundError:
        raise XmlError(f"{name} does not exist") from None
    except (OSError, EOFError) as error:
        cause = getattr(error, "strerror", None) or error
        raise XmlError(f"{name} cannot be read: {cause}") from None


def _opened(source: Source, name: str, max_bytes: int) -> "IO[bytes] | nullcontext[IO[bytes]]":
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if not isinstance(source, Path):
        return nullcontext(source)  # type: ignore[arg-type]
    if source.stat().st_size > max_bytes:
        raise _too_large(name, max_bytes)
    return source.open("rb")


def _too_large(name: str, limit: int) -> XmlError:
    size = f"{limit // MIB} MiB" if limit >= MIB else f"{limit} bytes"
    return XmlError(f"{name} is larger than the limit of {size}")


def _chunks(file: IO[bytes], name: str, max_bytes: int) -> Iterator[bytes]:
    size, chunk = 0, file.read(_CHUNK)
    if not chunk:
        raise XmlError(f"{name} is empty")
    for magic, method in _COMPRESSED.items():
        if chunk.startswith(magic):
            raise XmlError(f"{name} is compressed with {method}: unpack it first")
    while chunk:
        size += len(chunk)
        if size > max_bytes:
            raise _too_large(name, max_bytes)
        yield chunk
        chunk = file.read(_CHUNK)


def _parser(tags: list[str] | None) -> "etree.XMLPullParser[Element]":
    return etree.XMLPullParser(
        events=("start", "end"),
        tag=tags,
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )


def _read_to_root(chunks: Iterator[bytes], name: str) -> tuple[str, list[bytes]]:
    """Return the root's name, and the chunks that it took to find it."""
    parser, head = _parser(None), []
    for chunk in chunks:
        head.append(chunk)
        parser.feed(chunk)
        for _, root in parser.read_events():
            if root.getroottree().docinfo.doctype:
                raise XmlError(f"{name} has a DOCTYPE, which SCAP does not use: remove it")
            return local_name(root), head
        if len(head) * _CHUNK > MAX_ELEMENT_BYTES:
            raise _too_large(f"the prolog of {name}", MAX_ELEMENT_BYTES)
    return local_name(parser.close()), head


def _select(
    chunks: Iterator[bytes], name: str, tags: Collection[str], children_of: Collection[str]
) -> Iterator[Element]:
    # Python hears only of the elements asked for, and the rest is pruned in bulk after each
    # chunk, for which the root is needed.
    root_name, head = _read_to_root(chunks, name)
    parser = _parser([f"{{*}}{tag}" for tag in (root_name, *tags, *children_of)])
    root: Element | None = None
    held: Element | None = None
    growing: Element | None = None
    grown = 0
    for chunk in chain(head, chunks, [b""]):
        if chunk:
            parser.feed(chunk)
        else:
            parser.close()
        for event, element in parser.read_events():
            root = element if root is None else root
            if held is None and event == "start":
                tag = local_name(element)
                held = element if tag in tags or tag in children_of else None
            elif held is not None and element is held:
                yield from [held] if local_name(held) in tags else held
                held = None
        unfinished = held
        if held is not None and local_name(held) not in tags:
            yield from held[:-1]
            del held[:-1]
            unfinished = held[-1] if len(held) else None
        grown = grown + len(chunk) if unfinished is not None and unfinished is growing else 0
        growing = unfinished
        if growing is not None and grown > MAX_ELEMENT_BYTES:
            raise _too_large(f"one <{local_name(growing)}> in {name}", MAX_ELEMENT_BYTES)
        _prune(root, held)


def _prune(element: Element | None, held: Element | None) -> None:
    """Drop all that is complete: only a last child can still be open."""
    while element is not None and element is not held and len(element):
        del element[:-1]
        element = element[-1]
