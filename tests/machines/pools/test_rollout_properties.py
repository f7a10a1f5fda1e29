"""The real decisions, driving a simulated pool in a random order of small steps."""

import random
from itertools import count

import pytest
from msgspec.structs import replace

from nodesmith.kube.core import Node
from nodesmith.kube.meta import ObjectMeta
from nodesmith.machines import names
from nodesmith.machines.api.sets import MachineSetStatus
from nodesmith.machines.pools import in_place
from nodesmith.machines.pools.limits import Method
from nodesmith.machines.pools.members import is_arriving
from nodesmith.machines.pools.pool import Pool
from nodesmith.machines.pools.replicas import roster_of
from nodesmith.machines.pools.revisions import set_patch
from nodesmith.machines.pools.rollout import next_step
from tests.machines.pools.builders import at, deployment, machine, machine_set

AMOUNTS = (0, 0, 1, 2, 5, "10%", "25%", "100%")


def with_meta(subject, **fields):
    return replace(subject, metadata=replace(subject.metadata, **fields))


class World:
    def __init__(self, seed, method):
        self.random = random.Random(seed)
        amounts = {key: self.random.choice(AMOUNTS) for key in ("maxSurge", "maxUnavailable")}
        self.strategy = {"type": method, "rollingUpdate": amounts, "inPlaceUpdate": amounts}
        self.replicas, self.version, self.paused = self.random.randint(1, 9), "v1", False
        self.sets, self.machines = {}, {}
        # Running machines that something else keeps from counting, as a gate would.
        self.gated = set()
        self.selected = set()
        # Versions whose machines never come up.
        self.broken = set()
        self._rosters = {}
        self.clock = count()
        self.is_calm = False
        self.declare()

    def declare(self):
        self.owner = deployment(
            self.replicas, self.version, strategy=self.strategy, paused=self.paused
        )

    @property
    def pool(self):
        machines = {name: list(held.values()) for name, held in self.machines.items()}
        return Pool(self.owner, list(self.sets.values()), machines)

    @property
    def nodes(self):
        chosen = {names.SELECTED_FOR_UPDATE: "true"}
        return {
            name: Node(metadata=ObjectMeta(labels=chosen if name in self.selected else {}))
            for held in self.machines.values()
            for name in held
        }

    def is_available(self, it):
        is_out = it.name in self.gated or it.name in self.selected
        return it.phase == "Running" and not it.is_terminating and not is_out

    def promised(self):
        """How many machines there may come to be, and how many available ones will stay."""
        total = available = 0
        for name, held in self.machines.items():
            replicas = self.sets[name].spec.replicas
            roster = self.roster(name)
            total += len(held) + (0 if self.is_barred(name) else roster.missing(replicas))
            going = roster.surplus(replicas)
            available += sum(self.is_available(it) for it in roster.members if it not in going)
        return total, available

    def roster(self, name):
        """Objects are frozen, so while they stay the same so does this, and it is slow to make."""
        inputs = self.sets[name], list(self.machines[name].values())
        if name not in self._rosters or self._rosters[name][0] != inputs:
            self._rosters[name] = inputs, roster_of(*inputs)
        return self._rosters[name][1]

    def is_barred(self, name):
        return names.SCALE_UP_DISABLED in self.sets[name].metadata.labels

    def delete(self, name):
        for held in self.machines.values():
            if name in held:
                held[name] = with_meta(held[name], deletion_timestamp=at(next(self.clock)))

    def run_deployment(self):
        if self.version not in self.sets and not self.paused:
            self.sets[self.version], self.machines[self.version] = machine_set(self.version), {}
        pool, limits = self.pool, self.pool.limits
        total, available = self.promised()
        sizes = [
            it.spec.replicas + sum(map(is_arriving, pool.machines[it.name])) for it in pool.sets
        ]
        # Whoever shrinks a pool asks for machines to go, in the order that their set prefers.
        is_shrinking = sum(sizes) > limits.ceiling or max(sizes, default=0) > self.replicas
        # With one set in use, as in a pause, this is plain scaling and surge means nothing.
        was_rolling = any(
            pool.machines[it.name] or (it.spec.replicas and not self.is_barred(it.name))
            for it in pool.sets
            if it is not pool.growing
        )
        self.selected |= in_place.next_to_update(pool, self.nodes, self.is_available)
        step = next_step(pool, self.is_available)
        for it in step.discards:
            assert not self.is_available(it)
            self.delete(it.name)
        for it in pool.writing_order:
            if not self.is_calm and self.random.random() < 0.1:
                return  # The operator is killed.
            self.write(it, set_patch(pool, it, step.sizes[it.name]))
            now_total, now_available = self.promised()
            if was_rolling and not step.discards:
                assert now_total <= max(total, limits.ceiling)
            if not is_shrinking and limits.method is not Method.RECREATE:
                assert now_available >= min(available, limits.floor)
        for held in self.machines.values():
            held.update({name: with_meta(it, labels={}) for name, it in held.items()})
        if limits.method is Method.RECREATE and not self.paused and was_rolling:
            assert step.sizes[self.version] <= pool.new.spec.replicas

    def write(self, found, patch):
        metadata = patch.get("metadata", {})
        labels = {**found.metadata.labels, **metadata.get("labels", {})}
        found = with_meta(
            found,
            labels={key: value for key, value in labels.items() if value},
            annotations={**found.metadata.annotations, **metadata.get("annotations", {})},
        )
        spec = replace(found.spec, **patch.get("spec", {}))
        # No decision may depend on a status.
        stale = MachineSetStatus(replicas=self.random.randrange(20), available_replicas=99)
        self.sets[found.name] = replace(found, spec=spec, status=stale)

    def run_set(self, name):
        found, held = self.sets[name], self.machines[name]
        roster = self.roster(name)
        for it in (*roster.unwanted, *roster.surplus(found.spec.replicas)):
            self.delete(it.name)
        for _ in range(0 if self.is_barred(name) else roster.missing(found.spec.replicas)):
            born = next(self.clock)
            held[f"m{born}"] = machine(f"m{born}", "Pending", born=born)

    def run_machine(self, version, name):
        held = self.machines[version]
        it = held[name]
        if it.is_terminating:
            del held[name]
            self.selected.discard(name)
        elif name in self.selected and version == self.version:
            self.selected.remove(name)
        elif name in self.selected and self.is_barred(version) and self.version in self.sets:
            moved = with_meta(held.pop(name), labels={names.UPDATE_RESULT: "successful"})
            self.machines[self.version][name] = moved
        elif it.phase in ("Pending", "Unknown") and version not in self.broken:
            held[name] = replace(it, status=machine(name).status)

    def disturb(self):
        everyone = [(held, it) for held in self.machines.values() for it in held.values()]
        held, it = self.random.choice(everyone) if everyone else (None, None)
        match self.random.randrange(8):
            case 0:
                self.replicas = self.random.randrange(12)
            case 1 | 2:
                self.version = self.random.choice(("v1", "v2", "v3", "v4"))
            case 3:
                self.paused = self.random.random() < 0.4
            case 4 | 5 if it:
                phase = self.random.choice(("Unknown", "Failed"))
                held[it.name] = replace(it, status=machine(it.name, phase).status)
            case 6 if it:
                held[it.name] = with_meta(
                    it, annotations={names.PRIORITY: self.random.choice("15")}
                )
            case 7 if it:
                self.gated.add(it.name)
        self.declare()

    def round(self):
        actions = [(self.run_deployment,), *((self.run_set, name) for name in self.sets)]
        actions += [
            (self.run_machine, version, name)
            for version, held in self.machines.items()
            for name in held
        ]
        self.random.shuffle(actions)
        for action, *arguments in actions:
            if self.is_calm or self.random.random() < 0.6:
                action(*arguments)

    def census(self):
        return {
            version: (
                self.sets[version].spec.replicas,
                [self.is_available(it) for it in held.values()],
            )
            for version, held in self.machines.items()
            if held or self.sets[version].spec.replicas
        }


