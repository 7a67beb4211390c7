"""Random generators: where each gets its seed, and what a worker draws from it."""

from __future__ import annotations

from dslint.analysis.arguments import Arguments
from dslint.analysis.choices import possibilities
from dslint.analysis.models.roles import Call, Role
from dslint.analysis.part import Part
from dslint.analysis.records import Seed
from dslint.analysis.values import (
    FROM_FOREIGN_STREAM,
    FROM_FRESH_SEED,
    FROM_UNSEEN,
    FROM_WORKER_ID,
    NONE,
    Const,
    Hidden,
    Random,
    Seeding,
    Sequence,
    Unknown,
    Value,
    number,
    taint_of,
)
from dslint.diagnostic import Location


def _classify(seed: Value | None) -> Seed:
    kinds = {_kind(item) for item in possibilities(seed) or [NONE]}
    return kinds.pop() if len(kinds) == 1 else "varies"


def _kind(seed: Value) -> Seed:
    if isinstance(seed, Const) and seed.value is None:
        return "entropy"
    parts = list(seed.slots.values()) if isinstance(seed, Sequence) else [seed]
    if not all(isinstance(part, Const) or (isinstance(part, Unknown) and part.is_number) for part in parts):
        return "varies"
    return "constant" if not seed.taint else "worker-id" if seed.taint == FROM_WORKER_ID else "varies"


class Randomness(Part):
    def prepare(self) -> None:
        self._globals: dict[str, Random] = {}

    def global_generator(self, name: str) -> Random:
        """One for each library. torch seeds them afresh in each worker."""
        library = name.partition(".")[0]
        if library not in self._globals:
            self._globals[library] = Random(library, None, at_import=True)
            self._globals[library].born = 0
        return self._globals[library]

    def seed(self, generator: Random, seed: Value | None, span: Location) -> None:
        seeding = Seeding(_classify(seed), span, in_worker=bool(self.vm.worker))
        if seeding.kind != "entropy":
            seeding.taint = seed.taint & (FROM_FRESH_SEED | FROM_WORKER_ID | FROM_UNSEEN) if seed else 0
            seeding.taint |= FROM_FOREIGN_STREAM if seeding.taint & FROM_UNSEEN else 0
        self.state.write(generator, Hidden.SEED, seeding)
        if self.vm.worker:
            self.vm.worker.reseeded.add(generator.made)

    def method(self, generator: Random, name: str, arguments: Arguments, span: Location) -> Value:
        members = self.tables.members
        if name in members["reseeds"]:
            self.seed(generator, next(iter(arguments.values()), None), span)
            return generator
        if name in members["reads-random-state"]:
            return Unknown()
        return self.draw(generator, name, arguments, span)

    def draw(self, generator: Random, name: str, arguments: Arguments, span: Location) -> Value:
        worker = self.vm.worker
        result = Unknown(taint_of(arguments.values()))
        if worker is None:
            if name == "shuffle" and (items := arguments.get(0)):
                self.vm.effects.shuffle(items, span)
            result.taint |= FROM_FRESH_SEED if name != "shuffle" else 0
            return result
        shuffles = name in self.tables.members["shuffles"]
        taint = 0
        for seeding in possibilities(self.state.read(generator, Hidden.SEED)) or [NONE]:
            if not isinstance(seeding, Seeding) or (generator.made is None and not seeding.in_worker):
                taint |= FROM_FRESH_SEED
            elif seeding.in_worker and seeding.kind in ("entropy", "varies"):
                taint |= seeding.taint
            else:
                taint |= FROM_WORKER_ID if seeding.kind == "worker-id" else 0
                only_shuffles = worker.draws.get((generator, seeding), (span, True))[1] and shuffles
                worker.draws[generator, seeding] = (
                    worker.draws.get((generator, seeding), (span,))[0],
                    only_shuffles,
                )
        if shuffles and taint & (FROM_FRESH_SEED | FROM_WORKER_ID):
            worker.sharding.shuffled(arguments.get(0) or result if name == "shuffle" else result, span)
        else:
            result.taint |= taint
        return result

    def use_arguments(self, call: Call) -> int:
        """A tensor function draws from its `generator`, or from torch's own."""
        given = [
            item for item in possibilities(call.arguments.named.get("generator")) if isinstance(item, Random)
        ]
        name = call.name.rpartition(".")[2]
        generators = given or [self.global_generator(call.name)]
        return taint_of(self.draw(generator, name, Arguments(), call.span) for generator in generators)


def _generator(call: Call) -> Value:
    vm = call.vm
    generator = Random(call.name, call.span, at_import=not vm.state.main_only)
    seed = next(iter(call.arguments.values()), None)
    if isinstance(seed, Random):  # NumPy's generator around a bit generator
        return seed
    if call.name == "torch.Generator":
        generator.slots[Hidden.GPU] = vm.gpu.new_origin(seed or Const("cpu"), call.span)
        seed = Const(0)  # every new one starts from the same state
    vm.randomness.seed(generator, seed, call.span)
    return generator


def _seed_global(call: Call) -> Value:
    randomness = call.vm.randomness
    randomness.seed(
        randomness.global_generator(call.name), next(iter(call.arguments.values()), None), call.span
    )
    return Unknown()


def _draw_global(call: Call) -> Value:
    randomness = call.vm.randomness
    name = call.name.rpartition(".")[2]
    drawn = randomness.draw(randomness.global_generator(call.name), name, call.arguments, call.span)
    if name == "choice" and isinstance(source := call.argument(0), Sequence):
        return call.vm.containers.get_item(source, drawn, call.span)
    return drawn


def _numpy_state(call: Call) -> Value:
    """torch seeds NumPy from an array, which leaves the first word of the state the same in every worker."""
    vm = call.vm
    seedings = possibilities(vm.state.read(vm.randomness.global_generator(call.name), Hidden.SEED))
    is_reseeded = any(isinstance(seeding, Seeding) and seeding.in_worker for seeding in seedings)
    if not (vm.worker and vm.worker.is_starting) or is_reseeded:
        return Unknown()
    words = Sequence("list", [Const(2**31), number(FROM_FRESH_SEED)])
    return Sequence("tuple", [Const("MT19937"), words, Unknown(), Unknown(), Unknown()])


ROLES: dict[str, Role] = {
    "random-generator": _generator,
    "numpy-state": _numpy_state,
    "seed-global": _seed_global,
    "draw-global": _draw_global,
    "fresh-seed": lambda _: number(FROM_FRESH_SEED),
}
