import pytest

from tests.install.upgrade.previous import FIRST_RELEASE, RELEASE, unpack_release


@pytest.fixture(scope="session")
def previous(tmp_path_factory):
    return unpack_release(RELEASE, tmp_path_factory.mktemp("previous"))


@pytest.fixture(scope="session")
def first(tmp_path_factory):
    return unpack_release(FIRST_RELEASE, tmp_path_factory.mktemp("first"))
