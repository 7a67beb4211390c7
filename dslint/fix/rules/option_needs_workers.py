"""DSL306: make an option follow the worker count."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import count

import libcst as cst

from dslint.checks.processes.option_needs_workers import IdleLoader
from dslint.diagnostic import Diagnostic, Edit, Fix, Location
from dslint.fix.context import Context
from dslint.fix.cst.arguments import drop, keyword
from dslint.fix.cst.names import COMPREHENSIONS
from dslint.fix.cst.shapes import dotted
from dslint.fix.proofs.catching import require_uncaught
from dslint.fix.proofs.effects import has_no_effect
from dslint.fix.proofs.loader_uses import LoaderUses
from dslint.fix.proofs.variables import Spot, attributes, function_around, is_target, occurrences, qualified
from dslint.fix.refusal import Refusal, require

_TORCH_LOADER = "torch.utils.data.DataLoader"
_NEUTRAL = {
    "persistent_workers": "False",
    "prefetch_factor": "None",
    "multiprocessing_context": "None",
    "timeout": "0",
}
_TIGHT = (cst.Name, cst.Attribute, cst.Subscript, cst.Call, cst.BaseNumber, cst.BaseString, cst.BaseDict)


def fix(diagnostic: Diagnostic, context: Context) -> Fix:
    idle = context.evidence(diagnostic, IdleLoader)
    edits: list[Edit] = []
    for site in dict.fromkeys(piece.site for piece in idle):
        here = [piece for piece in idle if piece.site == site]
        call = _LoaderCall(context, site)
        beside = {name for piece in here for name in piece.beside}
        for name in dict.fromkeys(piece.option for piece in here):
            call.require_only_fails(name)
            edits += call.edits(name, beside)
    is_removed = all(not edit.text for edit in edits)
    name = idle[0].option
    message = f"remove `{name}`" if is_removed else f"set `{name}` only when there are workers"
    return Fix(message, True, tuple(dict.fromkeys(edits)))


class _LoaderCall:
    """One call that builds a loader without workers."""

    def __init__(self, context: Context, site: Location) -> None:
        self._context = context
        self._tree = tree = context.tree(site)
        self._spot = spot = Spot(tree, tree.node_at(site))
        if not isinstance(spot.node, cst.Call):
            raise Refusal(f"the loader at {spot.line} is not built by a plain call")
        self._call = call = spot.node
        loaders, name = context.libraries.loaders, qualified(context, spot.at(call.func))
        kind, torch = loaders.get(name), loaders.get(_TORCH_LOADER)
        if kind is None or torch is None or kind.builds:
            callee = dotted(call.func) or "the call"
            raise Refusal(f"`{callee}` at {spot.line} may read the option, or pass on another count")
        self._is_torch = name == _TORCH_LOADER
        self._parameters = kind.parameters or torch.parameters
        self._spreads = [arg for arg in call.args if arg.star == "**"]
        self._uses = LoaderUses(context, spot)

    def require_only_fails(self, name: str) -> None:
        """Without workers the option must do nothing but end the program."""
        uses = self._uses
        uses.require_unread(name)
        if name != "timeout":
            require_uncaught(self._context, [self._spot], ValueError)
            return
        # This one raises only when the loader is iterated, so the program may work as it is.
        if lost := uses.lost():
            raise Refusal(f"the loader is handed on at {lost.line}, to code that may read its `timeout`")
        require_uncaught(self._context, [*uses.uses, *uses.iterators], AssertionError)

    def edits(self, name: str, beside: set[str]) -> list[Edit]:
        if option := self._given(name):
            return self._at_argument(name, option)
        require(self._spreads, f"`{name}` does not stand in the call at {self._spot.line}")
        # Each finding for these dictionaries makes the same edit, so that none is in another's way.
        names = [key for key in _NEUTRAL if key == name or (key in beside and self._may_override(key))]
        return self._at_spreads(names)

    def _given(self, name: str) -> cst.Arg | None:
        if named := keyword(self._call, name):
            return named
        if name not in self._parameters:
            return None
        leading = [arg for arg in self._call.args if not arg.keyword and arg.star != "**"]
        has_star = any(arg.star for arg in leading)
        require(not has_star, f"`{name}` may be among the `*` arguments at {self._spot.line}")
        return next(iter(leading[self._parameters.index(name) :]), None)

    def _may_override(self, name: str) -> bool:
        try:
            self.require_only_fails(name)
            return self._given(name) is None
        except Refusal:
            return False

    def _at_argument(self, name: str, option: cst.Arg) -> list[Edit]:
        tree, value = self._tree, option.value
        is_skippable = has_no_effect(self._context, self._spot.at(value))
        require(is_skippable, f"`{self._short(value)}` may have an effect, and would no longer be evaluated")
        test, edits = self._test(option)
        if test is None:
            return [drop(tree, self._call, option) if option.keyword else self._set(value, _NEUTRAL[name])]
        if isinstance(value, cst.IfExp) and tree.text_of(value.test) == test:
            return [self._set(value.orelse, _NEUTRAL[name])]
        if name == "persistent_workers" and dotted(value) == "True":
            return [*edits, self._set(value, test)]
        return [*edits, self._set(value, f"{self._operand(value)} if {test} else {_NEUTRAL[name]}")]

    def _at_spreads(self, names: list[str]) -> list[Edit]:
        """Other loaders may share the dictionaries, so only this call changes."""
        first, last, tree = self._spreads[0], self._spreads[-1], self._tree
        place = tree.span(*tree.outer_location_of(first.value)[2:4], *tree.outer_location_of(last.value)[4:])
        require(
            not self._between(first, last, ignore=self._spreads) and "#" not in tree.text_at(place),
            f"the `**` arguments at {self._spot.line} cannot be joined without moving something",
        )
        options = ", ".join(f"**{self._operand(arg.value)}" for arg in self._spreads)
        neutral = ", ".join(f'"{name}": {_NEUTRAL[name]}' for name in names)
        test, edits = self._test(last)
        if test is None:
            text = f"{{{options}, {neutral}}}"
        elif first is last and dotted(first.value) and self._is_inert(self._spreads):
            text = f"({options[2:]} if {test} else {{{options}, {neutral}}})"
        else:
            text = f"{{{options}, **({{}} if {test} else {{{neutral}}})}}"
        return [*edits, Edit(place, text)]

    def _test(self, at: cst.Arg) -> tuple[str | None, list[Edit]]:
        """What tells at this argument that there are workers, and the edits that it needs. None if never."""
        given = self._given("num_workers")
        above_zero = "> 0" if self._is_torch else "!= 0"  # another library may take None
        if given is None:
            require(self._is_torch, f"the loader at {self._spot.line} may have a default count of its own")
            if not self._spreads:
                return None, []
            crossed = [
                *self._spreads,
                *self._between(self._spreads[0], at),
                *self._between(self._spreads[-1], at),
            ]
            require(
                self._is_inert(self._spreads) and (self._is_inert(crossed) or self._are_unshared(crossed)),
                f"the count is in `{self._short(self._spreads[0].value)}`, which cannot be evaluated twice",
            )
            texts = [self._operand(arg.value) for arg in self._spreads]
            options = texts[0] if len(texts) == 1 else "{" + ", ".join(f"**{text}" for text in texts) + "}"
            return f'{options}.get("num_workers", 0) {above_zero}', []
        value = given.value
        if isinstance(value, cst.Integer) and value.evaluated_value == 0:
            return None, []
        is_earlier = self._call.args.index(given) < self._call.args.index(at)
        crossed = [*self._between(given, at), *self._spreads] if at.star else self._between(given, at)
        if isinstance(value, cst.NamedExpr) and is_earlier and self._is_stable(value.target, crossed):
            return f"{dotted(value.target)} {above_zero}", []
        if self._is_inert([given]) and self._is_stable(value, crossed):
            return f"{self._operand(value)} {above_zero}", []
        # A variable keeps the count, which is then evaluated once and where it was.
        scopes = (*COMPREHENSIONS, cst.ClassDef, cst.FunctionDef, cst.Lambda, cst.Module)
        scope = next(node for node in self._tree.ancestors(self._call) if isinstance(node, scopes))
        require(
            is_earlier and isinstance(scope, cst.FunctionDef | cst.Module),
            f"`{self._short(value)}` cannot be evaluated twice; put it in a variable first",
        )
        name = self._fresh_name()
        return f"{name} {above_zero}", [self._set(value, f"({name} := {self._tree.text_of(value)})")]

    def _between(self, one: cst.Arg, other: cst.Arg, ignore: Sequence[cst.Arg] = ()) -> list[cst.Arg]:
        low, high = sorted(map(self._call.args.index, (one, other)))
        return [arg for arg in self._call.args[low + 1 : high] if arg not in ignore]

    def _is_inert(self, arguments: Sequence[cst.Arg]) -> bool:
        return all(has_no_effect(self._context, self._spot.at(arg.value)) for arg in arguments)

    def _are_unshared(self, crossed: Sequence[cst.Arg]) -> bool:
        """Whether nothing that these arguments run can change the count in a dictionary."""
        names = {dotted(arg.value) for arg in self._spreads}
        others = (node for arg in crossed if not arg.star for node in self._tree.walk(arg.value))
        changing = r"""["']num_workers["']\]\s*[-+*/]*=[^=]|\.(update|pop|setdefault|clear)\("""
        return names.isdisjoint(filter(None, map(dotted, others))) and not re.search(
            changing, self._tree.cell.text
        )

    def _is_stable(self, value: cst.BaseExpression, crossed: Sequence[cst.Arg]) -> bool:
        """Whether the count is the same after these other arguments have been evaluated."""
        if self._is_inert(crossed):
            return True
        if any(isinstance(node, cst.NamedExpr) for arg in crossed for node in self._tree.walk(arg)):
            return False
        own = function_around(self._spot)
        for node in self._tree.walk(value):
            if isinstance(node, cst.Subscript | cst.Call):
                return False
            if isinstance(node, cst.Name):
                if any(isinstance(s.parent, cst.NameItem) for s in occurrences(self._tree, node.value)):
                    return False
                setters = (function_around(s) for s in attributes(self._context, node.value) if is_target(s))
                if any(f and f is not own and dotted(getattr(f, "name", f)) != "__init__" for f in setters):
                    return False
        return True

    def _fresh_name(self) -> str:
        names = ("workers" if number == 1 else f"workers_{number}" for number in count(1))
        cells = self._context.trees(self._tree.path)
        return next(name for name in names if not any(occurrences(tree, name) for tree in cells))

    def _set(self, value: cst.BaseExpression, text: str) -> Edit:
        return Edit(self._tree.outer_location_of(value), text)

    def _operand(self, value: cst.BaseExpression) -> str:
        text = self._tree.text_of(value)
        return text if value.lpar or isinstance(value, _TIGHT) else f"({text})"

    def _short(self, value: cst.BaseExpression) -> str:
        text = " ".join(self._tree.text_of(value).split())
        return text if len(text) <= 40 else f"{text[:37]}..."
