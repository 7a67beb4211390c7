"""Hydra: compose a program's configuration from its files, and build the objects that it describes."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from dslint.analysis.core.arguments import Arguments, Native, Partial
from dslint.analysis.core.values import (
    FROM_UNSEEN,
    Choice,
    Function,
    Mapping,
    Module,
    Sequence,
    Unknown,
    Value,
    left_out,
    spelling_of,
    text_of,
)
from dslint.analysis.models.config_files import Conversion
from dslint.analysis.models.roles import Call, Role
from dslint.diagnostic import Location
from dslint.index.data_files import MAX_DEPTH, MAX_VALUES
from dslint.index.program import Program

_PACKAGE_HEADER = re.compile(r"^#\s*@package\s+(\S+)", re.MULTILINE)
_RESERVED = ("_target_", "_partial_", "_recursive_", "_convert_", "_args_")
_MAX_FILES = 60


class _Composition:
    def __init__(self, program: Program, folder: str) -> None:
        self._program = program
        self._folder = folder
        self._overrides: dict[str, object] = {}
        self.files_left = _MAX_FILES
        self.is_complete = True

    def compose(self, name: str) -> dict[Any, Any]:
        result: dict[Any, Any] = {}
        for package, layer in reversed(self._layers(name, [], is_placed=False)):
            for key in reversed(package[:MAX_DEPTH]):
                layer = {key: layer}
            result = _overlaid(result, layer)
        return result

    def _layers(
        self, name: str, package: list[str], *, is_placed: bool, is_optional: bool = False
    ) -> list[tuple[list[str], dict[Any, Any]]]:
        """A file and those in its defaults list, the last first: that is where overrides stand."""
        file = name if name.endswith((".yaml", ".yml")) else f"{name}.yaml"
        path = os.path.normpath(os.path.join(self._folder, file))
        self.files_left -= 1
        data = self._program.data_file(path) if self.files_left >= 0 else None
        if data is None:
            self.is_complete &= is_optional
            return []
        group = posixpath.dirname(name)
        if not is_placed and (header := _PACKAGE_HEADER.search(self._program.data_files.text(path))):
            package = _package([], header[1].replace("_group_", group))
        defaults = data["defaults"] if isinstance(data.get("defaults"), list) else []
        layers = []
        for entry in reversed(defaults if "_self_" in defaults else [*defaults, "_self_"]):
            if entry == "_self_":
                layers.append((package, {key: item for key, item in data.items() if key != "defaults"}))
            elif isinstance(entry, str):
                target, at, place = entry.partition("@")
                inner = _package(package, place if at else posixpath.dirname(target))
                layers += self._layers(_below(group, target), inner, is_placed=bool(at))
            elif isinstance(entry, dict):
                for key, choice in entry.items():
                    layers += self._chosen(group, package, str(key), choice)
        return layers

    def _chosen(
        self, group: str, package: list[str], key: str, choice: object
    ) -> list[tuple[list[str], dict[Any, Any]]]:
        keywords, _, last = key.rpartition(" ")
        target, at, place = last.partition("@")
        folder = _below(group, target)
        if folder.partition("/")[0] == "hydra":
            return []
        if "override" in keywords:
            self._overrides.setdefault(folder + at + place, choice)
            return []
        choice = self._overrides.get(folder + at + place, choice)
        inner = _package(package, place if at else target)
        return [
            layer
            for name in reversed(choice if isinstance(choice, list) else [choice])
            if isinstance(name, str)
            for layer in self._layers(
                f"{folder}/{name}", inner, is_placed=bool(at), is_optional="optional" in keywords
            )
        ]


def _below(group: str, name: str) -> str:
    return posixpath.join(group, name).lstrip("/")


def _package(outer: list[str], name: str) -> list[str]:
    parts = [part for part in re.split(r"[./]", name) if part not in ("", "_here_")]
    return parts[1:] if parts[:1] == ["_global_"] else [*outer, *parts]


def _overlaid(base: dict[Any, Any], over: dict[Any, Any]) -> dict[Any, Any]:
    result = dict(base)
    for key, item in over.items():
        both = isinstance(item, dict) and isinstance(base.get(key), dict)
        result[key] = _overlaid(base[key], item) if both else item
    return result


def _config(program: Program, folder: str, name: str) -> Value | None:
    composition = _Composition(program, folder)
    data = composition.compose(name)
    config = Conversion(data, interpolate=True).whole()
    if not data or not isinstance(config, Mapping):
        return None
    config.exact = composition.is_complete
    if composition.files_left < 0:
        config.exact, config.rest = False, left_out()
    return config


def _main(call: Call) -> Value:
    name = spelling_of(call.argument(1, "config_name"))
    given = call.arguments.get(0, "config_path")
    folder = spelling_of(given) if given else os.curdir

    def decorate(arguments: Arguments, _: Location) -> Value:
        function = arguments.get(0) or Unknown()
        original = getattr(function, "pickled_as", function)
        if not (isinstance(function, Function) and isinstance(original, Function) and folder is not None):
            return function
        program = call.vm.program
        home = os.path.normpath(os.path.join(os.path.dirname(call.span.path), folder))

        def texts() -> Iterator[tuple[str, str]]:
            for file in program.data_files_in(home):
                data = _Composition(program, home).compose(file)
                yield file, "".join(f"{key}: {value!r}\n" for key, value in data.items())

        config = (name and _config(program, home, name)) or call.vm.configs.one_of(
            call.span, Unknown(FROM_UNSEEN), texts, partial(_config, program, home)
        )
        if original.node.parameters:
            function.options[original.node.parameters[0].name] = config
        return function

    return Native(decorate)


def _locate(call: Call, dotted: Value) -> Value:
    vm = call.vm
    if isinstance(dotted, Choice):
        return vm.state.each(dotted, partial(_locate, call))
    parts = (text_of(vm.conditions.presumed(dotted)) or "").split(".")
    if len(parts) < 2 or not all(part.isidentifier() for part in parts):
        return dotted if not isinstance(dotted, Unknown) else Unknown(FROM_UNSEEN)
    for length in range(len(parts) - 1, 0, -1):
        found = vm.imports.module_named(".".join(parts[:length]), vm.frame.module, 0, parts[length])
        if isinstance(found, Module):
            for name in parts[length:]:
                found = vm.attributes.get(found, name, call.span)
            return found
    return vm.externals.named(".".join(parts))


class _Builder:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._left = MAX_VALUES

    def build(self, config: Value, given: Arguments, depth: int) -> Value:
        vm, span = self._call.vm, self._call.span
        self._left -= 1
        if self._left < 0 or depth > MAX_DEPTH:
            return left_out()
        if isinstance(config, Choice):
            return vm.state.each(config, lambda item: self.build(item, given, depth))
        if isinstance(config, Sequence) and config.exact:
            return Sequence(config.kind, [self._nested(item, depth) for item in config.slots.values()])
        if not isinstance(config, Mapping):
            return config if depth else vm.calls.unknown(self._call.arguments, span)
        settings = dict([*vm.mappings.entries(config), *given.named.items()])
        target, is_partial, recursive, _, positional = (settings.pop(key, None) for key in _RESERVED)
        if recursive is None or self._is_on(recursive):
            settings = {key: self._nested(item, depth) for key, item in settings.items()}
            positional = positional and self._nested(positional, depth)
        if target is None:
            result = Mapping(exact=config.exact, is_namespace=True)
            result.slots.update(settings.items())
            return result
        arguments = given.shifted()
        arguments.named = {key: item for key, item in settings.items() if isinstance(key, str)}
        arguments.more_named |= not config.exact
        if isinstance(positional, Sequence) and not arguments.positional:
            arguments.positional = list(positional.slots.values())
        callee = _locate(self._call, target)
        return (
            Partial(callee, arguments) if self._is_on(is_partial) else vm.calls.call(callee, arguments, span)
        )

    def _nested(self, value: Value, depth: int) -> Value:
        return self.build(value, Arguments(), depth + 1)

    def _is_on(self, switch: Value | None) -> bool:
        known = self._call.vm.conditions.presumed(switch)
        return bool(known and known.value)


def _instantiate(call: Call) -> Value:
    given = call.arguments.shifted(drop=1)
    config = call.arguments.get(0) or given.named.pop("config", Unknown(FROM_UNSEEN))
    return call.vm.state.each(config, lambda item: _Builder(call).build(item, given, 0))


ROLES: dict[str, Role] = {
    "configured-main": _main,
    "instantiate": _instantiate,
    "locate": lambda call: _locate(call, call.argument(0, "path")),
}
