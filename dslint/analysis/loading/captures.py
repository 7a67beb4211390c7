"""What the workers would be sent if a lambda took the variables around it as arguments."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING, Literal

from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.values import (
    MISSING,
    Class,
    Const,
    Function,
    Instance,
    Mapping,
    Objects,
    Scope,
    Sequence,
    Tensor,
    Text,
    Unknown,
    Value,
)
from dslint.analysis.domains.domain import Worker
from dslint.analysis.domains.indexing import Indexed
from dslint.analysis.domains.randomness import Random
from dslint.analysis.domains.resources import Resource
from dslint.analysis.loading.pickled import definition, unpicklable
from dslint.analysis.loading.sent import walk
from dslint.analysis.records import Capture, Definition, Holder
from dslint.syntax import ir

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter

_PICKLING_METHODS = ("__reduce_ex__", "__reduce__", "__getstate__")


def with_captures(
    vm: Interpreter, found: Definition, function: Value, sent: Collection[Value], worker: Worker
) -> Definition:
    if found.home != "lambda" or not isinstance(function, Function):
        return found
    captures = []
    for name in sorted({node.name for node in ir.walk(function.node.body) if type(node) is ir.Name}):
        value = _variable(vm, function.scope, name)
        if value is not MISSING:
            look = partial(_capture, vm, name, value, function, sent, worker)
            captures.append(vm.state.attempt(frozenset(), look)[0])
    return found._replace(captures=tuple(captures))


def _variable(vm: Interpreter, scope: Scope | None, name: str) -> Value:
    """Missing for a global that a worker's import sets too, which need not be sent."""
    while scope and (isinstance(scope, Class) or name not in scope.slots):
        scope = scope.parent
    if scope is None or (
        scope.parent is None and not (name in scope.writes and scope.writes[name].main_only)
    ):
        return MISSING
    return vm.state.read(scope, name)


def _capture(
    vm: Interpreter, name: str, value: Value, function: Function, sent: Collection[Value], worker: Worker
) -> Capture:
    options = possibilities(value)
    kind: Literal["constant", "tensor", "other"] = "constant" if all(map(_is_constant, options)) else "other"
    if all(item in sent and (item is worker.dataset or vm.datasets.is_dataset(item)) for item in options):
        return Capture(name, kind, None)
    held = walk(vm, {name: value}, function.span, pickled=False)
    if any(isinstance(item, Tensor) or vm.devices.is_module(item) for item in held):
        kind = "tensor"
    holder = Holder(name, (function.span,), pickled=True)
    obstacles = (_obstacle(vm, item, holder, sent, worker) for item in held if item is not function)
    return Capture(name, kind, next(filter(None, obstacles), None))


def _is_constant(value: Value) -> bool:
    is_plain = isinstance(value, Unknown) and (value.is_number or value.default is not None)
    return is_plain or isinstance(value, Const | Text)


def _obstacle(
    vm: Interpreter, value: Value, holder: Holder, sent: Collection[Value], worker: Worker
) -> str | None:
    if isinstance(value, Resource) and (value.kind.pickle or value.under_fork.fork):
        return value.kind.name
    if state := unpicklable(vm, value, holder):
        return state.kind.name
    if needed := definition(value, holder):
        return "a lambda" if needed.home == "lambda" else f"`{needed.name}`, which they cannot import"
    role = vm.externals.role_of(value.cls if isinstance(value, Instance) else value)
    if isinstance(value, Random) or role in ("draw-global", "seeds-itself"):
        return "a random generator, whose numbers every worker would repeat"
    if possibilities(vm.devices.origin(value)):
        return "a value on the GPU"
    if vm.loaders.is_loader(value):
        return "a loader"
    if value in sent:
        return None
    if isinstance(value, Instance):
        methods = (vm.attributes.in_lineage(value.lineage, method) for method in _PICKLING_METHODS)
        if any(method is not MISSING for method in methods):
            return "an object that may leave part of itself out when it is pickled"
    is_large = isinstance(value, Objects) or (isinstance(value, Sequence | Mapping) and not value.exact)
    is_namespace = isinstance(value, Mapping) and value.is_namespace
    if is_large and value in worker.of(Indexed).containers and not is_namespace:
        return "a container that may be large"
    return None
