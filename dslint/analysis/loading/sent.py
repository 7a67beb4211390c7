"""Walk what a loader sends to its workers, as it is in memory and as pickle sees it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from dslint.analysis.core.arguments import Partial
from dslint.analysis.core.choices import conflicts, is_simple, options_of
from dslint.analysis.core.values import (
    MISSING,
    Bound,
    Class,
    External,
    Function,
    Guard,
    Hidden,
    Instance,
    Mapping,
    Memoized,
    Module,
    Sequence,
    Store,
    Stream,
    Value,
)
from dslint.analysis.domains.resources import Resource
from dslint.diagnostic import Location

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter

MAX_THINGS = 3000
_PICKLING_METHODS = ("__reduce_ex__", "__reduce__", "__getstate__")


class Reached(NamedTuple):
    value: Value
    path: str
    stored: tuple[Location, ...]
    """The assignments on the way to it, innermost first."""
    places: tuple[tuple[Store, Hashable], ...]
    guard: Guard


def walk(
    vm: Interpreter,
    roots: dict[str, Value],
    span: Location,
    *,
    pickled: bool,
    follows: Callable[[Reached], bool] | None = None,
) -> dict[Value, Reached]:
    """Everything that `roots` hold, each by its shortest path. `follows` chooses the steps to take."""
    found: dict[Value, Reached] = {}
    pending = deque(Reached(value, name, (), (), vm.state.path) for name, value in roots.items())
    while pending and len(found) < MAX_THINGS:
        step = pending.popleft()
        for guard, value in options_of(step.value):
            if value in found or is_simple(value) or conflicts(guard, step.guard):
                continue
            here = found[value] = step._replace(value=value, guard=step.guard | guard)
            is_own = isinstance(value, Instance) and isinstance(value.cls, Class)
            if is_own and (vm.datasets.is_dataset(value) or step.path in roots):
                here = here._replace(path=value.cls.name)  # type: ignore[attr-defined]
            pending.extend(filter(follows, _children(vm, here, span, pickled=pickled)))
    return found


def _children(vm: Interpreter, parent: Reached, span: Location, *, pickled: bool) -> Iterator[Reached]:
    value = parent.value
    if isinstance(value, Instance) and pickled:
        if vm.pickling.reduced.intersection(value.lineage):
            return
        for method in _PICKLING_METHODS:
            if state := vm.calls.call_dunder(value, method, span):
                yield from _pickled_state(parent, value, state)
                return
    if isinstance(value, Bound):
        yield parent._replace(value=value.receiver, path=f"{parent.path}.__self__")
    elif isinstance(value, Partial):
        yield parent._replace(value=value.function, path=f"{parent.path}.func")
        yield from (
            parent._replace(value=item, path=f"{parent.path}.args") for item in value.arguments.values()
        )
    elif isinstance(value, Stream) and not (pickled and value.kind):
        yield from (parent._replace(value=item) for item in value.holds)
    elif isinstance(value, Store) and not isinstance(
        value, (Module, Class, Function, External, Resource, Memoized)
    ):
        yield from _slots(parent, value.home if isinstance(value, Mapping) else value, value)
        if isinstance(value, Mapping) and value.factory:
            yield parent._replace(value=value.factory, path=f"{parent.path}.default_factory")


def _pickled_state(parent: Reached, owner: Instance, state: Value) -> Iterator[Reached]:
    for guard, item in options_of(state):
        narrowed = parent._replace(guard=parent.guard | guard)
        if isinstance(item, Mapping):
            yield from _slots(narrowed, item.home, owner)
        elif item is not MISSING:
            yield narrowed._replace(value=item)


def _slots(parent: Reached, store: Store, named_as: Store) -> Iterator[Reached]:
    has_attributes = not isinstance(named_as, (Sequence, Mapping)) or getattr(named_as, "is_namespace", False)
    for key, value in list(store.slots.items()):
        if isinstance(key, Hidden) or is_simple(value):
            continue
        label = (f".{key}" if has_attributes else f"[{key!r}]") if isinstance(key, str) else "[...]"
        write = named_as.writes.get(key) or store.writes.get(key)
        stored = (write.span, *parent.stored) if write and write.span not in parent.stored else parent.stored
        yield Reached(value, parent.path + label, stored, ((named_as, key), *parent.places), parent.guard)
