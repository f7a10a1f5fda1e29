"""Shares the scanners that may run at once between the scans that want one. No I/O."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime

from nodesmith.compliance.scans.cleanup import is_overdue
from nodesmith.compliance.scans.kinds import ScanPod
from nodesmith.compliance.scans.situation import SCANNER, scan_name_of
from nodesmith.kube.view import Index, View

_LIVE = Index(ScanPod, lambda pod: () if pod.is_finished else (pod.workload,))


def running_scanners(view: View, namespace: str, now: datetime) -> Counter[str]:
    """Count them by scan. One that is told to stop counts until it has had the time to."""
    live = view.lookup(_LIVE, SCANNER, namespace)
    return Counter(scan_name_of(pod) for pod in live if not is_overdue(pod, now))


class Slots:
    """A free slot goes to the scan that holds the fewest, and among equals by turns.

    Nothing here needs to survive a restart: the pods are the record of what is taken.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        # How many more each scan wants, starting with the one that was served longest ago.
        self._wanted: dict[str, int] = {}
        # Granted, but perhaps not among the running pods yet.
        self._reserved: dict[str, int] = {}

    @property
    def waiting(self) -> Collection[str]:
        return self._wanted.keys()

    def claim_of(self, scan: str) -> tuple[int, int]:
        """What other scans must reckon with. They have to ask again whenever it changes."""
        return self._wanted.get(scan, 0), self._reserved.get(scan, 0)

    def take(self, scan: str, wanted: int, running: Counter[str]) -> int:
        """Return how many scanners `scan` may start now, and reserve those."""
        self.settle(scan)
        self._wanted[scan] = wanted
        granted = self._share(running + Counter(self._reserved))[scan] if wanted else 0
        if granted or not wanted:
            del self._wanted[scan]
        if granted:
            self._reserved[scan] = granted
        if wanted > granted:
            self._wanted[scan] = wanted - granted
        return granted

    def settle(self, scan: str) -> None:
        """Say that the scan's new pods can be counted."""
        self._reserved.pop(scan, None)

    def withdraw(self, scan: str) -> None:
        """Keep no slot free for a scan that cannot use one."""
        self._wanted.pop(scan, None)

    def _share(self, held: Counter[str]) -> Counter[str]:
        shares: Counter[str] = Counter()
        for _ in range(self._limit - held.total()):
            hungry = [scan for scan, wanted in self._wanted.items() if shares[scan] < wanted]
            if not hungry:
                break
            shares[min(hungry, key=lambda scan: held[scan] + shares[scan])] += 1
        return shares
