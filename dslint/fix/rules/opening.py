"""Take the statements that open a handle out of their method, so that a property can run them."""

from __future__ import annotations

import re
from typing import NamedTuple

import libcst as cst

from dslint.fix.cst.building import parse_line, require, with_body, with_self_attribute
from dslint.fix.cst.names import binds, local_names, parameter_names, reads, root, targets, walk
from dslint.fix.cst.shapes import assigns, calls, dotted, is_attribute, mentions, on_self, sole

_CONSTRUCTORS = ("__init__", "__post_init__")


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


def release(slot: str) -> cst.BaseStatement:
    return parse_line(f"self.{slot} = self.{slot}_pid = None")


def _slice(site: Site) -> tuple[list[int], list[int]]:
    """The statements that store the handle, and those before them that make it in local variables."""
    body, name = site.method.body.body, site.attribute
    stores = [site.store]
    if isinstance(body[site.store], cst.For):
        stores = [index for index in range(site.store) if assigns(body[index], name)][-1:] + stores
        require(len(stores) == 2 and _only_fills(body[site.store], name))
    require(_only_stores(body[stores[0]], name))
    require(assigns(site.method, name) == 1)
    derived: list[int] = []
    for index in range(site.opening, site.store):
        if index == site.opening or any(binds(body[other]) & reads(body[index]) for other in derived):
            derived.append(index)
    steps: list[int] = []
    wanted = reads(body[site.store])
    for index in reversed(derived):
        if binds(body[index]) & wanted:
            require(_only_sets_variable(body[index]))
            steps.insert(0, index)
            wanted |= reads(body[index])
    require(site.opening in steps + stores)
    return stores, steps


def _only_stores(line: cst.CSTNode, name: str) -> bool:
    match sole(line):
        case cst.Assign([cst.AssignTarget(target)]) | cst.AnnAssign(target):
            return on_self(target, name)
    return False


def _only_sets_variable(line: cst.CSTNode) -> bool:
    match sole(line):
        case cst.Assign([cst.AssignTarget(cst.Name())]):
            return True
    return False


def _only_fills(loop: cst.CSTNode, name: str) -> bool:
    """Whether a loop changes nothing but its own variables and `self.<name>`."""

    def is_allowed(statement: cst.BaseSmallStatement) -> bool:
        match statement:
            case cst.Assign([cst.AssignTarget(cst.Name())]) | cst.Continue():
                return True
            case cst.Assign([cst.AssignTarget(cst.Subscript(container))]):
                return on_self(container, name)
            case cst.Expr(cst.Call(cst.Attribute(container, cst.Name("append")))):
                return on_self(container, name)
        return False

    return all(is_allowed(node) for node in walk(loop) if isinstance(node, cst.BaseSmallStatement))


def _configures(statement: cst.CSTNode, name: str, variables: set[str]) -> bool:
    """Whether it acts on the handle for the effect, which a newly opened one would lack."""
    for node in walk(statement):
        subjects = [target for target in targets(node) if not isinstance(target, cst.Name)]
        if isinstance(node, cst.Expr) and isinstance(node.value, cst.Call):
            call = node.value
            if dotted(call.func) == "next":
                subjects += [argument.value for argument in call.args[:1]]
            elif not is_attribute(call.func, "seek"):
                subjects.append(call.func)
        if any(root(subject) in variables or mentions(subject, f"self.{name}") for subject in subjects):
            return True
    return False


def _advances(call: cst.Call, name: str) -> bool:
    """Whether it reads the handle's next line or item."""
    match call:
        case cst.Call(cst.Attribute(reader, cst.Name("readline"))):
            return on_self(reader, name)
        case cst.Call(cst.Name("next"), [cst.Arg(reader), *_]):
            return on_self(reader, name)
    return False


def _may_open(node: cst.CSTNode, name: str) -> bool:
    """Whether it reads the property, or runs other code of the object, which might."""
    match node:
        case cst.Call(cst.Attribute(cst.Name("self"))) | cst.Call(args=[cst.Arg(cst.Name("self"))]):
            return True
    return on_self(node, name)


