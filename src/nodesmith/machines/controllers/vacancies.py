"""Keeps a deleted node counted in its budgets until its pool has another. The key is the pool's."""

from collections.abc import Callable
from contextlib import suppress

from nodesmith.disruption.api import Vacancy
from nodesmith.kube.core import Node
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.meta import Key, now
from nodesmith.machines import names
from nodesmith.machines.api import Machine
from nodesmith.machines.controllers.drains import Drains, holder_of
from nodesmith.machines.pools.vacancies import filled, muster, namespace_of, pool_name_of


class Vacancies:
    def __init__(self, drains: Drains) -> None:
        self._workshop, self._ledger = drains.workshop, drains.ledger
        self._view = drains.workshop.control.cache

    async def leave(self, machine: Machine, node: Node) -> None:
        """Call it before the VM goes, since a cloud controller may then delete the Node."""
        # A pool or a policy that cannot be read must not hold up a deletion that has its permit.
        with suppress(UnknownStateError):
            if not await self._ledger.has_budget(node.name):
                return
            if not (pool := pool_name_of(self._view, machine)):
                return
            found, stays = muster(self._view, pool), self._stays()
            left = {each.holder for each in self._of(pool)}
            had = len(left | {holder_of(each) for each in found.machines if self._counts(each)})
            if found.lack(had, stays) > len(left):
                holder = holder_of(machine)
                vacancy = Vacancy(
                    node=node.name, holder=holder, pool=pool, pool_size=had, since=now()
                )
                await self._ledger.leave_vacancy(vacancy)

    def keys(self) -> set[Key]:
        with suppress(UnknownStateError):  # The ledger's arrival is a change.
            pools = {each.pool for each in self._ledger.vacancies()}
            return {
                Key(it) for it in pools if namespace_of(it) == self._workshop.settings.namespace
            }
        return set()

    async def __call__(self, key: Key) -> None:
        if over := filled(muster(self._view, key.name), self._of(key.name), self._stays()):
            await self._ledger.fill_vacancies({each.holder for each in over})

    def _of(self, pool: str) -> list[Vacancy]:
        return [each for each in self._ledger.vacancies() if each.pool == pool]

    def _counts(self, machine: Machine) -> bool:
        """A Node that is claimed has its labels, so budgets count it by its own health."""
        node = self._workshop.node_of(machine)
        return node is not None and names.NODE_FINALIZER in node.metadata.finalizers

    def _stays(self) -> Callable[[Machine], bool]:
        """A deleted machine that waits for its permit still serves."""
        holders = {each.holder for each in self._ledger.permits()}
        return lambda machine: (
            self._counts(machine) and not (machine.is_terminating and holder_of(machine) in holders)
        )
