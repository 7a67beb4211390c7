"""Decide which statements of a script stay at module level, where each spawned worker runs them again."""

from __future__ import annotations

import ast
from collections.abc import Collection
from contextlib import suppress
from copy import copy

from dslint.fix.guard.acts import Act
from dslint.fix.guard.effects import Effects, spoils
from dslint.fix.guard.modules import is_main_test
from dslint.fix.guard.program import Definition, Variable
from dslint.fix.guard.reach import body_of, executed
from dslint.fix.guard.seeds import seeds_first, uses
from dslint.fix.guard.values import IMMUTABLE, SEALED, arguments
from dslint.fix.refusal import Refusal, require


def is_guard(statement: ast.AST) -> bool:
    return isinstance(statement, ast.If) and is_main_test(statement.test)


class Staying:
    """A set of statements that is closed: it holds all that its members depend on, or `Refusal` is raised.

    `fixed` statements run in a worker in any case, and have to be repeatable only if it needs their result.
    """

    def __init__(self, effects: Effects, starters: Collection[ast.AST], fixed: Collection[ast.stmt]) -> None:
        self._effects, self._program = effects, effects.program
        self._all = effects.program.statements
        self._index = {statement: index for index, statement in enumerate(self._all)}
        self._starters, self._fixed = starters, set(fixed)
        self._needed: set[tuple[Variable, int]] = set()
        self._pending: list[tuple[ast.stmt, str]] = []
        self.statements: set[ast.stmt] = set()

    def add_what_workers_need(self) -> None:
        program, effects = self._program, self._effects
        is_dynamic = any(effects.of(statement).doing("dynamic") for statement in program.script.body)
        functions, read = effects.reach.in_workers(is_dynamic)
        nodes = [node for function in functions for node in body_of(function)]
        for act in (act for node in nodes if program.is_in_script(node) for act in effects.acts.of(node)):
            require(act.kind != "dynamic", f"{effects.name(act)} may read any global in a worker")
        guards = [statement for statement in program.script.body if is_guard(statement)]
        # Pickle finds classes and functions by name.
        named = [
            n
            for n in (*program.classes, *functions)
            if isinstance(n, Definition) and program.top(n) not in guards
        ]
        read |= {variable for n in named if (variable := program.variable(n, n.name)).is_global}
        for variable in sorted(read, key=lambda variable: variable.name):
            self.add_variable(variable)
        packages = {name.partition(".")[0] for node in nodes if (name := program.library(node))}
        for statement in program.script.body:
            effect = effects.of(statement)
            for act in effect.doing("sets-up"):
                self._pending.append((statement, f"workers have to repeat {effects.name(act)}"))
            for act in () if statement in self._fixed else effect.doing("may-set-up"):
                package = act.subject.partition(".")[0]
                is_used = package in packages or program.has("loads-data", package)
                is_used &= program.runner(act.node) not in functions  # they would make the call themselves
                require(not is_used, f"{effects.name(act)} may set something up that workers need")
            if (
                any(program.is_call_of(node, "gives-class") for node in executed(statement))
                and statement not in guards
            ):
                self._pending.append((statement, f"workers may need the class on {program.line(statement)}"))
        self._close()

    def add_variable(self, variable: Variable) -> None:
        self._need(variable, len(self._all), f"workers may need `{variable.name}`")
        self._close()

    def add_imports(self) -> None:
        """An import may register something, so it stays even if workers do not name it."""
        for statement in self._program.script.body:
            parts = statement.body if isinstance(statement, ast.Try) else [statement]
            if all(isinstance(part, ast.Import | ast.ImportFrom) for part in parts):
                self._pending.append(
                    (statement, f"workers repeat the import on {self._program.line(statement)}")
                )
        self._close()

    def add_what_reads_better_there(self) -> None:
        """Functions, settings and constants, where they can stay."""
        for statement in self._program.script.body:
            is_setting = bool(self._effects.of(statement).doing("inherits", "tunes"))
            may_bring_more = is_setting or isinstance(statement, Definition)
            if statement not in self.statements and (may_bring_more or self._is_constant(statement)):
                trial = copy(self)
                trial.statements, trial._needed, trial._pending = (
                    {*self.statements},
                    {*self._needed},
                    [(statement, "")],
                )
                with suppress(Refusal):
                    trial._close()
                    if may_bring_more or trial.statements - self.statements - self._fixed == {statement}:
                        self.statements, self._needed = trial.statements, trial._needed

    def _is_constant(self, statement: ast.stmt) -> bool:
        effect, values = self._effects.of(statement), self._effects.values
        match statement:
            case ast.Expr(value=ast.Constant()):
                return statement is self._program.script.body[0]
            case ast.Assign() | ast.AnnAssign() if effect.binds and not effect.doing(
                "draws", "reads", "lists"
            ):
                if any(len(self._program.binders[variable]) > 1 for variable in effect.binds):
                    return False
                if all(v.name.isupper() or v.name.startswith("__") for v in effect.binds):
                    return not any(map(self._effects.changes, effect.binds))
                is_call = isinstance(statement.value, ast.Call)
                return is_call and all(values.variable_shape(v) in (IMMUTABLE, SEALED) for v in effect.binds)
        return False

    def _need(self, variable: Variable, before: int, why: str) -> None:
        """Take the statements up to `before` that bind a variable, and all that change its value."""
        if (variable, before) in self._needed or not self._program.binders[variable]:
            return
        self._needed.add((variable, before))
        effects = self._effects
        places = effects.changes(variable)
        is_import = effects.is_import(variable)
        is_data = not all(isinstance(b, Definition | ast.alias) for b in self._program.binders[variable])
        for index, statement in enumerate(self._all):
            effect = effects.of(statement)
            if variable in effect.binds and index < before:
                self._pending.append((statement, why))
                if is_import:
                    break
            elif places & effect.nodes or (
                is_data and effect.doing("dynamic") and variable.scope is self._program.script
            ):
                found = sorted(places & effect.nodes, key=lambda node: getattr(node, "lineno", 0)) or [
                    statement
                ]
                reason = f"{why}, which {self._program.line(found[0])} may change"
                is_direct = why.endswith(f"`{variable.name}`")
                self._pending.append((statement, reason if is_direct else why))

    def _close(self) -> None:
        while self._pending:
            statement, why = self._pending.pop(0)
            if statement not in self.statements:
                self.statements.add(statement)
                if objection := self._objection(statement, why):
                    raise Refusal(f"{why}, but {objection}")

    def _objection(self, statement: ast.stmt, why: str) -> str | None:
        effects, program, index = self._effects, self._program, self._index[statement]
        if statement in self._starters:
            return f"{program.line(statement)} starts workers"
        if is_guard(statement):
            return f"the guard on {program.line(statement)} keeps that from them"
        if objection := effects.objection(statement):
            return objection
        effect = effects.of(statement)
        for variable in sorted(effect.reads, key=lambda variable: variable.name):
            self._need(variable, index, why)
        for act in effect.acts:
            if act.kind == "draws" and not self._take_seed(act, index, why):
                return f"{effects.name(act)} draws from a generator that is not certainly seeded"
            if spoiler := self._spoiler(act, index, why):
                return f"{effects.name(spoiler)} may change what {program.line(act.node)} finds"
        if statement not in self._fixed:
            self._take_earlier(statement, why)
        return None

    def _take_earlier(self, statement: ast.stmt, why: str) -> None:
        """A statement moves above all that is guarded, with the modules that it imports."""
        program, index = self._program, self._index[statement]
        moving = [statement]
        for other in reversed(self._all[:index]):
            if program.is_in_script(other):
                break
            moving.append(other)
        for other in program.script.body:
            if other in self.statements:
                continue
            if other.lineno == statement.end_lineno or other.end_lineno == statement.lineno:
                self._pending.append((other, why))
            elif self._index[other] < index and any(
                self._effects.must_keep_order(other, one) for one in moving
            ):
                note = f", which has to follow {program.line(other)}"
                self._pending.append((other, why if ", which" in why else why + note))

    def _take_seed(self, draw: Act, index: int, why: str) -> bool:
        """Take all that uses the generator, back to a statement that certainly seeds it."""
        for statement in reversed(self._all[: index + 1]):
            effect = self._effects.of(statement)
            if effect.doing("unknown") or any(uses(act, draw.subject) for act in effect.acts):
                self._pending.append((statement, why))
                if seeds_first(statement, draw.subject, self._effects):
                    return True
        return False

    def _shares_path(self, act: Act, use: Act) -> bool:
        """Whether an unknown call is handed the path that is read, as written there."""
        if act.kind != "unknown" or use.kind not in ("reads", "lists"):
            return False
        if not isinstance(act.node, ast.Call) or not isinstance(use.node, ast.Call):
            return False
        paths = {ast.dump(path) for path in use.node.args[:1] or [getattr(use.node.func, "value", use.node)]}
        return any(ast.dump(value) in paths for value in arguments(act.node))

    def _spoiler(self, use: Act, index: int, why: str) -> Act | None:
        """A worker starts late, so it finds the files and the environment as later statements left them."""
        if use.kind not in ("reads", "lists", "gets", "inherits") or use.subject == "sys.path":
            return None
        for at, statement in enumerate(self._all):
            for act in self._effects.of(statement).acts:
                if act is use or not (spoils(act, use) or self._shares_path(act, use)):
                    continue
                if act.kind != "inherits" or (
                    use.kind == "gets" and (at >= index or act.subject == "sys.argv")
                ):
                    return act
                self._pending.append((statement, why))
        return None
