from pathlib import Path

from tests.support.ordering import put_shared_cluster_last


def pytest_collection_modifyitems(items):
    put_shared_cluster_last(items, Path(__file__).parent)
