"""The kinds of the optimize area. The CRDs and the reference page come from these."""

from nodesmith.kube.crd import Column, Definition
from nodesmith.optimize.api import gitops, history, orm
from nodesmith.optimize.api.action import Action
from nodesmith.optimize.api.policy import ContainerVerticalScale, PolicyBinding, SLOHorizontalScale

_VALIDITY = (Column.condition("Valid"), Column.age())

DEFINITIONS = (
    *history.DEFINITIONS,
    *gitops.DEFINITIONS,
    *orm.DEFINITIONS,
    Definition(ContainerVerticalScale, columns=_VALIDITY),
    Definition(SLOHorizontalScale, columns=_VALIDITY, short_names=("sloscale",)),
    Definition(PolicyBinding, columns=(Column("Policy", ".spec.policyRef.name"), *_VALIDITY)),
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
