"""Actions through a real Git remote and through owners, under the operator's own account."""

import asyncio
import base64

import pytest
import pytest_asyncio

from nodesmith.errors import InputError
from nodesmith.kube.apply import apply_all
from nodesmith.kube.client import Client
from nodesmith.kube.core import CustomResourceDefinition, Secret
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.meta import Resource
from nodesmith.optimize.api.gitops import Application
from nodesmith.optimize.api.orm import LegacyMapping, Locator, OperatorResourceMapping
from nodesmith.optimize.controllers import orm
from nodesmith.optimize.gitops import repository
from nodesmith.optimize.orm.owners import AGGREGATE_LABEL, read_owner
from nodesmith.optimize.settings import GitSettings
from nodesmith.runtime.settings import Duration
from tests.support.actions import (
    BIG,
    CONTROLLERS,
    HOME,
    SMALL,
    App,
    operating,
)
from tests.support.builders import schemaless_crd
from tests.support.forge import TOKEN, serving_forge
from tests.support.rehearsing import eventually

pytestmark = pytest.mark.asyncio(loop_scope="session")

SHOP = Resource("example.com/v1", "Shop", "shops", namespaced=True)
FILE = "k8s/web app.yaml"
MANIFEST = """\ufeff# The shop
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  template:
    spec:
      containers:
        - name: app
          resources:
            requests: {cpu: "%(cpu)s", memory: %(memory)s}  # measured
""".replace("\n", "\r\n")
OURS = "Resize Deployment"


@pytest_asyncio.fixture(scope="module", loop_scope="session", autouse=True)
async def _shops(shared_sandbox):
    client = shared_sandbox.client
    await client.create(CustomResourceDefinition, schemaless_crd(SHOP))

    async def is_served():
        found = await client.get(CustomResourceDefinition, str(SHOP))
        conditions = found.status.conditions or ()
        return ("Established", "True") in [(c.type, c.status) for c in conditions]

    await eventually(is_served)
    rule = {"apiGroups": [SHOP.group], "resources": ["shops"], "verbs": ["get", "list", "patch"]}
    metadata = {"name": "shops", "labels": {AGGREGATE_LABEL: "true"}}
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}
    await apply_all(client, [role | {"metadata": metadata, "rules": [rule]}])

    async def is_allowed():
        async with Client(await load_credentials(shared_sandbox.operator_kubeconfig)) as operator:
            asked = {"group": SHOP.group, "resource": "shops", "verb": "patch"}
            path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
            answer = await operator.request(
                "POST", path, body={"spec": {"resourceAttributes": asked}}
            )
        return b'"allowed":true' in answer

    await eventually(is_allowed)


@pytest_asyncio.fixture(loop_scope="session")
async def forge(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    async with serving_forge(tmp_path) as forge:
        forge.commit({FILE: (MANIFEST % BIG).encode()})
        yield forge


@pytest_asyncio.fixture(loop_scope="session")
async def app(sandbox):
    app = await App(sandbox).deploy(1)
    yield app
    await app.remove()


async def deploy_from(forge, app, hosts=None, token=TOKEN, revision="HEAD"):
    data = {"token": f"{token}\n", "hosts": forge.origin if hosts is None else hosts}
    metadata = {"name": app.namespace, "namespace": HOME}
    await app.client.create(Secret, {"metadata": metadata, "stringData": data})
    spec = {
        "source": {"repoURL": forge.url, "path": "k8s", "targetRevision": revision},
        "destination": {"name": "in-cluster", "namespace": app.namespace},
    }
    await app.add("argoproj.io/v1alpha1", "Application", spec)
    status = {"resources": [{"group": "apps", "kind": "Deployment", **app.key._asdict()}]}
    await app.client.patch(Application, app.key, {"status": status}, subresource="status")


def committing(forge, app, kind="", fate=None):
    git = GitSettings(
        secret_name=app.namespace,
        username="bot",
        commit_mode="request" if kind else "direct",
        forges={forge.origin.removeprefix("http://"): kind} if kind else {},
        poll_interval=Duration(seconds=0.05),
    )
    return operating(app.sandbox, fate, sections={"git": git})


async def killed_after_a_write(forge, operator):
    forge.stall = asyncio.Event()
    async with operator:
        await eventually(forge.stall.is_set)
    forge.stall = None


class LostAnswers:
    """No write to a journal is ever answered."""

    def is_dead(self, path):
        return False

    def survives(self, path, body):
        return not (body.get("status") or {}).get("journal")


def our_commits(forge):
    return [each for each in forge.subjects() if each.startswith(OURS)]


async def test_a_commit_outlives_a_lost_race_and_leaves_the_cluster_alone(forge, app):
    await deploy_from(forge, app)
    forge.before_push = lambda: forge.commit({"k8s/other.yaml": b"a: 1\n"})
    await app.resize()
    async with committing(forge, app, fate=LostAnswers()):
        await app.reaches("Succeeded", "to trunk of")
        await app.resize(suffix="-again")
        await app.reaches("Succeeded", "already", suffix="-again")
    assert forge.read(FILE) == (MANIFEST % SMALL).encode()
    assert forge.read("k8s/other.yaml") == b"a: 1\n"
    assert (len(our_commits(forge)), len(forge.subjects())) == (1, 3)
    await app.has_pods([BIG["cpu"]])


async def test_nothing_is_committed_while_its_rollout_would_break_a_budget(forge, app):
    await deploy_from(forge, app)
    await app.edit({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}})
    await app.protect(minAvailable=1)
    await app.resize()
    async with committing(forge, app):
        await app.reaches("Running", "PodDisruptionBudget web does not allow")
        assert our_commits(forge) == []
        await app.protect(minAvailable=0)
        await app.reaches("Succeeded", "to trunk of")


