"""Python files that are loaded by their path, as configurations often are."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.core.values import FROM_UNSEEN, Mapping, Module, Unknown, Value
from dslint.analysis.models.roles import Call, Role
from dslint.analysis.models.stdlib.paths import places


def load_file(call: Call, path: Value, *, as_table: bool) -> Value:
    vm, sources = call.vm, call.vm.program.sources

    def load(place: str) -> Value:
        module = vm.imports.load(place)
        return _table(call, module) if as_table else module

    def texts() -> Iterator[tuple[str, str]]:
        """Of the files that define nothing, and so only hold settings."""
        for place in sources.paths:
            vm.program.consulted.add(place)
            if "\nclass " not in (text := sources[place].text) and "\ndef " not in text and place != vm.path:
                yield place, text

    def one(name: Value) -> Value:
        known = next(filter(sources.is_listed, places(call, name)), None)
        return load(known) if known else vm.configs.one_of(call.span, Unknown(FROM_UNSEEN), texts, load)

    return vm.state.each(path, one)


def _table(call: Call, module: Module) -> Mapping:
    table = Mapping(exact=False, is_namespace=True)
    for name in [name for name in module.slots if isinstance(name, str) and not name.startswith("_")]:
        table.slots[name] = value = call.vm.names.read(module, name)
        pending = [value]
        for held in pending:
            if isinstance(held, Mapping) and not held.is_namespace:
                held.is_namespace = True  # such a library's dicts give their keys as attributes
                pending += held.slots.values()
    return table


ROLES: dict[str, Role] = {
    "loads-module": lambda call: load_file(call, call.argument(1, "location"), as_table=False),
    "loads-settings": lambda call: load_file(call, call.argument(0, "filename"), as_table=True),
}
