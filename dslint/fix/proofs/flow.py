"""Follow a value through a project's syntax, to each place that does more than pass it on.

Order and branches are ignored, and attributes are told apart by name alone, so it finds too many places
rather than too few. Whatever it cannot follow is itself such a place, for the caller to refuse.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import libcst as cst

from dslint.fix.context import Context
from dslint.fix.cst.arguments import callee_name
from dslint.fix.cst.shapes import dotted, sole
from dslint.fix.proofs.variables import (
    Spot,
    attribute_reads,
    definitions,
    function_around,
    is_library,
    is_target,
    qualified,
    text_value,
    variable_reads,
)
from dslint.fix.refusal import require

Keys: TypeAlias = tuple[str | int | None, ...]
"""Where in nested containers the value is, outermost first. None is any place."""
_MAX_DEPTH = 5
_MAX_STEPS = 5_000
_SAME_ITEMS = ("collection", "same-items", "some-items", "progress-bar", "copy", "deep-copy")
_ADDERS = ("append", "add", "insert", "setdefault")


class Use(NamedTuple):
    """An expression that gives the value, or with `keys`, a container of it."""

    spot: Spot
    keys: Keys = ()


class Receiver(NamedTuple):
    """A call to which a value is an argument, and the keyword or position that it takes."""

    call: cst.Call
    name: str
    """The callee's dotted name, if it is a library's."""
    parameter: str | int | None


class Flow:
    """Subclasses may let the value pass through more kinds of use."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.seen: set[Use] = set()
        self.stores: list[Use] = []
        """The targets to which it is assigned."""

    def ends(self, *starts: Use) -> list[Use]:
        """The uses that do something else with the value. Each is given once in the life of the flow."""
        found, pending = [], list(starts)
        for use in pending:
            if use not in self.seen:
                self.seen.add(use)
                require(len(self.seen) < _MAX_STEPS, f"the value at {pending[0].spot.line} goes too far")
                following = self.step(use) if len(use.keys) <= _MAX_DEPTH else None
                if following is None:
                    found.append(use)
                else:
                    pending += following
        return found

    def receiver(self, spot: Spot) -> Receiver | None:
        argument, call = spot.parent, spot.up.parent
        if not isinstance(argument, cst.Arg) or not isinstance(call, cst.Call):
            return None
        position = call.args.index(argument)
        is_counted = not any(arg.star for arg in call.args[: position + 1])
        parameter = argument.keyword.value if argument.keyword else position if is_counted else None
        callee = spot.at(call.func)
        name = qualified(self.context, callee) if is_library(self.context, callee) else ""
        return Receiver(call, name, parameter)

    def step(self, use: Use) -> list[Use] | None:
        """Where the value goes from this expression, or None if it is used here."""
        spot, keys = use
        node, parent = spot.node, spot.parent
        match parent:
            case cst.Expr() | cst.If() | cst.While() | cst.Assert() | cst.CompIf():
                return []
            case cst.UnaryOperation(operator=cst.Not()):
                return []
            case cst.Comparison(comparisons=[cst.ComparisonTarget(cst.Is() | cst.IsNot(), cst.Name("None"))]):
                return []
            case cst.IfExp() if parent.test is node:
                return []
            case cst.IfExp() | cst.BooleanOperation():
                return [Use(spot.up, keys)]
            case cst.NamedExpr():
                return _joined([self.stored(spot.at(parent.target), keys), [Use(spot.up, keys)]])
            case cst.Assign():
                return _joined(self.stored(spot.at(each.target), keys) for each in parent.targets)
            case cst.AnnAssign() if parent.value is node:
                return self.stored(spot.at(parent.target), keys)
            case cst.Param() if parent.default is node:
                return self.stored(spot.at(parent.name), keys)
            case cst.Annotation():
                return []
            case cst.Element() if isinstance(holder := spot.up.parent, cst.Tuple | cst.List | cst.Set):
                is_fixed = isinstance(holder, cst.Tuple) and all(
                    isinstance(element, cst.Element) for element in holder.elements
                )
                return [Use(spot.at(holder), (holder.elements.index(parent) if is_fixed else None, *keys))]
            case cst.DictElement() if parent.value is node:
                return [Use(spot.up.up, (text_value(parent.key), *keys))]
            case cst.ListComp() | cst.SetComp() | cst.GeneratorExp() | cst.DictComp():
                return [Use(spot.up, (None, *keys))]
            case cst.Return() | cst.Lambda():
                return self._returned(spot, keys)
            case cst.Yield():
                return self._returned(spot, (None, *keys))
            case cst.Arg() if receiver := self.receiver(spot):
                return self._passed(use, parent, receiver)
        return self._taken_apart(use) if keys else None

    def stored(self, target: Spot, keys: Keys) -> list[Use] | None:
        self.stores.append(Use(target, keys))
        match node := target.node:
            case cst.Name():
                return [Use(spot, keys) for spot in variable_reads(self.context, target, node.value)]
            case cst.Attribute():
                return self.kept_as(node.attr.value, keys)
            case cst.Subscript():
                return self.stored(target.at(node.value), (_key(node), *keys))
            case cst.Tuple() | cst.List() if keys:
                is_fixed = isinstance(keys[0], int) and all(type(e) is cst.Element for e in node.elements)
                return _joined(
                    self.stored(target.at(item.value), keys[1:] if type(item) is cst.Element else keys)
                    for position, item in enumerate(node.elements)
                    if not is_fixed or position == keys[0]
                )
        return None

    def kept_as(self, attribute: str, keys: Keys) -> list[Use]:
        return [Use(spot, keys) for spot in attribute_reads(self.context, attribute)]

    def _returned(self, spot: Spot, keys: Keys) -> list[Use] | None:
        function = function_around(spot)
        if not isinstance(function, cst.FunctionDef) or function.name.value.startswith("__"):
            return None
        callers = variable_reads(self.context, spot.at(function.name), function.name.value)
        if any((dotted(each.decorator) or "").endswith("property") for each in function.decorators):
            return [Use(caller, keys) for caller in callers]
        is_only_called = callers and all(map(is_called, callers))
        return [Use(caller.up, keys) for caller in callers] if is_only_called else None

    def _taken_apart(self, use: Use) -> list[Use] | None:
        spot, keys = use
        loose = (None, *keys[1:])
        match parent := spot.parent:
            case cst.Subscript() if parent.value is spot.node:
                key = _key(parent)
                is_replaced = is_target(spot.up) and not isinstance(spot.up.parent, cst.AugAssign)
                if is_replaced or (None not in (key, keys[0]) and key != keys[0]):
                    return []
                is_slice = any(isinstance(part.slice, cst.Slice) for part in parent.slice)
                return [Use(spot.up, loose if is_slice else keys[1:])]
            case cst.For() | cst.CompFor():
                return [] if isinstance(keys[0], str) else self.stored(spot.at(parent.target), keys[1:])
            case cst.StarredElement():
                return [Use(spot.up.up, loose)]
            case cst.StarredDictElement():
                return [Use(spot.up.up, keys)]
            case cst.BinaryOperation():
                return [Use(spot.up, loose)]
            case cst.AugAssign():
                return self.stored(spot.at(parent.target), loose)
            case cst.ComparisonTarget(operator=cst.In() | cst.NotIn()) if isinstance(keys[0], str):
                return []
            case cst.Attribute(attr=cst.Name(method)) if is_called(spot.up):
                result = spot.up.up
                if method in (*_ADDERS[:-1], "extend", "update", "keys", "clear", "reverse"):
                    return []
                inner: dict[str, Keys] = {"copy": keys, "values": loose, "items": (None, 1, *keys[1:])}
                inner |= dict.fromkeys(("get", "pop", "setdefault"), keys[1:])
                return [Use(result, inner[method])] if method in inner else None
        return None

    def _passed(self, use: Use, argument: cst.Arg, receiver: Receiver) -> list[Use] | None:
        spot, keys = use
        call, name, parameter = receiver
        if argument.star and keys:
            parameter, keys = keys[0] if argument.star == "**" else None, keys[1:]
        result, role = spot.at(call), self.context.libraries.calls.get(name)
        if name:
            if role == "dict":
                return [Use(result, (parameter, *keys) if isinstance(parameter, str) else keys)]
            if role in ("length", "boolean", "is-callable"):
                return []
            if keys and role in _SAME_ITEMS:
                return [Use(result, keys if isinstance(keys[0], str) else (None, *keys[1:]))]
            if keys and role in ("enumerate", "zip"):
                return [Use(result, (None, 1 if role == "enumerate" else parameter, *keys[1:]))]
            return [Use(result, keys[1:])] if keys and role == "next" else None
        if callees := self._callees(result, call):
            return _joined(self._entered(callee, parameter, keys) for callee in callees)
        if isinstance(call.func, cst.Attribute):
            if callee_name(call) in _ADDERS:
                return self.stored(spot.at(call.func.value), (None, *keys))
            if callee_name(call) in ("extend", "update") and keys:
                return self.stored(spot.at(call.func.value), (None, *keys[1:]))
        return None

    def _callees(self, spot: Spot, call: cst.Call) -> list[Spot]:
        if callee_name(call) != "__init__":
            return definitions(self.context, spot.at(call.func))
        owner = spot.tree.enclosing(call, cst.ClassDef)
        is_super = spot.tree.text_of(call.func).startswith("super(")
        return self._bases(spot.at(owner)) if owner and is_super else []

    def _bases(self, owner: Spot) -> list[Spot]:
        bases = cst.ensure_type(owner.node, cst.ClassDef).bases
        found = (spot for base in bases for spot in definitions(self.context, owner.at(base.value)))
        return [spot for spot in found if spot != owner]

    def _constructed(self, owner: Spot, parameter: str | int | None, keys: Keys) -> list[Use] | None:
        node = cst.ensure_type(owner.node, cst.ClassDef)
        methods = [line for line in node.body.body if isinstance(line, cst.FunctionDef)]
        if initialisers := [method for method in methods if method.name.value in ("__init__", "__new__")]:
            return _joined(self._entered(owner.at(method), parameter, keys) for method in initialisers)
        if any(len(m.params.params) > 1 for m in methods if m.name.value == "__post_init__"):
            return None
        if node.decorators and isinstance(parameter, str):  # a dataclass
            return self.kept_as(parameter, keys)
        if node.decorators and not node.bases:
            lines = map(sole, node.body.body)
            fields = [dotted(line.target) or "" for line in lines if isinstance(line, cst.AnnAssign)]
            return [use for name in fields for use in self.kept_as(name, keys)] if fields else None
        bases = self._bases(owner)
        return _joined(self._entered(base, parameter, keys) for base in bases) if bases else None

    def _entered(self, callee: Spot, parameter: str | int | None, keys: Keys) -> list[Use] | None:
        node = callee.node
        if isinstance(node, cst.ClassDef):
            return self._constructed(callee, parameter, keys)
        function = cst.ensure_type(node, cst.FunctionDef)
        given = function.params
        positional = [*given.posonly_params, *given.params]
        if positional and positional[0].name.value in ("self", "cls"):
            del positional[0]
        rest: list[object]
        if isinstance(parameter, str):
            takers = [p for p in (*given.params, *given.kwonly_params) if p.name.value == parameter]
            rest = [given.star_kwarg]
        elif parameter is None:
            takers, rest = [*positional, *given.kwonly_params], [given.star_kwarg, given.star_arg]
        else:
            takers, rest = positional[parameter : parameter + 1], [given.star_arg]
        inner = (parameter if isinstance(parameter, str) else None, *keys)
        packed = [p for p in rest if isinstance(p, cst.Param) and (parameter is None or not takers)]
        return _joined(
            [
                *(self.stored(callee.at(p.name), keys) for p in takers),
                *(self.stored(callee.at(p.name), inner) for p in packed),
            ]
        )


def is_called(spot: Spot) -> bool:
    return isinstance(spot.parent, cst.Call) and spot.parent.func is spot.node


def member(spot: Spot) -> str | None:
    """The attribute that is taken of it."""
    return spot.parent.attr.value if isinstance(spot.parent, cst.Attribute) else None


def _key(node: cst.Subscript) -> str | int | None:
    match node.slice:
        case [cst.SubscriptElement(cst.Index(value))]:
            return value.evaluated_value if isinstance(value, cst.Integer) else text_value(value)
    return None


def _joined(parts: Iterable[list[Use] | None]) -> list[Use] | None:
    found: list[Use] = []
    for part in parts:
        if part is None:
            return None
        found += part
    return found
