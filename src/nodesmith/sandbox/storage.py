"""The provisioner of the default StorageClass. Each volume is a directory."""

import asyncio
import contextlib
import functools
import shutil
from collections.abc import Iterator
from pathlib import Path

from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.errors import AlreadyExistsError, NotFoundError
from nodesmith.kube.meta import Json
from nodesmith.kube.mirror import Change
from nodesmith.kube.tasks import race
from nodesmith.sandbox.errors import SandboxError
from nodesmith.sandbox.node.api import Claim, PersistentVolume
from nodesmith.sandbox.node.retry import persist
from nodesmith.sandbox.standins.full_volume import full_marker

PROVISIONER = "directory.sandbox.nodesmith.dev"
STORAGE_CLASS: Json = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {
        "name": "sandbox",
        "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
    },
    "provisioner": PROVISIONER,
}
# The controller manager asks for a volume with the first, and leaves one with the second to us.
_ASKED_OF = "volume.kubernetes.io/storage-provisioner"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


class Storage:
    """It acts while `run()` does. `client` is the administrator's."""

    def __init__(self, directory: Path, client: Client) -> None:
        self._directory = directory
        self._client = client
        self._is_provisioning = asyncio.Event()
        self._is_provisioning.set()
        self._volumes: dict[tuple[str, str], Path] = {}

    def volume(self, claim: str, namespace: str) -> Path:
        """Return the directory behind a claim."""
        if (claim, namespace) not in self._volumes:
            raise SandboxError(f"claim {namespace}/{claim} has no volume yet")
        return self._volumes[claim, namespace]

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Leave new claims unbound until the block ends."""
        self._is_provisioning.clear()
        try:
            yield
        finally:
            self._is_provisioning.set()

    @contextlib.contextmanager
    def full(self, claim: str, namespace: str) -> Iterator[None]:
        """During the block, our pods get ENOSPC when they would start writing to that volume."""
        marker = full_marker(self.volume(claim, namespace))
        marker.touch()
        try:
            yield
        finally:
            marker.unlink(missing_ok=True)

    async def run(self) -> None:
        claims: asyncio.Queue[Change[Claim]] = asyncio.Queue()
        volumes: asyncio.Queue[Change[PersistentVolume]] = asyncio.Queue()
        async with (
            open_cache(self._client) as cache,
            cache.watch(Claim, handler=claims.put_nowait),
            cache.watch(PersistentVolume, handler=volumes.put_nowait),
        ):
            await race(self._follow_claims(claims), self._follow_volumes(volumes))

    async def _follow_claims(self, changes: asyncio.Queue[Change[Claim]]) -> None:
        while True:
            change = await changes.get()
            if change.new is None:
                self._volumes.pop(change.latest.key, None)
            elif _asks_for_volume(change.new):
                await self._is_provisioning.wait()
                await persist(functools.partial(self._provision, change.new))

    async def _follow_volumes(self, changes: asyncio.Queue[Change[PersistentVolume]]) -> None:
        while True:
            volume = (await changes.get()).new
            if volume and _is_to_be_deleted(volume):
                await persist(functools.partial(self._delete, volume))

    async def _provision(self, claim: Claim) -> None:
        name, spec = f"pvc-{claim.metadata.uid}", claim.spec
        self._volumes[claim.key] = self._directory / name
        self._volumes[claim.key].mkdir(parents=True, exist_ok=True)
        volume = {
            "metadata": {"name": name, "annotations": {_PROVISIONED_BY: PROVISIONER}},
            "spec": {
                "accessModes": spec.access_modes,
                "capacity": {"storage": spec.resources.requests["storage"]},
                "claimRef": {**claim.key._asdict(), "uid": claim.metadata.uid},
                "csi": {"driver": PROVISIONER, "volumeHandle": name},
                "persistentVolumeReclaimPolicy": "Delete",
                "storageClassName": spec.storage_class_name,
            },
        }
        with contextlib.suppress(AlreadyExistsError):
            await self._client.create(PersistentVolume, volume)

    async def _delete(self, volume: PersistentVolume) -> None:
        shutil.rmtree(self._directory / volume.name, ignore_errors=True)
        with contextlib.suppress(NotFoundError):
            await self._client.delete(PersistentVolume, volume.key)


def _asks_for_volume(claim: Claim) -> bool:
    return claim.metadata.annotations.get(_ASKED_OF) == PROVISIONER and not claim.spec.volume_name


def _is_to_be_deleted(volume: PersistentVolume) -> bool:
    return (
        volume.metadata.annotations.get(_PROVISIONED_BY) == PROVISIONER
        and volume.status.phase == "Released"
        and volume.spec.persistent_volume_reclaim_policy == "Delete"
    )
