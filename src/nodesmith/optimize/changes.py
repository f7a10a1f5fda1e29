"""An Action as values to set in a workload's manifest, wherever that is kept. No I/O."""

from collections.abc import Iterator

from nodesmith.errors import InputError
from nodesmith.kube.meta import Model
from nodesmith.kube.quantity import parse_quantity
from nodesmith.optimize.api.action import ActionSpec, ContainerResize
from nodesmith.optimize.field_paths import FieldPath, Where, format_path, parse_path
from nodesmith.optimize.kept_sizes import figures
from nodesmith.optimize.kinds import Container, Controller

REPLICAS: FieldPath = ("spec", "replicas")


class Change(Model):
    field: str
    value: int | str
    # What the field may hold now. Anything else is somebody's newer edit.
    olds: tuple[int | str, ...] = ()
    # False for a figure that stays as it is.
    is_needed: bool = True

    @property
    def path(self) -> FieldPath:
        return parse_path(self.field)

    def is_made(self, found: object) -> bool:
        return _is_equal(found, self.value)

    def check(self, found: object) -> None:
        if found is not None and not any(_is_equal(found, old) for old in self.olds):
            raise InputError(
                f"{self.field} is no longer {' or '.join(map(str, self.olds)) or 'unset'} there"
            )


def resources_path(workload: Controller, container: str) -> FieldPath:
    is_init = any(each.name == container for each in workload.template.spec.init_containers)
    group = "initContainers" if is_init else "containers"
    return ("spec", "template", "spec", group, Where("name", container), "resources")


def changes_of(spec: ActionSpec, workload: Controller) -> list[Change]:
    if spec.type == "Scale" and spec.replicas:
        field, replicas = format_path(REPLICAS), spec.replicas
        return [Change(field=field, value=replicas.after, olds=(replicas.before,))]
    containers = {each.name: each for each in workload.template.spec.running_containers}
    return [
        change
        for resize in spec.containers
        if resize.name in containers
        for change in _resized(
            resize, containers[resize.name], resources_path(workload, resize.name)
        )
    ]


def _resized(resize: ContainerResize, container: Container, at: FieldPath) -> Iterator[Change]:
    before, after = figures(resize.before), figures(resize.after)
    for side, amounts, declared in (
        (
            "requests",
            {**resize.after.limits, **resize.after.requests},
            container.resources.requests,
        ),
        ("limits", resize.after.limits, container.resources.limits),
    ):
        for name, amount in amounts.items():
            old = before.get((side, name))
            olds = [str(each) for each in (old, declared.get(name)) if each is not None]
            is_needed = any(not _is_equal(each, amount) for each in olds)
            if name not in declared and name in container.resources.limits:
                # A request that is left out follows the limit.
                is_needed = after.get((side, name)) != after.get(("limits", name))
            field = format_path((*at, side, name))
            yield Change(
                field=field, value=amount, olds=tuple(dict.fromkeys(olds)), is_needed=is_needed
            )


def _is_equal(one: object, other: object) -> bool:
    try:
        return parse_quantity(str(one)) == parse_quantity(str(other))
    except InputError:
        return False
