"""The kinds of the optimize area. The CRDs and the reference page come from these."""

from nodesmith.kube.crd import Column, Definition
from nodesmith.optimize.api.action import Action

DEFINITIONS = (
    Definition(
        Action,
        columns=(
            Column("Type", ".spec.type"),
            Column("Namespace", ".spec.target.namespace"),
            Column("Target", ".spec.target.name"),
            Column("Phase", ".status.phase"),
            Column.age(),
            Column("Reason", ".spec.reason", wide=True),
        ),
    ),
)
