"""Turn an attribute that a method opens into a property that each process opens for itself."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import libcst as cst
import libcst.matchers as m

from dslint.fix.names import binds, local_names, reads, root, targets, walk

_Node = TypeVar("_Node", bound=cst.CSTNode)
_CONSTRUCTORS = ("__init__", "__post_init__")
_CLOSERS = ("close", "release")
_IN_THE_WAY = {"__slots__", "__reduce__", "__reduce_ex__", "__setattr__"}


class Unfixable(Exception):  # noqa: N818
    """No rewrite of this class is known to be right."""


class Site(NamedTuple):
    """Where the attribute is set. `opening` and `store` index the method's statements."""

    owner: cst.ClassDef
    method: cst.FunctionDef
    attribute: str
    opening: int
    store: int
    exclusive: bool
    """The library refuses a second open in one process."""
    fragile: bool
    """A forked copy is a hazard in itself, so the main process should not keep one."""


def on_self(name: str) -> m.Attribute:
    return m.Attribute(m.Name("self"), m.Name(name))


def assigns(node: cst.CSTNode, name: str) -> int:
    return sum(m.matches(target, on_self(name)) for child in walk(node) for target in targets(child))


def _replace(node: _Node, old: m.BaseMatcherNode, new: cst.CSTNode) -> _Node:
    return cst.ensure_type(m.replace(node, old, new), type(node))


def _require(condition: object) -> None:
    if not condition:
        raise Unfixable


def _line(code: str) -> cst.BaseStatement:
    return cst.parse_statement(code)


def _with_body(node: _Node, statements: Sequence[cst.CSTNode]) -> _Node:
    block = next(child for child in node.children if isinstance(child, cst.IndentedBlock))
    return node.with_changes(body=block.with_changes(body=statements))


def rewritten(site: Site, module: cst.Module) -> cst.ClassDef:
    """The class with the lazy property. Raises `Unfixable`."""
    owner, name = site.owner, site.attribute
    _require(not name.startswith("__") and not binds(owner.body) & _IN_THE_WAY)
    _require(not m.findall(owner, m.Del(on_self(name))))
    taken = {node.value for node in walk(module) if isinstance(node, cst.Name)}
    mine = {node.value for node in walk(owner) if isinstance(node, cst.Name)}
    closed = _forget_once_closed(site, module)
    if closed:
        return cst.ensure_type(owner.deep_replace(site.method, closed), cst.ClassDef)
    slot = f"{name}_handle" if name.startswith("_") or f"_{name}" in taken else f"_{name}"
    _require(not {slot, f"{slot}_pid"} & mine)
    method, opening, added = _split(site, slot, taken)
    members: list[cst.CSTNode] = []
    for member in owner.body.body:
        if member is site.method:
            members += [method, *_accessors(site, slot, opening, module)]
            if "__getstate__" not in binds(owner.body):
                members.append(_new_getstate(slot))
        elif m.matches(member, m.FunctionDef(m.Name("__getstate__"))):
            members.append(_extended_getstate(cst.ensure_type(member, cst.FunctionDef), name, slot, added))
        elif name in binds(member):
            _require(_is_placeholder(member, owner))
        elif site.fragile and m.matches(member, m.FunctionDef(m.Name("__len__"))):
            members.append(_releasing(cst.ensure_type(member, cst.FunctionDef), name, slot))
        else:
            members.append(member)
    # Defaults on the class hold even where `__setstate__` or a subclass skips the constructor.
    at = next(index for index, member in enumerate(members) if isinstance(member, cst.FunctionDef))
    members.insert(at, _line(f"{slot} = {slot}_pid = None"))
    if not getattr(members[at + 1], "leading_lines", ()):
        members[at + 1] = _spaced(members[at + 1])
    return _with_body(owner, members)


def _spaced(node: _Node) -> _Node:
    return node.with_changes(leading_lines=[cst.EmptyLine(indent=False)])


def _release(slot: str) -> cst.BaseStatement:
    return _line(f"self.{slot} = self.{slot}_pid = None")


