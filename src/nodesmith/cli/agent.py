"""`nodesmith agent`: the processes that run on each node."""

import importlib
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nodesmith.cli.options import Kubeconfig, KubeContext, connect
from nodesmith.cli.startup import log_without_rich

app = typer.Typer(
    help="Run an area's agent on a node.", no_args_is_help=True, callback=log_without_rich
)

_DEBUG_VERBOSITY = 2

NodeName = Annotated[
    str,
    typer.Option("--node-name", metavar="NAME", envvar="OCP_NODE_NAME", help="This node's name."),
]
HostRoot = Annotated[
    Path,
    typer.Option("--host-root", metavar="DIR", help="The directory that holds the node's files."),
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        metavar="NAME",
        envvar="WATCH_NAMESPACE",
        help="Where the Profiles are. By default: openshift-cluster-node-tuning-operator.",
    ),
]


@app.command()
def tuning(
    node_name: NodeName,
    host_root: HostRoot = Path("/"),
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Run TuneD with this node's Profile, and report how that went."""
    import asyncio

    from nodesmith.runtime.logs import configure_logging
    from nodesmith.runtime.signals import until_stopped
    from nodesmith.tuning.agent.agent import COMPONENT, Agent
    from nodesmith.tuning.api import DEFAULT_NAMESPACE

    def set_verbosity(verbosity: int) -> None:
        configure_logging("debug" if verbosity >= _DEBUG_VERBOSITY else "info")

    async def run() -> None:
        agent = Agent(
            node_name, host_root, namespace or DEFAULT_NAMESPACE, on_verbosity=set_verbosity
        )
        async with connect(kubeconfig, context, COMPONENT) as client:
            await agent.run(client)

    configure_logging()
    asyncio.run(until_stopped(run()))


def _load_logging_without_rich() -> None:
    """structlog loads rich if it can, for tracebacks that we never draw: 4 MiB on every node."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("structlog")
        finally:
            del sys.modules["rich"]


def _variable(name: str, metavar: str, help_text: str) -> Any:
    """A flag that may also be given as a variable, most of which are dra-driver-sriov's."""
    return typer.Option(envvar=name, metavar=metavar, help=help_text)


@app.command()
def devices(
    node_name: Annotated[str, _variable("NODE_NAME", "NAME", "This node's name.")],
    host_root: HostRoot = Path("/"),
    namespace: Annotated[
        str,
        typer.Option(
            "--namespace", "-n", metavar="NS", envvar="NAMESPACE", help="Where the policies are."
        ),
    ] = "dra-driver-sriov",
    vf_policy_namespace: Annotated[
        str, _variable("VF_POLICY_NAMESPACE", "NS", "Where those that make VFs are, if elsewhere.")
    ] = "",
    configuration_mode: Annotated[
        Literal["STANDALONE", "MULTUS"],
        typer.Option(envvar="CONFIGURATION_MODE", help="Whether the agent runs CNI, or Multus."),
    ] = "STANDALONE",
    default_interface_prefix: Annotated[
        str, _variable("DEFAULT_INTERFACE_PREFIX", "NAME", "For interfaces that no claim names.")
    ] = "vfnet",
    cdi_root: Annotated[
        str, _variable("CDI_ROOT", "DIR", "Where the runtime reads CDI files.")
    ] = "/var/run/cdi",
    kubelet_registrar_directory_path: Annotated[
        str, _variable("KUBELET_REGISTRAR_DIRECTORY_PATH", "DIR", "Where plugins register.")
    ] = "/var/lib/kubelet/plugins_registry",
    kubelet_plugins_directory_path: Annotated[
        str, _variable("KUBELET_PLUGINS_DIRECTORY_PATH", "DIR", "Where plugins keep their state.")
    ] = "/var/lib/kubelet/plugins",
    cni_directory: Annotated[
        str, _variable("CNI_DIRECTORY", "DIR", "Where the CNI plugins are.")
    ] = "/opt/cni/bin",
    nri_socket: Annotated[
        str, _variable("NRI_SOCKET", "FILE", "The runtime's NRI socket.")
    ] = "/var/run/nri/nri.sock",
    nri_plugin_name: Annotated[
        str, _variable("NRI_PLUGIN_NAME", "NAME", "What the runtime calls the agent.")
    ] = "dra-driver-sriov",
    nri_plugin_idx: Annotated[
        str, _variable("NRI_PLUGIN_IDX", "NN", "Its place among the runtime's plugins.")
    ] = "42",
    healthcheck_port: Annotated[
        int, _variable("HEALTHCHECK_PORT", "N", "For gRPC health checks; below 0 is off.")
    ] = -1,
    enable_device_metadata: Annotated[
        bool, typer.Option(envvar="ENABLE_DEVICE_METADATA", help="Describe devices to their pods.")
    ] = False,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Offer this node's NICs to pods, and prepare them. All paths are under the host's root."""
    _load_logging_without_rich()
    import asyncio

    from nodesmith.devices.agent.agent import COMPONENT, run_agent
    from nodesmith.devices.agent.options import AgentOptions
    from nodesmith.runtime.interpreter import be_frugal
    from nodesmith.runtime.logs import configure_logging
    from nodesmith.runtime.signals import until_stopped

    options = AgentOptions(
        node_name=node_name,
        host_root=host_root.absolute(),
        namespace=namespace,
        vf_policy_namespace=vf_policy_namespace,
        mode=configuration_mode,
        interface_prefix=default_interface_prefix,
        cdi_root=cdi_root,
        registrar_directory=kubelet_registrar_directory_path,
        plugins_directory=kubelet_plugins_directory_path,
        cni_directory=cni_directory,
        nri_socket=nri_socket,
        nri_plugin_name=nri_plugin_name,
        nri_plugin_index=nri_plugin_idx,
        health_port=healthcheck_port,
        device_metadata=enable_device_metadata,
    )
    if problem := next(options.problems(), None):
        raise typer.BadParameter(problem)

    async def run() -> None:
        async with connect(kubeconfig, context, COMPONENT) as client:
            await run_agent(client, options)

    be_frugal()
    configure_logging()
    asyncio.run(until_stopped(run()))
