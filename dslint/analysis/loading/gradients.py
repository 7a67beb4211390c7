"""Tensors that require gradients, which torch refuses to stack in a worker or to send to another process."""

from __future__ import annotations

from fnmatch import fnmatchcase

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.values import (
    External,
    Instance,
    Member,
    Origin,
    Sequence,
    Tensor,
    Unknown,
    Value,
)
from dslint.analysis.loading.part import Part
from dslint.diagnostic import Location

WITH_GRADIENTS = "a network, with gradients on"
"""The name in the `Origin` of such a tensor. Its network may be frozen, so it is a doubt and no finding."""


def gradient_origin(value: Value) -> Origin | None:
    return (
        value.origin
        if isinstance(value, Unknown) and value.origin and value.origin.name == WITH_GRADIENTS
        else None
    )


class Gradients(Part):
    def prepare(self) -> None:
        self._has_any = False

    def on_library_call(self, callee: Value, arguments: Arguments, result: Value, span: Location) -> None:
        self.computed(callee, arguments, result, span)

    def computed(self, callee: Value, arguments: Arguments, result: Value, span: Location) -> None:
        """A library's function, method or layer has given its result."""
        if type(result) is not Tensor:
            return
        receiver, name = (callee.receiver, callee.name) if type(callee) is Member else (callee, "")
        asked = self.vm.conditions.presumed(arguments.named.get("requires_grad"))
        is_asked = asked is not None and asked.value is True
        if is_asked or (self._has_weights(receiver) and not self.vm.passes.are_gradients_off()):
            self._has_any = True
            result.origin = result.origin or Origin(WITH_GRADIENTS, span)
        elif not self._has_any:
            return
        elif name in self.tables.members["detaches"] or self.vm.passes.are_gradients_off():
            result.origin = None if gradient_origin(result) else result.origin
        elif result.origin is None:
            result.origin = _first_origin([receiver, *arguments.values()])

    def on_arithmetic(self, operator: str, left: Value, right: Value, result: Value) -> None:
        if self._has_any and type(result) is Tensor and result.origin is None:
            result.origin = _first_origin([left, right])

    def _has_weights(self, network: Value) -> bool:
        if not (type(network) is Instance and isinstance(network.cls, External)):
            return False
        layers = network.slots.get("layers")
        return any(
            fnmatchcase(network.cls.name, pattern) for pattern in self.tables.members["has-weights"]
        ) or (isinstance(layers, Sequence) and any(map(self._has_weights, layers.slots.values())))


def _first_origin(inputs: list[Value]) -> Origin | None:
    given = [item for value in inputs for item in possibilities(value)]
    listed = (held for item in given if isinstance(item, Sequence) for held in item.slots.values())
    return next(filter(None, map(gradient_origin, (*given, *listed))), None)
