"""A Lease with the time and the author of its renewal, which an election does not read."""

from datetime import datetime
from typing import ClassVar

from nodesmith.kube import core
from nodesmith.kube.client import FIELD_MANAGER
from nodesmith.kube.meta import Json, Model, Object, ObjectMeta


class LeaseSpec(core.LeaseSpec):
    renew_time: datetime | None = None


class _Manager(Model):
    manager: str = ""
    fields_v1: Json = {}


class _ManagedMeta(ObjectMeta):
    managed_fields: tuple[_Manager, ...] = ()


class Lease(Object):
    resource: ClassVar = core.Lease.resource
    metadata: _ManagedMeta
    spec: LeaseSpec = LeaseSpec()

    @property
    def stranger(self) -> str:
        """The program that holds it, if that is known not to be nodesmith.

        A holder's identity is only a host's name, but the API server notes who wrote each field.
        """
        for each in self.metadata.managed_fields if self.spec.holder_identity else ():
            if "f:renewTime" in each.fields_v1.get("f:spec", {}) and each.manager != FIELD_MANAGER:
                return each.manager
        return ""
