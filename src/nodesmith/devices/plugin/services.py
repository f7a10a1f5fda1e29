"""The two sockets that the kubelet calls, and the health check that calls them too."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

import grpc
import structlog

from nodesmith.devices.agent.node import Local
from nodesmith.devices.api.policy import DRIVER
from nodesmith.devices.plugin import cdi, rpc
from nodesmith.devices.plugin.claim import parent_request
from nodesmith.devices.plugin.files import plugin_folder
from nodesmith.devices.plugin.preparer import Preparer
from nodesmith.devices.plugin.protocol import dra_pb2, health_pb2, registration_pb2
from nodesmith.devices.plugin.record import ClaimRecord
from nodesmith.errors import NodesmithError
from nodesmith.kube.meta import Key
from nodesmith.kube.tasks import background, forever
from nodesmith.runtime.conditions import condition

log = structlog.get_logger()

_T = TypeVar("_T")

CONDITION = "Registered"
# The kubelet's silence is news only after so long, so that a restart changes no condition.
REGISTRATION_TIMEOUT = 30.0
LOOK_INTERVAL = 1.0
HEALTH_TIMEOUT = 5.0


class Services:
    def __init__(self, local: Local, preparer: Preparer) -> None:
        self._local = local
        self._preparer = preparer
        self._endpoint = f"{plugin_folder(local)}/dra.sock"
        self._dra = local.path(self._endpoint)
        self._registration = local.path(local.options.registrar_directory) / f"{DRIVER}-reg.sock"
        self._has_heard = False

    async def listen(self) -> None:
        """Serve the kubelet until either socket is removed or replaced.

        A kubelet that starts finds the socket by itself, however long it was away.
        """
        self._has_heard = False
        dra: rpc.Methods = {
            "NodePrepareResources": self._prepare,
            "NodeUnprepareResources": self._unprepare,
        }
        registration: rpc.Methods = {
            "GetInfo": self._info,
            "NotifyRegistrationStatus": self._notified,
        }
        # In this order, since the kubelet dials the first as soon as it sees the second.
        async with (
            rpc.serving_socket(self._dra, rpc.DRA, dra) as has_dra,
            rpc.serving_socket(self._registration, rpc.REGISTRATION, registration) as is_listed,
            background(self._miss_the_kubelet()),
        ):
            while has_dra() and is_listed():  # noqa: ASYNC110
                await asyncio.sleep(LOOK_INTERVAL)
        log.warning("a plugin socket was removed, so both are made anew")

    async def serve_health(self, host: str) -> None:
        address = f"{host}:{self._local.options.health_port}"
        async with rpc.serving(address, rpc.HEALTH, {"Check": self._check}):
            await forever()

    async def _miss_the_kubelet(self) -> None:
        await asyncio.sleep(REGISTRATION_TIMEOUT)
        if not self._has_heard:
            folder = self._local.options.registrar_directory
            message = (
                f"the kubelet has not called: check that it runs, and that it watches {folder}"
            )
            self._local.report(condition(CONDITION, False, "KubeletSilent", message))

    async def _info(self, request: registration_pb2.InfoRequest) -> registration_pb2.PluginInfo:
        return registration_pb2.PluginInfo(
            type="DRAPlugin",
            name=DRIVER,
            endpoint=self._endpoint,
            supported_versions=["v1.DRAPlugin"],
        )

    async def _notified(
        self, status: registration_pb2.RegistrationStatus
    ) -> registration_pb2.RegistrationStatusResponse:
        self._has_heard = True
        if status.plugin_registered:
            self._local.report(condition(CONDITION, True))
        else:
            message = f"the kubelet refused the plugin: {status.error}"
            self._local.report(condition(CONDITION, False, "KubeletRefused", message))
        return registration_pb2.RegistrationStatusResponse()

    async def _prepare(
        self, request: dra_pb2.NodePrepareResourcesRequest
    ) -> dra_pb2.NodePrepareResourcesResponse:
        answers = {}
        for claim in request.claims:
            job = self._preparer.prepare(Key(claim.name, claim.namespace), claim.uid)
            record, error = await _attempt("prepare", claim, job)
            devices = _devices(record, self._local.options.node_name) if record else []
            answers[claim.uid] = dra_pb2.NodePrepareResourceResponse(devices=devices, error=error)
        return dra_pb2.NodePrepareResourcesResponse(claims=answers)

    async def _unprepare(
        self, request: dra_pb2.NodeUnprepareResourcesRequest
    ) -> dra_pb2.NodeUnprepareResourcesResponse:
        answers = {}
        for claim in request.claims:
            _, error = await _attempt("unprepare", claim, self._preparer.unprepare(claim.uid))
            answers[claim.uid] = dra_pb2.NodeUnprepareResourceResponse(error=error)
        return dra_pb2.NodeUnprepareResourcesResponse(claims=answers)

    async def _check(
        self, request: health_pb2.HealthCheckRequest
    ) -> health_pb2.HealthCheckResponse:
        if request.service not in ("", "liveness"):
            raise rpc.RefusedError(grpc.StatusCode.NOT_FOUND, "unknown service")
        answer = health_pb2.HealthCheckResponse
        info, nothing = registration_pb2.InfoRequest(), dra_pb2.NodePrepareResourcesRequest()
        try:
            await rpc.call(self._registration, rpc.REGISTRATION, "GetInfo", info, HEALTH_TIMEOUT)
            await rpc.call(self._dra, rpc.DRA, "NodePrepareResources", nothing, HEALTH_TIMEOUT)
        except (grpc.RpcError, OSError):
            return answer(status=answer.NOT_SERVING)
        return answer(status=answer.SERVING)


def _devices(record: ClaimRecord, pool: str) -> list[dra_pb2.Device]:
    return [
        dra_pb2.Device(
            request_names=[parent_request(grant.request)],
            pool_name=pool,
            device_name=grant.device.name,
            cdi_device_ids=cdi.device_ids(record, grant),
        )
        for grant in record.grants
    ]


async def _attempt(verb: str, claim: dra_pb2.Claim, job: Awaitable[_T]) -> tuple[_T | None, str]:
    """A claim's failure is its own: a gRPC error would discard the answers for the others."""
    name = f"{claim.namespace}/{claim.name}"
    try:
        return await job, ""
    except Exception as error:
        is_bug = not isinstance(error, NodesmithError | OSError)
        log.warning(f"cannot {verb}", claim=name, error=str(error), exc_info=is_bug)
        return None, f"cannot {verb} claim {name}: {repr(error) if is_bug else error}"
