"""MONAI, whose loader seeds the dataset's transforms again in each worker."""

from __future__ import annotations

from typing import TypeGuard

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.values import (
    FROM_FRESH_SEED,
    NONE,
    Instance,
    Mapping,
    Sequence,
    Store,
    Value,
    is_opaque,
    number,
)
from dslint.analysis.models.roles import Call, Role


def _reseed(call: Call, root: Value, seed: Value) -> None:
    """Search attributes and lists, but no dicts, and stop at each object that can be seeded."""
    vm = call.vm
    methods = sorted(vm.program.libraries.members["seeding-hooks"])
    pending, seen = possibilities(root), set()
    for value in pending:
        if value in seen or not _is_searched(value):
            continue
        seen.add(value)
        if not isinstance(value, Instance) or not any(
            vm.calls.method(value, name, Arguments(seed=seed), call.span)
            or vm.generators.method(value, name, Arguments(seed=seed), call.span)
            for name in methods
            if vm.datasets.defines(value, name) or _inherits(call, value, name)
        ):
            pending += [item for held in value.slots.values() for item in possibilities(held)]


def _is_searched(value: Value) -> TypeGuard[Store]:
    if isinstance(value, Mapping):
        return value.is_namespace
    return isinstance(value, (Instance, Sequence)) or is_opaque(value)


def _inherits(call: Call, owner: Instance, name: str) -> bool:
    found = call.vm.generators.kind(owner)
    return found is not None and found[1].shared and name in found[1].reseeds


def _reseed_dataset(call: Call) -> Value:
    if call.vm.worker:
        _reseed(call, call.vm.worker.dataset, number(FROM_FRESH_SEED))
    return NONE


def _reseed_argument(call: Call) -> Value:
    _reseed(call, call.argument(0, "obj"), call.argument(1, "seed"))
    return number(call.taint)


ROLES: dict[str, Role] = {"reseeds-dataset": _reseed_dataset, "reseeds-argument": _reseed_argument}
