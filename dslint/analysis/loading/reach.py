"""The objects that a worker's code could get at, of all that it inherits."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING

from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.values import MISSING, Class, Descriptor, Function, Instance, Sequence, Store, Value
from dslint.analysis.domains.domain import Worker
from dslint.analysis.domains.exposure import Exposed
from dslint.analysis.domains.writes import Accesses
from dslint.analysis.loading.sent import MAX_THINGS, Reached, walk
from dslint.diagnostic import Location
from dslint.syntax import ir

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter


def within_workers_reach(
    vm: Interpreter, sent: Iterable[Value], held: Iterable[Value], worker: Worker, span: Location
) -> set[Value] | None:
    """None if there are too many to tell."""
    exposed = worker.of(Exposed)

    def reached(values: Iterable[Value], follows: Callable[[Reached], bool] | None = None) -> set[Value]:
        return set(walk(vm, {"": Sequence("list", list(values))}, span, pickled=False, follows=follows))

    roots = [*sent, *(store.slots.get(key, MISSING) for store, key in worker.of(Accesses).reads)]
    slots = (value for holder in held if isinstance(holder, Store) for value in holder.slots.values())
    makers = (item for value in (*roots, *slots) for item in possibilities(value))
    handed = reached([*exposed.handed, *(kept for item in makers for kept in vm.exposure.kept.get(item, ()))])
    # Handlers, and callbacks that were not seen to run, name attributes too.
    spelled = _attributes_in([*exposed.entered, *(each for each in handed if isinstance(each, Function))])

    @cache
    def names_used(owner: Instance) -> set[str]:
        names = spelled | exposed.accessed[owner]
        while more := _attributes_in(_methods(vm, owner, names)) - names:
            names |= more
        return names

    def is_open(step: Reached) -> bool:
        owner, name = step.places[0] if step.places else (None, "")
        if not (isinstance(owner, Instance) and owner in exposed.accessed and _is_all_own_code(vm, owner)):
            return True
        return not names_used(owner).isdisjoint((name, "__dict__"))

    by_name = reached(roots, is_open)
    return by_name | handed if max(len(by_name), len(handed)) < MAX_THINGS else None


def _attributes_in(functions: Iterable[Function]) -> set[str]:
    nodes = (node for function in functions for node in ir.walk(function.node.body))
    return {node.name for node in nodes if type(node) is ir.Attribute}


def _methods(vm: Interpreter, owner: Instance, names: set[str]) -> list[Function]:
    members = (vm.attributes.in_lineage(owner.lineage, name) for name in sorted(names - {"__init__"}))
    found = (each.function if isinstance(each, Descriptor) else each for each in members)
    return [each for each in found if isinstance(each, Function)]


def _is_all_own_code(vm: Interpreter, value: Instance) -> bool:
    """A library's base class reads attributes out of sight, as torchvision's do with `data`."""
    return not value.is_unread and all(
        type(base) is Class or vm.externals.role_of(base) == "bare-base" for base in value.lineage
    )
