"""The kinds of `tuned.openshift.io/v1`. The CRDs and the reference page come from these."""

from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import Meta

from nodesmith.kube.crd import Column, Definition
from nodesmith.kube.meta import Condition, Labels, Model, Object, Resource

API_VERSION = "tuned.openshift.io/v1"
DEFAULT_NAMESPACE = "openshift-cluster-node-tuning-operator"

# The two Tuneds that the operator owns.
DEFAULT_TUNED = "default"
RENDERED_TUNED = "rendered"

DEFERRED_ANNOTATION = "tuned.openshift.io/deferred"
DEFER_ALWAYS = "always"
DEFERRAL_MODES = (DEFER_ALWAYS, "update")
BOOTCMDLINE_ANNOTATION = "tuned.openshift.io/bootcmdline"
BOOTCMDLINE_DEPS_ANNOTATION = "tuned.openshift.io/bootcmdline-deps"
SELECTED_BY_ANNOTATION = "nodesmith.dev/selected-by"
TIED_ANNOTATION = "nodesmith.dev/tied-tuneds"

# Condition types.
VALID = "Valid"
TIED = "PriorityTie"
APPLIED = "Applied"
DEGRADED = "Degraded"
DRIFTED = "Drifted"
# The reason of an Applied that is False only until the next reboot.
DEFERRED = "Deferred"
# The reason of a Degraded that is no fault: an update waits for a reboot, as it was asked to.
DEFERRED_UPDATE = "TunedDeferredUpdate"
AVAILABLE = "Available"
PROGRESSING = "Progressing"

_Debug = Annotated[bool, Meta(description="Run TuneD with `--debug`.")]
_Verbosity = Annotated[
    int, Meta(description="How much the agent logs. From 2 up, it logs at debug level.")
]


class TunedProfile(Model):
    """A TuneD profile, which rules and other profiles refer to by name."""

    name: Annotated[str, Meta(min_length=1, description="Letters, digits, `_`, `.` and `-`.")]
    data: Annotated[str, Meta(description="The text of the profile's `tuned.conf`.")]


class Match(Model):
    """A test of one label. A list of tests holds if any of them does."""

    label: Annotated[str, Meta(description="The label's key.")]
    value: Annotated[
        str | None, Meta(description="The label's value. If absent, any value will do.")
    ] = None
    type: Annotated[
        Literal["node", "pod"],
        Meta(description="Test the node's labels (the default), or those of the pods on it."),
    ] = "node"
    # A CRD's schema cannot recurse, so the API server checks nothing below this level.
    match: Annotated[
        tuple[dict[str, Any], ...],
        Meta(description="Further tests of this form, one of which must hold as well."),
    ] = ()


class TunedConfig(Model):
    """Settings of the TuneD daemon itself."""

    reapply_sysctl: Annotated[
        bool | None,
        Meta(description="Let the host's sysctl files win over the profile. True if absent."),
    ] = msgspec.field(default=None, name="reapply_sysctl")


class Operand(Model):
    """How TuneD runs on the nodes that a rule selects."""

    debug: _Debug = False
    verbosity: _Verbosity = 0
    tuned_config: TunedConfig = TunedConfig()


class Recommend(Model):
    """A rule that gives a profile to the nodes that it selects."""

    profile: Annotated[
        str, Meta(min_length=1, description="The profile's name, or several with spaces between.")
    ]
    priority: Annotated[
        int, Meta(ge=0, description="Of the rules that select a node, the lowest number wins.")
    ]
    match: Annotated[
        tuple[Match, ...] | None,
        Meta(description="Selects nodes that pass any of these tests. Empty selects all."),
    ] = None
    machine_config_labels: Annotated[
        Labels | None,
        Meta(description="Selects the nodes of the pools that take these MachineConfig labels."),
    ] = None
    operand: Operand = Operand()


class TunedSpec(Model):
    """Profiles, and the rules that give them to nodes."""

    management_state: Annotated[
        str,
        Meta(
            pattern="^(Managed|Unmanaged|Force|Removed)$",
            description="Switches tuning on or off. Read only on the Tuned named `default`.",
        ),
    ] = ""
    profile: Annotated[tuple[TunedProfile, ...], Meta(description="The profiles.")] = ()
    recommend: Annotated[tuple[Recommend, ...], Meta(description="The rules.")] = ()


class TunedStatus(Model):
    """What the operator makes of the Tuned."""

    conditions: Annotated[
        tuple[Condition, ...],
        Meta(description="Whether it is valid, any ties, and on `default` the health of tuning."),
    ] = ()


class Tuned(Object):
    """TuneD profiles, and the rules that say which nodes get them."""

    resource: ClassVar = Resource(API_VERSION, "Tuned", "tuneds", namespaced=True)
    spec: TunedSpec = TunedSpec()
    status: TunedStatus = TunedStatus()


class ProfileConfig(Model):
    """What the node's TuneD is to load, and how it runs."""

    tuned_profile: Annotated[str, Meta(description="The profile that the winning rule names.")]
    debug: _Debug = False
    verbosity: _Verbosity = 0
    tuned_config: TunedConfig = TunedConfig()
    provider_name: Annotated[
        str, Meta(description="The part of the Node's `spec.providerID` before `://`.")
    ] = ""


class ProfileSpec(Model):
    """The node's tuning, written by the operator."""

    config: ProfileConfig
    profile: Annotated[
        tuple[TunedProfile, ...],
        Meta(description="The profiles from Tuneds that this node's profile may include."),
    ] = ()


class ProfileStatus(Model):
    """What happened on the node, written by its agent."""

    tuned_profile: Annotated[str, Meta(description="The profile that TuneD has active.")]
    observed_generation: Annotated[
        int, Meta(description="The generation that the conditions describe.")
    ] = 0
    conditions: Annotated[
        tuple[Condition, ...], Meta(description="Whether it is applied, and any trouble.")
    ] = ()


class Profile(Object):
    """The tuning of the node of the same name."""

    resource: ClassVar = Resource(API_VERSION, "Profile", "profiles", namespaced=True)
    spec: ProfileSpec | None = None
    status: ProfileStatus | None = None


DEFINITIONS = (
    Definition(Tuned, columns=(Column.condition(VALID), Column.age())),
    Definition(
        Profile,
        columns=(
            Column("Tuned", ".spec.config.tunedProfile"),
            Column.condition(APPLIED),
            Column.condition(DEGRADED),
            Column("Message", f'.status.conditions[?(@.type=="{APPLIED}")].message'),
            Column.age(),
        ),
    ),
)
