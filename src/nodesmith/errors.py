"""The root of nodesmith's exceptions.

    NodesmithError           its message is fit for a user; the CLI prints it and exits 1
    ├── InputError           a file, flag or field is wrong, and trying again will not help
    └── kube.errors.KubeError    the cluster refused, or could not be reached or read

Any other exception is a bug, and keeps its traceback.
"""


class NodesmithError(Exception):
    """A failure that names its cause and, where there is one, the cure."""


class InputError(NodesmithError):
    """What a user gave us cannot be used."""
