"""Ending the permits of holders that are gone, without a cache."""

from collections.abc import Callable

from nodesmith.disruption.api import LEDGER_NAME, DisruptionLedger, Permit
from nodesmith.disruption.permits import ledger_spec
from nodesmith.kube.client import Client
from nodesmith.kube.meta import Json
from nodesmith.kube.revise import revise


async def end_permits(client: Client, has_ended: Callable[[Permit], bool]) -> None:
    def patch_for(ledger: DisruptionLedger) -> Json:
        kept = tuple(permit for permit in ledger.spec.permits if not has_ended(permit))
        return {} if kept == ledger.spec.permits else {"spec": ledger_spec(kept)}

    if ledger := await client.find(DisruptionLedger, LEDGER_NAME):
        await revise(client, ledger, patch_for)
