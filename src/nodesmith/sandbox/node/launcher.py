"""Starting nodesmith as a local process that can reach the sandbox and nothing else."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nodesmith.compliance.pods.parts import BUILT_IN_CONTENT
from nodesmith.kube.client import Client
from nodesmith.sandbox import frugal
from nodesmith.sandbox.control_plane import ControlPlane
from nodesmith.sandbox.network.addresses import Place
from nodesmith.sandbox.node import command
from nodesmith.sandbox.node.api import Container, Pod
from nodesmith.sandbox.node.images import Images
from nodesmith.sandbox.node.root import build_root, link_in_image, mount_table
from nodesmith.sandbox.node.volumes import Volumes
from nodesmith.sandbox.openscap import find_openscap
from nodesmith.sandbox.pki import LOOPBACK
from nodesmith.sandbox.process import Process
from nodesmith.sandbox.standins import full_volume, install_programs, seed_host
from nodesmith.sandbox.standins.oscap import install_oscap

NODESMITH = (sys.executable, "-m", "nodesmith")


def confined_environment(home: Path, programs: Path) -> dict[str, str]:
    """Return the variables that keep a process from the user's credentials and programs."""
    return {
        # Left unset, these two would default to the user's own.
        "HOME": str(home),
        "PATH": str(programs),
        "AWS_EC2_METADATA_DISABLED": "true",
        "PYTHONSAFEPATH": "1",
        "PYTHONUNBUFFERED": "1",
        **frugal.if_on(frugal.PYTHON),
    }


@dataclass(frozen=True)
class Launcher:
    """The container runtime of one node. `program` is the default `nodesmith` of an image."""

    plane: ControlPlane
    node_name: str
    program: Sequence[str] = NODESMITH

    @property
    def directory(self) -> Path:
        return self.plane.directory / "nodes" / self.node_name

    @property
    def host(self) -> Path:
        return self.directory / "host"

    @property
    def pods(self) -> Path:
        return self.directory / "pods"

    @property
    def _programs(self) -> Path:
        return self.directory / "bin"

    @property
    def _logs(self) -> Path:
        return self.plane.logs / self.node_name

    def prepare(self) -> None:
        """Make what is missing of the node's files."""
        for directory in (self.host, self.pods, self._logs):
            directory.mkdir(parents=True, exist_ok=True)
        seed_host(self.host, self.node_name)
        install_programs(self._programs)

    def pod_directory(self, pod: Pod) -> Path:
        return self.pods / pod.metadata.uid

    def volumes(self, pod: Pod, client: Client) -> Volumes:
        ca = self.plane.pki.authority.certificate_pem
        return Volumes(pod, client, self.pod_directory(pod), self.host, self.plane.volumes, ca)

    def log(self, pod: Pod, container: Container) -> Path:
        # A pod's name alone may be nearly as long as a file's can be.
        return self._logs / f"{pod.name[:100]}_{container.name}_{pod.metadata.uid[:8]}.log"

    def launch(self, pod: Pod, container: Container, volumes: Volumes, at: Place) -> Process:
        """Start a container that really runs in a fresh root, or raise ContainerError."""
        root, log = self.pod_directory(pod) / "roots" / container.name, self.log(pod, container)
        variables = command.environment(pod, container, at.pod.local, at.host.local)
        mounts = mount_table(container, variables, volumes.paths, self.directory, *volumes.claimed)
        build_root(root, {"/proc": self.host / "proc"} | mounts)
        if container.is_copier:
            image = Images(self.plane.images).pull(container.image)
            args = command.copy_arguments(container, variables, root)
            return Process(["cp", *args], log=log, cwd=image, env={"PATH": os.defpath}, umask=0o022)
        args = command.arguments(container, variables, root)
        command.check_host_root(args, root, self.directory)
        self._provide_openscap(root)
        env = {"HOSTNAME": pod.name, **variables, **self._environment(root, volumes)}
        program = Images(self.plane.images).program(container.image) or self.program
        env = self.plane.amend_environment(self.node_name, env)
        return Process([*program, *args], log=log, cwd=root, env=env, umask=0o022)

    def _provide_openscap(self, root: Path) -> None:
        """Look each time, since it may be fetched while the sandbox runs."""
        openscap = find_openscap()
        install_oscap(self._programs, self.directory, openscap.oscap if openscap else None)
        if openscap:
            link_in_image(root, BUILT_IN_CONTENT, openscap.content)
            with suppress(FileExistsError):
                (self._programs / openscap.compressor.name).symlink_to(openscap.compressor)

    def _environment(self, root: Path, volumes: Volumes) -> Mapping[str, str]:
        return {
            **confined_environment(root, self._programs),
            **full_volume.environment(volumes.claimed),
            "KUBERNETES_SERVICE_HOST": LOOPBACK,
            "KUBERNETES_SERVICE_PORT": str(self.plane.port),
            "NODESMITH_SERVICE_ACCOUNT_DIR": str(volumes.account),
        }
