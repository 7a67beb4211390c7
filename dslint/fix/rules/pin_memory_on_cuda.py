"""DSL104: turn pinning off."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import libcst as cst

from dslint import libraries
from dslint.checks.cuda.pin_memory_on_cuda import PinningLoader
from dslint.diagnostic import Diagnostic, Edit, Fix
from dslint.fix.context import Context
from dslint.fix.cst.arguments import callee_name, keyword
from dslint.fix.cst.names import binds, reads
from dslint.fix.cst.tree import Tree
from dslint.fix.proofs.catching import require_uncaught
from dslint.fix.proofs.effects import has_no_effect
from dslint.fix.proofs.loader_uses import LoaderUses
from dslint.fix.proofs.variables import Spot, definitions, definitions_named, occurrences, text_value
from dslint.fix.refusal import Refusal, require

_OPTION = "pin_memory"


class _Setting(NamedTuple):
    """A trainer's option, set by the keyword `name` of the object that it takes as `holder`."""

    holder: str
    name: str
    makers: tuple[str, ...]
    """The classes of that object."""


@cache
def _settings() -> list[_Setting]:
    tables = libraries.load({})
    keepers = [name for name in tables.calls.names() if tables.calls.get(name) == "keeps-options"]
    found = []
    for loader in tables.loaders.names():
        kind = tables.loaders.get(loader)
        holder, _, name = (kind.options.get(_OPTION, "") if kind else "").rpartition(".")
        if holder:
            library = loader.partition(".")[0]
            makers = (keeper.rpartition(".")[2] for keeper in keepers if keeper.startswith(f"{library}."))
            found.append(_Setting(holder, name, tuple(makers)))
    return found


def fix(diagnostic: Diagnostic, context: Context) -> Fix:
    tree = context.tree(diagnostic.location)
    node = tree.node_at(diagnostic.location)
    argument = node if isinstance(node, cst.Arg) else tree.parent(node)
    edit: Edit | None
    if isinstance(argument, cst.Arg) and _is_option(argument):
        edit = _switched_off(tree, argument)
    elif isinstance(argument, cst.Arg) and any(_keyword(argument) == s.holder for s in _settings()):
        trainer = tree.enclosing(argument, cst.Call)
        edit = _at_call(tree, trainer) if trainer else None
    else:
        edit = _at_call(tree, node) if isinstance(node, cst.Call) else None
    if edit is None:
        raise Refusal("pinning is not turned on by a keyword that can be edited here")
    _require_only_pins(context, Spot(tree, tree.node_at(edit.location)), edit)
    for site in dict.fromkeys(piece.site for piece in context.evidence(diagnostic, PinningLoader)):
        loader = Spot(context.tree(site), context.tree(site).node_at(site))
        uses = LoaderUses(context, loader)
        uses.require_unread(_OPTION)
        require_uncaught(context, [loader, *uses.uses, *uses.iterators], RuntimeError)
    # Unsafe, because CPU tensors that pass through the same call are no longer pinned.
    return Fix("turn pinning off", False, (edit,))


def _require_only_pins(context: Context, value: Spot, edit: Edit) -> None:
    for method in definitions_named(context, _OPTION):
        if not getattr(method.node, "decorators", ()):
            raise Refusal(f"`pin_memory` at {method.line} would no longer be called on batches")
    if edit.text != "False":
        return
    value = value.at(value.node.value) if isinstance(value.node, cst.Arg) else value
    require(has_no_effect(context, value), f"the value at {value.line} may have an effect")
    call = value.tree.enclosing(value.parent, cst.Call)
    if call and (callee_name(call) == "dict" or definitions(context, value.at(call.func))):
        for path in context.search(f"['\"]{_OPTION}['\"]"):
            for spot in (spot for tree in context.trees(path) for spot in occurrences(tree, _OPTION)):
                require(not text_value(spot.node), f"{spot.line} may read `pin_memory` from the options")


def _keyword(argument: cst.Arg) -> str | None:
    return argument.keyword.value if argument.keyword else None


def _is_option(argument: cst.Arg) -> bool:
    return _keyword(argument) == _OPTION or any(_keyword(argument) == s.name for s in _settings())


def _switched_off(tree: Tree, argument: cst.Arg) -> Edit:
    return tree.replace(argument.value, "False")


def _at_call(tree: Tree, call: cst.Call) -> Edit | None:
    if argument := next(filter(_is_option, call.args), None):
        return _switched_off(tree, argument)
    if any(argument.star for argument in call.args):
        return None
    for setting in _settings():
        if callee_name(call).endswith(setting.makers):
            return _appended(tree, call, f"{setting.name}=False")
        if options := _trainer_options(tree, call, setting):
            return _at_call(tree, options)
    return None


def _appended(tree: Tree, call: cst.Call, argument: str) -> Edit:
    if not call.args:
        row, column = tree.location_of(call)[4:]
        return Edit(tree.span(row, column - 1, row, column - 1), argument)
    end = tree.outer_location_of(call.args[-1].value)[4:]
    return Edit(tree.span(*end, *end), f", {argument}")


def _trainer_options(tree: Tree, call: cst.Call, setting: _Setting) -> cst.Call | None:
    """The call that makes a trainer's options, in place or as the only value of a variable."""
    argument = keyword(call, setting.holder)
    value = argument.value if argument else None
    if isinstance(value, cst.Name):
        scope = tree.enclosing(call, cst.FunctionDef)
        values = [
            node.value
            for node in tree.walk(scope)
            if isinstance(node, cst.Assign) and binds(node) & reads(value)
        ]
        value = values[0] if len(values) == 1 else None
    return value if isinstance(value, cst.Call) and callee_name(value).endswith(setting.makers) else None