async def test_a_kill_after_the_push_gives_no_second_commit_even_after_a_revert(forge, app):
    await deploy_from(forge, app)
    await app.resize()
    await killed_after_a_write(forge, committing(forge, app))
    forge.commit({FILE: (MANIFEST % BIG).encode()})
    async with committing(forge, app):
        await app.reaches("Succeeded", "committed")
    assert len(our_commits(forge)) == 1


@pytest.mark.parametrize("kind", ["github", "gitlab"])
async def test_kills_give_one_request_which_is_followed_to_its_end(forge, app, kind):
    await deploy_from(forge, app)
    await app.resize()
    await killed_after_a_write(forge, committing(forge, app, kind))
    assert (len(our_commits(forge)), forge.requests) == (1, [])
    await killed_after_a_write(forge, committing(forge, app, kind))
    async with committing(forge, app, kind, LostAnswers()):
        await app.reaches("Running", "/1 to be merged")
        assert forge.read(FILE) == (MANIFEST % BIG).encode()
        forge.requests[0]["state"] = "closed"
        await app.reaches("Failed", "/1 was closed")

        await app.resize(suffix="-deleted")
        await app.reaches("Running", "/2 to be merged", "-deleted")
        await app.withdraw("-deleted")
        await eventually(lambda: is_gone(app, "-deleted"))
        assert forge.requests[1]["state"] == "closed"

        forge.requests[1]["state"] = "open"
        await app.resize(suffix="-reused")
        await app.reaches("Running", "/2 to be merged", "-reused")
        forge.merge(forge.requests[1])
        await app.reaches("Succeeded", "/2 was merged", "-reused")
    assert (len(forge.requests), len(our_commits(forge))) == (2, 1)
    assert "app requests.cpu: 200m -> 100m" in forge.requests[0]["text"]
    assert forge.read(FILE) == (MANIFEST % SMALL).encode()


async def is_gone(app, suffix):
    return await app.action(suffix) is None


@pytest.mark.parametrize("kind", ["", "github"])
async def test_the_token_goes_only_to_its_host_and_into_no_message(
    forge, app, kind, tmp_path, capfd, monkeypatch
):
    wrong, commands, spawn = "not-the-token", [], repository.spawn

    def recording(*command, **options):
        commands.append(command)
        return spawn(*command, **options)

    monkeypatch.setattr(repository, "spawn", recording)
    await deploy_from(forge, app, hosts="git.example", token=wrong, revision="trunk")
    async with committing(forge, app, kind), serving_forge(tmp_path / "other") as other:
        await app.resize()
        await app.reaches("Failed", f"is not meant for {forge.origin}")
        assert not forge.calls

        hosts = {"stringData": {"hosts": f"git.example, {forge.origin}"}}
        await app.client.patch(Secret, app.key._replace(name=app.namespace, namespace=HOME), hosts)
        await app.resize(suffix="-refused")
        refused = await app.reaches("Failed", suffix="-refused")
        forge.redirect = other.origin
        await app.resize(suffix="-moved")
        await app.reaches("Failed", "302", "-moved")
    assert not other.calls
    assert commands
    events = await app.client.request("GET", "/api/v1/events")
    seen = f"{refused}{events}{commands}{capfd.readouterr()}"
    assert wrong not in seen
    assert base64.b64encode(f"bot:{wrong}".encode()).decode() not in seen


