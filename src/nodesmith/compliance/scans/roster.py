"""The nodes of a run, fixed at its launch in ConfigMaps of 100 names each. No I/O.

The names are in an annotation, so that the watch of metadata delivers them. Each page has a
digest of the whole list, which tells a finished roster from what a killed operator left of one.
"""

import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence

from nodesmith.compliance import names
from nodesmith.compliance.pods.parts import Run
from nodesmith.compliance.scans.kinds import ConfigMapMetadata
from nodesmith.compliance.scans.situation import Situation
from nodesmith.compliance.selection import selects
from nodesmith.kube.core import Node
from nodesmith.kube.meta import Json
from nodesmith.runtime.conditions import MAX_LISTED

NODES = "nodesmith.dev/scan-nodes"
DIGEST = "nodesmith.dev/scan-nodes-digest"
_VERSION = "v1"


def selected_nodes(situation: Situation) -> list[Node]:
    selector = situation.scan.spec.node_selector
    return [node for node in situation.view.list(Node) if selects(selector, node)]


def targets_of(situation: Situation) -> Sequence[str]:
    """Return what the run scans, in order. Nothing, until its roster is whole."""
    if not situation.scans_nodes:
        return (names.PLATFORM_TARGET,)
    pages = [page.metadata.annotations for page in _stored(situation)]
    nodes = [node for page in pages for node in page.get(NODES, "").split(",")]
    return nodes if pages and pages[0].get(DIGEST) == _digest(nodes) else ()


def amendments(
    situation: Situation, nodes: Sequence[str]
) -> tuple[list[ConfigMapMetadata], list[Json]]:
    """Return the pages to delete or, once there are none, those to create."""
    nodes, run = sorted(nodes), Run(situation.scan, image="")
    digest, wanted = _digest(nodes), {}
    for number, start in enumerate(range(0, len(nodes), MAX_LISTED)):
        metadata = run.metadata(_page_name(run.scan.name, number))
        listed = ",".join(nodes[start : start + MAX_LISTED])
        metadata["annotations"] |= {NODES: listed, DIGEST: digest}
        wanted[metadata["name"]] = metadata
    numbered = re.compile(re.escape(_page_name(run.scan.name, "")) + r"\d+")
    wrong = [
        page
        for name, page in situation.config_maps.items()
        if numbered.fullmatch(name) and not (name in wanted and _says(page, wanted[name]))
    ]
    missing = [
        {"metadata": page} for name, page in wanted.items() if name not in situation.config_maps
    ]
    return wrong, [] if wrong else missing


def _says(page: ConfigMapMetadata, metadata: Json) -> bool:
    has, wanted = page.metadata.annotations, metadata["annotations"]
    is_equal = all(has.get(key) == wanted[key] for key in (NODES, DIGEST))
    return is_equal and not page.metadata.deletion_timestamp


def _stored(situation: Situation) -> Iterator[ConfigMapMetadata]:
    for number in itertools.count():
        page = situation.config_maps.get(_page_name(situation.scan.name, number))
        if page is None or page.metadata.deletion_timestamp:
            return
        yield page


def _page_name(scan: str, number: int | str) -> str:
    return f"{scan}-nodes-{number}"


def _digest(nodes: Sequence[str]) -> str:
    return f"{_VERSION}:{hashlib.sha256(','.join(nodes).encode()).hexdigest()[:16]}"
