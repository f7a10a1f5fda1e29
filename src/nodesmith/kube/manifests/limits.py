"""How much input is too much."""

from nodesmith.kube.manifests.errors import ManifestError

MIB = 2**20

MAX_JSON_BYTES = 4096 * MIB
MAX_YAML_BYTES = 64 * MIB
MAX_DEPTH = 200
# A pass over JSON this long takes noticeable time, so its depth is checked only where it is built.
BULK_JSON_BYTES = 16 * MIB
# What the aliases of one file may add to it. A value counts as its length plus the overhead.
MAX_ALIAS_BYTES = 16 * MIB
VALUE_OVERHEAD = 16

TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
TOO_MANY_ALIASES = f"aliases expand to more than the limit of {MAX_ALIAS_BYTES // MIB} MiB"


def check_size(size: int, source: str, *, is_json: bool) -> None:
    if is_json and size > MAX_JSON_BYTES:
        raise ManifestError(
            source, f"larger than the limit of {MAX_JSON_BYTES // MIB} MiB for JSON: split it"
        )
    if not is_json and size > MAX_YAML_BYTES:
        raise ManifestError(
            source,
            f"larger than the limit of {MAX_YAML_BYTES // MIB} MiB for YAML: split it, or use JSON",
        )
