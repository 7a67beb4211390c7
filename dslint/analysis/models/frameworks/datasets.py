"""Hugging Face datasets."""

from __future__ import annotations

from dslint.analysis.core.choices import is_same, possibilities
from dslint.analysis.core.values import MISSING, NONE, Instance, Sequence, Value
from dslint.analysis.loading import chains
from dslint.analysis.models.roles import Call, Role


def _load_dataset(call: Call) -> Value:
    vm = call.vm
    streaming = vm.conditions.presumed(call.arguments.named.get("streaming", NONE))
    unseen = vm.calls.unknown(call.arguments, call.span)
    if streaming is None or (call.arguments.more_named and "streaming" not in call.arguments.named):
        return unseen
    return _new(call, is_stream=bool(streaming.value))


def _new(call: Call, *, is_stream: bool) -> Instance:
    name = "datasets.IterableDataset" if is_stream else "datasets.Dataset"
    return Instance(call.vm.externals.named(name), call.span)


def _dict_of_splits(call: Call) -> Value:
    vm = call.vm
    splits = vm.mappings.build(call.arguments, call.span)
    entries = vm.mappings.entries(splits)
    members = [item for _, value in entries for item in possibilities(value)]
    if not splits.exact or not all(isinstance(key, str) for key, _ in entries):
        return vm.calls.unknown(call.arguments, call.span)
    result = _new(call, is_stream=any(map(vm.datasets.is_iterable, members)))
    for key, value in entries:
        vm.store(result, key, value, call.span)
    return result


def _join(call: Call) -> Value:
    """Joined streams keep their parts. Joined tables keep only a transform that all of them have."""
    vm = call.vm
    given = call.arguments.get(0, "datasets") or call.argument(None, "dsets")
    items, exact = vm.containers.iterate(given, call.span)
    parts = [part for item in items for part in possibilities(item)]
    if any(map(vm.datasets.is_iterable, parts)):
        result = _new(call, is_stream=True)
        vm.store(result, "datasets", Sequence("list", items, exact=exact), call.span)
        result.handed.append("datasets")
        return result
    tables = [part for part in parts if isinstance(part, Instance) and vm.datasets.is_dataset(part)]
    if not tables or len(tables) < len(parts):
        return vm.calls.unknown(call.arguments, call.span)
    first, *others = (table.slots.get("transform", MISSING) for table in tables)
    is_kept = all(is_same(first, other) for other in others)
    return chains.copy(tables[0]) if is_kept else _new(call, is_stream=False)


ROLES: dict[str, Role] = {
    "loads-dataset": _load_dataset,
    "dict-of-splits": _dict_of_splits,
    "joins-datasets": _join,
}
