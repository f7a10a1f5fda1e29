"""What a scanner is asked to do."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Server:
    """Where the raw report goes."""

    address: str
    port: int
    certificates: Path
    # For how many seconds to keep trying.
    patience: float


@dataclass(frozen=True, slots=True)
class Job:
    namespace: str
    scan: str
    run_id: str
    # Of the pod, its result ConfigMap and its raw report.
    name: str
    content: Path
    profile: str
    # A folder in which the scanner makes its own.
    scratch: Path
    # Empty for a platform scan.
    node: str = ""
    rule: str = ""
    # A folder with the tailoring file.
    tailoring: Path | None = None
    fetch_remote_resources: bool = False
    proxy: str = ""
    server: Server | None = None
