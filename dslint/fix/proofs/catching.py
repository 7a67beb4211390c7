"""Prove that an error ends the program: nothing catches or expects it, where it is raised or in a caller."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator

import libcst as cst

from dslint.fix.context import Context
from dslint.fix.cst.names import parameter_names, walk
from dslint.fix.cst.shapes import dotted
from dslint.fix.proofs.flow import Flow, Use, is_called, member
from dslint.fix.proofs.variables import (
    Spot,
    assigned_value,
    bindings,
    class_of,
    definitions,
    function_around,
    importers,
    is_library,
    is_under_guard,
    is_variable,
    module_name,
    occurrences,
    qualified,
    text_value,
    trees_of,
    variable_reads,
)
from dslint.fix.refusal import Refusal, require
from dslint.report.display import relative_path

Error = type[BaseException] | None
"""None is an error of any class, as after a handler that raises another."""
_LOOKUPS = ("getattr", "globals", "locals", "vars")
_UNSEEN_CALLERS = ("__getattr__", "__getattribute__", "__get__", "__del__")
_JUMPS = (cst.Return, cst.Break, cst.Continue)


def require_uncaught(context: Context, spots: list[Spot], error: type[Exception]) -> None:
    doctest = rf">>> .*\n(.*\n){{0,3}}\s*Traceback .*\n(.*\n){{0,5}}\s*{error.__name__}"
    for path in context.search(doctest):
        raise Refusal(f"a doctest in {relative_path(path)} may expect the error")
    climb = _Climb(context)
    climb.pending += [(spot, error) for spot in spots]
    climb.run()


def instances(context: Context, owner: Spot) -> list[Spot]:
    """The places that use a class, a subclass, or an object of either."""
    flow, classes, found = Flow(context), [owner], []
    for each in classes:
        name = cst.ensure_type(each.node, cst.ClassDef).name
        pending = [Use(spot) for spot in variable_reads(context, each.at(name), name.value)]
        while ends := flow.ends(*pending):
            found += [use.spot for use in ends]
            pending = [Use(use.spot.up) for use in ends if is_called(use.spot)]
            below = (use.spot.up.up for use in ends if isinstance(use.spot.up.parent, cst.ClassDef))
            classes += [spot for spot in below if spot not in classes]
    return found


class _Climb:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.pending: list[tuple[Spot, Error]] = []
        self._seen: set[tuple[Spot, Error]] = set()
        self._left: set[tuple[Spot, Error]] = set()

    def run(self) -> None:
        for spot, error in self.pending:
            if (spot, error) not in self._seen:
                self._seen.add((spot, error))
                scope, error = self._leave(spot, error)
                if (scope, error) not in self._left:
                    self._left.add((scope, error))
                    self.pending += [(caller, error) for caller in self._callers(scope, error)]

    def _leave(self, spot: Spot, error: Error) -> tuple[Spot, Error]:
        """Take the error out of the function or module that it is raised in."""
        child = spot.node
        for node in spot.tree.ancestors(child):
            if isinstance(node, cst.Try | cst.TryStar):
                if node.finalbody and child is not node.finalbody:
                    is_dropped = any(isinstance(part, _JUMPS) for part in walk(node.finalbody))
                    require(
                        not is_dropped, f"the `finally` at {spot.at(node.finalbody).line} drops the error"
                    )
                if child is node.body:
                    for handler in node.handlers:
                        error = self._handled(spot.at(handler), handler, error)
            elif isinstance(node, cst.With):
                for item in node.items[: node.items.index(child)] if child in node.items else node.items:
                    self._require_passes(spot.at(item.item), error)
            elif isinstance(node, cst.FunctionDef | cst.Lambda) and child is node.body:
                return spot.at(node.body), error
            elif isinstance(node, cst.GeneratorExp):
                self.pending += [(use.spot, error) for use in Flow(self._context).ends(Use(spot.at(node)))]
            child = node
        return (spot if is_under_guard(spot) else spot.at(spot.tree.module)), error

    def _handled(self, spot: Spot, handler: cst.ExceptHandler | cst.ExceptStarHandler, error: Error) -> Error:
        if handler.type and not self._may_match(spot.at(handler.type), error):
            return error
        last = handler.body.body[-1]
        last = last.body[-1] if isinstance(last, cst.SimpleStatementLine) else last
        require(
            self._fails(spot.at(last)) and not any(isinstance(n, _JUMPS) for n in walk(handler.body)),
            f"the `except` at {spot.line} may catch the error, and the program would then take another path",
        )
        own = dotted(handler.name.name) if handler.name else None
        is_same = isinstance(last, cst.Raise) and (last.exc is None or (own and dotted(last.exc) == own))
        return error if is_same else None

    def _fails(self, statement: Spot) -> bool:
        """Whether it raises, or exits with a status that tells of failure."""
        match statement.node:
            case cst.Raise(exc=value) | cst.Expr(value=cst.Call() as value):
                callee = value.func if isinstance(value, cst.Call) else value
                name = qualified(self._context, statement.at(callee)) if callee else ""
                if name != "builtins.SystemExit" and self._context.libraries.calls.get(name) != "exits":
                    return isinstance(statement.node, cst.Raise) and not name.endswith("SkipTest")
                status = value.args[0].value if isinstance(value, cst.Call) and value.args else None
                if isinstance(status, cst.UnaryOperation):
                    status = status.expression
                is_text = (
                    isinstance(status, cst.BaseString)
                    or dotted(getattr(status, "func", statement.node)) == "str"
                )
                return is_text or (isinstance(status, cst.Integer) and status.evaluated_value != 0)
        return False

    def _may_match(self, kind: Spot, error: Error) -> bool:
        if isinstance(kind.node, cst.Tuple):
            return any(self._may_match(kind.at(item.value), error) for item in kind.node.elements)
        name = qualified(self._context, kind)
        if error is None:
            return name != "builtins.KeyboardInterrupt"
        if name.startswith("builtins."):
            caught = getattr(builtins, name.partition(".")[2], None)
            return not isinstance(caught, type) or issubclass(error, caught)
        if is_library(self._context, kind):
            return not re.search(r"\.[A-Z]\w*[a-z]\w*$", name) or name.endswith("RaisedException")
        return not definitions(self._context, kind)

    def _require_passes(self, wrapper: Spot, error: Error) -> None:
        """A context manager or a decorator must let the error through."""
        context, node = self._context, wrapper.node
        callee = wrapper.at(node.func) if isinstance(node, cst.Call) else wrapper
        name = qualified(context, callee)
        if context.libraries.has(name, "passes-errors") or context.libraries.openers.get(name):
            return
        kinds = [wrapper.at(arg.value) for arg in getattr(node, "args", ())]
        if name == "contextlib.suppress" and not any(self._may_match(kind, error) for kind in kinds):
            return
        own = definitions(context, callee)
        # What a decorator's factory gives is not followed.
        is_factory = isinstance(wrapper.parent, cst.Decorator) and isinstance(node, cst.Call)
        if own and not is_factory and all(self._lets_through(each, error) for each in own):
            return
        if isinstance(node, cst.Name) and not own:
            values = [assigned_value(target) for target in bindings(context, wrapper, node.value)]
            if values and all(isinstance(value, cst.Call) for value in values):
                for value in filter(None, values):
                    self._require_passes(wrapper.at(value), error)
                return
        text = dotted(callee.node) or "the expression"
        raise Refusal(f"`{text}` at {wrapper.line} may catch or expect the error")

    def _lets_through(self, definition: Spot, error: Error) -> bool:
        node = definition.node
        if isinstance(node, cst.ClassDef):
            exits = [
                n for n in node.body.body if isinstance(n, cst.FunctionDef) and n.name.value == "__exit__"
            ]
            results = (n.value for method in exits for n in walk(method) if isinstance(n, cst.Return))
            return bool(exits) and all(not value or dotted(value) in ("False", "None") for value in results)
        if yields := [spot for spot in definition.inside() if isinstance(spot.node, cst.Yield)]:
            return all(self._leave(spot, error)[1] is error for spot in yields)
        return self._decorates_plainly(definition, error)

    def _decorates_plainly(self, decorator: Spot, error: Error) -> bool:
        """It gives back its function or an inner one. Wherever it calls or keeps the function is a caller."""
        function = cst.ensure_type(decorator.node, cst.FunctionDef)
        inside = list(walk(function.body, stop_at=(cst.FunctionDef,)))
        inner = {node.name.value: node for node in inside if isinstance(node, cst.FunctionDef)}
        given = parameter_names(function)
        results = [dotted(node.value or node) for node in inside if isinstance(node, cst.Return)]
        if not results or not {*results} <= {*inner, *given}:
            return False
        for spot in decorator.inside():
            if isinstance(spot.node, cst.Name) and spot.node.value in given and is_variable(spot):
                if is_called(spot):
                    self._leave(spot, error)
                elif not isinstance(spot.parent, cst.Return | cst.Param) and not self._is_wrapped(spot):
                    self.pending += [(use, error) for use in self._calls_of([spot])]
        return True

    def _is_wrapped(self, spot: Spot) -> bool:
        receiver = Flow(self._context).receiver(spot)
        return receiver is not None and self._context.libraries.calls.get(receiver.name) == "wraps"

    def _callers(self, scope: Spot, error: Error) -> Iterator[Spot]:
        context, function = self._context, scope.parent
        if isinstance(scope.node, cst.Module):
            yield from self._imports_of(scope.tree.path)
        elif function_around(scope) is None:  # under the guard, which only `runpy` runs for another file
            runs = self._imports_of(scope.tree.path)
            yield from (spot for spot in runs if isinstance(spot.node, cst.SimpleString))
        elif isinstance(function, cst.Lambda) and function.body is scope.node:
            yield from self._calls_of([scope.up])
        elif isinstance(function, cst.FunctionDef) and function.body is scope.node:
            name, owner = function.name.value, class_of(scope.up)
            for decorator in (*function.decorators, *(owner.decorators if owner else ())):
                self._require_passes(scope.at(decorator.decorator), error)
            if name.startswith("test") and (marks := occurrences(scope.tree, "xfail")):
                raise Refusal(f"`xfail` at {marks[0].line} may expect the error")
            require(
                name not in _UNSEEN_CALLERS, f"the callers of `{name}` at {scope.up.line} cannot be found"
            )
            is_special = name.startswith("__") and name.endswith("__")
            if not is_special:
                callers = variable_reads(context, scope.at(function.name), name)
                if any((dotted(d.decorator) or "").endswith("property") for d in function.decorators):
                    yield from callers
                else:
                    is_lazy = function.asynchronous or any(isinstance(n, cst.Yield) for n in walk(function))
                    for caller in self._calls_of(callers):
                        yield caller
                        if is_lazy:
                            yield from (use.spot for use in Flow(context).ends(Use(caller.up)))
                yield from self._spelled(name)
            if owner and (is_special or owner.bases):  # Python or a library may call it
                yield from self._users(scope.at(owner), is_constructor=name in ("__init__", "__post_init__"))

    def _users(self, owner: Spot, *, is_constructor: bool) -> Iterator[Spot]:
        uses = instances(self._context, owner)
        classes = [owner, *(spot.up.up for spot in uses if isinstance(spot.up.parent, cst.ClassDef))]
        if is_constructor:
            yield from (spot for spot in uses if not self._is_object(spot))
        else:
            yield from uses
        own = ("cls", "super", "type", "__class__") if is_constructor else ("self",)
        for spot in (spot for each in classes for spot in each.inside()):
            if isinstance(spot.node, cst.Name) and spot.node.value in own and not member(spot):
                yield spot

    def _is_object(self, spot: Spot) -> bool:
        """Whether a variable holds what a class's call gave, and so is not the class."""
        if not isinstance(spot.node, cst.Name):
            return False
        values = [assigned_value(target) for target in bindings(self._context, spot, spot.node.value)]
        return bool(values) and all(
            isinstance(value, cst.Call) and definitions(self._context, spot.at(value.func))
            for value in values
        )

    def _calls_of(self, functions: list[Spot]) -> Iterator[Spot]:
        flow, pending = Flow(self._context), list(map(Use, functions))
        while ends := flow.ends(*pending):
            pending = []
            for spot, _ in ends:
                yield spot
                if is_called(spot) or (member(spot) or "").startswith("__"):
                    continue
                receiver = flow.receiver(spot)
                require(
                    receiver and self._context.libraries.has(receiver.name, "passes-errors"),
                    f"the function is handed on at {spot.line}, to code that may catch or expect the error",
                )
                pending.append(Use(spot.up.up))  # as `partial` gives it back

    def _spelled(self, name: str) -> Iterator[Spot]:
        """The calls of whatever is looked up by a computed name, in the files that know this one."""
        context = self._context
        paths = {*context.search(r"\b(globals|locals|vars|getattr)\(")} & {*context.mentioning(name)}
        for tree in trees_of(context, sorted(paths), f"`{name}`"):
            for spot in (s for word in _LOOKUPS for s in occurrences(tree, word) if is_called(s)):
                arguments = cst.ensure_type(spot.parent, cst.Call).args
                if len(arguments) < 2 or not text_value(arguments[1].value):
                    found = Use(spot.up, () if len(arguments) > 1 else (None,))
                    yield from (use.spot for use in Flow(context).ends(found) if is_called(use.spot))

    def _imports_of(self, path: str) -> Iterator[Spot]:
        name = module_name(path)
        for tree in trees_of(self._context, importers(self._context, path), f"an import of `{name}`"):
            for spot in (*occurrences(tree, name), *occurrences(tree, "py")):
                is_import = any(isinstance(n, cst.Import | cst.ImportFrom) for n in tree.ancestors(spot.node))
                if is_import or isinstance(spot.node, cst.SimpleString):
                    yield spot
