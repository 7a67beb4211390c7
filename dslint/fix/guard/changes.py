"""Follow a value through aliases, containers and calls to each place that may change it in place."""

from __future__ import annotations

import ast

from dslint.fix.guard.program import Comprehension, Definition, Function, Program, Variable
from dslint.fix.guard.reach import family, methods
from dslint.fix.guard.values import (
    ARRAY,
    CONSTRUCTORS,
    IMMUTABLE,
    OPTIONS,
    SEALED,
    UNKNOWN,
    Values,
    arguments,
    defaults,
    element,
    holding,
    method_name,
)

_LOOKS = (
    ast.Compare | ast.FormattedValue | ast.UnaryOp | ast.Expr | ast.Assert | ast.If | ast.While | ast.Slice
)
_MAX_LAYERS = 6


def changes(variable: Variable, program: Program, values: Values) -> list[ast.AST]:
    """Every use that is not known to leave the variable's value as it is."""
    search = _Search(program, values, trusts_shape=True)
    search.start(variable)
    if not all(map(search.adds_nothing_mutable, search.places)):
        search = _Search(program, values, trusts_shape=False)
        search.start(variable)
    return list(search.places)


class _Search:
    def __init__(self, program: Program, values: Values, trusts_shape: bool) -> None:
        self._program, self._values, self._trusts_shape = program, values, trusts_shape
        self._seen: set[tuple[ast.AST, int]] = set()
        self.places: dict[ast.AST, None] = {}

    def start(self, variable: Variable) -> None:
        program, shape = self._program, self._values.variable_shape(variable)
        self._variable(variable, shape if self._trusts_shape or shape <= IMMUTABLE else UNKNOWN)
        for binder in program.binders[variable]:
            if isinstance(binder, Definition):
                self._definition(binder)
            # An instance's special methods run without being named.
            for node in ast.walk(program.parents[binder]) if isinstance(binder, ast.Name) else ():
                for made in program.definitions(node.func) if isinstance(node, ast.Call) else ():
                    for method in methods(program, made):
                        is_implicit = method.name.startswith("__") or method.decorator_list
                        if is_implicit and method.name not in CONSTRUCTORS:
                            self._parameter(method, 0, UNKNOWN)

    def adds_nothing_mutable(self, place: ast.AST) -> bool:
        parent = self._program.parents[place]
        if isinstance(parent, ast.Assign | ast.AugAssign) and not isinstance(place, ast.Call):
            return self._values.shape(parent.value) == IMMUTABLE
        if self._program.is_call_of(place, "draws-in-place"):
            return True
        if isinstance(place, ast.Call) and self._program.has("changing-methods", method_name(place)):
            return all(self._values.shape(value) == IMMUTABLE for value in arguments(place))
        return False

    def _definition(self, definition: Definition) -> None:
        """The state that a definition keeps: defaults, and a class's attributes."""
        program = self._program
        for node in ast.walk(definition):
            if isinstance(node, Function):
                for name, value in defaults(node).items():
                    if self._values.shape(value) != IMMUTABLE:
                        self._variable(Variable(node, name), UNKNOWN)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                held = program.variable(node, node.id)
                given = getattr(program.parents[node], "value", None)
                is_field = isinstance(given, ast.Call) and program.library(given.func) == "dataclasses.field"
                if isinstance(held.scope, ast.ClassDef) and given and not is_field:
                    self._attribute(node.id, self._values.shape(given))
            elif isinstance(node, ast.expr) and _is_own_class(node):
                self._follow(node, SEALED)

    def _variable(self, variable: Variable, shape: int) -> None:
        if isinstance(variable.scope, ast.ClassDef):
            self._attribute(variable.name, shape)
        for mention in self._program.mentions[variable]:
            self._follow(mention, shape)

    def _attribute(self, name: str, shape: int) -> None:
        for node in self._program.attributes[name]:
            if isinstance(node.ctx, ast.Load) or isinstance(self._program.parents[node], ast.AugAssign):
                self._follow(node, shape)

    def _parameter(self, function: Function, key: int | str, shape: int) -> bool:
        given = function.args
        order = [parameter.arg for parameter in (*given.posonlyargs, *given.args)]
        name = key if isinstance(key, str) else order[key] if key < len(order) else None
        if name is None or name not in (*order, *(parameter.arg for parameter in given.kwonlyargs)):
            return False
        self._variable(Variable(function, name), shape)
        return True

    def _follow(self, node: ast.AST, shape: int) -> None:
        shape = UNKNOWN if shape > _MAX_LAYERS else shape
        if shape != IMMUTABLE and (node, shape) not in self._seen:
            self._seen.add((node, shape))
            parent = self._program.parents[node]
            if not self._is_understood(node, parent, shape):
                self.places[self._program.parents[parent] if isinstance(parent, ast.keyword) else parent] = (
                    None
                )

    def _is_understood(self, node: ast.AST, parent: ast.AST, shape: int) -> bool:
        program = self._program
        wrapped = SEALED if shape == SEALED else holding(shape)
        match parent:
            case ast.Attribute() | ast.Subscript() if parent.value is node:
                return isinstance(parent.ctx, ast.Load) and self._part(parent, shape)
            case ast.Call() if parent.func is node:
                return shape == SEALED or (bool(self._values.sources(node)) and self._is_instance(node))
            case ast.Call():
                return self._passed(parent, [*parent.args].index(node), shape)  # type: ignore[arg-type]
            case ast.keyword() if isinstance(call := program.parents[parent], ast.Call):
                return shape == 1 if parent.arg is None else self._passed(call, parent.arg, shape)
            case ast.Assign():
                return all(self._stored(target, shape) for target in parent.targets)
            case ast.AnnAssign() | ast.NamedExpr():
                self._follow(parent, shape if isinstance(parent, ast.NamedExpr) else IMMUTABLE)
                return node is not parent.value or self._stored(parent.target, shape)
            case ast.AugAssign():
                return node is parent.value and (shape in (1, ARRAY) or self._stored(parent.target, shape))
            case ast.For() | ast.comprehension():
                if node is not parent.iter:
                    return True
                return not self._is_iterator(node) and self._stored(parent.target, element(shape))
            case ast.Return() | ast.Yield() | ast.Lambda():
                return self._returned(
                    program.runner(node), wrapped if isinstance(parent, ast.Yield) else shape
                )
            case ast.arguments() if isinstance(function := program.parents[parent], Function):
                names = [name for name, value in defaults(function).items() if value is node]
                return all(self._parameter(function, name, shape) for name in names)
            case ast.BinOp():
                self._follow(parent, IMMUTABLE if shape in (1, ARRAY) else shape)
            case ast.IfExp() | ast.BoolOp() | ast.Starred():
                if isinstance(parent, ast.Starred) and self._is_iterator(node):
                    return False
                is_used_up = node is getattr(parent, "test", None) or (
                    isinstance(parent, ast.Starred) and shape == 1
                )
                self._follow(parent, IMMUTABLE if is_used_up else shape)
            case ast.List() | ast.Tuple() | ast.Set() | ast.Dict():
                self._follow(parent, wrapped)
            case _ if isinstance(parent, Comprehension):
                self._follow(parent, wrapped)
            case _:
                return shape == SEALED or isinstance(parent, _LOOKS | ast.Subscript)
        return True

    def _is_iterator(self, node: ast.AST) -> bool:
        """Whether looping over a variable may use it up, as with a generator or an open file."""
        for value in self._values.sources(node):
            name = self._program.library(value.func) or "" if isinstance(value, ast.Call) else ""
            is_lazy = name.removeprefix("builtins.") in (
                "iter",
                "map",
                "filter",
                "zip",
                "enumerate",
                "reversed",
            )
            made = self._program.definitions(value.func) if isinstance(value, ast.Call) else []
            if (
                is_lazy
                or isinstance(value, ast.GeneratorExp)
                or name.startswith(("itertools.", "csv."))
                or self._program.is_call_of(value, "opens-file")
                or any(isinstance(n, ast.Yield | ast.YieldFrom) for one in made for n in ast.walk(one))
            ):
                return True
        return False

    def _is_instance(self, node: ast.AST) -> bool:
        """Of one of the project's classes, whose `__call__` has been followed."""
        made = (value.func if isinstance(value, ast.Call) else value for value in self._values.sources(node))
        return all(any(isinstance(d, ast.ClassDef) for d in self._program.definitions(one)) for one in made)

    def _part(self, part: ast.Attribute | ast.Subscript, shape: int) -> bool:
        program, values = self._program, self._values
        if isinstance(part, ast.Subscript):
            entry = values.entry(part) if self._trusts_shape else None
            if not entry or values.shape(entry) != IMMUTABLE:
                self._follow(
                    part, shape if isinstance(part.slice, ast.Slice) and shape != 1 else element(shape)
                )
            return True
        name, call = part.attr, program.parents[part]
        if not isinstance(call, ast.Call) or call.func is not part:
            if shape == OPTIONS:
                self._follow(part, values.option_shape(name))
            elif not program.has("immutable-attributes", name):
                self._follow(part, SEALED if shape == SEALED else UNKNOWN)
            return True
        own = [m for owner in program.classes for m in methods(program, owner) if m.name == name]
        if shape == UNKNOWN:
            for method in own:
                self._parameter(method, 0, shape)
        if _is_in_place(call) or (program.has("changing-methods", name) and not (own and shape == SEALED)):
            self.places[call] = None
            self._follow(call, element(shape))
        elif program.has("viewing-methods", name) or program.has("moving-methods", name):
            self._follow(call, IMMUTABLE if shape == 1 else holding(shape) if name == "items" else shape)
        elif not (program.has("immutable-methods", name) or program.has("copying-methods", name)):
            return shape == SEALED or (shape == UNKNOWN and bool(own))
        return True

    def _passed(self, call: ast.Call, key: int | str, shape: int) -> bool:
        program = self._program
        if key == "out" or _is_in_place(call) or program.is_in(call.func, "draws-in-place"):
            return False
        if program.is_in(call.func, "sets-attribute"):
            if program.library(call.func) != "builtins.vars":
                return False
            self._follow(call, UNKNOWN)
            return True
        if isinstance(key, int) and self._is_iterator(call.args[key]):
            return False
        if program.library(call.func) == "torch.utils.data.DataLoader" and key in (0, "dataset"):
            self._attribute("dataset", shape)
        if key == "generator":
            return False
        if program.is_in(call.func, "calls-argument") and key == 1 and shape not in (1, SEALED):
            return bool(program.is_in(call.args[0], "gives-immutable"))  # `map` hands on each element
        if program.is_in(call.func, "gives-immutable", "gives-new-array", "only-reads-arguments"):
            return True
        if program.is_in(call.func, "only-reads-options") and isinstance(key, str) and key != "params":
            return True
        if program.is_in(call.func, "gives-container", "draws-python"):
            self._follow(call, IMMUTABLE if shape == 1 and isinstance(key, int) else holding(shape))
        elif program.is_in(call.func, "gives-anything", "gives-sealed", "draws-numpy", "draws-torch"):
            is_plain = shape == SEALED or program.is_in(call.func, "gives-sealed")
            if program.library(call.func) == "functools.partial" and shape != SEALED:
                return False
            self._follow(call, SEALED if is_plain else UNKNOWN)
        elif callees := self._callees(call):
            if any(isinstance(value, ast.Starred) for value in call.args):
                return shape == SEALED
            passed = [
                self._parameter(f, key + skip if isinstance(key, int) else key, shape) for f, skip in callees
            ]
            return all(passed) or shape == SEALED
        elif isinstance(call.func, ast.Attribute) and program.has("inserting-methods", call.func.attr):
            is_copied = shape == 1 and call.func.attr in ("extend", "update")
            return is_copied or self._stored(call.func.value, SEALED if shape == SEALED else holding(shape))
        else:
            name = method_name(call)
            is_known = any(
                program.has(f"{kind}-methods", name) for kind in ("immutable", "moving", "copying")
            )
            return shape == SEALED or is_known or program.is_in(call.func, "opens-file", "reads-file")
        return True

    def _callees(self, call: ast.Call) -> list[tuple[Function, int]]:
        """The project's functions that take the arguments, each with 1 if `self` comes first."""
        program = self._program
        found: list[tuple[Function, int]] = []
        for definition in program.definitions(call.func):
            if isinstance(definition, ast.ClassDef):
                owners = family(program, definition)
                found += [
                    (m, 1) for owner in owners for m in methods(program, owner) if m.name == "__init__"
                ][:1]
            else:
                found.append((definition, 0))
        if isinstance(call.func, ast.Attribute) and ast.unparse(call.func.value) == "self":
            named = (
                m for owner in program.classes for m in methods(program, owner) if m.name == call.func.attr
            )
            found += [(m, int("staticmethod" not in map(ast.unparse, m.decorator_list))) for m in named]
        return found

    def _stored(self, target: ast.AST, shape: int) -> bool:
        match target:
            case _ if shape == IMMUTABLE:
                pass
            case ast.Name():
                for variable in self._program.variables(target):
                    self._variable(variable, shape)
                    # A parameter's other names belong to the caller.
                    if isinstance(target.ctx, ast.Load) and not variable.is_global and shape != SEALED:
                        return not any(isinstance(b, ast.arg) for b in self._program.binders[variable])
            case ast.Attribute():
                self._attribute(target.attr, shape)
            case ast.Subscript():
                return self._stored(target.value, SEALED if shape == SEALED else holding(shape))
            case ast.Tuple() | ast.List():
                return all(self._stored(part, element(shape)) for part in target.elts)
            case _:
                return shape == SEALED
        return True

    def _returned(self, function: ast.AST, shape: int) -> bool:
        program = self._program
        if not isinstance(function, ast.FunctionDef):
            return shape == SEALED
        owner = program.parents[function]
        if isinstance(owner, ast.ClassDef) and function.name.startswith("__"):
            # A loader's workers give copies. What counts is a sample that is taken from an instance.
            for mention in program.mentions[program.variable(owner, owner.name)]:
                if isinstance(made := program.parents[mention], ast.Call) and made.func is mention:
                    self._samples(made, shape)
            return True
        named = program.attributes[function.name] if isinstance(owner, ast.ClassDef) else []
        for mention in (*named, *program.mentions[program.variable(function, function.name)]):
            call = program.parents[mention]
            is_called = isinstance(call, ast.Call) and call.func is mention
            self._follow(call if is_called else mention, shape)
        return True

    def _samples(self, made: ast.Call, shape: int) -> None:
        parent = self._program.parents[made]
        targets = parent.targets if isinstance(parent, ast.Assign) else []
        names = [
            m
            for target in targets
            for v in self._program.variables(target)
            for m in self._program.mentions[v]
        ]
        for node in (made, *names):
            use = self._program.parents[node]
            if isinstance(use, ast.Subscript) or (isinstance(use, ast.Call) and use.func is node):
                self._follow(use, shape)
            elif isinstance(use, ast.For | ast.comprehension):
                self._stored(use.target, shape)


def _is_own_class(node: ast.expr) -> bool:
    match node:
        case ast.Name(id="cls") | ast.Attribute(attr="__class__") | ast.Call(func=ast.Name(id="type")):
            return True
    return False


def _is_in_place(call: ast.Call) -> bool:
    name = method_name(call)
    is_marked = name.endswith("_") and not name.endswith("__")
    return is_marked or any(keyword.arg == "inplace" for keyword in call.keywords)
