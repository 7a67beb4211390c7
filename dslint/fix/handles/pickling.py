"""Write or extend `__getstate__`, so that what was recorded is pickled and the handle is not."""

from __future__ import annotations

import re

import libcst as cst

from dslint.diagnostic import Edit
from dslint.fix.cst.names import binds
from dslint.fix.cst.shapes import sole
from dslint.fix.cst.tree import Tree
from dslint.fix.handles.reopening import Reopener
from dslint.fix.refusal import Refusal, require

_ALL = r"(?:self\.__dict__|vars\(self\))"
_COPY = re.compile(rf"{_ALL}(?:\.copy\(\))?|dict\({_ALL}\)|\{{\s*\*\*.*\}}", re.DOTALL)
_RESTORES = re.compile(rf"{_ALL}(?:\.update\(\w+\)| = \w+)")


def method_named(owner: cst.ClassDef, name: str) -> cst.FunctionDef | None:
    found = [member for member in owner.body.body if name in binds(member)]
    if not found:
        return None
    if len(found) > 1 or not isinstance(found[0], cst.FunctionDef) or found[0].decorators:
        raise Refusal(f"`{name}` is no plain method")
    return found[0]


def new_getstate(tree: Tree, reopener: Reopener) -> list[str]:
    state = f"{{**self.__dict__, {_dropping(reopener)}}}"
    return ["def __getstate__(self):", f"{tree.module.default_indent}return {state}"]


def new_copy(tree: Tree) -> list[str]:
    """`copy.copy` would go through the new `__getstate__`, and no longer share the handle."""
    body = ["other = object.__new__(type(self))", "other.__dict__.update(self.__dict__)", "return other"]
    return ["def __copy__(self):", *(tree.module.default_indent + line for line in body)]


def _dropping(reopener: Reopener) -> str:
    return ", ".join(f'"{name}": None' for name in reopener.dropped)


def extend_getstate(tree: Tree, method: cst.FunctionDef, reopener: Reopener) -> list[Edit]:
    reason = "`__getstate__` does not simply return a dict of the attributes"
    returns = [node for node in tree.walk(method) if isinstance(node, cst.Return)]
    last = method.body.body[-1]
    if len(returns) != 1 or sole(last) is not returns[0] or (state := returns[0].value) is None:
        raise Refusal(reason)
    sources = [state]
    if isinstance(state, cst.Name):
        sources = [
            n.value for n in tree.walk(method) if isinstance(n, cst.Assign) and state.value in binds(n)
        ]
    require(len(sources) == 1, reason)
    extra = _dropping(reopener)
    if not (_COPY.fullmatch(tree.text_of(sources[0])) and re.search(_ALL, tree.text_of(sources[0]))):
        require(isinstance(sources[0], cst.Dict), reason)
        extra += "".join(f', "{name}": self.{name}' for name in reopener.recorded)
    # Where it drops the attribute by name, that name is now the slot's.
    edits = [
        tree.replace(node, f'"{reopener.slots[text]}"')
        for node in tree.walk(method)
        if isinstance(node, cst.SimpleString) and (text := str(node.evaluated_value)) in reopener.slots
    ]
    if isinstance(state, cst.Dict) and state.elements:
        end = tree.outer_location_of(state.elements[-1].value)[4:]
        return [*edits, Edit(tree.span(*end, *end), f", {extra}")]
    return [*edits, Edit(tree.outer_location_of(state), f"{{**{tree.text_of(state)}, {extra}}}")]


def require_restoring(tree: Tree, method: cst.FunctionDef, reopener: Reopener) -> None:
    """A `__setstate__` must put back what was recorded."""
    lines = [tree.text_of(line) for line in method.body.body]
    require(any(map(_RESTORES.fullmatch, lines)), "`__setstate__` does not restore every attribute")
    strings = {node.evaluated_value for node in tree.walk(method) if isinstance(node, cst.SimpleString)}
    require(strings.isdisjoint(reopener.slots), "`__setstate__` reaches the handle by name")
