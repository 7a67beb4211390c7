"""Which of the project's functions a statement may run, and which a worker may."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from dslint.fix.guard.program import Definition, Function, Program, Variable
from dslint.fix.guard.values import CONSTRUCTORS


def family(program: Program, definition: ast.ClassDef) -> list[ast.ClassDef]:
    """A class and its bases in the project."""
    found = [definition]
    for owner in found:
        for base in (*owner.bases, *(keyword.value for keyword in owner.keywords)):
            known = program.definitions(base.value if isinstance(base, ast.Subscript) else base)
            found += [one for one in known if isinstance(one, ast.ClassDef) and one not in found]
    return found


def methods(program: Program, definition: ast.AST) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    """With the inherited ones, nearest first."""
    owners = family(program, definition) if isinstance(definition, ast.ClassDef) else []
    return [
        m for owner in owners for m in owner.body if isinstance(m, ast.FunctionDef | ast.AsyncFunctionDef)
    ]


def executed(node: ast.AST) -> Iterator[ast.AST]:
    """What running a statement evaluates, which leaves out the bodies of the functions that it defines."""
    yield node
    for field, value in ast.iter_fields(node):
        if field != "body" or not isinstance(node, Function):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from executed(child)


def body_of(function: Function) -> list[ast.AST]:
    parts = function.body if isinstance(function.body, list) else [function.body]
    return [node for part in parts for node in executed(part)]


class Reach:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._held: dict[Variable, set[Function]] = {}

    def is_scratch(self, node: ast.AST) -> bool:
        """Whether a name was just bound by the `for` or `with` around it, so that no earlier value shows."""
        inner = node
        for outer in self._program.ancestors(node) if isinstance(node, ast.Name) else ():
            if isinstance(outer, Function):
                break
            if isinstance(outer, ast.For | ast.With) and inner in outer.body:
                targets = (
                    [outer.target] if isinstance(outer, ast.For) else [i.optional_vars for i in outer.items]
                )
                names = (
                    n for target in targets if target for n in ast.walk(target) if isinstance(n, ast.Name)
                )
                if any(isinstance(n.ctx, ast.Store) and n.id == getattr(node, "id", "") for n in names):
                    return True
            inner = outer
        return False

    def globals_read(self, nodes: Iterable[ast.AST]) -> set[Variable]:
        program, found = self._program, set()
        for node in nodes:
            if not isinstance(node, ast.Name | ast.Attribute):
                continue
            if isinstance(node.ctx, ast.Store) and not isinstance(program.parents[node], ast.AugAssign):
                continue
            own = [program.variable(node, node.id)] if isinstance(node, ast.Name) else []
            shared = {variable for variable in (*own, *program.variables(node)) if variable.is_global}
            if shared and not self.is_scratch(node):
                found |= shared
            # A module that is handed on, as to `getattr`, shows all its names.
            if not isinstance(program.parents[node], ast.Attribute):
                modules = [meaning for meaning in program.meanings(node) if isinstance(meaning, ast.Module)]
                found |= {v for v in program.binders if v.scope in modules} if modules else set()
        return found

    def run_by(self, statement: ast.stmt) -> set[Function]:
        program = self._program
        found: set[Function] = set()
        waiting: set[ast.FunctionDef | ast.AsyncFunctionDef] = set()
        named = {"__init_subclass__"}
        pending = [list(executed(statement))]
        while pending:
            new: set[Function] = set()
            for node in pending.pop():
                parent = program.parents.get(node)
                if isinstance(node, ast.Attribute):
                    named.add(node.attr)
                if isinstance(node, Function):
                    is_inner = isinstance(node, ast.Lambda) or program.is_in_function(node)
                    new |= {node} if is_inner and not self._is_stored(node) else set()
                if not isinstance(node, ast.Name | ast.Attribute) or not isinstance(node.ctx, ast.Load):
                    continue
                is_called = isinstance(parent, ast.Call) and parent.func is node
                made = [one for one in program.definitions(node) if isinstance(one, ast.ClassDef)]
                if made and (
                    isinstance(parent, ast.ClassDef) or (is_called and parent and self._is_stored(parent))
                ):
                    own = [method for one in made for method in methods(program, one)]
                    waiting.update(own)
                    new |= {method for method in own if is_called and method.name in CONSTRUCTORS}
                elif not self._is_stored(node) and not self._starts_worker(node):
                    for variable in self.globals_read([node]):
                        new |= self.held(variable)
            new |= {method for method in waiting if method.name in named}
            pending += [body_of(function) for function in new - found]
            found |= new
        return found

    def held(self, start: Variable) -> set[Function]:
        """The functions that using a global may run: its own, and those of all that went into it."""
        if start not in self._held:
            program, found, variables = self._program, set[Function](), [start]
            for variable in variables:
                for source in self._sources(variable):
                    nodes = [node for node in ast.walk(source) if not self._starts_worker(node)]
                    found |= {node for node in nodes if isinstance(node, Function)}
                    variables += self.globals_read(nodes).difference(variables)
                    for node in nodes:
                        found.update(methods(program, node))
            self._held[start] = found
        return self._held[start]

    def _sources(self, variable: Variable) -> Iterator[ast.AST]:
        program = self._program
        for binder in program.binders[variable]:
            if not isinstance(binder, ast.alias):
                yield binder if isinstance(binder, Definition) else self._statement(binder)
        for mention in program.mentions[variable]:
            part, parent = mention, program.parents[mention]
            while isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is part:
                part, parent = parent, program.parents[parent]
            is_filled = isinstance(part, ast.Attribute) and program.has("inserting-methods", part.attr)
            if is_filled or isinstance(getattr(part, "ctx", None), ast.Store):
                yield self._statement(mention)

    def _statement(self, node: ast.AST) -> ast.AST:
        """What gives a name its value: the statement, or only the head of a loop."""
        found = next(
            outer for outer in self._program.ancestors(node) if isinstance(outer, ast.stmt | ast.withitem)
        )
        return found.iter if isinstance(found, ast.For) else found

    def _starts_worker(self, node: ast.AST) -> bool:
        """Whether it is given as `worker_init_fn`, which the main process never calls."""
        parent = self._program.parents.get(node)
        if isinstance(parent, ast.Call) and parent.args[:1] == [node]:
            return self._program.library(parent.func) == "functools.partial" and self._starts_worker(parent)
        return isinstance(parent, ast.keyword) and parent.arg == "worker_init_fn"

    def _is_stored(self, node: ast.AST) -> bool:
        """Whether a top-level assignment only puts the value away, perhaps in a list or a `Compose`."""
        program = self._program
        for outer in program.ancestors(node):
            if isinstance(outer, ast.Assign | ast.AnnAssign):
                return not program.is_in_function(outer)
            is_display = isinstance(outer, ast.List | ast.Tuple | ast.Dict | ast.keyword)
            if not is_display and not program.is_call_of(outer, "keeps-argument"):
                break
        return False

    def in_workers(self, is_dynamic: bool) -> tuple[set[Function], set[Variable]]:
        """The functions that a worker may run, and the globals that it may read."""
        program = self._program
        found = {n for n in program.nodes if isinstance(n, Function) and (is_dynamic or self._may_be_sent(n))}
        pending, read = list(found), set[Variable]()
        while pending:
            function = pending.pop()
            nodes = [n for n in body_of(function) if not self._only_names_class(n)]
            read |= (own := self.globals_read(nodes))
            new = {node for node in nodes if isinstance(node, Function)}
            for binder in (binder for variable in own for binder in program.binders[variable]):
                new |= {node for node in ast.walk(binder) if isinstance(node, Function)}
                new.update(methods(program, binder))
            if any(map(_makes_own_kind, nodes)) or getattr(function, "name", "").startswith("__reduce"):
                new.update(m for owner in program.ancestors(function) for m in methods(program, owner))
            pending += new - found
            found |= new
        return found, read

    def _only_names_class(self, node: ast.AST) -> bool:
        """`super(Rows, self)` and `isinstance(x, Rows)` make no instance."""
        parent = self._program.parents.get(node)
        is_test = isinstance(parent, ast.Call) and self._program.library(parent.func) in (
            "builtins.super",
            "builtins.isinstance",
        )
        return is_test and any(isinstance(one, ast.ClassDef) for one in self._program.definitions(node))

    def _may_be_sent(self, function: Function) -> bool:
        program = self._program
        parent = program.parents[function]
        if isinstance(function, ast.Lambda):
            return not self._is_called_here(function)
        if isinstance(parent, ast.ClassDef):
            # Unpickling runs no constructor, nor the helpers that only constructors call.
            uses = program.attributes[function.name]
            is_helper = uses and all(self._is_called_by_constructor(use) for use in uses)
            bases = (base for owner in family(program, parent) for base in owner.bases)
            is_plain = all(program.definitions(base) or program.is_in(base, "plain-bases") for base in bases)
            is_special = function.name.startswith("__") and function.name.endswith("__")
            return function.name not in ("__init__", "__post_init__") and not (
                is_helper and is_plain and not is_special
            )
        decorators = (d.func if isinstance(d, ast.Call) else d for d in function.decorator_list)
        if not all(program.is_in(decorator, "plain-decorators") for decorator in decorators):
            return True
        return not all(map(self._is_called_here, program.mentions[program.variable(function, function.name)]))

    def _is_called_by_constructor(self, node: ast.AST) -> bool:
        return self._is_called_here(node) and getattr(self._program.runner(node), "name", "") == "__init__"

    def _is_called_here(self, node: ast.AST) -> bool:
        parent = self._program.parents[node]
        if isinstance(parent, ast.keyword):
            if parent.arg in ("key", "type"):
                return True
            parent = self._program.parents[parent]
        return isinstance(parent, ast.Call) and (
            parent.func is node or self._program.is_in(parent.func, "calls-argument")
        )


def _makes_own_kind(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="cls") | ast.Attribute(attr="__class__" | "__init__")):
            return True
        case ast.Call(func=ast.Call(func=ast.Name(id="type"))):
            return True
    return False
