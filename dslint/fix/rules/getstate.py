"""Write or extend a `__getstate__`, so that a lazy property's handle is not pickled."""

from __future__ import annotations

import libcst as cst

from dslint.fix.cst.building import Unfixable, parse_line, require, spaced, with_body
from dslint.fix.cst.names import walk
from dslint.fix.cst.shapes import calls, dotted, mentions, on_self, sole


def new_getstate(slot: str) -> cst.CSTNode:
    state = f'{{**self.__dict__, "{slot}": None, "{slot}_pid": None}}'
    return spaced(parse_line(f"def __getstate__(self):\n    return {state}\n"))


def extended_getstate(method: cst.FunctionDef, name: str, slot: str, added: bool) -> cst.FunctionDef:
    """The method, dropping `slot` where it dropped `name`. `added`: there are new attributes to send."""
    returns = sum(isinstance(node, cst.Return) for node in walk(method))
    require(isinstance(method.body, cst.IndentedBlock) and returns == 1)
    *body, last = (statement for statement in method.body.body if not _drops(statement, name))
    require(not any(_is_key(node, name) or on_self(node, name) for node in walk(*body, last)))
    copies_all = mentions(method, "self.__dict__") or any(dotted(c.func) == "vars" for c in calls(method))
    match last:
        case cst.SimpleStatementLine(body=[cst.Return(value=cst.Dict())]) if not copies_all:
            require(not added)
        case cst.SimpleStatementLine(body=[cst.Return(value=cst.Dict() as state)]):
            extra = [
                cst.DictElement(cst.SimpleString(f'"{k}"'), cst.Name("None")) for k in (slot, f"{slot}_pid")
            ]
            last = last.with_deep_changes(state, elements=[*state.elements, *extra])
        case cst.SimpleStatementLine(body=[cst.Return(value=cst.Name(value=variable))]) if copies_all:
            body.append(parse_line(f'{variable}["{slot}"] = {variable}["{slot}_pid"] = None'))
        case _:
            raise Unfixable
    return with_body(method, [*body, last])


def _drops(line: cst.CSTNode, name: str) -> bool:
    """Whether it is `del state["name"]`, `state["name"] = None` or `state.pop("name")`."""
    match sole(line):
        case cst.Del(item) | cst.Assign([cst.AssignTarget(item)], cst.Name("None")):
            return _is_item(item, name)
        case cst.Expr(cst.Call(cst.Attribute(attr=cst.Name("pop")), [cst.Arg(key), *_])):
            return _is_key(key, name)
    return False


def _is_item(node: cst.CSTNode, name: str) -> bool:
    match node:
        case cst.Subscript(slice=[cst.SubscriptElement(cst.Index(key))]):
            return _is_key(key, name)
    return False


def _is_key(node: cst.CSTNode, name: str) -> bool:
    return isinstance(node, cst.SimpleString) and node.value in (f'"{name}"', f"'{name}'")
