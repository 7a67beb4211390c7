"""A script or notebook with the project modules that it imports, and what each name in them means."""

from __future__ import annotations

import ast
import builtins
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from dslint.fix.context import Context
from dslint.fix.guard.modules import find_module, imported_name, is_main_test, parsed
from dslint.fix.refusal import require
from dslint.libraries import Table
from dslint.source.document import Cell

Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Definition: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Comprehension: TypeAlias = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_MAX_MODULES = 200


class Variable(NamedTuple):
    scope: ast.AST
    name: str

    @property
    def is_global(self) -> bool:
        return isinstance(self.scope, ast.Module)


Meaning: TypeAlias = str | Variable | ast.Module
"""A library's dotted name, a variable that is not just an import, or a module of the project."""


class Program:
    def __init__(self, context: Context, path: str) -> None:
        self._context = context
        self._groups: dict[str, Table[bool]] = {}
        self._modules: dict[str, ast.Module] = {}
        self._scopes: dict[ast.AST, ast.AST] = {}
        self._declared: dict[Variable, ast.Global | ast.Nonlocal] = {}
        self._imports: dict[ast.alias, tuple[str, str]] = {}
        self._meanings: dict[ast.AST, set[Meaning]] = {}
        self._written = {cell.writes: cell for cell in context.read(path).cells if cell.writes}
        self.path = path
        self.parents: dict[ast.AST, ast.AST] = {}
        self.places: dict[ast.AST, tuple[str, Cell]] = {}
        self.statements: list[ast.stmt] = []
        """The top-level statements of all modules, in the order in which they run."""
        self.stars: dict[ast.AST, list[ast.alias]] = defaultdict(list)
        self.binders: dict[Variable, list[ast.AST]] = defaultdict(list)
        self.mentions: dict[Variable, list[ast.expr]] = defaultdict(list)
        self.attributes: dict[str, list[ast.Attribute]] = defaultdict(list)
        self.script = self._load(path)
        self.nodes = [node for node in self.parents if not isinstance(node, ast.expr_context)]
        self.classes = [node for node in self.nodes if isinstance(node, ast.ClassDef)]
        self._index()

    def has(self, group: str, name: str) -> bool:
        """Whether a group of `effects.toml` holds the name."""
        if group not in self._groups:
            self._groups[group] = Table(dict.fromkeys(self._context.libraries.members[group], True))
        return bool(self._groups[group].get(name))

    def is_in(self, node: ast.AST, *groups: str) -> bool:
        name = self.library(node)
        return name is not None and any(self.has(group, name) for group in groups)

    def is_call_of(self, node: ast.AST, *groups: str) -> bool:
        return isinstance(node, ast.Call) and self.is_in(node.func, *groups)

    def is_quiet(self, module: str) -> bool:
        package = module.partition(".")[0]
        return package in sys.stdlib_module_names or self.has("imports-quietly", package)

    def library(self, node: ast.AST) -> str | None:
        """The dotted name, if the node can mean nothing else."""
        found = list(self.meanings(node))
        return found[0] if len(found) == 1 and isinstance(found[0], str) else None

    def variables(self, node: ast.AST) -> list[Variable]:
        return [meaning for meaning in self.meanings(node) if isinstance(meaning, Variable)]

    def definitions(self, node: ast.AST) -> list[Definition]:
        """The functions and classes that the node means, or none if it may mean anything else."""
        found = [binder for variable in self.variables(node) for binder in self.binders[variable]]
        known = [binder for binder in found if isinstance(binder, Definition)]
        return known if len(known) == len(found) and len(self.meanings(node)) == 1 else []

    def meanings(self, node: ast.AST) -> set[Meaning]:
        if node not in self._meanings:
            found: set[Meaning] = set()
            if isinstance(node, ast.Name):
                found = self.resolve(self.variable(node, node.id))
            elif isinstance(node, ast.Attribute):
                for base in self.meanings(node.value):
                    found |= self._member(base, node.attr, frozenset())
            self._meanings[node] = found
        return self._meanings[node]

    def variable(self, node: ast.AST, name: str) -> Variable:
        """What the name stands for at the node."""
        scope = first = self._scopes[node]
        while not isinstance(scope, ast.Module):
            here = Variable(scope, name)
            if isinstance(self._declared.get(here), ast.Global):
                return Variable(self.parents[self.top(scope)], name)
            if binders := self.binders.get(here):
                is_class = isinstance(scope, ast.ClassDef)
                # In a class body, `size = size` reads the global.
                if not is_class or (
                    scope is first and _start(binders[0]) < _start(node, own=node in binders)
                ):
                    return here
            scope = self._scopes[scope]
        return Variable(scope, name)

    def resolve(self, variable: Variable, seen: frozenset[Variable] = frozenset()) -> set[Meaning]:
        if variable in seen:
            return set()
        seen |= {variable}
        found: set[Meaning] = set()
        for binder in self.binders.get(variable, ()):
            found |= self.imported(binder, seen) if isinstance(binder, ast.alias) else {variable}
        is_builtin = hasattr(builtins, variable.name) and not variable.name.startswith("_")
        for star in self.stars.get(variable.scope, ()):
            origin = self.origin(star)
            if isinstance(origin, ast.Module) or not (found or is_builtin):
                found |= self._member(origin, variable.name, seen)
        return found or ({f"builtins.{variable.name}"} if is_builtin else set())

    def imported(self, alias: ast.alias, seen: frozenset[Variable] = frozenset()) -> set[Meaning]:
        if isinstance(self.parents[alias], ast.ImportFrom):
            return self._member(self.origin(alias), alias.name, seen)
        name, path = self._imports[alias]
        return {self._module(name if alias.asname else name.partition(".")[0], path)}

    def origin(self, alias: ast.alias) -> str | ast.Module:
        """The module that an import statement names."""
        return self._module(*self._imports[alias])

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def top(self, node: ast.AST) -> ast.AST:
        return [node, *self.ancestors(node)][-2]

    def runner(self, node: ast.AST) -> ast.AST:
        """The function, or else the top-level statement, that runs the node."""
        return self._function(node) or self.top(node)

    def is_in_function(self, node: ast.AST) -> bool:
        return self._function(node) is not None

    def _function(self, node: ast.AST) -> Function | None:
        scope = self._scopes[node]
        while not isinstance(scope, Function | ast.Module):
            scope = self._scopes[scope]
        return None if isinstance(scope, ast.Module) else scope

    def line(self, node: ast.AST) -> str:
        """The node's place, as a reason names it."""
        path, cell = self.places[self.top(node)]
        row = f"line {getattr(node, 'lineno', 1)}"
        if path != self.path:
            return f"{row} of {os.path.basename(path)}"
        return row if cell.number is None else f"{row} of cell {cell.number}"

    def is_in_script(self, node: ast.AST) -> bool:
        return self.parents[self.top(node)] is self.script

    def _member(self, base: Meaning, name: str, seen: frozenset[Variable]) -> set[Meaning]:
        if isinstance(base, str):
            # A folder without `__init__.py` has no file of its own, but its modules have.
            if inner := self._modules.get(self._find(f"{base}.{name}", self.path) or ""):
                return {inner}
            return {self._context.libraries.aliases.get(f"{base}.{name}", f"{base}.{name}")}
        if isinstance(base, Variable):
            return set()
        path = next(path for path, module in self._modules.items() if module is base)
        is_package = os.path.basename(path) == "__init__.py"
        inner = self._modules.get(self._find(f".{name}", path) or "") if is_package else None
        return self.resolve(Variable(base, name), seen) | ({inner} if inner else set())

    def _module(self, name: str, importer: str) -> str | ast.Module:
        if (path := self._find(name, importer)) in self._modules:
            return self._modules[path]
        first, *rest = name.split(".")
        aliases = self._context.libraries.aliases
        name = aliases.get(first, first)
        for part in rest:
            name = aliases.get(f"{name}.{part}", f"{name}.{part}")
        return name

    def _find(self, name: str, importer: str) -> str | None:
        if f"{name}.py" in self._written:
            return f"{name}.py"
        return find_module(name, importer, self.path, self._context, is_known=self.is_quiet(name))

    def _load(self, path: str) -> ast.Module:
        require(len(self._modules) < _MAX_MODULES, f"it imports more than {_MAX_MODULES} of your modules")
        module = self._modules[path] = ast.Module([], [])
        cells = [self._written[path]] if path in self._written else None
        for cell, statement in parsed(path, self._context, cells):
            if path != self.path and isinstance(statement, ast.If) and is_main_test(statement.test):
                continue
            module.body.append(statement)
            self.places[statement] = path, cell
            self._enter(statement, module, module)
            for node in ast.walk(statement):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    self._load_imports(node, path)
            self.statements.append(statement)
        return module

    def _load_imports(self, node: ast.Import | ast.ImportFrom, path: str) -> None:
        for alias in node.names:
            name = imported_name(node, alias)
            self._imports[alias] = name, path
            whole = name if isinstance(node, ast.Import) else f"{name.removesuffix('.')}.{alias.name}"
            parts = whole.split(".")
            for count in range(1, len(parts) + 1):
                found = self._find(".".join(parts[:count]) or ".", path)
                if found and found not in self._modules:
                    self._load(found)

    def _enter(self, node: ast.AST, parent: ast.AST, scope: ast.AST) -> None:
        self.parents[node], self._scopes[node] = parent, scope
        if isinstance(node, ast.Global | ast.Nonlocal):
            self._declared.update({Variable(scope, name): node for name in node.names})
        elif isinstance(node, ast.alias) and node.name == "*":
            self.stars[scope].append(node)
        elif name := bound_name(node):
            owner = self.parents[parent] if isinstance(node, ast.arg) else scope
            while isinstance(parent, ast.NamedExpr) and isinstance(owner, Comprehension):
                owner = self._scopes[owner]
            if isinstance(self._declared.get(Variable(owner, name)), ast.Global):
                owner = self.parents[self.top(node)]
            elif Variable(owner, name) in self._declared:
                owner = self.variable(node, name).scope
            self.binders[Variable(owner, name)].append(node)
        for field, value in ast.iter_fields(node):
            inner = scope
            if isinstance(node, Comprehension) or (
                field == "body" and isinstance(node, Function | Definition)
            ):
                inner = node
            elif field == "iter" and isinstance(parent, Comprehension) and parent.generators[0] is node:
                inner = self._scopes[parent]
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    self._enter(child, node, inner)

    def _index(self) -> None:
        for node in self.nodes:
            if isinstance(node, ast.Attribute):
                self.attributes[node.attr].append(node)
            if isinstance(node, ast.Name | ast.Attribute):
                for variable in self.variables(node):
                    if isinstance(node.ctx, ast.Load) or isinstance(self.parents[node], ast.AugAssign):
                        self.mentions[variable].append(node)
        # `config.SIZE = 3` binds a global of another module.
        for nodes in self.attributes.values():
            for node in nodes:
                for base in () if isinstance(node.ctx, ast.Load) else self.meanings(node.value):
                    if isinstance(base, ast.Module):
                        self.binders[Variable(base, node.attr)].append(node)
                        self._meanings.clear()


def bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(ctx=ast.Store() | ast.Del()):
            return node.id
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.arg():
            return node.arg
        case ast.MatchMapping():
            return node.rest
    is_named = isinstance(node, Definition | ast.ExceptHandler | ast.MatchAs | ast.MatchStar)
    return getattr(node, "name", None) if is_named else None


def _start(node: ast.AST, own: bool = False) -> int:
    return int(getattr(node, "lineno", 0)) + own
