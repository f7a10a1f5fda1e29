"""Which pod a step is about. The search knows pods only by their profiles."""

from nodesmith.optimize.kinds import Pod
from nodesmith.optimize.scheduling.profiles import Profile


class Roster:
    """Each node's pods, in the order in which they would leave it."""

    def __init__(self, nodes: int) -> None:
        self.profiles: list[list[Profile]] = [[] for _ in range(nodes)]
        self._pods: list[list[Pod]] = [[] for _ in range(nodes)]

    def add(self, pod: Pod, profile: Profile, node: int) -> None:
        self.profiles[node].insert(0, profile)
        self._pods[node].insert(0, pod)

    def next_to_leave(self, profile: Profile, node: int) -> Pod:
        return self._pods[node][self.profiles[node].index(profile)]

    def move(self, profile: Profile, source: int, target: int) -> Pod:
        """Return the pod that goes. It is the last that would leave its new node."""
        at = self.profiles[source].index(profile)
        self.profiles[target].append(self.profiles[source].pop(at))
        self._pods[target].append(pod := self._pods[source].pop(at))
        return pod