def _is_placeholder(member: cst.CSTNode, owner: cst.ClassDef) -> bool:
    """A declaration in the class body that no constructor argument depends on."""
    if owner.decorators:
        return bool(m.findall(member, m.Arg(m.Name("False"), m.Name("init"))))
    return m.matches(member, m.SimpleStatementLine([m.AnnAssign() | m.Assign(value=m.Name("None"))]))


def _forget_once_closed(site: Site, module: cst.Module) -> cst.FunctionDef | None:
    """A handle that one method opens, reads and closes only has to be let go."""
    name, body = site.attribute, list(site.method.body.body)
    closer = m.Call(m.Attribute(on_self(name), m.OneOf(*map(m.Name, _CLOSERS))))
    closings = [i for i, line in enumerate(body) if m.matches(line, m.SimpleStatementLine([m.Expr(closer)]))]
    if not closings:
        return None
    uses = m.Attribute(attr=m.Name(name))
    _require(len(m.findall(module, uses)) == sum(len(m.findall(n, uses)) for n in body[: closings[-1] + 1]))
    body.insert(closings[-1] + 1, _line(f"self.{name} = None"))
    return _with_body(site.method, body)


def _slice(site: Site) -> tuple[list[int], list[int]]:
    """The statements that store the handle, and those before them that make it in local variables."""
    body, name = site.method.body.body, site.attribute
    stores = [site.store]
    if isinstance(body[site.store], cst.For):
        stores = [index for index in range(site.store) if assigns(body[index], name)][-1:] + stores
        _require(len(stores) == 2 and _only_fills(body[site.store], name))
    assignment = m.Assign([m.AssignTarget(on_self(name))]) | m.AnnAssign(on_self(name))
    _require(m.matches(body[stores[0]], m.SimpleStatementLine([assignment])))
    _require(assigns(site.method, name) == 1)
    derived: list[int] = []
    for index in range(site.opening, site.store):
        if index == site.opening or any(binds(body[other]) & reads(body[index]) for other in derived):
            derived.append(index)
    steps: list[int] = []
    wanted = reads(body[site.store])
    for index in reversed(derived):
        if binds(body[index]) & wanted:
            _require(m.matches(body[index], m.SimpleStatementLine([m.Assign([m.AssignTarget(m.Name())])])))
            steps.insert(0, index)
            wanted |= reads(body[index])
    _require(site.opening in steps + stores)
    return stores, steps


def _only_fills(loop: cst.CSTNode, name: str) -> bool:
    """Whether a loop changes nothing but its own variables and `self.<name>`."""
    fills = m.Expr(m.Call(m.Attribute(on_self(name), m.Name("append"))))
    sets = m.Assign([m.AssignTarget(m.Name() | m.Subscript(on_self(name)))])
    small = [node for node in walk(loop) if isinstance(node, cst.BaseSmallStatement)]
    return all(m.matches(node, fills | sets | m.Continue()) for node in small)


def _configures(statement: cst.CSTNode, name: str, variables: set[str]) -> bool:
    """Whether it acts on the handle for the effect, which a newly opened one would lack."""
    for node in walk(statement):
        subjects = [target for target in targets(node) if not isinstance(target, cst.Name)]
        if isinstance(node, cst.Expr) and isinstance(node.value, cst.Call):
            call = node.value
            if m.matches(call.func, m.Name("next")):
                subjects += [argument.value for argument in call.args[:1]]
            elif not m.matches(call.func, m.Attribute(attr=m.Name("seek"))):
                subjects.append(call.func)
        if any(root(subject) in variables or m.findall(subject, on_self(name)) for subject in subjects):
            return True
    return False