@pytest.mark.parametrize("method", list(Method))
def test_a_pool_keeps_its_limits_and_converges(method):
    for seed in range(150):
        print("seed", seed)  # noqa: T201
        world = World(seed, method.value)
        for _ in range(30):
            world.round()
            if world.random.random() < 0.5:
                world.disturb()
        world.is_calm, world.paused = True, False
        world.declare()
        if method is Method.IN_PLACE:
            world.gated.clear()
        else:
            # What is wrong with the old machines stays wrong, and must not hold the rollout up.
            world.broken = set(world.sets) - {world.version}
            world.gated -= set(world.machines.get(world.version, ()))
        wanted = (
            {world.version: (world.replicas, [True] * world.replicas)} if world.replicas else {}
        )
        for _ in range(100):
            world.round()
            if world.census() == wanted and not world.pool.is_rolling:
                break
        assert world.census() == wanted
        step = next_step(world.pool, world.is_available)
        assert step.sizes == {name: it.spec.replicas for name, it in world.sets.items()}


@pytest.mark.parametrize("is_broken", [False, True])
def test_an_undisturbed_rollout_is_within_its_limits_at_every_moment(is_broken):
    for seed in range(100):
        world = World(seed, "RollingUpdate")
        world.is_calm = True
        for _ in range(4):
            world.round()
        world.version, world.is_calm, world.broken = "v2", False, {"v2"} if is_broken else set()
        world.declare()
        limits = world.pool.limits
        for _ in range(30):
            world.round()
            machines = world.pool.all_machines
            assert len(machines) <= limits.ceiling, seed
            assert sum(map(world.is_available, machines)) >= limits.floor, seed
