"""What can be said of an expression's value from the syntax alone."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from dslint.fix.guard.program import Function, Program, Variable

# A shape from 0 up counts the layers of a value that can be changed: a list of lists of numbers has 2.
IMMUTABLE, UNKNOWN = 0, 99
ARRAY, SEALED, OPTIONS = -1, -2, -3
"""An array, whose parts share its memory; an object that use does not change; parsed arguments."""
CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_MAX_STEPS = 12


def element(shape: int) -> int:
    if shape == OPTIONS:
        return UNKNOWN
    return shape if shape <= IMMUTABLE or shape == UNKNOWN else shape - 1


def holding(shape: int) -> int:
    return UNKNOWN if shape < IMMUTABLE else min(shape + 1, UNKNOWN)


def widest(shapes: Iterable[int]) -> int:
    found = set(shapes) - {IMMUTABLE}
    return UNKNOWN if len(found) > 1 and min(found) < IMMUTABLE else max(found, default=IMMUTABLE)


def argument(call: ast.Call, position: int, *names: str) -> ast.expr | None:
    named = (keyword.value for keyword in call.keywords if keyword.arg in names)
    return call.args[position] if 0 <= position < len(call.args) else next(named, None)


def arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def is_unpacked(call: ast.Call) -> bool:
    return any(isinstance(a, ast.Starred) for a in call.args) or any(k.arg is None for k in call.keywords)


def method_name(node: ast.AST) -> str:
    return node.func.attr if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else ""


def defaults(function: Function) -> dict[str, ast.expr]:
    given = function.args
    pairs = [
        *zip(reversed([*given.posonlyargs, *given.args]), reversed(given.defaults), strict=False),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
    ]
    return {parameter.arg: value for parameter, value in pairs if value}


class Values:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._shapes: dict[ast.AST, int] = {}

    def sources(self, node: ast.AST) -> list[ast.expr]:
        """Every expression that a name may have been given, or none if one of them is not known."""
        found = [
            self._given(v, binder)
            for v in self._program.variables(node)
            for binder in self._program.binders[v]
        ]
        return [value for values in found for value in values] if all(found) else []

    def _given(self, variable: Variable, binder: ast.AST) -> list[ast.expr]:
        program, function = self._program, variable.scope
        parent = program.parents[binder]
        if isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            return [parent.value] if parent.value else []
        if not isinstance(binder, ast.arg) or not isinstance(function, ast.FunctionDef):
            return []
        order = [*function.args.posonlyargs, *function.args.args]
        own = program.variable(function, function.name)
        if not own.is_global or binder not in (*order, *function.args.kwonlyargs):
            return []
        found = []
        for mention in program.mentions[own]:
            call = program.parents[mention]
            if not isinstance(call, ast.Call) or call.func is not mention or is_unpacked(call):
                return []
            value = argument(call, order.index(binder) if binder in order else -1, binder.arg)
            if not (value := value or defaults(function).get(binder.arg)):
                return []
            found.append(value)
        return found

    def is_made_by(self, node: ast.AST, *groups: str) -> bool:
        values: list[ast.AST] = [*self.sources(node)] or [node]
        return all(self._program.is_call_of(value, *groups) for value in values)

    def options(self, name: str) -> list[ast.Call]:
        """The `add_argument` calls that may fill an attribute of parsed arguments."""
        found = []
        for method in self._program.attributes["add_argument"]:
            if isinstance(call := self._program.parents[method], ast.Call):
                flags = [str(flag.value) for flag in arguments(call) if isinstance(flag, ast.Constant)]
                if name in (flag.lstrip("-").replace("-", "_") for flag in flags):
                    found.append(call)
        return found

    def option_shape(self, name: str) -> int:
        shapes = []
        for call in self.options(name):
            given = {keyword.arg: keyword.value for keyword in call.keywords}
            is_plain = "type" not in given or self._program.is_in(given["type"], "gives-immutable")
            action = ast.unparse(given["action"]) if "action" in given else "store"
            shapes.append(UNKNOWN if not is_plain else int("nargs" in given or "store" not in action))
            shapes.append(self.shape(given["default"]) if "default" in given else IMMUTABLE)
        for node in self._program.attributes[name]:
            if isinstance(parent := self._program.parents[node], ast.Assign) and node in parent.targets:
                shapes += [self.shape(parent.value)] if self.shape(node.value) == OPTIONS else []
        return widest(shapes) if shapes else UNKNOWN

    def is_number(self, node: ast.AST | None, steps: int = _MAX_STEPS) -> bool:
        """Whether a seed is certainly not None, which would ask for a new one each time."""
        match node:
            case ast.Constant():
                return node.value is not None
            case ast.BinOp() | ast.UnaryOp():
                return True
            case ast.Call():
                return self._program.library(node.func) == "builtins.int"
            case ast.Attribute() if self.shape(node.value) == OPTIONS:
                values = [argument(call, -1, "default") for call in self.options(node.attr)]
                is_set = any(isinstance(n.ctx, ast.Store) for n in self._program.attributes[node.attr])
                return bool(values) and not is_set and all(self.is_number(v, steps - 1) for v in values)
        found = self.sources(node) if node and steps > 0 else []
        return bool(found) and all(self.is_number(value, steps - 1) for value in found)

    def text(self, node: ast.AST | None, steps: int = _MAX_STEPS) -> str:
        """A string or path, with `*` for each part that is not known."""
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.JoinedStr():
                return "".join(self.text(part, steps) for part in node.values)
            case ast.FormattedValue(conversion=-1, format_spec=None):
                return self.text(node.value, steps)
            case ast.BinOp(op=ast.Add()):
                return self.text(node.left, steps) + self.text(node.right, steps)
            case ast.BinOp(op=ast.Div()):
                return f"{self.text(node.left, steps)}/{self.text(node.right, steps)}"
            case ast.Call() if self._program.library(node.func) in (
                "os.path.join",
                "pathlib.Path",
                "builtins.str",
            ):
                return "/".join(self.text(part, steps) for part in node.args)
        found = self.sources(node) if node and steps else []
        return self.text(found[0], steps - 1) if len(found) == 1 else "*"

    def entry(self, node: ast.AST) -> ast.AST | None:
        """The expression that `CONFIG["data"]["batch"]` was written as, in a display."""
        if not isinstance(node, ast.Subscript):
            found = self.sources(node)
            return found[0] if len(found) == 1 else None
        display = self.entry(node.value)
        if isinstance(display, ast.Dict) and isinstance(node.slice, ast.Constant) and all(display.keys):
            pairs = zip(display.keys, display.values, strict=True)
            return {k.value: v for k, v in pairs if isinstance(k, ast.Constant)}.get(node.slice.value)
        return None

    def shape(self, node: ast.AST) -> int:
        """As the value is made. What is put into it later is not counted."""
        if node not in self._shapes:
            self._shapes[node] = UNKNOWN
            self._shapes[node] = self._shape(node)
        return self._shapes[node]

    def variable_shape(self, variable: Variable) -> int:
        return widest(self._bound_shape(variable, binder) for binder in self._program.binders[variable])

    def _bound_shape(self, variable: Variable, binder: ast.AST) -> int:
        match parent := self._program.parents[binder]:
            case _ if isinstance(binder, Function | ast.ClassDef | ast.alias):
                return SEALED
            case ast.For() | ast.comprehension():
                return element(self.shape(parent.iter))
            case ast.AugAssign():
                return self.shape(parent.value)
            case ast.Tuple():
                whole = self._program.parents[parent]
                if isinstance(whole, ast.Assign) and isinstance(whole.value, ast.Tuple):
                    return widest(map(self.shape, whole.value.elts))
                return element(self._bound_shape(variable, parent))
        found = self._given(variable, binder)
        return widest(map(self.shape, found)) if found else UNKNOWN

    def _shape(self, node: ast.AST) -> int:
        if variables := self._program.variables(node):
            return widest(map(self.variable_shape, variables))
        match node:
            case ast.Constant() | ast.JoinedStr() | ast.Name(id="__file__"):
                return IMMUTABLE
            case ast.Lambda():
                return SEALED
            case ast.Name() | ast.Attribute() if self._program.library(node):
                return 1 if self._program.is_in(node, "inherited-state") else IMMUTABLE
            case ast.Attribute():
                base = self.shape(node.value)
                if base == OPTIONS:
                    return self.option_shape(node.attr)
                return (
                    IMMUTABLE if not base or self._program.has("immutable-attributes", node.attr) else UNKNOWN
                )
            case ast.Subscript():
                base = self.shape(node.value)
                return base if isinstance(node.slice, ast.Slice) else element(base)
            case ast.Tuple() | ast.List() | ast.Set():
                inner = widest(map(self.shape, node.elts))
                return IMMUTABLE if isinstance(node, ast.Tuple) and not inner else holding(inner)
            case ast.Dict():
                return holding(widest(map(self.shape, node.values)))
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return holding(self.shape(node.elt))
            case ast.DictComp():
                return holding(self.shape(node.value))
            case ast.IfExp():
                return widest(map(self.shape, (node.body, node.orelse)))
            case ast.BinOp() | ast.BoolOp() | ast.UnaryOp() | ast.Compare() | ast.Starred():
                parts = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
                return widest(map(self.shape, parts))
            case ast.Call():
                return self._result_shape(node)
        return UNKNOWN

    def _result_shape(self, call: ast.Call) -> int:
        program, method = self._program, method_name(call)
        name = program.library(call.func) or ""
        if program.is_in(call.func, "gives-immutable", "reads-environment", "reads-working-folder"):
            return IMMUTABLE
        if program.is_in(call.func, "gives-sealed", "gives-class"):
            return SEALED
        if program.is_in(call.func, "gives-new-array", "draws-numpy") or name.startswith("torch.rand"):
            return ARRAY
        if program.is_in(call.func, "gives-container", "draws-python", "lists-folder"):
            inner = widest(
                [*map(self.shape, call.args), *(holding(self.shape(k.value)) for k in call.keywords)]
            )
            return 1 if inner in (IMMUTABLE, 1) else holding(inner)
        if name in ("builtins.min", "builtins.max", "builtins.sum", "builtins.abs"):
            return widest(map(self.shape, call.args))
        if method == "parse_args":
            return OPTIONS
        if isinstance(call.func, ast.Attribute) and not program.variables(call.func):
            base = self.shape(call.func.value)
            if program.has("immutable-methods", method) or program.has("working-folder-methods", method):
                return IMMUTABLE
            if base in (IMMUTABLE, 1, ARRAY) and method != "open":
                inner = widest(map(self.shape, arguments(call)))
                if base != ARRAY and not inner:
                    return IMMUTABLE if method in ("get", "replace", "read_text") else 1
                return ARRAY if base == ARRAY else UNKNOWN
        results = [
            self.shape(part.value)
            for function in program.definitions(call.func)
            if isinstance(function, ast.FunctionDef) and not function.decorator_list
            for part in ast.walk(function)
            if isinstance(part, ast.Return) and part.value
        ]
        return widest(results) if results else UNKNOWN
