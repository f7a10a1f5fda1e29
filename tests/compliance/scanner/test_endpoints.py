import pytest

from nodesmith.compliance.scanner.endpoints import file_for, request_for
from nodesmith.errors import InputError


@pytest.mark.parametrize(
    "path",
    [
        "/version",
        "/api/v1/namespaces",
        "/api/v1/namespaces/a",
        "/api/v1/namespaces/a/configmaps/proxy",
        "/api/v1/nodes/a.example/status",
        "/apis/apps/v1/namespaces/a/deployments",
    ],
)
def test_objects_and_lists_may_be_read(path):
    assert request_for(path) == (path, {})


def test_only_selectors_are_kept_of_a_query():
    address = "/api/v1/pods?watch=1&limit=5&labelSelector=app%3Detcd"
    assert request_for(address) == ("/api/v1/pods", {"labelSelector": "app=etcd"})


@pytest.mark.parametrize(
    "path",
    [
        "",
        "https://example.invalid/api/v1/pods",
        "@example.invalid/api/v1/pods",
        "//example.invalid/api/v1/pods",
        "/logs/audit.log",
        "/api/v1/../../logs",
        "/api/v1/%2e%2e/%2e%2e/logs",
        "/api/v1/nodes/a/proxy",
        "/api/v1/nodes/a%2Fproxy%2Fconfigz",
        "/api/v1/namespaces/a/pods/b/exec?command=id",
        "/api/v1/watch/pods",
        "/api/v1/pods HTTP/1.1\r\n",
    ],
)
def test_nothing_else_may(path):
    with pytest.raises(InputError, match="not the path of API objects"):
        request_for(path)


@pytest.mark.parametrize("dump", ["", "/", "../a", "/a/../../b", "a\0b"])
def test_a_dump_cannot_leave_its_folder(dump):
    with pytest.raises(InputError, match="inside the folder"):
        file_for(dump)


def test_a_dump_may_hold_a_hash_and_a_query():
    assert str(file_for("//api/v1/pods?limit=5#ab")) == "api/v1/pods?limit=5#ab"
