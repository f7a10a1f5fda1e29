"""Bootstrap tokens: one a machine, from just before its VM is made until its Node has joined."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from nodesmith.kube.client import Client
from nodesmith.kube.core import Secret
from nodesmith.kube.errors import AlreadyExistsError, ConflictError, NotFoundError
from nodesmith.kube.meta import now
from nodesmith.machines import bootstrap
from nodesmith.machines.api import Machine
from nodesmith.machines.driver import Code, DriverError

# A token outlives no mistake in a time-out by more than this.
MAX_LIFETIME = timedelta(days=7)


class Tokens:
    def __init__(self, target: Client | None, groups: Sequence[str]) -> None:
        self._target = target
        self._groups = groups
        # The UID of the Secret that this process gave each machine, which saves a read.
        self._issued: dict[str, str] = {}

    async def issue(self, machine: Machine, lifetime: timedelta) -> str:
        """Return the machine's token: that of an earlier attempt, if there was one."""
        if self._target is None:
            return ""
        lifetime = min(lifetime, MAX_LIFETIME)
        fresh = "".join(secrets.choice(bootstrap.ALPHABET) for _ in range(bootstrap.SECRET_LENGTH))
        try:
            token = await self._create(self._target, machine, fresh, lifetime)
        except AlreadyExistsError:
            token = await self._reuse(self._target, machine, lifetime)
        self._issued[machine.metadata.uid] = token.metadata.uid
        return bootstrap.token_text(token)

    async def revoke(self, machine: Machine) -> None:
        if self._target is None:
            return
        key, uid = bootstrap.token_key(machine), self._issued.get(machine.metadata.uid)
        if uid is None:
            token = await self._target.find(Secret, *key)
            if token is None or not bootstrap.is_for(token, machine):
                return
            uid = token.metadata.uid
        self.forget(machine)
        with suppress(NotFoundError, ConflictError):
            await self._target.delete(Secret, key, uid=uid)

    def forget(self, machine: Machine) -> None:
        self._issued.pop(machine.metadata.uid, None)

    async def _reuse(self, target: Client, machine: Machine, lifetime: timedelta) -> Secret:
        token = await target.get(Secret, *bootstrap.token_key(machine))
        if not bootstrap.is_for(token, machine):
            raise DriverError(Code.ABORTED, f"the Secret {token.key} is in use for something else")
        expiry = bootstrap.expiry_of(token)
        if expiry and expiry > now() + lifetime / 2:
            return token
        # The same text again: a VM whose creation went unanswered may be booting with it.
        # To replace the Secret needs fewer rights in kube-system than to change it.
        self.forget(machine)
        await target.delete(Secret, token.key, uid=token.metadata.uid)
        return await self._create(target, machine, token.data["token-secret"].decode(), lifetime)

    async def _create(
        self, target: Client, machine: Machine, secret: str, lifetime: timedelta
    ) -> Secret:
        body = bootstrap.token_body(machine, secret, now() + lifetime, self._groups)
        return await target.create(Secret, body)
