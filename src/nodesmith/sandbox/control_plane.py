"""A real, throwaway Kubernetes control plane that only this user can reach."""

import contextlib
import http.client
import socket
import ssl
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import msgspec

from nodesmith.sandbox import audit, frugal
from nodesmith.sandbox.binaries import Binaries
from nodesmith.sandbox.errors import SandboxError
from nodesmith.sandbox.network import egress
from nodesmith.sandbox.network.addresses import reserve_addresses
from nodesmith.sandbox.pki import LOOPBACK, Pki
from nodesmith.sandbox.process import Process, write_private

_START_SECONDS = 120
# Socket files in the working directory: etcd has no passwords, and its URLs must have a port.
_ETCD_SOCKET = "etcd:0"
_ETCD_PEER_SOCKET = "etcd-peer:0"
# Left out above all is the node lifecycle controller: it would taint Nodes that have no kubelet.
_CONTROLLERS = (
    "certificatesigningrequest-approving-controller",
    "certificatesigningrequest-signing-controller",
    "clusterrole-aggregation-controller",
    "cronjob-controller",
    "daemonset-controller",
    "deployment-controller",
    "disruption-controller",
    "garbage-collector-controller",
    "job-controller",
    "namespace-controller",
    "persistentvolume-binder-controller",
    "persistentvolume-protection-controller",
    "persistentvolumeclaim-protection-controller",
    "pod-garbage-collector-controller",
    "replicaset-controller",
    "replicationcontroller-controller",
    "resourceclaim-controller",
    "resourcequota-controller",
    "serviceaccount-controller",
    "statefulset-controller",
)

# Takes the name of the process's node, which is empty for an operator.
Amendment = Callable[[str, dict[str, str]], dict[str, str]]


