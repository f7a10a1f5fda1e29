from pathlib import Path

from tests.support.sharing import put_users_last


def pytest_collection_modifyitems(items):
    put_users_last(items, Path(__file__).parent, "cluster")
