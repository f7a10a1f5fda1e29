"""Starting nodesmith as a local process that can reach the sandbox and nothing else."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nodesmith.sandbox.node import command
from nodesmith.sandbox.node.api import Container, Pod
from nodesmith.sandbox.node.root import build_root, mount_table
from nodesmith.sandbox.node.volumes import Volumes
from nodesmith.sandbox.pki import LOOPBACK
from nodesmith.sandbox.process import Process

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
    }


@dataclass(frozen=True)
class Launcher:
    """The container runtime of one node. `program` is what the command `nodesmith` runs."""

    directory: Path
    logs: Path
    api_port: int
    ca: bytes
    program: Sequence[str] = NODESMITH

    @property
    def host(self) -> Path:
        return self.directory / "host"

    @property
    def programs(self) -> Path:
        return self.directory / "bin"

    def pod_directory(self, pod: Pod) -> Path:
        return self.directory / "pods" / pod.metadata.uid

    def log(self, pod: Pod, container: Container) -> Path:
        # A pod's name alone may be nearly as long as a file's can be.
        return self.logs / f"{pod.name[:100]}_{container.name}_{pod.metadata.uid[:8]}.log"

    def launch(self, pod: Pod, container: Container, volumes: Volumes) -> Process:
        """Start one of our containers in a fresh root, or raise ContainerError."""
        root = self.pod_directory(pod) / "roots" / container.name
        variables = command.environment(pod, container)
        mounts = mount_table(container, variables, volumes.paths, self.directory)
        build_root(root, {"/proc": self.host / "proc"} | mounts)
        args = command.arguments(container, variables, root)
        command.check_host_root(args, root, self.directory)
        return Process(
            [*self.program, *args],
            log=self.log(pod, container),
            cwd=root,
            env={"HOSTNAME": pod.name, **variables, **self._environment(root, volumes)},
            umask=0o022,
        )

    def _environment(self, root: Path, volumes: Volumes) -> Mapping[str, str]:
        return confined_environment(root, self.programs) | {
            "KUBERNETES_SERVICE_HOST": LOOPBACK,
            "KUBERNETES_SERVICE_PORT": str(self.api_port),
            "NODESMITH_SERVICE_ACCOUNT_DIR": str(volumes.account),
        }
