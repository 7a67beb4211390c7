"""Calls into packages that the tables do not describe: read their source, or admit to not knowing."""

from __future__ import annotations

import re
import sys

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import choose, options_of, possibilities
from dslint.analysis.core.values import (
    Bound,
    Class,
    Const,
    External,
    Function,
    Instance,
    Origin,
    Text,
    Unknown,
    Value,
    text_of,
)
from dslint.analysis.domains.devices import Device
from dslint.analysis.loading.novelty import carries_data
from dslint.analysis.loading.part import Part
from dslint.diagnostic import Location

_CUDA = re.compile(r"cuda(?::\d+)?")


class Installed(Part):
    def prepare(self) -> None:
        self.chosen: frozenset[str] = frozenset()
        """The names whose objects an earlier run saw being sent."""
        self.is_partly_read = False
        """A limit cut a call into a package short."""
        self.wanted: set[str] = set()
        """Those that this run saw being sent, and has the source of."""

    def want(self, name: str) -> None:
        if name not in self.chosen and self.vm.program.source_of(name):
            self.wanted.add(name)

    def call(self, name: str, arguments: Arguments, span: Location) -> Value:
        if self._is_needed(name, arguments) and (callee := self._read(name, span)):
            before = self.vm.cut_offs.count
            result = self.vm.calls.call(callee, arguments, span)
            if self.vm.cut_offs.count == before:
                return result
            self.is_partly_read = True
            is_placed = possibilities(self.vm.devices.origin(result))
            return result if is_placed or self._is_inside() else self.unread(arguments, span, result)
        if parser := next(filter(self._is_parser, arguments.positional[:1]), None):
            return parser  # a library adds options of its own, and gives it back
        result = self.unread(arguments, span, self.vm.calls.unknown(arguments, span))
        module = name.partition(".")[0]
        is_data = module in sys.stdlib_module_names and module not in self.tables.members["stateful-modules"]
        if isinstance(result, Unknown) and not is_data:
            result.origin = Origin(name, span)
        return result

    def _is_parser(self, value: Value) -> bool:
        return isinstance(value, Instance) and self.vm.externals.role_of(value.lineage[-1]) == "option-parser"

    def unread(self, arguments: Arguments, span: Location, result: Value) -> Value:
        """What a call gives that could not be read. One that is given a GPU most likely uses it."""
        devices = self.vm.devices
        named = next(
            (
                arguments.named[key]
                for key in self.tables.members["device-arguments"]
                if key in arguments.named
            ),
            None,
        )
        given = named or next(filter(self._names_cuda, arguments.values()), None)
        if given is None:
            return result
        # A number that is not known may as well be -1, which many libraries take for the CPU.
        known = choose((guard, item) for guard, item in options_of(given) if not _is_unknown_number(item))
        origin = devices.placement(devices.device(known), "given", span, is_guess=True)
        return devices.tensor(origin, result.taint, may_be_module=True) if possibilities(origin) else result

    def _names_cuda(self, value: Value) -> bool:
        return any(
            isinstance(item, Device)
            or (type(item) is Text and item.pieces == ("cuda:", None))
            or _CUDA.fullmatch(text_of(item.default if isinstance(item, Unknown) else item) or "")
            for item in possibilities(value)
        )

    def base(self, base: External, heir: str, span: Location) -> Value:
        """A base class as its source defines it, if its heir may be a dataset or a loader."""
        is_needed = (
            base.name in self.chosen
            or self._is_inside()
            or any(self.tables.is_spelled_as("data", name) for name in (base.name, heir))
        )
        found = self._read(base.name, span) if is_needed else None
        return found if isinstance(found, Class) else base

    def _is_inside(self) -> bool:
        return bool(self.vm.program.packages.owner(self.vm.frame.module.path or ""))

    def _is_needed(self, name: str, arguments: Arguments) -> bool:
        vm = self.vm
        if not vm.program.may_have_source(name):
            return False
        if vm.worker or name in self.chosen or "num_workers" in arguments.named:
            return True
        is_class = name.rpartition(".")[2][:1].isupper()
        is_kept = self._is_inside() or (
            vm.frame.receiver is not None and vm.datasets.is_dataset(vm.frame.receiver)
        )
        return (is_class and is_kept) or any(
            carries_data(vm, value, depth=0) and not any(map(vm.loaders.is_loader, possibilities(value)))
            for value in arguments.values()
        )

    def _read(self, name: str, span: Location) -> Value | None:
        vm = self.vm
        found = vm.program.source_of(name)
        if found is None:
            return None
        value: Value = vm.imports.module(found)
        for part in name.split(".")[1:]:
            value = vm.attributes.get(value, part, span)
        # One that only names something of another library is known by that name.
        readable = [
            (guard, item)
            for guard, item in options_of(value)
            if isinstance(item, (Function, Class, Bound, Instance))
            or (isinstance(item, External) and vm.externals.is_described(item.name))
        ]
        return choose(readable) if readable else None


def _is_unknown_number(value: Value) -> bool:
    return isinstance(value, Unknown) and value.is_number and not isinstance(value.default, Const)
