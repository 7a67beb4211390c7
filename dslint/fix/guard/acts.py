"""What a piece of code does beyond the project's own variables, going by `effects.toml`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Literal, NamedTuple

from dslint.fix.guard.program import Definition, Program
from dslint.fix.guard.reach import family, methods
from dslint.fix.guard.sets import shows_set_order
from dslint.fix.guard.values import Values, argument, arguments, is_unpacked

Kind = Literal[
    "computes", "seeds", "draws", "reads", "lists", "gets", "inherits", "sets-up", "tunes", "exits",
    "imports", "prints", "writes", "may-write", "makes-folder", "moves", "varies", "dynamic", "runs",
    "may-set-up", "unknown",
]  # fmt: skip
GENERATORS = ("python", "numpy", "torch")
WORKING_FOLDER = "os.curdir"
_PURE = tuple(
    f"gives-{what}" for what in ("immutable", "container", "new-array", "sealed", "class", "anything")
)
_PURE_METHODS = tuple(f"{what}-methods" for what in ("immutable", "copying", "viewing", "changing"))
_PLAIN_GROUPS: dict[str, Kind] = {
    "sets-up": "sets-up",
    "tunes": "tunes",
    "prints": "prints",
    "exits": "exits",
    "runs-program": "runs",
    "varies": "varies",
}
_PATH_GROUPS: dict[str, tuple[Kind, int]] = {
    "reads-file": ("reads", 0),
    "lists-folder": ("lists", 0),
    "makes-folder": ("makes-folder", 0),
    "writes-first-path": ("writes", 0),
    "writes-second-path": ("writes", 1),
}


class Act(NamedTuple):
    """`gets` reads, and `inherits` sets, state that a spawned worker is handed. `moves` is `os.chdir`."""

    kind: Kind
    node: ast.AST
    subject: str = ""
    """The generator, module or setting, or the path with `*` for what is not known."""


class Acts:
    def __init__(self, program: Program, values: Values) -> None:
        self._program, self._values = program, values

    def of(self, node: ast.AST) -> Iterator[Act]:
        """What this very node does. The project's functions that it calls are looked at separately."""
        program = self._program
        if shows_set_order(node, program):
            yield Act("varies", node, "the order of a set")
        match node:
            case ast.Call():
                yield from self._call(node)
            case ast.Raise() | ast.Assert():
                yield Act("exits", node)
            case ast.alias() if isinstance(origin := program.origin(node), str):
                if not any(isinstance(meaning, ast.Module) for meaning in program.imported(node)):
                    yield Act("imports", node, origin)
            case ast.Name(id="__name__") if not program.is_call_of(program.parents[node], "gives-sealed"):
                yield Act("varies", node, "`__name__`")
            case ast.Name() | ast.Attribute() if name := program.library(node):
                yield from self._mention(node, name)

    def _mention(self, node: ast.Name | ast.Attribute, name: str) -> Iterator[Act]:
        program = self._program
        parent = program.parents[node]
        if program.has("reaches-names", name):
            yield Act("dynamic", node)
        if program.has("input-streams", name):
            yield Act("varies", node)
        is_method = isinstance(parent, ast.Attribute) and program.has("changing-methods", parent.attr)
        is_stored = isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load)
        is_stored |= (
            isinstance(parent, ast.Subscript)
            and parent.value is node
            and not isinstance(parent.ctx, ast.Load)
        )
        if program.has("inherited-state", name):
            call = program.parents.get(parent)
            key = parent.slice if isinstance(parent, ast.Subscript) else None
            key = (
                argument(call, 0) if isinstance(parent, ast.Attribute) and isinstance(call, ast.Call) else key
            )
            subject = f"{name}:{self._values.text(key)}" if name == "os.environ" else name
            # Under another name, it may be changed unseen.
            is_set = is_stored or is_method or isinstance(parent, ast.Assign)
            if not is_set or isinstance(call, ast.AugAssign) or getattr(parent, "attr", "") == "pop":
                yield Act("gets", node, subject)
            if is_set:
                yield Act("inherits", node, subject)
        elif is_stored and not program.has("main-only", name):
            yield Act("tunes" if program.has("tunes", name) else "sets-up", node, name)
        elif self._is_callback(node) and not program.is_in(node, *_PURE):
            yield Act("unknown", node)

    def _is_callback(self, node: ast.AST) -> bool:
        parent = self._program.parents[node]
        if isinstance(parent, ast.keyword):
            return parent.arg in ("key", "type", "default_factory")
        return (
            isinstance(parent, ast.Call)
            and parent.args[:1] == [node]
            and self._program.is_in(parent.func, "calls-argument")
        )

    def _call(self, call: ast.Call) -> Iterator[Act]:
        program = self._program
        parent = program.parents[call]
        if name := program.library(call.func):
            # Any guard leaves a definition's decorators to run again.
            if not isinstance(parent, Definition) or call not in parent.decorator_list:
                yield from self._library_call(call, name)
        elif definitions := program.definitions(call.func):
            if not all(map(self._is_plain, definitions)):
                yield from self._unknown(call)
        elif isinstance(call.func, ast.Attribute) and not program.variables(call.func):
            yield from self._method_call(call, call.func)
        elif not self._values.is_made_by(call.func, "gives-class"):
            yield from self._unknown(call)

    def _is_plain(self, definition: ast.AST) -> bool:
        """Whether a class has no constructor from a library."""
        program = self._program
        owners = family(program, definition) if isinstance(definition, ast.ClassDef) else []
        bases = (
            base.value if isinstance(base, ast.Subscript) else base for one in owners for base in one.bases
        )
        return all(program.definitions(base) or program.is_in(base, "plain-bases") for base in bases)

    def _library_call(self, call: ast.Call, name: str) -> Iterator[Act]:
        program, values = self._program, self._values
        first = argument(call, 0, "seed", "a", "x")
        device = argument(call, -1, "device", "map_location")
        if device and values.text(device) != "cpu":
            yield Act("unknown", call)
        if program.has("inherited-state", name.rpartition(".")[0]):
            return
        if program.has("gives-generator", name):
            yield Act("computes" if values.is_number(first) else "varies", call)
        elif seeded := [one for one in (*GENERATORS, "gpu") if program.has(f"seeds-{one}", name)]:
            yield Act("seeds" if values.is_number(first) else "draws", call, seeded[0])
            if not values.is_number(first) and seeded[0] in ("python", "numpy"):
                yield Act("varies", call, "a seed that may be None")
        elif drawn := [one for one in GENERATORS if program.has(f"draws-{one}", name)]:
            is_private = self._is_own_generator(argument(call, -1, "generator"))
            yield Act("computes" if is_private else "draws", call, drawn[0])
        elif program.has("opens-file", name):
            yield self._opening(call, argument(call, 0, "file", "name"), argument(call, 1, "mode"))
        elif groups := [group for group in _PATH_GROUPS if program.has(group, name)]:
            kind, position = _PATH_GROUPS[groups[0]]
            yield Act(kind, call, values.text(argument(call, position)))
            if (mode := argument(call, -1, "mmap_mode")) and values.text(mode) != "r":
                yield Act("writes", call, values.text(argument(call, 0)))
        elif program.has("writes-any-path", name):
            paths = arguments(call)[: 1 if name.startswith("numpy.") else 2]
            yield from (Act("writes", call, values.text(path) + "*") for path in paths)
        elif program.has("reads-environment", name):
            yield Act("gets", call, f"os.environ:{values.text(argument(call, 0))}")
        elif program.has("reads-working-folder", name):
            yield from self._resolving(call, argument(call, 0))
        elif program.has("changes-working-folder", name):
            yield Act("moves", call, WORKING_FOLDER)
        elif program.is_in(call.func, *_PURE, "parses-stream"):
            is_dynamic = name == "builtins.vars" and not call.args
            yield Act("dynamic" if is_dynamic else "computes", call, name)
        elif kinds := [kind for group, kind in _PLAIN_GROUPS.items() if program.has(group, name)]:
            yield Act(kinds[0], call, "" if kinds[0] == "varies" else name)
        else:
            yield from self._unknown(call)
            if program.has("sets-attribute", name) and (owner := program.library(call.args[0])):
                yield Act("sets-up", call, owner)
            elif isinstance(program.parents[call], ast.Expr) and not program.has("main-only", name):
                yield Act("may-set-up", call, name)

    def _is_own_generator(self, node: ast.expr | None) -> bool:
        """A new torch generator, which always starts from the same seed."""
        if isinstance(node, ast.Call):
            is_seeded = isinstance(node.func, ast.Attribute) and node.func.attr == "manual_seed"
            inner = getattr(node.func, "value", None) if is_seeded else node
            return isinstance(inner, ast.Call) and self._program.library(inner.func) == "torch.Generator"
        found = self._values.sources(node) if node else []
        return bool(found) and all(isinstance(v, ast.Call) and self._is_own_generator(v) for v in found)

    def _method_call(self, call: ast.Call, method: ast.Attribute) -> Iterator[Act]:
        program, values, name, owner = self._program, self._values, method.attr, method.value
        if program.has("argument-parsing-methods", name):
            yield Act("gets", call, "sys.argv")
        elif name == "open":
            yield self._opening(call, owner, argument(call, 0, "mode"))
        elif name == "mkdir":
            yield Act("makes-folder", call, values.text(owner))
        elif program.has("file-reading-methods", name):
            yield Act("reads", call, values.text(owner))
        elif program.has("folder-listing-methods", name):
            yield Act("lists", call, values.text(owner))
        elif program.has("working-folder-methods", name):
            yield from self._resolving(call, owner)
        elif program.has("self-writing-methods", name) or (name == "replace" and len(arguments(call)) == 1):
            paths = [owner, *call.args] if name in ("rename", "replace") else [owner]
            yield from (Act("writes", call, values.text(path)) for path in paths)
        elif self._is_own_method(owner, name) or values.is_made_by(owner, "gives-generator"):
            if name == "seed" and not values.is_number(argument(call, 0)):
                yield Act("varies", call, "a seed that may be None")
        elif program.has("path-writing-methods", name):
            yield Act("writes", call, values.text(argument(call, 0)) + "*")
        elif any(program.has(group, name) for group in _PURE_METHODS):
            yield Act("computes", call)
        else:
            yield from self._unknown(call)

    def _is_own_method(self, owner: ast.expr, name: str) -> bool:
        program = self._program
        classes: list[ast.AST] = []
        if ast.unparse(owner).partition("(")[0] in ("self", "cls", "super"):
            classes += [one for one in program.ancestors(owner) if isinstance(one, ast.ClassDef)][:1]
            if name == "__init__":
                return all(map(self._is_plain, classes))
        else:
            made = [
                value.func if isinstance(value, ast.Call) else value
                for value in self._values.sources(owner) or [owner]
            ]
            for node in made:
                classes += program.definitions(node) or [node]
        return bool(classes) and all(any(m.name == name for m in methods(program, one)) for one in classes)

    def _opening(self, call: ast.Call, path: ast.expr | None, mode: ast.expr | None) -> Act:
        if self._values.text(path).startswith(("/dev/", "/proc/")):
            return Act("varies", call)
        is_read = not is_unpacked(call) and (mode is None or self._values.text(mode) in ("r", "rb", "rt"))
        return Act("reads" if is_read else "writes", call, self._values.text(path))

    def _resolving(self, call: ast.Call, path: ast.expr | None) -> Iterator[Act]:
        if path is None or "__file__" not in ast.unparse(path):
            yield Act("gets", call, WORKING_FOLDER)

    def _unknown(self, call: ast.Call) -> Iterator[Act]:
        yield Act("unknown", call)
        if self._program.is_in(call.func, "main-only") and not self._program.is_in(
            call.func, "only-reads-arguments"
        ):
            return
        for value in arguments(call):
            if (text := self._values.text(value)).strip("*/"):
                yield Act("may-write", call, text)