async def own(app, spec):
    await app.add(SHOP.api_version, "Shop", spec)
    uid = (await shop_of(app)).metadata.uid
    owner = {"apiVersion": SHOP.api_version, "kind": "Shop", "name": "web", "uid": uid}
    await app.edit({"metadata": {"ownerReferences": [owner | {"controller": True}]}})


async def shop_of(app):
    locator = Locator(api_version=SHOP.api_version, kind="Shop", name="web")
    return await read_owner(app.client, locator, app.namespace)


async def shop_has(app, spec):
    async def check():
        assert (await shop_of(app)).body["spec"] == spec
        return True

    await eventually(check)


async def test_a_resize_goes_through_the_owner_once_it_is_mapped(sandbox, app):
    await own(app, {"password": "x", "web": {"resources": {"requests": BIG}}})
    path = ".spec.template.spec.containers[?(@.name==app)].resources"
    owned = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "path": path}
    patterns = [
        {"ownerPath": ".spec.{{.owned.name}}.resources", "owned": owned},
        {"ownerPath": ".spec.password", "owned": owned | {"path": ".spec.paused"}},
    ]

    async def map_to(owner, state):
        spec = {"owner": owner, "mappings": {"patterns": patterns}}
        await app.add(OperatorResourceMapping.resource.api_version, "OperatorResourceMapping", spec)

        async def status():
            found = (await app.client.get(OperatorResourceMapping, *app.key)).status
            return found.state == state and found

        return await eventually(status)

    async with operating(sandbox, LostAnswers(), controllers=[*CONTROLLERS, orm]):
        await app.resize()
        await app.reaches("Recommended", "Shop web owns it")
        await app.withdraw()
        shop = {"apiVersion": SHOP.api_version, "kind": "Shop"}
        assert (await map_to(shop | {"name": "none"}, "error")).reason == "OwnerError"
        status = await map_to(shop | {"name": "web"}, "ok")
        assert [it.value for it in status.owner_values] == [{"resources": {"requests": BIG}}, {}]
        await app.resize()
        await shop_has(app, {"password": "x", "web": {"resources": {"requests": SMALL}}})
        await app.reaches("Running", "to pass the change on")
        assert await app.template() == BIG
        await app.edit_container(resources={"requests": SMALL})
        await app.reaches("Succeeded", "through Shop web")


async def test_an_owner_is_restored_but_for_what_others_changed(sandbox, app):
    await own(app, {"colour": "red"})
    await app.allow_scaling()
    templates = [{"srcPath": ".spec.replicas", "destPath": ".spec.{{.componentName}}.count"}]
    source = {"kind": "Deployment", "componentNames": ["web"]}
    spec = {
        "resourceMappings": [{"srcResourceSpec": source, "resourceMappingTemplates": templates}]
    }
    await app.add(LegacyMapping.resource.api_version, "OperatorResourceMapping", spec, str(SHOP))
    await app.scale(1, 3)
    async with operating(sandbox):
        await shop_has(app, {"colour": "red", "web": {"count": 3}})
        await app.add(SHOP.api_version, "Shop", {"colour": "blue"})
        await app.withdraw()
        await eventually(app.is_without_action)
    await shop_has(app, {"colour": "blue"})


@pytest.mark.parametrize(
    ("api_version", "kind", "problem"),
    [
        ("v1", "Secret", "cannot be an owner"),
        ("nodesmith.dev/v1alpha1", "Action", "cannot be an owner"),
        ("example.com/v1", "Stall", "has no kind"),
    ],
)
async def test_what_cannot_be_an_owner(sandbox, api_version, kind, problem):
    with pytest.raises(InputError, match=problem):
        await read_owner(
            sandbox.client, Locator(api_version=api_version, kind=kind, name="a"), HOME
        )
