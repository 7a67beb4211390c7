"""All that a top-level statement may do, and when two statements depend on each other."""

from __future__ import annotations

import ast
import posixpath
from functools import cache
from typing import NamedTuple

from dslint.fix.guard.acts import WORKING_FOLDER, Act, Acts
from dslint.fix.guard.changes import changes
from dslint.fix.guard.program import Function, Program, Variable
from dslint.fix.guard.reach import Reach, body_of, executed
from dslint.fix.guard.values import Values

_UNREPEATABLE = {
    "prints": "prints",
    "writes": "writes a file",
    "makes-folder": "makes a folder",
    "moves": "changes the working folder",
    "varies": "may give another value each time",
    "dynamic": "reaches names that dslint cannot follow",
    "runs": "runs a program",
    "unknown": "is not known to be safe to repeat",
}
_RANDOM = {"seeds", "draws"}
_FILES = {"reads", "lists"}
_SETTINGS = {"sets-up", "tunes", "inherits", "moves"}
_OPEN_ENDED = {"unknown", "runs", "dynamic"}


class Effect(NamedTuple):
    nodes: set[ast.AST]
    """All that it may evaluate, in the project's functions too."""
    reads: set[Variable]
    binds: set[Variable]
    acts: list[Act]

    def doing(self, *kinds: str) -> list[Act]:
        return [act for act in self.acts if act.kind in kinds]


class Effects:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.values = Values(program)
        self.reach = Reach(program)
        self.acts = Acts(program, self.values)
        self.of = cache(self._statement)
        self.changes = cache(self._changes)
        self._function = cache(self._body)
        self._bound = {
            binder: v for v, binders in program.binders.items() if v.is_global for binder in binders
        }

    def _direct(self, nodes: list[ast.AST]) -> Effect:
        acts = [act for node in nodes for act in self.acts.of(node)]
        binds = {self._bound[node] for node in nodes if node in self._bound}
        return Effect(set(nodes), self.reach.globals_read(nodes), binds, acts)

    def _body(self, function: Function) -> Effect:
        return self._direct(body_of(function))

    def _statement(self, statement: ast.stmt) -> Effect:
        found = self._direct(list(executed(statement)))
        for function in sorted(self.reach.run_by(statement), key=lambda one: (one.lineno, one.col_offset)):
            inner = self._function(function)
            found.nodes.update(inner.nodes)
            found.reads.update(inner.reads)
            found.binds.update(inner.binds)
            found.acts.extend(inner.acts)
        return found

    def _changes(self, variable: Variable) -> set[ast.AST]:
        found = set(changes(variable, self.program, self.values))
        if any(map(self._may_remember, self.program.binders[variable])):
            found.update(self.program.mentions[variable])
        return found

    def _may_remember(self, binder: ast.AST) -> bool:
        """Whether a decorator may keep a function's result, which another call would not give again."""
        if not isinstance(binder, ast.FunctionDef) or not binder.decorator_list:
            return False
        functions = self.reach.held(self._bound[binder])
        return any(self._function(function).doing("draws", "varies") for function in functions) and any(
            not self.program.is_in(one.func if isinstance(one, ast.Call) else one, "gives-sealed")
            for one in binder.decorator_list
        )

    def objection(self, statement: ast.stmt) -> str | None:
        """Why a worker must not run the statement again, seeds and files apart."""
        for act in self.of(statement).doing(*_UNREPEATABLE):
            if act.kind == "varies" and act.subject:
                return f"{self.program.line(act.node)} depends on {act.subject}"
            return f"{self.name(act)} {_UNREPEATABLE[act.kind]}"
        return None

    def name(self, act: Act) -> str:
        text = ast.unparse(act.node.func if isinstance(act.node, ast.Call) else act.node)
        short = text if len(text) < 40 else text.rpartition(".")[2][:40]
        return f"`{short}` on {self.program.line(act.node)}"

    def must_keep_order(self, earlier: ast.stmt, later: ast.stmt) -> bool:
        """Whether the main process could tell if the later statement ran first."""
        first, second = self.of(earlier), self.of(later)
        if any(self._is_shared(v) for v in first.binds & second.binds):
            return True
        for one, other in ((first, second), (second, first)):
            if any(not self._is_one_import(v) for v in one.binds & other.reads):
                return True
            if one.doing("dynamic") and (other.binds or other.reads):
                return True
        if any(self.changes(v) & second.nodes for v in first.reads if second.reads):
            return True
        if self._hides(later, first):
            return True
        return any(self._clash(one, other) for other in set(second.acts) for one in first.acts)

    def _hides(self, later: ast.stmt, first: Effect) -> bool:
        """Whether a star import may bind a name that came before it."""
        if not isinstance(later, ast.ImportFrom) or later.names[0].name != "*":
            return False
        origin = self.program.origin(later.names[0])
        names = first.binds | first.reads
        return any(isinstance(origin, str) or self.program.resolve(Variable(origin, v.name)) for v in names)

    def _is_shared(self, variable: Variable) -> bool:
        mentions = self.program.mentions[variable]
        return len(self.program.resolve(variable)) > 1 or not all(map(self.reach.is_scratch, mentions))

    def _is_one_import(self, variable: Variable) -> bool:
        """Whether a name is imported more than once, always as the same thing."""
        return self.is_import(variable) and len(self.program.binders[variable]) > 1

    def is_import(self, variable: Variable) -> bool:
        only_imports = all(isinstance(binder, ast.alias) for binder in self.program.binders[variable])
        return only_imports and len(self.program.resolve(variable)) == 1

    def _clash(self, first: Act, second: Act) -> bool:
        kinds = {first.kind, second.kind}
        if second.kind == "imports":
            if not self.program.is_quiet(second.subject):
                return first.kind not in ("computes", "gets", "varies")
            return first.kind in ("inherits", "runs", "sets-up", "tunes")
        if second.kind in ("computes", "exits"):
            return first.kind == "sets-up" or (second.kind == "exits" and first.kind in ("writes", "runs"))
        if first.kind in _OPEN_ENDED or second.kind in _OPEN_ENDED:
            is_option = second.kind == "gets" and second.subject == "sys.argv"
            return not is_option and first.kind not in ("computes", "varies") and second.kind != "may-write"
        if kinds <= _RANDOM:
            return first.subject == second.subject
        if second.kind in _SETTINGS:
            if first.kind == "computes":
                return second.kind == "sets-up" and not first.subject.startswith("builtins.")
            is_state = first.kind in ("gets", "inherits") and second.kind == "inherits"
            return (
                overlap(first.subject, second.subject) if is_state else first.kind not in ("prints", "seeds")
            )
        if first.kind == "exits":
            return second.kind in _FILES
        return kinds == {"prints"} or spoils(first, second) or spoils(second, first)


