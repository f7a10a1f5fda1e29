"""One number for the size of a node or a pod, in which scarce resources weigh most."""

import numpy as np
from numpy.typing import NDArray

from nodesmith.optimize.consolidation.layout import Layout
from nodesmith.optimize.scheduling.nodes import Mask

Reals = NDArray[np.float64]

_PRICE_ROUNDS = 60
# So that a plentiful resource still breaks ties.
_EVEN_SHARE = 0.1


class Sizes:
    """Depends only on the nodes that stay, so it is the same once the freed ones are gone."""

    def __init__(self, layout: Layout) -> None:
        staying = layout.cluster.staying
        self._load = layout.room - layout.cluster.free
        demand = self._load.sum(axis=1, dtype=np.float64)
        # The resources that some movable pod asks for.
        self.rows = np.flatnonzero(demand > 0)
        self.demand: Reals = demand[self.rows]
        # As shares of the whole demand. More than all of it is of no use.
        self.room: Reals = np.clip(layout.room[self.rows] / self.demand[:, None], 0, 1)
        self.room[:, ~(staying & layout.cluster.table.working)] = 0
        # Nodes that stay in any case take their part first.
        self._wanted = np.maximum(1 - self.room[:, staying & layout.held].sum(axis=1), 0)
        prices = _prices(self.room[:, staying & ~layout.held], self._wanted)
        self.prices: Reals = prices * (1 - _EVEN_SHARE) + _EVEN_SHARE / max(len(prices), 1)
        self.of_node: Reals = self._priced(self.room)
        self.of_load: Reals = self._priced(self._load[self.rows] / self.demand[:, None])
        self.of_free: Reals = np.maximum(self.of_node - self.of_load, 0)

    def shares(self, amounts: NDArray[np.int64]) -> Reals:
        shares: Reals = amounts[self.rows] / self.demand
        return shares

    def cover(self, best_first: NDArray[np.int64]) -> Mask:
        """Return the first nodes that together have what the held ones lack."""
        before = np.cumsum(self.room[:, best_first], axis=1) - self.room[:, best_first]
        mask = np.zeros(len(self.of_node), dtype=np.bool_)
        mask[best_first] = (before < self._wanted[:, None] - 1e-9).any(axis=0)
        return mask

    def _priced(self, shares: Reals) -> Reals:
        # Not a matrix product, whose rounding may depend on a node's place among the others.
        priced: Reals = (shares * self.prices[:, None]).sum(axis=0)
        return priced


def _prices(room: Reals, wanted: Reals) -> Reals:
    """Return the prices at which it takes the most nodes to cover the demand.

    They solve the dual of the covering problem: raise the price of what the best nodes lack.
    """
    prices = np.full(len(wanted), 1 / max(len(wanted), 1))
    best, most = prices, -1.0
    for attempt in range(_PRICE_ROUNDS if room.size and wanted.any() else 0):
        order = np.argsort(-(room * prices[:, None]).sum(axis=0), kind="stable")
        gathered = np.cumsum(room[:, order], axis=1)
        worth = (gathered * prices[:, None]).sum(axis=0)
        price_of_all = (wanted * prices).sum()
        count = float(np.interp(price_of_all, worth, np.arange(len(worth))))
        if count > most:
            best, most = prices, count
        lacking = np.clip(wanted - gathered[:, int(np.ceil(count))], -1, 1)
        prices = prices * np.exp(lacking * 6 / np.sqrt(attempt + 1))
        prices /= prices.sum()
    return best
