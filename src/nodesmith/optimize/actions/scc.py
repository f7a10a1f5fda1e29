"""On OpenShift, accounts that may each use one SecurityContextConstraints and create pods.

A clone made in the operator's own name could be admitted under another SCC than the original.
"""

from contextlib import suppress
from typing import ClassVar

from nodesmith.kube.client import Client
from nodesmith.kube.errors import AlreadyExistsError, NotFoundError
from nodesmith.kube.meta import Json, Object, Resource
from nodesmith.kube.revise import revise
from nodesmith.kube.scope import Scope
from nodesmith.optimize.kinds import Pod
from nodesmith.optimize.settings import OptimizeSettings
from nodesmith.runtime.permissions import SERVICE_ACCOUNTS, Permission

ANNOTATION = "openshift.io/scc"
_LABEL = "nodesmith.dev/scc-impersonation"
_RBAC = "rbac.authorization.k8s.io"


class Constraints(Object):
    resource: ClassVar = Resource(
        "security.openshift.io/v1",
        "SecurityContextConstraints",
        "securitycontextconstraints",
        namespaced=False,
    )


class Account(Object):
    resource: ClassVar = SERVICE_ACCOUNTS


class Role(Object):
    resource: ClassVar = Resource(f"{_RBAC}/v1", "Role", "roles", namespaced=True)


class Binding(Object):
    resource: ClassVar = Resource(f"{_RBAC}/v1", "RoleBinding", "rolebindings", namespaced=True)


class ClusterRole(Object):
    resource: ClassVar = Resource(f"{_RBAC}/v1", "ClusterRole", "clusterroles", namespaced=False)


class ClusterBinding(Object):
    resource: ClassVar = Resource(
        f"{_RBAC}/v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False
    )
    subjects: tuple[Json, ...] = ()


_OWN = (Account, Role, Binding)
_SHARED = (ClusterRole, ClusterBinding)


def permissions(settings: OptimizeSettings) -> list[Permission]:
    """For OpenShift only. RBAC lets nobody grant what they lack, hence `use`."""
    needs = [
        Permission(Constraints.resource, ("get",)),
        Permission(SERVICE_ACCOUNTS, ("impersonate",)),
        *(Permission(kind.resource, ("get",)) for kind in _OWN),
    ]
    if settings.moves.create_scc_accounts:
        names = () if "*" in settings.moves.sccs else settings.moves.sccs
        shared = (_shared_name(settings),)
        needs += [Permission(Constraints.resource, ("use",), names=names)] * bool(
            settings.moves.sccs
        )
        needs += [Permission(kind.resource, ("list", "create", "delete")) for kind in _OWN]
        needs += [Permission(kind.resource, ("create",)) for kind in _SHARED]
        needs += [Permission(k.resource, ("get", "patch", "delete"), names=shared) for k in _SHARED]
    return needs


def objection(pod: Pod, settings: OptimizeSettings) -> str:
    scc, allowed = pod.metadata.annotations.get(ANNOTATION), settings.moves.sccs
    if scc is None or "*" in allowed or scc in allowed:
        return ""
    return f"runs under the SCC {scc}, which optimize.moves.sccs does not list"


async def user_for(client: Client, scc: str, settings: OptimizeSettings) -> str:
    """Return whom to impersonate for a pod of this SCC, or "" if there is no such account."""
    namespace, account, use = settings.namespace, f"kubeturbo-scc-{scc}", f"kubeturbo-scc-use-{scc}"
    if await client.find(Constraints, scc) is None:
        return ""
    if settings.moves.create_scc_accounts:
        subject = {"kind": "ServiceAccount", "name": account, "namespace": namespace}
        await _ensure(client, Account, account, namespace)
        await _grant(
            client, use, Permission(Constraints.resource, ("use",), names=(scc,)), namespace
        )
        await _ensure(client, Binding, use, namespace, subjects=[subject], roleRef=_ref(Role, use))
        await _let_create_pods(client, _shared_name(settings), subject)
    else:
        for kind, name in zip(_OWN, (account, use, use), strict=True):
            if await client.find(kind, name, namespace) is None:
                return ""
    return f"system:serviceaccount:{namespace}:{account}"


async def delete_accounts(client: Client, settings: OptimizeSettings) -> None:
    """Delete what `user_for` created. What it found there stays."""
    if not settings.moves.create_scc_accounts:
        return
    doomed: list[Object | None] = [await client.find(k, _shared_name(settings)) for k in _SHARED]
    for kind in _OWN:
        doomed += await client.list(kind, Scope(settings.namespace, label_selector=_LABEL))
    for each in doomed:
        if each and _LABEL in each.metadata.labels:
            with suppress(NotFoundError):
                await client.delete(type(each), each.key, uid=each.metadata.uid)


async def _let_create_pods(client: Client, name: str, subject: Json) -> None:
    def add(binding: ClusterBinding) -> Json:
        return {} if subject in binding.subjects else {"subjects": [*binding.subjects, subject]}

    await _grant(client, name, Permission(Pod.resource, ("create",)))
    await _ensure(client, ClusterBinding, name, roleRef=_ref(ClusterRole, name))
    await revise(client, await client.get(ClusterBinding, name), add)


async def _grant(client: Client, name: str, permission: Permission, namespace: str = "") -> None:
    await _ensure(
        client, Role if namespace else ClusterRole, name, namespace, rules=[permission.rule()]
    )


async def _ensure(
    client: Client, kind: type[Object], name: str, namespace: str = "", **fields: object
) -> None:
    if await client.find(kind, name, namespace) is None:
        metadata = {"name": name, "namespace": namespace, "labels": {_LABEL: "true"}}
        with suppress(AlreadyExistsError):
            await client.create(kind, {"metadata": metadata, **fields})


def _ref(kind: type[Object], name: str) -> Json:
    return {"apiGroup": _RBAC, "kind": kind.resource.kind, "name": name}


def _shared_name(settings: OptimizeSettings) -> str:
    return f"kubeturbo-scc-pod-crud-{settings.namespace}"
