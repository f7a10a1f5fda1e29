"""Reads and writes YAML and JSON as kubectl does.

Every input becomes JSON text first, as it does in kubectl, so the two formats cannot decode
differently. JSON input is never copied or expanded for this, and no line is recorded while reading:
the text is kept, and searched again when a location is asked for.
"""

from nodesmith.kube.manifests.document import Document, parse_document
from nodesmith.kube.manifests.dump import dump_manifests
from nodesmith.kube.manifests.errors import ManifestError
from nodesmith.kube.manifests.manifest import Manifest, parse_manifests
from nodesmith.kube.manifests.sources import read_manifests

__all__ = [
    "Document",
    "Manifest",
    "ManifestError",
    "dump_manifests",
    "parse_document",
    "parse_manifests",
    "read_manifests",
]
