"""Find what keeps a loader from being called safe: something sent that dslint knows nothing of."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from dslint.analysis.core.arguments import Partial
from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.values import (
    LEFT_OUT,
    MISSING,
    PLUG_IN,
    Class,
    External,
    Instance,
    Origin,
    Store,
    Unknown,
    Value,
)
from dslint.analysis.domains.devices import UNKNOWN_DEVICE
from dslint.analysis.domains.writes import Accesses
from dslint.analysis.loading.gradients import WITH_GRADIENTS
from dslint.diagnostic import Location, Related

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter


def within_reach(roots: Iterable[Value], held: Collection[Value], worker: Accesses) -> Iterator[Value]:
    """All that is sent, and all else that the worker read."""
    values = [*roots, *(store.slots.get(key, MISSING) for store, key in worker.reads)]
    values += [value for item in held if isinstance(item, Store) for value in item.slots.values()]
    values += [value for item in held if isinstance(item, Partial) for value in item.arguments.values()]
    return (item for value in values for item in possibilities(value))


def unknown_objects(vm: Interpreter, values: Iterable[Value], site: Location) -> Iterator[Origin]:
    for value in values:
        if isinstance(value, External):
            # By custom, a name in capitals is an object, where others are functions and classes.
            if value.name.rpartition(".")[2].isupper() and not vm.externals.is_described(value.name):
                yield Origin(value.name, site)
        elif isinstance(value, Unknown) and value.origin and not value.is_number:
            yield value.origin
        elif isinstance(value, Instance) and isinstance(value.cls, Class):
            for base in value.lineage:
                if isinstance(base, External) and not vm.externals.is_described(base.name):
                    yield Origin(base.name, value.cls.span)


def describe(origin: Origin) -> Related:
    if origin.name == LEFT_OUT:
        return Related(origin.span, "workers get the result of a call that a limit left out")
    if origin.name == PLUG_IN:
        return Related(origin.span, f"workers get an object from {PLUG_IN}")
    if origin.name == WITH_GRADIENTS:
        return Related(origin.span, "a tensor that is sent may require gradients; use `torch.no_grad()`")
    if origin.name == UNKNOWN_DEVICE:
        return Related(origin.span, "workers get data that is moved to a device that is not known")
    return Related(origin.span, f"workers get an object from `{origin.name}`, of which nothing is known")