def _split(site: Site, slot: str, taken: set[str]) -> tuple[cst.FunctionDef, list[cst.CSTNode], bool]:
    """The method without the opening, the opening, and whether that needs new attributes."""
    body, name = site.method.body.body, site.attribute
    stores, steps = _slice(site)
    moved = sorted(stores + steps)
    rest = [index for index in range(len(body)) if index not in moved]
    variables = set[str]().union(*(binds(body[index]) for index in moved))
    later = [body[index] for index in rest if index > moved[0]]
    _require(not any(_configures(statement, name, variables) for statement in later))
    # Without a seek, a reader carries on from where the constructor stopped, which a new one would not.
    seeks = m.findall(site.owner, m.Attribute(on_self(name), m.Name("seek")))
    advances = m.Call(m.Attribute(on_self(name), m.Name("readline"))) | m.Call(
        m.Name("next"), [m.Arg(on_self(name)), m.ZeroOrMore()]
    )
    _require(seeks or not any(m.findall(statement, advances) for statement in later))
    used = set[str]().union(*map(reads, later))
    _require(not binds(body[site.store]) & used)
    for index in reversed(steps):
        if binds(body[index]) & used:
            _require(not site.exclusive)
            rest.append(index)
            used |= reads(body[index])
    mentioned = set[str]().union(*(reads(body[index]) for index in moved))
    arguments = sorted(mentioned & local_names(site.method) - variables - {"self"})
    between = set[str]().union(*(binds(body[i]) for i in range(moved[0], site.store) if i not in moved))
    parameters = local_names(site.method.with_changes(body=cst.IndentedBlock([])))
    earlier = parameters.union(*map(binds, body[: moved[0]]))
    _require(not between & variables and not variables & earlier & mentioned)
    _require(not between & set(arguments) & earlier)

    opening: list[cst.CSTNode] = [_replace(body[i], on_self(name), _attribute(slot)) for i in moved]
    opening = [statement.with_changes(leading_lines=()) for statement in opening]
    kept: list[cst.CSTNode] = []
    for argument in arguments:
        home = _existing_home(site, argument)
        if not home:
            home = f"_{argument}" if f"_{argument}" not in taken | {slot} else f"{slot}_{argument}"
            kept.append(_line(f"self.{home} = {argument}"))
        opening = [_substitute(statement, argument, home) for statement in opening]
    added = bool(kept)
    if site.method.name.value not in _CONSTRUCTORS or not (rest or kept):
        kept.append(_release(slot))
    comments = [line for i in moved if i not in rest for line in getattr(body[i], "leading_lines", ())]
    if comments := [line for line in comments if line.comment]:
        opening[0] = opening[0].with_changes(leading_lines=comments)
    statements: list[cst.CSTNode] = []
    for index, statement in enumerate(body):
        statements += kept if index == site.store else [statement] * (index in rest)
    may_open = on_self(name) | m.Call(m.Attribute(m.Name("self"))) | m.Call(args=[m.Arg(m.Name("self"))])
    if any(m.findall(statement, may_open) for statement in later):
        slots = [slot, *re.findall(r"(\w+) = \1_pid = None", cst.Module([]).code_for_node(site.owner))]
        statements += map(_release, dict.fromkeys(slots if site.exclusive else [slot]))
    return _with_body(site.method, statements), opening, added


def _attribute(name: str) -> cst.Attribute:
    return cst.Attribute(cst.Name("self"), cst.Name(name))


def _existing_home(site: Site, argument: str) -> str | None:
    """An attribute that already holds the argument when the handle is stored, and never anything else."""
    if argument in binds(site.method.body):
        return None
    for statement in site.method.body.body[: site.store]:
        target = m.AssignTarget(m.Attribute(m.Name("self"), m.SaveMatchedNode(m.Name(), "home")))
        if found := m.extract(statement, m.SimpleStatementLine([m.Assign([target], m.Name(argument))])):
            home = cst.ensure_type(found["home"], cst.Name).value
            if assigns(site.owner, home) == 1:
                return home
    return None


