"""What the user chooses about an installation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from nodesmith.errors import InputError
from nodesmith.fleet.areas import AREAS, AreaEntry
from nodesmith.fleet.installed import DEFAULT_NAME, DEFAULT_NAMESPACE, NAME_LABEL
from nodesmith.kube.meta import Json, Key, Labels
from nodesmith.kube.names import SERVICE_NAME, is_object_name
from nodesmith.runtime.settings import check_namespace

# With NAME_LABEL, these say whose an object is.
NAMESPACE_LABEL = "nodesmith.dev/installation-namespace"
CLUSTER_LABEL = "nodesmith.dev/cluster"


@dataclass(frozen=True, slots=True, kw_only=True)
class InstallOptions:
    name: str = DEFAULT_NAME
    namespace: str = DEFAULT_NAMESPACE
    # By default the one in the settings.
    image: str = ""
    replicas: int = 1
    areas: Sequence[AreaEntry] = AREAS
    # Laid over the installed settings, as a JSON merge patch.
    settings: Json = field(default_factory=dict)
    pull_secrets: tuple[str, ...] = ()
    priority_class: str = ""
    vpa: bool = False
    # A Secret in `namespace` whose key `kubeconfig` leads to the target cluster.
    target_secret: str = ""

    def __post_init__(self) -> None:
        if not SERVICE_NAME.fullmatch(self.name):
            raise InputError(
                f"{self.name!r} cannot name an installation: use up to 63 lower-case letters, "
                "digits and dashes, starting with a letter"
            )
        try:
            check_namespace(self.namespace)
        except ValueError as error:
            raise InputError(str(error)) from None
        if self.replicas < 0:
            raise InputError(f"there cannot be {self.replicas} replicas")
        if re.search(r"\s", self.image):
            raise InputError(f"{self.image!r} is not an image: it has white space")
        for name in (*self.pull_secrets, *filter(None, (self.priority_class, self.target_secret))):
            if not is_object_name(name):
                raise InputError(f"{name!r} cannot be the name of a Secret or a PriorityClass")

    @property
    def operator_account(self) -> Key:
        """The operator's ServiceAccount."""
        return Key(self.name, self.namespace)

    @property
    def target_account(self) -> Key:
        """Its ServiceAccount in a target cluster."""
        return Key(self.name, "kube-system")

    @property
    def token_secret(self) -> str:
        """The Secret for that account's token, where the user brings none."""
        return f"{self.name}-target"

    @property
    def qualified_name(self) -> str:
        """For objects outside the namespace, where another installation may have the same name."""
        return f"{self.name}-{self.namespace}"

    @property
    def selector(self) -> Labels:
        """That of the operator's pods. It is Gardener's, since a selector can never change."""
        return {"app": "kubernetes", "role": self.name}

    def ownership(self, *, in_target: bool = False) -> Labels:
        """Return the labels by which this installation's objects are found again."""
        return {
            NAME_LABEL: self.name,
            NAMESPACE_LABEL: self.namespace,
            CLUSTER_LABEL: "target" if in_target else "control",
        }
