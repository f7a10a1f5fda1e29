"""Real clusters for tests. A failed test's report shows what their processes logged meanwhile."""

import contextlib
import secrets
import shutil
import socket
import weakref

import pytest

from nodesmith.kube.client import Client
from nodesmith.kube.core import Namespace
from nodesmith.kube.credentials import load_credentials, tls
from nodesmith.sandbox.binaries import ensure_binaries
from nodesmith.sandbox.control_plane import ControlPlane
from nodesmith.sandbox.openscap import ensure_openscap
from nodesmith.sandbox.process import tail
from nodesmith.sandbox.sandbox import Sandbox

_REPORTED_LINES = 30
_log_folders = set()
_log_sizes = pytest.StashKey[dict]()
# For each sandbox whose accounts must never be refused, how many refusals have been reported.
_refusals_seen = {}
# Of a sandbox that tests share.
_seen_earlier = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def logs_reported(folder):
    """Show the logs in `folder` in the report of any test that fails meanwhile."""
    _log_folders.add(folder)
    try:
        yield
    finally:
        _log_folders.discard(folder)


def _logs():
    return sorted(log for folder in _log_folders for log in folder.rglob("*.log"))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    item.stash[_log_sizes] = {log: log.stat().st_size for log in _logs()}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        before = item.stash.get(_log_sizes, {})
        for log in _logs():
            if text := tail(log, _REPORTED_LINES, start=before.get(log, 0)):
                report.sections.append((str(log), text))
    return report


@contextlib.contextmanager
def refusals_reported(sandbox):
    """Fail any test in which a ServiceAccount of this audited sandbox gets a 403."""
    _refusals_seen[sandbox] = _seen_earlier.get(sandbox, 0)
    try:
        yield
        fail_on_refusals()
    finally:
        _seen_earlier[sandbox] = _refusals_seen.pop(sandbox)


def fail_on_refusals():
    __tracebackhide__ = True
    fresh = set()
    for sandbox, seen in _refusals_seen.items():
        plane = getattr(sandbox, "control_plane", None)
        # It may never have started.
        with contextlib.suppress(FileNotFoundError):
            refusals = plane.refusals() if plane else []
            fresh.update(map(str, refusals[seen:]))
            _refusals_seen[sandbox] = len(refusals)
    if fresh:
        pytest.fail("\n  ".join(["The API server answered 403 to", *sorted(fresh)]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    # After a failure too, since a refusal is then the likely cause.
    try:
        return (yield)
    finally:
        fail_on_refusals()


@contextlib.contextmanager
def bare_cluster(tmp_path_factory, binaries):
    """An audited API server without controllers, for a fixture of any scope."""
    directory = tmp_path_factory.mktemp("cluster")
    plane = ControlPlane(directory, binaries, controllers=False, audit=True)
    with plane, logs_reported(plane.logs):
        yield plane
    shutil.rmtree(directory / "etcd")  # Over 100 MB, and pytest keeps its last runs' folders.


@pytest.fixture(scope="session", autouse=True)
def cheap_handshakes():
    """Tests shake hands with their own API servers some 15,000 times.

    A system may prefer P-384, which takes OpenSSL 3.0 five times as long.
    """
    usual = tls.client_context

    def with_p256(*, verify):
        context = usual(verify=verify)
        context.set_ecdh_curve("prime256v1")
        return context

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tls, "client_context", with_p256)
        yield


@pytest.fixture(scope="session")
def binaries():
    return ensure_binaries()


@pytest.fixture(scope="session")
def openscap():
    """The real `oscap` and the SCAP Security Guide. A test whose pods scan must ask for it."""
    return ensure_openscap()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, binaries):
    """An audited API server without controllers, shared by all tests: keep to your `namespace`."""
    with bare_cluster(tmp_path_factory, binaries) as plane:
        yield plane


@pytest.fixture
def own_cluster(tmp_path_factory, binaries):
    """The same for one test alone, which may restart it or install any CRD."""
    with bare_cluster(tmp_path_factory, binaries) as plane:
        yield plane


@pytest.fixture
async def client(cluster):
    """The administrator's client of `cluster`."""
    async with Client(await load_credentials(cluster.kubeconfig)) as client:
        yield client


@pytest.fixture
def port():
    # Bound but not listening, so that nothing else is given the port meanwhile.
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        yield reservation.getsockname()[1]


@pytest.fixture
async def namespace(client):
    """The name of a new namespace in `cluster`."""
    name = f"test-{secrets.token_hex(4)}"
    await client.create(Namespace, {"metadata": {"name": name}})
    return name


@pytest.fixture
def new_sandbox(tmp_path_factory, binaries):
    """Makes audited sandboxes: `async with new_sandbox(nodes=..., operator=False) as sandbox`.

    A 403 for a ServiceAccount fails the test, unless it says `refusals_expected=True`.
    """

    def make(*, refusals_expected=False, audit=True, **options):
        directory = tmp_path_factory.mktemp("sandbox")
        cleanup.enter_context(logs_reported(directory / "logs"))
        cleanup.callback(shutil.rmtree, directory / "etcd", ignore_errors=True)
        sandbox = Sandbox(directory, audit=audit, **options)
        if audit and not refusals_expected:
            cleanup.enter_context(refusals_reported(sandbox))
        return sandbox

    with contextlib.ExitStack() as cleanup:
        yield make


@pytest.fixture
async def sandbox(new_sandbox):
    """A private sandbox with our CRDs and a running operator, and no node yet."""
    async with new_sandbox() as sandbox:
        yield sandbox
