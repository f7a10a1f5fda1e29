"""How install and uninstall tell what they do. The base class tells nobody."""

from nodesmith.install.objects import Outcome


class Progress:
    def outcome(self, subject: str, outcome: Outcome) -> None:
        """An object has been dealt with."""

    def report(self, message: str) -> None:
        """A step is done, or is being waited for."""

    def warn(self, message: str) -> None:
        """The command goes on, but the user may have something to do."""


class InTarget(Progress):
    """Tells the objects of the target cluster from the others."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def outcome(self, subject: str, outcome: Outcome) -> None:
        self._progress.outcome(f"target: {subject}", outcome)


SILENT = Progress()