def _substitute(statement: cst.CSTNode, variable: str, home: str) -> cst.CSTNode:
    nodes = list(walk(statement))
    _require(not any(isinstance(n, cst.CompFor) and variable in reads(n.target) for n in nodes))
    _require(not any(isinstance(n, cst.Param) and n.name.value == variable for n in nodes))
    labels = {id(node.attr) for node in nodes if isinstance(node, cst.Attribute)}
    labels |= {id(node.keyword) for node in nodes if isinstance(node, cst.Arg)}

    class Substitute(cst.CSTTransformer):
        def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.BaseExpression:  # noqa: N802
            is_variable = original_node.value == variable and id(original_node) not in labels
            return _attribute(home) if is_variable else updated_node

    return cst.ensure_type(statement.visit(Substitute()), type(statement))


def _accessors(site: Site, slot: str, opening: list[cst.CSTNode], module: cst.Module) -> list[cst.CSTNode]:
    name = site.attribute
    if site.exclusive:
        opening = [_line(f"self.{slot} = None  # an inherited one must close first"), *opening]
    elif site.fragile:
        keep = f"self.{slot}_inherited = self.{slot}  # freeing it after a fork can hang"
        opening = [_line(keep), *opening]
    stamp = f"self.{slot}_pid = os.getpid()"
    check = _with_body(_line(f"if self.{slot}_pid != os.getpid():\n    pass\n"), [*opening, _line(stamp)])
    getter = _line(f"@property\ndef {name}(self):\n    pass\n")
    accessors: list[cst.CSTNode] = [_spaced(_with_body(getter, [check, _line(f"return self.{slot}")]))]
    anywhere = m.Attribute(attr=m.Name(name))
    if sum(m.matches(target, anywhere) for node in walk(module) for target in targets(node)) > 1:
        setter = f"@{name}.setter\ndef {name}(self, value):\n    self.{slot} = value\n    {stamp}\n"
        accessors.append(_spaced(_line(setter)))
    return accessors


def _releasing(method: cst.FunctionDef, name: str, slot: str) -> cst.FunctionDef:
    """The loader calls `__len__` just before it forks, so that must not leave the handle open."""
    if not m.findall(method, on_self(name)):
        return method
    _require(isinstance(method.body, cst.IndentedBlock))
    attempt = cst.Try(method.body, finalbody=cst.Finally(cst.IndentedBlock([_release(slot)])))
    return method.with_changes(body=cst.IndentedBlock([attempt]))


def _new_getstate(slot: str) -> cst.CSTNode:
    state = f'{{**self.__dict__, "{slot}": None, "{slot}_pid": None}}'
    return _spaced(_line(f"def __getstate__(self):\n    return {state}\n"))


def _extended_getstate(method: cst.FunctionDef, name: str, slot: str, added: bool) -> cst.FunctionDef:
    _require(isinstance(method.body, cst.IndentedBlock) and len(m.findall(method, m.Return())) == 1)
    key = m.SimpleString(m.MatchRegex(f"[\"']{name}[\"']"))
    item = m.Subscript(slice=[m.SubscriptElement(m.Index(key))])
    pop = m.Expr(m.Call(m.Attribute(attr=m.Name("pop")), [m.Arg(key), m.ZeroOrMore()]))
    drop = m.SimpleStatementLine([m.Del(item) | m.Assign([m.AssignTarget(item)], m.Name("None")) | pop])
    *body, last = (statement for statement in method.body.body if not m.matches(statement, drop))
    _require(not any(m.findall(statement, key | on_self(name)) for statement in (*body, last)))
    copies_all = m.findall(method, on_self("__dict__") | m.Call(m.Name("vars")))
    match last:
        case cst.SimpleStatementLine(body=[cst.Return(value=cst.Dict())]) if not copies_all:
            _require(not added)
        case cst.SimpleStatementLine(body=[cst.Return(value=cst.Dict() as state)]):
            extra = [
                cst.DictElement(cst.SimpleString(f'"{k}"'), cst.Name("None")) for k in (slot, f"{slot}_pid")
            ]
            last = last.with_deep_changes(state, elements=[*state.elements, *extra])
        case cst.SimpleStatementLine(body=[cst.Return(value=cst.Name(value=variable))]) if copies_all:
            body.append(_line(f'{variable}["{slot}"] = {variable}["{slot}_pid"] = None'))
        case _:
            raise Unfixable
    return _with_body(method, [*body, last])
