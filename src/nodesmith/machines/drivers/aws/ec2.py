"""EC2 in one region, from the event loop: threads, repeats and paging."""

import asyncio
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from nodesmith.kube.backoff import Backoff, jittered
from nodesmith.kube.meta import Json
from nodesmith.machines.driver import Code, DriverError
from nodesmith.machines.drivers.aws.credentials import Login
from nodesmith.machines.drivers.aws.errors import NoAnswerError, RefusedError
from nodesmith.machines.drivers.aws.vm import Vm

MAX_IN_FLIGHT = 16
ATTEMPTS = 4
RETRY = Backoff(first=0.5, ceiling=4.0)
PAGE_SIZE = 1000
UNKNOWN_INSTANCE = "InvalidInstanceID.NotFound"

# A repeat of this would assign as many prefixes again.
_NOT_IDEMPOTENT = ("AssignIpv6Addresses",)
# Not the loop's own threads: a silent cloud must not hold up the Lease's name look-ups.
_threads = ThreadPoolExecutor(MAX_IN_FLIGHT, thread_name_prefix="aws")


def literal(text: str) -> str:
    """Return the filter value that matches this text alone."""
    return re.sub(r"[\\*?]", r"\\\g<0>", text)


@dataclass(frozen=True, slots=True)
class Ec2:
    region: str
    login: Login
    guard: Callable[[], None]

    async def call(
        self, action: str, parameters: Json, *, unanswered: Callable[[], None] = lambda: None
    ) -> Json:
        """`unanswered` hears of each attempt that may have taken effect without our knowing."""
        attempt = 0
        while True:
            attempt += 1
            try:
                loop = asyncio.get_running_loop()
                return await loop.run_in_executor(_threads, self._send, action, parameters)
            except asyncio.CancelledError:
                unanswered()
                raise
            except NoAnswerError:
                unanswered()
                if attempt == ATTEMPTS or action in _NOT_IDEMPOTENT:
                    raise
            except RefusedError as error:
                if attempt == ATTEMPTS or error.code is not Code.UNAVAILABLE:
                    raise
            await asyncio.sleep(jittered(RETRY.delay(attempt)))

    async def search(self, filters: Mapping[str, list[str]]) -> list[Vm]:
        parameters: Json = {
            "Filters": [{"Name": name, "Values": values} for name, values in filters.items()],
            "MaxResults": PAGE_SIZE,
        }
        found: dict[str, Vm] = {}
        tokens = set()
        while True:
            page = await self.call("DescribeInstances", parameters)
            found |= {vm.id: vm for vm in self._vms(page)}
            # A page may be empty and still not be the last.
            if not (token := page.get("NextToken")):
                return list(found.values())
            if token in tokens:
                raise NoAnswerError("DescribeInstances", "its pages go round in a circle")
            tokens.add(token)
            parameters = parameters | {"NextToken": token}

    async def find(self, instance_id: str) -> Vm | None:
        try:
            reply = await self.call("DescribeInstances", {"InstanceIds": [instance_id]})
        except RefusedError as error:
            if error.aws_code == UNKNOWN_INSTANCE:
                return None
            raise
        return next((vm for vm in self._vms(reply) if vm.id == instance_id), None)

    async def root_device(self, ami: str) -> str:
        reply = await self.call("DescribeImages", {"ImageIds": [ami]})
        for image in listed(reply, "Images", "DescribeImages"):
            if name := image.get("RootDeviceName"):
                return str(name)
        raise DriverError(
            Code.INVALID_ARGUMENT,
            f"providerSpec.ami: {self.region} has no image {ami} with a root device",
        )

    def _vms(self, reply: Json) -> list[Vm]:
        return [
            Vm.described(self.region, instance)
            for reservation in listed(reply, "Reservations", "DescribeInstances")
            for instance in reservation.get("Instances", ())
        ]

    def _send(self, action: str, parameters: Json) -> Json:
        from nodesmith.machines.drivers.aws import sdk

        # The guard runs in the thread, after any wait for it and for credentials.
        guard = (lambda: None) if action.startswith("Describe") else self.guard
        return sdk.send(self.region, self.login, action, parameters, guard)


def listed(reply: Json, key: str, action: str) -> Any:
    """botocore reads any well-formed page as a reply, and that must not pass for an empty list."""
    if key not in reply:
        raise NoAnswerError(action, "the reply is not EC2's")
    return reply[key]
