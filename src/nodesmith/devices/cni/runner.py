"""ADD and DEL of a network's plugins."""

import asyncio
from dataclasses import dataclass, replace

import structlog

from nodesmith.devices.cni.host import Host
from nodesmith.devices.cni.network import Command, Network, Target
from nodesmith.devices.cni.process import run_process
from nodesmith.devices.cni.results import CniError, read_failure, read_result
from nodesmith.kube.meta import Json

log = structlog.get_logger()

# Far past the runtime's deadline: a plugin that is killed half-way may leave what DEL cannot find.
PLUGIN_SECONDS = 60.0


@dataclass(frozen=True, slots=True)
class Cni:
    """Each method raises CniError."""

    host: Host
    directory: str
    timeout: float = PLUGIN_SECONDS

    async def check(self, network: Network) -> None:
        """Make sure that every plugin can be started, before the first changes anything."""
        for plugin in network.plugins:
            await asyncio.to_thread(self.host.command, self.directory, plugin["type"])
        # These need not exist, since a plugin may have its IPAM built in.
        for name in network.delegates:
            await asyncio.to_thread(self.host.find, self.directory, name)

    async def add(self, network: Network, target: Target) -> Json:
        """Return the last plugin's result in the form of CNI 1.x. After a failure, DEL is owed."""
        result: Json = {}
        for plugin in network.plugins:
            output = await self._run("ADD", plugin["type"], network.input(plugin, result), target)
            try:
                result = read_result(output, target.interface, target.netns)
            except CniError as error:
                raise _failure("ADD", plugin["type"], target, str(error)) from None
        return result

    async def delete(self, network: Network, target: Target, result: Json | None) -> None:
        """Run every plugin, the last one first, whatever becomes of the others."""
        is_gone = await asyncio.to_thread(self.host.lacks, target.netns)
        if is_gone:
            target = replace(target, netns="")
        failures = []
        for plugin in reversed(network.plugins):
            try:
                await self._run("DEL", plugin["type"], network.input(plugin, result), target)
            except CniError as error:
                failures.append(str(error))
        if failures:
            raise CniError("; ".join(failures))

    async def _run(self, command: Command, name: str, given: bytes, target: Target) -> bytes:
        start, environment = await asyncio.to_thread(self._how_to_start, name)
        environment |= target.environment(command)
        try:
            ended = await run_process(start, environment, given, self.timeout)
        except CniError as error:
            raise _failure(command, name, target, str(error)) from None
        log.debug("CNI plugin ran", plugin=name, command=command, code=ended.code, log=ended.log)
        if ended.code:
            cause = read_failure(ended.output, ended.log, ended.code)
            raise _failure(command, name, target, cause)
        return ended.output

    def _how_to_start(self, name: str) -> tuple[list[str], dict[str, str]]:
        return self.host.command(self.directory, name), self.host.environment(self.directory)


def _failure(command: Command, name: str, target: Target, cause: str) -> CniError:
    return CniError(f"{command} of {target.interface} failed in the CNI plugin {name}: {cause}")
