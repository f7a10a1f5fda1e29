"""Reading the checkpoint at the start, and getting by when it is lost.

A file that cannot be used is copied aside, and stays in place until its successor holds every claim
that a pod may have. So no process, however often it is killed, ever starts from an empty one.
"""

import asyncio
import hashlib
from contextlib import suppress
from pathlib import Path

import structlog

from nodesmith.devices.agent.node import Local
from nodesmith.devices.discovery import scan
from nodesmith.devices.host.blocking import to_the_end
from nodesmith.devices.plugin import checkpoint
from nodesmith.devices.plugin.checkpoint import LostCheckpointError
from nodesmith.devices.plugin.claim import ResourceClaim
from nodesmith.devices.plugin.ledger import Ledger
from nodesmith.devices.plugin.predecessor import original_drivers
from nodesmith.devices.plugin.preparer import Preparer
from nodesmith.devices.plugin.presumption import is_in_use, presumed
from nodesmith.devices.plugin.record import ClaimRecord, State
from nodesmith.errors import NodesmithError
from nodesmith.kube.backoff import Backoff, jittered
from nodesmith.kube.core import Node
from nodesmith.kube.decoding import Unreadable
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.meta import ObjectMeta
from nodesmith.runtime.conditions import condition, name_some
from nodesmith.runtime.disk import write_whole

log = structlog.get_logger()

CONDITION = "CheckpointIntact"
RETRY = Backoff(first=0.5, ceiling=60.0)
REVIEW_INTERVAL = 30.0

_ASIDE = "checkpoint.lost-{}.json"


class Recovery:
    def __init__(self, local: Local, ledger: Ledger, preparer: Preparer) -> None:
        self._local = local
        self._ledger = ledger
        self._preparer = preparer

    async def load(self) -> None:
        """Fill the ledger, however long that takes."""
        failures, is_announced = 0, False
        while not self._ledger.is_loaded:
            problem = None
            try:
                try:
                    await self._ledger.load(await to_the_end(self._read), are_stored=True)
                except LostCheckpointError as loss:
                    problem = loss
                    if not is_announced:
                        self._announce(loss)
                        is_announced = True
                    await self._ledger.load(await self._survey(), are_stored=False)
            except (NodesmithError, OSError) as error:
                failures += 1
                reason = problem.reason if problem else "UnreadableCheckpoint"
                cause = f"the checkpoint {problem}, and " if problem else ""
                message = f"{cause}nothing is prepared or unprepared while this lasts: {error}"
                log.warning("checkpoint not loaded", error=message)
                self._local.report(condition(CONDITION, False, reason, message))
                await asyncio.sleep(jittered(RETRY.delay(failures)))
        await self._report()

    async def review(self) -> None:
        """Release presumed claims as their witnesses go. Return when nothing is left to report."""
        while await self._report():
            await asyncio.sleep(jittered(REVIEW_INTERVAL))
            try:
                await self._release_unwitnessed()
            except (NodesmithError, OSError) as error:
                log.warning("presumed claims not reviewed", error=str(error))

    def leave(self) -> None:
        """Remove a checkpoint that says no more than none would: dra-driver-sriov fails on ours."""
        with suppress(OSError):
            is_empty = self._ledger.path.read_bytes() == b"".join(checkpoint.encode([]))
            if is_empty and not (self._ledger.records or self._would_be_missed()):
                self._ledger.path.unlink()

    @property
    def _presumed(self) -> list[ClaimRecord]:
        return [each for each in self._ledger.records.values() if each.state is State.PRESUMED]

    def _read(self) -> list[ClaimRecord]:
        path = self._ledger.path
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            if self._would_be_missed():
                raise LostCheckpointError("MissingCheckpoint", "is missing") from None
            return []
        try:
            return checkpoint.decode(content)
        except LostCheckpointError as loss:
            aside = path.with_name(_ASIDE.format(hashlib.sha256(content).hexdigest()[:12]))
            if not aside.exists():
                write_whole(aside, [content], mode=0o600, durable=True)
            raise LostCheckpointError(loss.reason, f"{loss}; it is kept as {aside.name}") from None

    def _would_be_missed(self) -> bool:
        return bool(self._ledger.files.claims_in_cdi() or self._kept_aside())

    def _kept_aside(self) -> list[Path]:
        return list(self._ledger.path.parent.glob(_ASIDE.format("*")))

    def _announce(self, loss: LostCheckpointError) -> None:
        name, message = self._local.options.node_name, f"the device checkpoint {loss}"
        log.error("checkpoint lost", error=message)
        self._local.report(condition(CONDITION, False, loss.reason, message))
        # The kubelet, too, gives its Node's name for a UID, and `kubectl describe` looks for both.
        node = Node(metadata=ObjectMeta(name=name, uid=name))
        self._local.context.events.warning(node, loss.reason, message)

    async def _survey(self) -> list[ClaimRecord]:
        local, claims = self._local, []
        async for page in local.context.client.pages(ResourceClaim):
            for claim in page.items:
                if isinstance(claim, Unreadable):
                    raise UnknownStateError(claim.problem)
                if is_in_use(claim, local.options.node_name):
                    claims.append(claim)
        async with local.hardware:
            inventory = await to_the_end(scan, local.options.host_root)
        in_cdi = await to_the_end(self._ledger.files.claims_in_cdi)
        return presumed(claims, in_cdi, inventory, await to_the_end(self._original_drivers))

    def _original_drivers(self) -> dict[tuple[str, str], str]:
        try:
            return original_drivers(self._ledger.path.read_bytes())
        except FileNotFoundError:
            return {}

    async def _release_unwitnessed(self) -> None:
        in_cdi = await to_the_end(self._ledger.files.claims_in_cdi)
        for record in self._presumed:
            if record.uid not in in_cdi and not await self._is_reserved(record):
                async with self._preparer.turn:
                    if self._ledger.records.get(record.uid) == record:
                        await self._preparer.release(record.uid)

    async def _is_reserved(self, record: ClaimRecord) -> bool:
        if not record.name:
            return False
        claim = await self._local.context.client.find(ResourceClaim, *record.key)
        if claim is None or claim.metadata.uid != record.uid:
            return False
        pods = {"", *(pod.uid for pod in claim.status.reserved_for)}
        return is_in_use(claim, self._local.options.node_name) and record.pod_uid in pods

    async def _report(self) -> bool:
        """Return whether there is a loss to speak of."""
        kept = name_some([path.name for path in await to_the_end(self._kept_aside)])
        where = f"; delete {kept} beside it once you have no use for it" if kept else ""
        if claims := [record.title for record in self._presumed]:
            message = (
                f"the checkpoint was lost{where}. Recreate the pods of these, whose devices stay"
                f" reserved until then: {name_some(claims)}"
            )
            self._local.report(condition(CONDITION, False, "ClaimsPresumed", message))
        elif kept:
            message = f"the checkpoint was lost, and no pod is affected any more{where}"
            self._local.report(condition(CONDITION, True, "Recovered", message))
        else:
            self._local.report(condition(CONDITION, True))
        return bool(claims or kept)
