"""The kinds of `machine.sapcloud.io/v1alpha1`. The CRDs and the reference page come from these."""

from nodesmith.kube.crd import Column, Definition
from nodesmith.machines.api.machine import Machine
from nodesmith.machines.api.machine_class import MachineClass
from nodesmith.machines.api.sets import MachineDeployment, MachineSet

_DESIRED = Column("Desired", ".spec.replicas", "integer")
_READY = Column("Ready", ".status.readyReplicas", "integer")

DEFINITIONS = (
    Definition(MachineClass, short_names=("mcc",)),
    Definition(
        Machine,
        short_names=("mc",),
        columns=(
            Column("Status", ".status.currentStatus.phase"),
            Column.age(),
            Column("Node", ".metadata.labels.node"),
            Column("ProviderID", ".spec.providerID", wide=True),
        ),
    ),
    Definition(
        MachineSet,
        short_names=("mcs",),
        scalable=True,
        columns=(_DESIRED, Column("Current", ".status.replicas", "integer"), _READY, Column.age()),
    ),
    Definition(
        MachineDeployment,
        short_names=("mcd",),
        scalable=True,
        columns=(
            _READY,
            _DESIRED,
            Column("Up-to-date", ".status.updatedReplicas", "integer"),
            Column("Available", ".status.availableReplicas", "integer"),
            Column.age(),
        ),
    ),
)

__all__ = ["DEFINITIONS", "Machine", "MachineClass", "MachineDeployment", "MachineSet"]
