"""Turn an attribute that a method opens into a property that each process opens for itself."""

from __future__ import annotations

from typing import TypeGuard

import libcst as cst

from dslint.fix.cst.building import parse_line, require, spaced, with_body
from dslint.fix.cst.names import binds, targets, walk
from dslint.fix.cst.shapes import is_attribute, mentions, on_self, sole
from dslint.fix.rules.getstate import extended_getstate, new_getstate
from dslint.fix.rules.opening import Site, release, split

_IN_THE_WAY = {"__slots__", "__reduce__", "__reduce_ex__", "__setattr__"}


def rewritten(site: Site, module: cst.Module) -> cst.ClassDef:
    """The class with the lazy property. Raises `Unfixable`."""
    owner, name = site.owner, site.attribute
    require(not name.startswith("__") and not binds(owner.body) & _IN_THE_WAY)
    require(not any(isinstance(node, cst.Del) and on_self(node.target, name) for node in walk(owner)))
    taken = {node.value for node in walk(module) if isinstance(node, cst.Name)}
    mine = {node.value for node in walk(owner) if isinstance(node, cst.Name)}
    closed = _forget_once_closed(site, module)
    if closed:
        return cst.ensure_type(owner.deep_replace(site.method, closed), cst.ClassDef)
    slot = f"{name}_handle" if name.startswith("_") or f"_{name}" in taken else f"_{name}"
    require(not {slot, f"{slot}_pid"} & mine)
    method, opening, added = split(site, slot, taken)
    members: list[cst.CSTNode] = []
    for member in owner.body.body:
        if member is site.method:
            members += [method, *_accessors(site, slot, opening, module)]
            if "__getstate__" not in binds(owner.body):
                members.append(new_getstate(slot))
        elif _is_method(member, "__getstate__"):
            members.append(extended_getstate(member, name, slot, added))
        elif name in binds(member):
            require(_is_placeholder(member, owner))
        elif site.fragile and _is_method(member, "__len__"):
            members.append(_releasing(member, name, slot))
        else:
            members.append(member)
    # Defaults on the class hold even where `__setstate__` or a subclass skips the constructor.
    at = next(index for index, member in enumerate(members) if isinstance(member, cst.FunctionDef))
    members.insert(at, parse_line(f"{slot} = {slot}_pid = None"))
    if not getattr(members[at + 1], "leading_lines", ()):
        members[at + 1] = spaced(members[at + 1])
    return with_body(owner, members)


def _is_method(member: cst.CSTNode, name: str) -> TypeGuard[cst.FunctionDef]:
    return isinstance(member, cst.FunctionDef) and member.name.value == name


def _is_placeholder(member: cst.CSTNode, owner: cst.ClassDef) -> bool:
    """A declaration in the class body that no constructor argument depends on."""
    if owner.decorators:
        return any(map(_is_init_false, walk(member)))
    match sole(member):
        case cst.AnnAssign() | cst.Assign(value=cst.Name("None")):
            return True
    return False


def _is_init_false(node: cst.CSTNode) -> bool:
    match node:
        case cst.Arg(keyword=cst.Name("init"), value=cst.Name("False")):
            return True
    return False


def _closes(line: cst.CSTNode, name: str) -> bool:
    match sole(line):
        case cst.Expr(cst.Call(cst.Attribute(handle, cst.Name("close" | "release")))):
            return on_self(handle, name)
    return False


def _forget_once_closed(site: Site, module: cst.Module) -> cst.FunctionDef | None:
    """A handle that one method opens, reads and closes only has to be let go."""
    name, body = site.attribute, list(site.method.body.body)
    closings = [index for index, line in enumerate(body) if _closes(line, name)]
    if not closings:
        return None
    while_open = set(walk(*body[: closings[-1] + 1]))
    require(all(node in while_open for node in walk(module) if is_attribute(node, name)))
    body.insert(closings[-1] + 1, parse_line(f"self.{name} = None"))
    return with_body(site.method, body)


def _accessors(site: Site, slot: str, opening: list[cst.CSTNode], module: cst.Module) -> list[cst.CSTNode]:
    name = site.attribute
    if site.exclusive:
        opening = [parse_line(f"self.{slot} = None  # an inherited one must close first"), *opening]
    elif site.fragile:
        keep = f"self.{slot}_inherited = self.{slot}  # freeing it after a fork can hang"
        opening = [parse_line(keep), *opening]
    stamp = f"self.{slot}_pid = os.getpid()"
    check = with_body(
        parse_line(f"if self.{slot}_pid != os.getpid():\n    pass\n"), [*opening, parse_line(stamp)]
    )
    getter = parse_line(f"@property\ndef {name}(self):\n    pass\n")
    accessors: list[cst.CSTNode] = [spaced(with_body(getter, [check, parse_line(f"return self.{slot}")]))]
    if sum(is_attribute(target, name) for node in walk(module) for target in targets(node)) > 1:
        setter = f"@{name}.setter\ndef {name}(self, value):\n    self.{slot} = value\n    {stamp}\n"
        accessors.append(spaced(parse_line(setter)))
    return accessors


def _releasing(method: cst.FunctionDef, name: str, slot: str) -> cst.FunctionDef:
    """The loader calls `__len__` just before it forks, so that must not leave the handle open."""
    if not mentions(method, f"self.{name}"):
        return method
    require(isinstance(method.body, cst.IndentedBlock))
    attempt = cst.Try(method.body, finalbody=cst.Finally(cst.IndentedBlock([release(slot)])))
    return method.with_changes(body=cst.IndentedBlock([attempt]))
