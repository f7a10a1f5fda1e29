"""UsageCheckpoint: a share of the containers' histories, kept for the next operator."""

from datetime import datetime
from typing import Annotated, ClassVar

from msgspec import Meta

from nodesmith.kube.crd import Column, Definition
from nodesmith.kube.meta import Model, Object, Resource


class CheckpointSpec(Model):
    format: Annotated[int, Meta(description="The version of the encoding of `data`.")]
    saved_at: datetime | None = None
    imported_until: Annotated[
        datetime | None, Meta(description="How far Prometheus had been read, if it is the source.")
    ] = None
    containers: Annotated[int, Meta(description="How many histories it holds.")] = 0
    data: Annotated[str, Meta(description="The histories, compressed, in base64.")] = ""


class UsageCheckpoint(Object):
    """Usage history that the optimizer saves for itself. Its name says whose it holds."""

    resource: ClassVar = Resource(
        "nodesmith.dev/v1alpha1", "UsageCheckpoint", "usagecheckpoints", namespaced=True
    )
    spec: CheckpointSpec


DEFINITIONS = (
    Definition(
        UsageCheckpoint,
        columns=(
            Column("Containers", ".spec.containers", "integer"),
            Column("Saved", ".spec.savedAt", "date"),
            Column("Format", ".spec.format", "integer", wide=True),
        ),
    ),
)
