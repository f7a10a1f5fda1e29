"""The files that follow from a claim's record: CDI, metadata and device info. All of it blocks.

None needs to survive a reboot, since the kubelet then asks for each claim again.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from nodesmith.devices.agent.node import Local
from nodesmith.devices.api.policy import DRIVER
from nodesmith.devices.plugin import cdi, multus, reporting
from nodesmith.devices.plugin.claim import parent_request
from nodesmith.devices.plugin.record import ClaimRecord
from nodesmith.kube.meta import Json
from nodesmith.runtime.disk import write_whole


def plugin_folder(local: Local) -> str:
    """Return the host's path of the DRA socket's and the checkpoint's folder."""
    return f"{local.options.plugins_directory.rstrip('/')}/{DRIVER}"


class ClaimFiles:
    """Each `of_pod` is the records that the pod has once the call is done."""

    def __init__(self, local: Local) -> None:
        self._local = local
        self._cdi = local.path(local.options.cdi_root)

    def write(self, record: ClaimRecord, of_pod: Sequence[ClaimRecord]) -> None:
        """Write those that are missing or wrong."""
        self.write_metadata(record)
        mounts = {}
        for grant in record.grants:
            if grant.device_info:
                path = self._local.path(multus.FOLDER) / grant.device_info
                _keep(path, multus.device_info(grant), 0o444)
            if record.generation:
                source = self._metadata_file(record, grant.request)
                mounts[grant.address] = reporting.metadata_mount(record, grant.request, source)
        _keep(self._cdi / cdi.file_name(record.uid), cdi.claim_spec(record, mounts))
        self._update_pod(record.pod_uid, of_pod)

    def write_metadata(self, record: ClaimRecord) -> None:
        for request in {grant.request for grant in record.grants if record.generation}:
            path = self._local.path(self._metadata_file(record, request))
            content = reporting.metadata(record, request, self._local.options.node_name)
            # A running container's mount would go on showing a file that was replaced.
            _keep(path, content, in_place=True)

    def remove(self, record: ClaimRecord, of_pod: Sequence[ClaimRecord]) -> None:
        for grant in record.grants:
            if grant.device_info:
                _remove(self._local.path(multus.FOLDER) / grant.device_info)
        with suppress(FileNotFoundError):
            shutil.rmtree(self._local.path(self._metadata_folder(record)))
        if record.pod_uid:
            self._update_pod(record.pod_uid, of_pod)
        _remove(self._cdi / cdi.file_name(record.uid))

    def claims_in_cdi(self) -> dict[str, Sequence[str]]:
        """Return, by claim UID, the devices that the runtime can give to containers."""
        found = {}
        for path in self._cdi.iterdir() if self._cdi.is_dir() else ():
            if name := cdi.FILE_NAME.fullmatch(path.name):
                with suppress(FileNotFoundError):
                    text = path.read_text(errors="replace")
                    found[name["uid"]] = cdi.devices_named(name["uid"], text)
        return {uid: devices for uid, devices in found.items() if devices}

    def _update_pod(self, pod_uid: str, records: Sequence[ClaimRecord]) -> None:
        path = self._cdi / cdi.file_name(pod_uid)
        if records:
            _keep(path, cdi.pod_spec(pod_uid, records))
        else:
            _remove(path)

    def _metadata_folder(self, record: ClaimRecord) -> str:
        return f"{plugin_folder(self._local)}/metadata/{record.uid}"

    def _metadata_file(self, record: ClaimRecord, request: str) -> str:
        return f"{self._metadata_folder(record)}/{parent_request(request)}.json"


def _keep(path: Path, value: Json, mode: int = 0o644, *, in_place: bool = False) -> None:
    # JSON is YAML too, and has no text that a parser could take for something else.
    content = msgspec.json.encode(value, order="sorted") + b"\n"
    present = path.read_bytes() if path.exists() else None
    if present == content:
        return
    if in_place and present is not None:
        path.write_bytes(content)
    else:
        write_whole(path, [content], mode=mode, durable=False)


def _remove(path: Path) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        path.unlink()
