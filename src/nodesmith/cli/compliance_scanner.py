"""`nodesmith compliance scan-node`, `scan-platform` and `result-server`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nodesmith.cli.options import Kubeconfig, KubeContext, connect
from nodesmith.errors import NodesmithError

if TYPE_CHECKING:
    from nodesmith.compliance.results.findings import Outcome
    from nodesmith.compliance.scanner.job import Job, Server
    from nodesmith.kube.client import Client

_PORT = 8443
_TLS_HELP = "Holds tls.crt, tls.key and ca.crt."

Namespace = Annotated[str, typer.Option(metavar="NS", help="The scan's namespace.")]
Scan = Annotated[str, typer.Option(metavar="NAME", help="The ComplianceScan.")]
RunId = Annotated[str, typer.Option("--run-id", metavar="UID/INDEX", help="Its run.")]
Name = Annotated[str, typer.Option("--name", help="Of the result ConfigMap and the raw report.")]
Content = Annotated[Path, typer.Option(metavar="FILE", help="The data stream.")]
Scratch = Annotated[Path, typer.Option(metavar="DIR", help="For temporary files.")]
Profile = Annotated[str, typer.Option(metavar="ID", help="The profile to evaluate.")]
Rule = Annotated[str, typer.Option(metavar="ID", help="The only rule to evaluate.")]
Tailoring = Annotated[Path | None, typer.Option(metavar="DIR", help="Holds tailoring.xml.")]
Fetch = Annotated[
    bool, typer.Option("--fetch-remote-resources", help="Download what the content links to.")
]
Proxy = Annotated[
    str, typer.Option(metavar="URL", envvar="NODESMITH_CONTENT_PROXY", help="For those downloads.")
]
Address = Annotated[str, typer.Option(metavar="IP", help="The result server, if there is one.")]
Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="The server's port.")]
Certificates = Annotated[Path | None, typer.Option(metavar="DIR", help=_TLS_HELP)]
UploadSeconds = Annotated[float, typer.Option(metavar="N", help="How long to try the server.")]
Debug = Annotated[bool, typer.Option("--debug", help="Log what oscap says.")]


def scan_node(
    namespace: Namespace,
    scan: Scan,
    run_id: RunId,
    name: Name,
    content: Content,
    scratch: Scratch,
    node_name: Annotated[str, typer.Option(metavar="NAME", help="The node.")],
    host_root: Annotated[Path, typer.Option(metavar="DIR", help="Holds the node's files.")],
    kubelet_config: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Holds the kubelet's configuration.")
    ] = None,
    profile: Profile = "",
    rule: Rule = "",
    tailoring: Tailoring = None,
    fetch: Fetch = False,
    proxy: Proxy = "",
    server: Address = "",
    port: Port = _PORT,
    certificates: Certificates = None,
    upload_seconds: UploadSeconds = 120,
    debug: Debug = False,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Evaluate a profile on a node's files, and leave the result in a ConfigMap."""
    from nodesmith.compliance.scanner import node
    from nodesmith.compliance.scanner.job import Job

    job = Job(
        *(namespace, scan, run_id, name, content, profile, scratch),
        node=node_name,
        rule=rule,
        tailoring=tailoring,
        fetch_remote_resources=fetch,
        proxy=proxy,
        server=_server(server, port, certificates, upload_seconds),
    )
    _run(job, lambda _: node.scan_node(job, host_root, kubelet_config), debug, kubeconfig, context)


def scan_platform(
    namespace: Namespace,
    scan: Scan,
    run_id: RunId,
    name: Name,
    content: Content,
    scratch: Scratch,
    profile: Profile = "",
    rule: Rule = "",
    tailoring: Tailoring = None,
    fetch: Fetch = False,
    proxy: Proxy = "",
    server: Address = "",
    port: Port = _PORT,
    certificates: Certificates = None,
    upload_seconds: UploadSeconds = 120,
    debug: Debug = False,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Evaluate a profile on the cluster's API objects, and leave the result in a ConfigMap."""
    from nodesmith.compliance.scanner import platform
    from nodesmith.compliance.scanner.job import Job

    job = Job(
        *(namespace, scan, run_id, name, content, profile, scratch),
        rule=rule,
        tailoring=tailoring,
        fetch_remote_resources=fetch,
        proxy=proxy,
        server=_server(server, port, certificates, upload_seconds),
    )
    _run(job, lambda client: platform.scan_platform(client, job), debug, kubeconfig, context)


def result_server(
    volume: Annotated[Path, typer.Option(metavar="DIR", help="Where the reports are kept.")],
    certificates: Annotated[Path, typer.Option(metavar="DIR", help=_TLS_HELP)],
    listen: Annotated[str, typer.Option(metavar="IP", help="The address to listen on.")],
    index: Annotated[int, typer.Option(metavar="N", min=0, help="The run's number.")],
    rotation: Annotated[int, typer.Option(metavar="N", help="Runs to keep. 0 keeps all.")] = 3,
    port: Port = _PORT,
) -> None:
    """Take one run's raw reports from its scanners, and store them."""
    import asyncio

    from nodesmith.compliance.results.server import serve
    from nodesmith.kube.tasks import forever
    from nodesmith.runtime.logs import configure_logging
    from nodesmith.runtime.signals import until_stopped

    async def run() -> None:
        async with serve(
            volume, run=index, rotation=rotation, certificates=certificates, host=listen, port=port
        ):
            await forever()

    if not listen:
        raise typer.BadParameter("needs an address", param_hint="--listen")
    configure_logging()
    asyncio.run(until_stopped(run()))


def _server(address: str, port: int, certificates: Path | None, seconds: float) -> "Server | None":
    from nodesmith.compliance.scanner.job import Server

    if not address:
        return None
    if not certificates:
        raise typer.BadParameter("needs --certificates", param_hint="--server")
    return Server(address, port, certificates, seconds)


def _run(
    job: "Job",
    scan: Callable[["Client"], Awaitable["Outcome"]],
    debug: bool,
    kubeconfig: Path | None,
    context: str | None,
) -> None:
    import asyncio

    from nodesmith.compliance.scanner.course import leave
    from nodesmith.runtime.logs import configure_logging
    from nodesmith.runtime.signals import until_stopped

    has_result = False

    async def run() -> None:
        nonlocal has_result
        async with connect(kubeconfig, context, "nodesmith-scanner") as client:
            await leave(client, job, await scan(client))
            has_result = True

    configure_logging("debug" if debug else "info")
    asyncio.run(until_stopped(run()))
    if not has_result:
        raise NodesmithError("the scanner was stopped before it had a result")
