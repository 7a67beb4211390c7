"""Library objects that pick the GPU unless they are told otherwise."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import choose, options_of, or_else, possibilities
from dslint.analysis.core.values import MISSING, NONE, External, Instance, Value, text_of
from dslint.analysis.domains.devices import CPU, GPU, PLACEMENT
from dslint.analysis.models.roles import Call, Role
from dslint.libraries import DeviceKind

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter


def device_of(vm: Interpreter, owner: Value) -> Value:
    """The device that an object with the role `keeps-options` chose; missing where that is not known."""
    if not isinstance(owner, Instance) or not isinstance(owner.cls, External):
        return MISSING
    kind = vm.program.libraries.devices.get(owner.cls.name)
    return MISSING if kind is None else _chosen(vm, kind, partial(vm.state.read, owner))


def _chosen(vm: Interpreter, kind: DeviceKind, argument: Callable[[str], Value]) -> Value:
    def named(value: Value, otherwise: Value) -> Value:
        known = vm.conditions.presumed(value)
        if value is MISSING or (known and known.value is None):
            return otherwise
        return GPU if text_of(known) in kind.gpu_names else vm.devices.device(value)

    def switched(value: Value, off: bool, otherwise: Value) -> Value:
        known = vm.conditions.presumed(value)
        if value is MISSING:
            return otherwise
        if known is None:
            return MISSING
        return CPU if bool(known.value) == off or known.value == "cpu" else otherwise

    device: Value = GPU
    for name in reversed(kind.arguments):
        device = choose([(guard, named(item, device)) for guard, item in options_of(argument(name))])
    for name, off in kind.cpu_if.items():
        device = choose(
            [(guard, switched(item, bool(off), device)) for guard, item in options_of(argument(name))]
        )
    return device


def move_modules(call: Call, device: Value, values: list[Value]) -> None:
    devices = call.vm.devices

    def move(item: Value) -> Value:
        if devices.is_module(item) and isinstance(item, Instance):
            devices.method(item, "to", Arguments(device), call.span)
        return NONE

    for value in values if possibilities(device) else ():
        call.vm.state.each(value, move)


def _model(call: Call) -> Value:
    """What its methods return is not taken to be on the GPU: most give arrays or text."""
    vm, arguments = call.vm, call.arguments
    kind = vm.program.libraries.devices.get(call.name) or DeviceKind()
    given = {**dict(zip(kind.parameters, arguments.positional, strict=False)), **arguments.named}
    model = Instance(vm.externals.named(call.name), call.span)
    is_open = arguments.more_named or arguments.more_positional
    if not is_open or any(name in given for name in kind.arguments):
        device = _chosen(vm, kind, lambda name: given.get(name, MISSING))
        if possibilities(origin := vm.devices.placement(or_else(device, CPU), "made on", call.span)):
            model.slots[PLACEMENT] = origin
    return model


ROLES: dict[str, Role] = {"picks-device": _model}
