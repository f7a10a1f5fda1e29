"""Keeps a class while machines use it, and a Secret while classes name it."""

from collections.abc import Iterable
from contextlib import suppress

from nodesmith.kube.core import Secret
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import Key
from nodesmith.machines import names
from nodesmith.machines.api import Machine, MachineClass
from nodesmith.machines.indexes import CLASSES_BY_SECRET, MACHINES_BY_CLASS
from nodesmith.machines.recipes import may_read
from nodesmith.machines.settings import MachinesSettings
from nodesmith.runtime.context import Context


class ClassReconciler:
    def __init__(self, control: Context, settings: MachinesSettings) -> None:
        self._control = control
        self._namespace = settings.namespace

    def keys(self) -> Iterable[Key]:
        return [found.key for found in self._control.cache.list(MachineClass, self._namespace)]

    async def __call__(self, key: Key) -> None:
        cache, writer = self._control.cache, self._control.writer
        if machine_class := cache.get(MachineClass, *key):
            is_used = bool(cache.lookup(MACHINES_BY_CLASS, *key))
            if not is_used and cache.unreadable(Machine, key.namespace):
                return
            with suppress(NotFoundError):
                await writer.set_finalizer(machine_class, names.FINALIZER, present=is_used)


class SecretReconciler:
    def __init__(self, control: Context, settings: MachinesSettings) -> None:
        self._control = control
        self._settings = settings

    def keys(self) -> Iterable[Key]:
        """In another namespace, a finalizer that we did not ask for may be another operator's."""
        cache, namespace = self._control.cache, self._settings.namespace
        named = [key for found in cache.list(MachineClass, namespace) for key in found.secret_keys]
        return [*named, *(secret.key for secret in cache.list(Secret, namespace))]

    async def __call__(self, key: Key) -> None:
        cache, writer = self._control.cache, self._control.writer
        if may_read(key, self._settings) and (secret := cache.get(Secret, *key)):
            is_used = bool(cache.lookup(CLASSES_BY_SECRET, str(key), self._settings.namespace))
            if not is_used and cache.unreadable(MachineClass, self._settings.namespace):
                return
            with suppress(NotFoundError):
                await writer.set_finalizer(secret, names.SECRET_FINALIZER, present=is_used)
