"""Starts each shared server as late as can be, since idle ones cost CPU too."""

from pathlib import Path

_TESTS = Path(__file__).parents[1]
# Session fixtures, in the order in which their users run.
_LATE = {
    "devices": ("cluster",),
    "disruption": ("cluster",),
    "fleet": ("cluster",),
    "install": ("cluster",),
    "machines": ("cluster",),
    "optimize": ("shared_sandbox", "cluster"),
    "sandbox": ("cluster", "bare_sandbox"),
    "tuning": ("cluster", "spare_cluster", "empty_sandbox"),
}


def pytest_collection_modifyitems(items):
    for folder, fixtures in _LATE.items():
        _put_users_last(items, _TESTS / folder, fixtures)


def _put_users_last(items, folder, fixtures):
    def rank(item):
        return [name in item.fixturenames for name in reversed(fixtures)]

    places = [index for index, item in enumerate(items) if item.path.is_relative_to(folder)]
    for index, item in zip(places, sorted((items[i] for i in places), key=rank), strict=True):
        items[index] = item