def split(site: Site, slot: str, taken: set[str]) -> tuple[cst.FunctionDef, list[cst.CSTNode], bool]:
    """The method without the opening, the opening, and whether that needs new attributes."""
    body, name = site.method.body.body, site.attribute
    stores, steps = _slice(site)
    moved = sorted(stores + steps)
    rest = [index for index in range(len(body)) if index not in moved]
    variables = set[str]().union(*(binds(body[index]) for index in moved))
    later = [body[index] for index in rest if index > moved[0]]
    require(not any(_configures(statement, name, variables) for statement in later))
    # Without a seek, a reader carries on from where the constructor stopped, which a new one would not.
    advances = any(_advances(call, name) for statement in later for call in calls(statement))
    require(not advances or mentions(site.owner, f"self.{name}.seek"))
    used = set[str]().union(*map(reads, later))
    require(not binds(body[site.store]) & used)
    for index in reversed(steps):
        if binds(body[index]) & used:
            require(not site.exclusive)
            rest.append(index)
            used |= reads(body[index])
    mentioned = set[str]().union(*(reads(body[index]) for index in moved))
    arguments = sorted(mentioned & local_names(site.method) - variables - {"self"})
    between = set[str]().union(*(binds(body[i]) for i in range(moved[0], site.store) if i not in moved))
    earlier = parameter_names(site.method).union(*map(binds, body[: moved[0]]))
    require(not between & variables and not variables & earlier & mentioned)
    require(not between & set(arguments) & earlier)

    opening: list[cst.CSTNode] = [
        with_self_attribute(body[i], slot, lambda node: on_self(node, name)) for i in moved
    ]
    opening = [statement.with_changes(leading_lines=()) for statement in opening]
    kept: list[cst.CSTNode] = []
    for argument in arguments:
        home = _existing_home(site, argument)
        if not home:
            home = f"_{argument}" if f"_{argument}" not in taken | {slot} else f"{slot}_{argument}"
            kept.append(parse_line(f"self.{home} = {argument}"))
        opening = [_substitute(statement, argument, home) for statement in opening]
    added = bool(kept)
    if site.method.name.value not in _CONSTRUCTORS or not (rest or kept):
        kept.append(release(slot))
    comments = [line for i in moved if i not in rest for line in getattr(body[i], "leading_lines", ())]
    if comments := [line for line in comments if line.comment]:
        opening[0] = opening[0].with_changes(leading_lines=comments)
    statements: list[cst.CSTNode] = []
    for index, statement in enumerate(body):
        statements += kept if index == site.store else [statement] * (index in rest)
    if any(_may_open(node, name) for node in walk(*later)):
        slots = [slot, *re.findall(r"(\w+) = \1_pid = None", cst.Module([]).code_for_node(site.owner))]
        statements += map(release, dict.fromkeys(slots if site.exclusive else [slot]))
    return with_body(site.method, statements), opening, added


def _existing_home(site: Site, argument: str) -> str | None:
    """An attribute that already holds the argument when the handle is stored, and never anything else."""
    if argument in binds(site.method.body):
        return None
    for statement in site.method.body.body[: site.store]:
        match sole(statement):
            case cst.Assign([cst.AssignTarget(cst.Attribute(cst.Name("self"), cst.Name(home)))], value):
                if dotted(value) == argument and assigns(site.owner, home) == 1:
                    return home
    return None


def _substitute(statement: cst.CSTNode, variable: str, home: str) -> cst.CSTNode:
    nodes = list(walk(statement))
    require(not any(isinstance(n, cst.CompFor) and variable in reads(n.target) for n in nodes))
    require(not any(isinstance(n, cst.Param) and n.name.value == variable for n in nodes))
    labels = {id(node.attr) for node in nodes if isinstance(node, cst.Attribute)}
    labels |= {id(node.keyword) for node in nodes if isinstance(node, cst.Arg)}
    return with_self_attribute(statement, home, lambda n: dotted(n) == variable and id(n) not in labels)
