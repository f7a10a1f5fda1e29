"""Which claim holds which device: in memory, in the checkpoint, and as CNI's side sees it."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from nodesmith.devices.agent.node import Local
from nodesmith.devices.host.blocking import to_the_end
from nodesmith.devices.plugin import checkpoint
from nodesmith.devices.plugin.attachments import Attachment
from nodesmith.devices.plugin.files import ClaimFiles, plugin_folder
from nodesmith.devices.plugin.record import ClaimRecord, Grant, Sandbox, State
from nodesmith.errors import NodesmithError
from nodesmith.kube.meta import Json, Key
from nodesmith.runtime.disk import write_whole


class Ledger:
    """It implements `Attachments`. A change counts at once, and is durable after `commit`."""

    def __init__(self, local: Local) -> None:
        self.path = local.path(plugin_folder(local)) / "checkpoint.json"
        self.files = ClaimFiles(local)
        # Held while a claim's files are written or removed.
        self.filing = asyncio.Lock()
        # Told of each claim whose status may have to change.
        self.on_change: Callable[[Key], None] = lambda key: None
        self._local = local
        self._records: dict[str, ClaimRecord] = {}
        self._encoded: dict[str, bytes] = {}
        self._changes = self._committed = 0
        self._writing = asyncio.Lock()

    @property
    def records(self) -> Mapping[str, ClaimRecord]:
        return self._records

    @property
    def is_loaded(self) -> bool:
        return self._local.prepared.value is not None

    async def loaded(self) -> None:
        await self._local.prepared.until(lambda prepared: prepared is not None)

    async def load(self, records: Iterable[ClaimRecord], *, are_stored: bool) -> None:
        self._records = {record.uid: record for record in records}
        self._encoded = {uid: checkpoint.encode_record(each) for uid, each in self._records.items()}
        if not are_stored:
            await self.commit(even_unchanged=True)
        self._announce()

    def put(self, record: ClaimRecord) -> None:
        before = self._records.get(record.uid)
        if record == before:
            return
        self._records[record.uid] = record
        self._encoded[record.uid] = checkpoint.encode_record(record)
        self._changes += 1
        if before is None:
            added = {grant.device.name: grant.device for grant in record.grants}
            self._local.prepared.set({**(self._local.prepared.value or {}), **added})
        elif [each.device for each in before.grants] != [each.device for each in record.grants]:
            self._announce()

    async def forget(self, uid: str) -> None:
        """Drop a record. It stays, and its devices stay taken, unless the disk agrees."""
        encoded = self._encoded.pop(uid)
        self._changes += 1
        try:
            await self.commit()
        except BaseException:
            self._encoded[uid] = encoded
            self._changes += 1
            raise
        del self._records[uid]
        self._announce()

    async def commit(self, *, even_unchanged: bool = False) -> None:
        """Make every change so far durable. Callers that queue up share one write."""
        self._changes += even_unchanged
        wanted = self._changes
        async with self._writing:
            if self._committed < wanted:
                changes = self._changes
                await to_the_end(self._write, list(self._encoded.values()))
                self._committed = changes

    def held_by(self, pod_uid: str) -> list[ClaimRecord]:
        return [
            record
            for record in self._records.values()
            if record.pod_uid == pod_uid and record.state is not State.RELEASING
        ]

    def pods(self) -> Collection[str]:
        return {record.pod_uid for record in self._records.values() if attachments_of(record)}

    def of_pod(self, uid: str) -> Sequence[Attachment]:
        own = (record for record in self._records.values() if record.pod_uid == uid)
        return [attachment for record in own for attachment in attachments_of(record)]

    async def starting(self, attachment: Attachment, sandbox_id: str, netns: str) -> None:
        record, grant = self._attachable(attachment)
        self.put(record.with_grant(replace(grant, sandbox=Sandbox(id=sandbox_id, netns=netns))))
        await self.commit()

    async def attached(self, attachment: Attachment, cni_config: Json, cni_result: Json) -> None:
        record, grant = self._attachable(attachment)
        if grant.sandbox is None:
            raise NodesmithError(f"{grant.address} was detached meanwhile")
        sandbox = replace(grant.sandbox, cni_config=cni_config, cni_result=cni_result)
        await self._show(record.with_grant(replace(grant, sandbox=sandbox)))

    async def detached(self, attachment: Attachment) -> None:
        if found := self._find(attachment):
            record, grant = found
            if grant.sandbox:
                await self._show(record.with_grant(replace(grant, sandbox=None)))

    async def _show(self, record: ClaimRecord) -> None:
        self.put(replace(record, generation=record.generation + 1) if record.generation else record)
        await self.commit()
        self.on_change(record.key)
        if record.generation:
            async with self.filing:
                latest = self._records.get(record.uid)
                if latest and latest.state is State.PREPARED:
                    await to_the_end(self._write_metadata, latest)

    def _find(self, attachment: Attachment) -> tuple[ClaimRecord, Grant] | None:
        record = self._records.get(attachment.claim_uid)
        # One that is being forgotten has no encoding, and a change would bring it back.
        if (
            record is None
            or record.pod_uid != attachment.pod_uid
            or record.uid not in self._encoded
        ):
            return None
        own = (grant for grant in record.grants if grant.address == attachment.address)
        return next(((record, grant) for grant in own), None)

    def _attachable(self, attachment: Attachment) -> tuple[ClaimRecord, Grant]:
        found = self._find(attachment)
        if found is None or found[0].state is not State.PREPARED:
            raise NodesmithError(f"{attachment.address} is no longer prepared for this pod")
        return found

    def _announce(self) -> None:
        grants = (grant for record in self._records.values() for grant in record.grants)
        self._local.prepared.set({grant.device.name: grant.device for grant in grants})

    def _write(self, claims: Sequence[bytes]) -> None:
        try:
            write_whole(self.path, checkpoint.encode(claims), mode=0o600, durable=True)
        except OSError as error:
            raise NodesmithError(f"cannot write the checkpoint: {error}") from error

    def _write_metadata(self, record: ClaimRecord) -> None:
        try:
            self.files.write_metadata(record)
        except OSError as error:
            raise NodesmithError(f"cannot write the device metadata: {error}") from error


def attachments_of(record: ClaimRecord) -> list[Attachment]:
    """Return what is to be attached, and what is owed a DEL."""
    return [
        Attachment(
            claim_uid=record.uid,
            pod_uid=record.pod_uid,
            pod_name=record.pod_name,
            pod_namespace=record.namespace,
            address=grant.address,
            interface=grant.interface,
            nad_config=grant.nad_config,
            sandbox_id=grant.sandbox.id if grant.sandbox else "",
            netns=grant.sandbox.netns if grant.sandbox else "",
            cni_result=grant.sandbox.cni_result if grant.sandbox else None,
        )
        for grant in record.grants
        if grant.sandbox or (grant.nad_config and record.state is State.PREPARED)
    ]
