"""A MachineClass together with its Secrets: all that a driver needs to know."""

from dataclasses import dataclass

from nodesmith.kube.core import Secret
from nodesmith.kube.meta import Key
from nodesmith.kube.view import View
from nodesmith.machines.api import Machine, MachineClass
from nodesmith.machines.driver import Code, DriverError
from nodesmith.machines.settings import MachinesSettings

_SHAPE_NEEDS = ("cpu", "gpu", "memory")


@dataclass(frozen=True, slots=True)
class Recipe:
    machine_class: MachineClass
    secrets: tuple[Secret, ...]

    @property
    def secret_data(self) -> dict[str, bytes]:
        return {key: value for secret in self.secrets for key, value in secret.data.items()}


def may_read(key: Key, settings: MachinesSettings) -> bool:
    return key.namespace in (settings.namespace, *settings.secret_namespaces)


def class_of(view: View, machine: Machine) -> MachineClass | None:
    name = machine.spec.machine_class.name
    return view.get(MachineClass, name, machine.metadata.namespace) if name else None


def recipe_for(view: View, machine: Machine, settings: MachinesSettings) -> Recipe:
    """Like `recipe_of`, for the class that a machine names."""
    if machine_class := class_of(view, machine):
        return recipe_of(view, machine_class, settings)
    name = machine.spec.machine_class.name
    problem = f"there is no MachineClass {name!r} in this namespace" if name else "is required"
    raise DriverError(Code.FAILED_PRECONDITION, f"spec.class.name: {problem}")


def recipe_of(view: View, machine_class: MachineClass, settings: MachinesSettings) -> Recipe:
    """Raise DriverError, naming the cure, if a Secret is missing or out of bounds."""
    secrets = []
    for key in machine_class.secret_keys:
        about = f"MachineClass {machine_class.name} names the Secret {key}"
        if not may_read(key, settings):
            raise DriverError(
                Code.PERMISSION_DENIED,
                f"{about} in another namespace: move it to {settings.namespace}, or add "
                f"{key.namespace} to the setting machines.secretNamespaces",
            )
        if (secret := view.get(Secret, *key)) is None:
            raise DriverError(Code.FAILED_PRECONDITION, f"{about}, which does not exist")
        secrets.append(secret)
    return Recipe(machine_class, tuple(secrets))


def user_data_of(recipe: Recipe) -> bytes:
    """Check what only a new machine needs, so that a lack of it never blocks a deletion."""
    about, shape = f"MachineClass {recipe.machine_class.name}", recipe.machine_class.node_template
    if shape:
        named = {"instanceType": shape.instance_type, "region": shape.region, "zone": shape.zone}
        missing = [f"capacity.{name}" for name in _SHAPE_NEEDS if name not in shape.capacity]
        missing += [field for field, value in named.items() if not value]
        if missing:
            problem = f"{about}: nodeTemplate lacks {', '.join(missing)}"
            raise DriverError(Code.INVALID_ARGUMENT, problem)
    if (user_data := recipe.secret_data.get("userData")) is None:
        raise DriverError(Code.INVALID_ARGUMENT, f"{about}: no Secret of it has the key userData")
    return user_data
