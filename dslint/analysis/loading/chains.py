"""Library datasets whose methods and subscripts give another dataset, as in `data.shuffle().map(f)`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import is_simple, present
from dslint.analysis.core.values import NONE, Const, Instance, Sequence, Unknown, Value, text_of
from dslint.diagnostic import Location

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter


def method(
    vm: Interpreter, dataset: Instance, name: str, arguments: Arguments, span: Location
) -> Value | None:
    for kind in vm.datasets.kinds(dataset.lineage):
        if name in kind.copies:
            vm.library.consume(arguments.values(), span)  # they may pick a worker's share
            return _copy(dataset)
        if name in kind.adds:
            result = _copy(dataset)
            steps = [value for value in arguments.values() if not is_simple(value)]
            slot = f"{name}[{sum(kept.startswith(f'{name}[') for kept in result.handed)}]"
            _keep(vm, result, slot, steps[0] if len(steps) == 1 else Sequence("list", steps), span)
            return result
        if name in kind.replaces or name in kind.sets:
            result = dataset if name in kind.sets else _copy(dataset)
            _keep(vm, result, "transform", arguments.get(0, "transform") or NONE, span)
            return NONE if name in kind.sets else result
    return None


def subset(vm: Interpreter, dataset: Instance, key: Value) -> Value | None:
    """The split, column or slice that a subscript names; None if it gives a sample."""
    if not any(kind.subsets for kind in vm.datasets.kinds(dataset.lineage)):
        return None
    if name := text_of(vm.conditions.presumed(key)):
        # Kept among the answers, so that it is the same object each time but is not sent to workers.
        holder = dataset.rest.answer(("subset", name))
        return holder.slots.setdefault(name, _copy(dataset))
    is_index = isinstance(key, Const) or (isinstance(key, Unknown) and key.is_number)
    return None if is_index or vm.worker else dataset


def _copy(dataset: Instance) -> Instance:
    copy = Instance(dataset.cls, dataset.span)
    copy.slots.update(dataset.slots)
    copy.writes.update(dataset.writes)
    copy.handed += dataset.handed
    return copy


def _keep(vm: Interpreter, dataset: Instance, slot: str, value: Value, span: Location) -> None:
    vm.store(dataset, slot, present(value), span)
    if slot not in dataset.handed:
        dataset.handed.append(slot)
    # A transform that is set on a dict of splits is set on each of them.
    for question, holder in dataset.rest.answers.items():
        for split in holder.slots.values() if isinstance(question, tuple) else ():
            if isinstance(split, Instance):
                _keep(vm, split, slot, value, span)
