"""Applying the content's jq filters to API objects."""

import sys
from pathlib import Path

import msgspec

from nodesmith.compliance.scanner import jq_program
from nodesmith.compliance.scanner.programs import run_program
from nodesmith.errors import InputError, NodesmithError
from nodesmith.kube.manifests import parse_document

FILTER_SECONDS = 60.0


class UnfitDataError(NodesmithError):
    """The filter is sound, but has nothing to say about these objects."""


async def filtered(text: str, file: Path) -> tuple[bytes, bool]:
    """Return the filter's first output, and whether there were more."""
    output = file.with_suffix(".filtered")
    # Without an environment, `env` shows a filter nothing.
    command = (sys.executable, "-P", jq_program.__file__, text, file)
    try:
        ended = await run_program(command, {}, output=output, timeout=FILTER_SECONDS)
    except TimeoutError:
        raise InputError(f"the filter {text!r} did not end within {FILTER_SECONDS:g} s") from None
    if ended.code == jq_program.BAD_DATA:
        # Not jq's message, which quotes the object.
        raise UnfitDataError("its filter does not fit the answer")
    if ended.code:
        raise InputError(f"the filter {text!r} {ended.how}: {ended.log.strip()[:300]}")
    outputs = msgspec.json.decode(output.read_bytes(), type=list[msgspec.Raw])
    if not outputs:
        raise UnfitDataError("its filter gives nothing")
    return _unwrapped(bytes(outputs[0])), len(outputs) > 1


def _unwrapped(output: bytes) -> bytes:
    """A string is written bare, and as JSON if it holds a YAML mapping."""
    if not output.startswith(b'"'):
        return output
    text = msgspec.json.decode(output, type=str).encode()
    try:
        document = parse_document(text, "the filter's output")
        return msgspec.json.encode(document.body) if document else text
    except InputError:
        return text