class ControlPlane:
    """etcd and the API server; with `controllers`, the scheduler and controller manager too.

    All state is kept in `directory`, which is made private and is not removed afterwards.
    """

    def __init__(
        self,
        directory: Path,
        binaries: Binaries,
        *,
        controllers: bool,
        audit: bool = False,
        api_server_flags: Sequence[str] = (),
    ) -> None:
        self.directory = directory.absolute()
        self.binaries = binaries
        self.kubeconfig = self.directory / "kubeconfig"
        self.logs = self.directory / "logs"
        self.images = self.directory / "images"
        self.volumes = self.directory / "volumes"
        # Has the last word on the environment of each nodesmith process.
        self.amend_environment: Amendment = lambda node_name, environment: environment
        self._controllers = controllers
        self._audit_log = self.directory / "audit.jsonl" if audit else None
        # For each start of the API server: how many refusals there were before it, and once ready.
        self._starts: list[range] = []
        self._extra_flags = api_server_flags
        self._processes: dict[Path, Process] = {}
        self._held = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Start everything, and return once the API server is ready."""
        self.logs.mkdir(parents=True, exist_ok=True)
        self.directory.chmod(0o700)
        self.pki = Pki(self.directory / "pki")
        self._trust = ssl.create_default_context(cafile=self.pki.ca_file)
        self.port: int = self._held.enter_context(_reserve_port()).getsockname()[1]
        self.url = f"https://{LOOPBACK}:{self.port}"
        try:
            self.addresses = self._held.enter_context(reserve_addresses())
            self._held.enter_context(egress.egress_proxy(self.directory, self.addresses))
            self.pki.write_kubeconfig(self.kubeconfig, self.url, {"token": self.pki.admin_token})
            self._start_etcd()
            self.start_api_server()
            if self._controllers:
                self.start_controller_manager()
                self.start_scheduler()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """Kill every process. Nothing here is worth a graceful exit."""
        while self._processes:
            self._processes.popitem()[1].kill()
        self._held.close()

    def start_api_server(self) -> None:
        """Start the API server, always on the same port and data, and wait until it is ready."""
        before = self._count_refusals()
        self._starts.append(range(before, sys.maxsize))
        self._spawn(self.binaries.api_server, *self._api_server_flags())
        self._wait_until(
            lambda: self._answers("/readyz") and self._answers("/api/v1/namespaces/default"),
            self.binaries.api_server,
        )
        self._starts[-1] = range(before, self._count_refusals())

    def stop_api_server(self) -> None:
        """Kill the API server, as a crash would."""
        if self.binaries.controller_manager in self._processes:
            # It exits if the server goes before its controllers have started.
            self._wait_until(
                lambda: self._answers("/api/v1/namespaces/default/serviceaccounts/default"),
                self.binaries.controller_manager,
            )
        self._processes.pop(self.binaries.api_server).kill()

    def start_controller_manager(self) -> None:
        self._spawn(
            self.binaries.controller_manager,
            *self._component_flags(),
            f"--controllers={','.join(_CONTROLLERS)}",
            f"--cluster-signing-kubelet-client-cert-file={self.pki.ca_file}",
            f"--cluster-signing-kubelet-client-key-file={self.pki.ca_key_file}",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        )

    def start_scheduler(self, *flags: str) -> int:
        """Start the scheduler and return its pid."""
        return self._spawn(self.binaries.scheduler, *self._component_flags(), *flags).pid

    def stop_scheduler(self) -> None:
        self._processes.pop(self.binaries.scheduler).kill()

    def pid_of(self, program: Path) -> int:
        """Return the pid of one of `binaries`."""
        return self._processes[program].pid

    def check(self) -> None:
        """Raise SandboxError, quoting its log, if a process has ended by itself."""
        for program, process in self._processes.copy().items():
            # Another thread may be stopping it, and then takes it off the list first.
            if not process.running and self._processes.get(program) is process:
                process.check(program.name)

    def kubeconfig_for(self, user: str, *groups: str) -> Path:
        """Write a kubeconfig that signs in with a new certificate for that user."""
        pair = self.pki.issue(user, groups)
        credentials = {"client-certificate": str(pair.certificate), "client-key": str(pair.key)}
        return self.pki.write_kubeconfig(pair.key.with_suffix(".kubeconfig"), self.url, credentials)

    def kubectl(self, *args: str | Path, stdin: str | None = None, check: bool = True) -> str:
        """Run kubectl as the administrator and return its output.

        A failure raises SandboxError or, without `check`, adds kubectl's complaint to the output.
        """
        result = subprocess.run(
            [self.binaries.kubectl, *args],
            input=stdin or "",
            capture_output=True,
            encoding="utf-8",
            # This HOME keeps kubectl's cache and preferences away from the user's own.
            env={"KUBECONFIG": str(self.kubeconfig), "HOME": str(self.directory)}
            | frugal.if_on(frugal.GO_COMMAND),
            check=False,
        )
        if result.returncode == 0:
            return result.stdout
        if check:
            raise SandboxError(f"kubectl failed: {result.stderr.strip()}")
        return result.stdout + result.stderr

    def writes(self) -> list[audit.Request]:
        """Return every write request answered so far, oldest first."""
        return audit.read_writes(self._audited())

    def refusals(self) -> list[audit.Request]:
        """Return every request of a ServiceAccount that got a 403, reads too, oldest first.

        Those of a starting server do not count: it refuses everyone until it has read the roles.
        """
        return [
            refusal
            for index, refusal in enumerate(audit.read_refusals(self._audited()))
            if not any(index in start for start in self._starts)
        ]

    def _count_refusals(self) -> int:
        log = self._audit_log
        return len(audit.read_refusals(log)) if log and log.exists() else 0

    def _audited(self) -> Path:
        if self._audit_log is None:
            raise SandboxError("this control plane was started without an audit log")
        return self._audit_log

    def _start_etcd(self) -> None:
        tick = 100 if frugal.is_on() else 20
        self._spawn(
            self.binaries.etcd,
            "--data-dir=etcd",
            f"--listen-client-urls=unix://{_ETCD_SOCKET}",
            f"--advertise-client-urls=unix://{_ETCD_SOCKET}",
            f"--listen-peer-urls=unix://{_ETCD_PEER_SOCKET}",
            f"--initial-advertise-peer-urls=unix://{_ETCD_PEER_SOCKET}",
            f"--initial-cluster=default=unix://{_ETCD_PEER_SOCKET}",
            "--enable-grpc-gateway=false",
            # A lone member has nobody to wait for before it elects itself, but each tick costs.
            f"--heartbeat-interval={tick}",
            f"--election-timeout={5 * tick}",
            *(["--unsafe-no-fsync"] if frugal.is_on() else []),
        )
        # The API server backs off for a second if it finds no socket.
        self._wait_until((self.directory / _ETCD_SOCKET).exists, self.binaries.etcd)

    def _api_server_flags(self) -> list[str]:
        egress_file = self.directory / "egress.json"
        write_private(egress_file, msgspec.json.encode(egress.CONFIGURATION))
        flags = [
            f"--etcd-servers=unix://{_ETCD_SOCKET}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            "--permit-address-sharing",
            "--endpoint-reconciler-type=none",  # Endpoints may not hold a loopback address.
            f"--service-cluster-ip-range={self.addresses.service_range}",
            f"--egress-selector-config-file={egress_file}",
            f"--tls-cert-file={self.pki.api_server.certificate}",
            f"--tls-private-key-file={self.pki.api_server.key}",
            f"--kubelet-client-certificate={self.pki.api_server.certificate}",
            f"--kubelet-client-key={self.pki.api_server.key}",
            f"--kubelet-certificate-authority={self.pki.ca_file}",
            "--kubelet-preferred-address-types=InternalIP",
            f"--client-ca-file={self.pki.ca_file}",
            f"--token-auth-file={self.pki.tokens_file}",
            "--enable-bootstrap-token-auth",
            "--anonymous-auth=false",
            "--authorization-mode=Node,RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.pki.token_signer.certificate}",
            f"--service-account-signing-key-file={self.pki.token_signer.key}",
            "--allow-privileged",
            "--enable-admission-plugins=NodeRestriction",
            # These two wait for controllers that may not be running.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            # So a pod has no token volume, without which its node would be refused the token.
            "--feature-gates=ServiceAccountNodeAudienceRestriction=false",
        ]
        if self._audit_log:
            policy = write_private(self.directory / "audit.json", msgspec.json.encode(audit.POLICY))
            flags += [
                f"--audit-policy-file={policy}",
                f"--audit-log-path={self._audit_log}",
                "--audit-log-maxsize=100000",  # Megabytes: never rotate.
            ]
        return [*flags, *self._extra_flags]

    def _component_flags(self) -> list[str]:
        return [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]

    def _spawn(self, program: Path, *flags: str) -> Process:
        if program in self._processes:
            raise SandboxError(f"{program.name} has already been started")
        self._processes[program] = Process(
            [program, *flags],
            log=self.logs / f"{program.name}.log",
            cwd=self.directory,
            # etcd 3.4 wants the first on Arm.
            env={"ETCD_UNSUPPORTED_ARCH": "arm64", **frugal.if_on(frugal.GO_SERVER)},
        )
        return self._processes[program]

    def _wait_until(self, ready: Callable[[], bool], program: Path) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                problem = f"{program.name} was not ready after {_START_SECONDS} s"
                raise self._processes[program].failure(problem)
            time.sleep(0.1)

    def _answers(self, path: str) -> bool:
        try:
            server = http.client.HTTPSConnection(
                LOOPBACK, self.port, timeout=5, context=self._trust
            )
            with contextlib.closing(server):
                headers = {"Authorization": f"Bearer {self.pki.admin_token}"}
                server.request("GET", path, headers=headers)
                with server.getresponse() as response:
                    return response.status == http.HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            return False


def _reserve_port() -> socket.socket:
    """Hold a free port, so that the kernel gives it to nobody else, even between restarts.

    The socket never listens, so a server that also sets SO_REUSEADDR can.
    """
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind((LOOPBACK, 0))
    return reservation