def spoils(change: Act, use: Act) -> bool:
    """Whether an act may alter the files or the inherited state that another depends on."""
    if change.kind in ("inherits", "moves") and use.kind in ("gets", "inherits"):
        return overlap(change.subject, use.subject)
    if use.kind not in _FILES:
        return False
    if change.subject == WORKING_FOLDER or change.kind == "runs":
        return True
    if change.kind not in ("writes", "may-write") and (change.kind, use.kind) != ("makes-folder", "lists"):
        return False
    written, read = posixpath.normpath(change.subject), posixpath.normpath(use.subject)
    names = [posixpath.basename(path) for path in (written, read)]
    if (
        use.kind == "reads"
        and "*" not in read
        and change.kind == "may-write"
        and overlap(written + "*", read)
    ):
        return True
    if use.kind == "reads" and not written.endswith("*") and not overlap(*names):
        return False
    # Otherwise only folders that plainly part ways tell the paths apart.
    is_plain = all(not path.startswith((".", "~", "*")) and "\\" not in path for path in (written, read))
    return (
        not is_plain
        or posixpath.isabs(written) != posixpath.isabs(read)
        or overlap(written + "*", read + "*")
    )


def overlap(one: str, other: str) -> bool:
    """Whether two patterns may match the same text, going by how they begin and end."""
    if "*" not in one + other:
        return one == other
    heads = sorted((text.partition("*")[0] for text in (one, other)), key=len)
    tails = sorted((text.rpartition("*")[2] for text in (one, other)), key=len)
    return heads[1].startswith(heads[0]) and tails[1].endswith(tails[0])
