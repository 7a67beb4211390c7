"""The statements of a method that open a handle and keep it, and the values that they take from elsewhere.

A worker repeats those statements with those values, which the method records as it goes.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import libcst as cst

from dslint.fix.context import Context
from dslint.fix.cst.names import binds, local_names, reads, root, walk
from dslint.fix.cst.shapes import calls, dotted, sole
from dslint.fix.cst.tree import Tree
from dslint.fix.handles import holdings
from dslint.fix.handles.holdings import Holding, Many, One, Row
from dslint.fix.refusal import Refusal, require
from dslint.libraries import HandleKind

_LITERALS = (cst.SimpleString, cst.Integer, cst.Float)
_JUMPS = (cst.Break, cst.Continue, cst.Return, cst.Yield)
_EMPTY = ("[]", "{}", "list()", "dict()")
_MIXED = "the handles are kept in containers of several shapes"


class Input(NamedTuple):
    """An expression that is evaluated once, where it stands, and whose value is recorded."""

    node: cst.BaseExpression
    word: str


class Step(NamedTuple):
    line: cst.SimpleStatementLine
    inputs: list[Input]
    variable: str | None = None
    attribute: cst.Attribute | None = None
    """The `self.x` that it sets, or adds an item to."""


class Recipe:
    """`call` opens a handle of `kind`. The analysis saw the attributes in `homes` hold it."""

    def __init__(
        self,
        context: Context,
        tree: Tree,
        call: cst.Call,
        opener: str,
        kind: HandleKind,
        homes: Collection[str],
    ) -> None:
        self._tables, self._imports = context.libraries, context.imports(tree.path)
        self.tree, self.call, self._opener, self._homes = tree, call, opener, homes
        self.opened = One(kind)
        method = tree.enclosing(call, cst.FunctionDef)
        line = tree.enclosing(call, cst.SimpleStatementLine)
        if method is None or line is None or not sole(line):
            raise Refusal("the handle is not opened by a statement of its own")
        self.method = method
        self.variables: dict[str, Holding] = {}
        self.attributes: dict[str, Holding] = {}
        self.comprehension: cst.ListComp | cst.DictComp | None = None
        self.empties: list[Step] = []
        """In a loop, the statements before it that make the containers which it fills."""
        loops = [node for node in tree.ancestors(line) if isinstance(node, cst.For | cst.While)]
        self.loop = next((loop for loop in reversed(loops) if method in tree.ancestors(loop)), None)
        self._inputs: list[Input] = []
        block = _statements(tree.parent(line))
        found = [step for later in block[block.index(line) :] if (step := self._step(later))]
        require(found and found[0].line is line, "the handle is not simply assigned where it is opened")
        self.steps = _needed(found)
        require(self.attributes.keys() >= set(homes), "the handle is stored apart from where it is opened")
        stretch = block[block.index(line) : block.index(self.steps[-1].line)]
        self._require_straight(stretch)

    def _require_straight(self, stretch: Sequence[cst.CSTNode]) -> None:
        """The steps must run together, on the values that they were seen to have."""
        stores = [step.line for step in self.steps if step.attribute]
        after_first = stretch[stretch.index(stores[0]) :] if stores[0] in stretch else ()
        require(
            not any(isinstance(node, _JUMPS) for node in walk(*after_first)),
            "the method may stop before it has stored every part of the handle",
        )
        for variable in (step.variable for step in self.steps if step.variable):
            count = sum(variable in binds(line) for line in stretch)
            require(count == 1, f"`{variable}` is bound more than once")

    def _step(self, line: cst.CSTNode) -> Step | None:
        if not isinstance(line, cst.SimpleStatementLine):
            return None
        self._inputs = []
        match sole(line):
            case cst.Assign([cst.AssignTarget(target)], value) | cst.AnnAssign(target, _, value) if value:
                return self._assignment(line, target, value)
            case cst.Expr(cst.Call(cst.Attribute(receiver, cst.Name(name)), arguments)):
                if self.loop and name == "append" and len(arguments) == 1:
                    return self._addition(line, receiver, None, arguments[0].value)
                if self._is_setting(receiver, name):
                    self._arguments(arguments)
                    return Step(line, self._inputs)
        return None

    def _assignment(
        self, line: cst.SimpleStatementLine, target: cst.BaseExpression, value: cst.BaseExpression
    ) -> Step | None:
        if isinstance(target, cst.Subscript) and self.loop and (key := holdings.key_of(target)):
            return self._addition(line, target.value, key, value)
        if isinstance(target, cst.Attribute) and isinstance(self._holding(target.value), One):
            self._input(value, target.attr.value)
            return Step(line, self._inputs)
        name = _own_attribute(target)
        holding = self._holding(value, is_seen_held=name in self._homes or isinstance(target, cst.Name))
        if holding and isinstance(target, cst.Name):
            self.variables[target.value] = holding
            return Step(line, self._inputs, variable=target.value)
        if holding and name and isinstance(target, cst.Attribute):
            require(not self.loop, f"`self.{name}` is opened anew in a loop")
            self.attributes[name] = holding
            return Step(line, self._inputs, attribute=target)
        return None

    def _addition(
        self,
        line: cst.SimpleStatementLine,
        container: cst.BaseExpression,
        key: cst.BaseExpression | None,
        value: cst.BaseExpression,
    ) -> Step | None:
        name = _own_attribute(container)
        holding = self._holding(value, is_seen_held=name in self._homes)
        if not (holding and name and self.loop and isinstance(container, cst.Attribute)):
            return None
        if key:
            self._input(key, "key")
        if name not in self.attributes:
            self.empties.append(self._empty(name, self.loop))
        require(
            self.attributes.setdefault(name, Many(holding, bool(key))) == Many(holding, bool(key)), _MIXED
        )
        return Step(line, self._inputs, attribute=container)

    def _empty(self, name: str, loop: cst.CSTNode) -> Step:
        block = _statements(self.tree.parent(loop))
        for line in reversed(block[: block.index(loop)]):
            match sole(line):
                case cst.Assign([cst.AssignTarget(target)], value) | cst.AnnAssign(target, _, value):
                    if value and _own_attribute(target) == name and self.tree.text_of(value) in _EMPTY:
                        attribute = cst.ensure_type(target, cst.Attribute)
                        return Step(cst.ensure_type(line, cst.SimpleStatementLine), [], attribute=attribute)
        raise Refusal(f"`self.{name}` does not start as an empty list or dict before the loop")

    def _is_setting(self, receiver: cst.BaseExpression, method: str) -> bool:
        holding = self._holding(receiver)
        reopening = self._tables.reopening.get(holding.kind.id) if isinstance(holding, One) else None
        return reopening is not None and method in reopening.settings

    def _holding(self, node: cst.BaseExpression, *, is_seen_held: bool = True) -> Holding | None:
        """What the expression holds of the handle. Its other operands become inputs."""
        if node is self.call:
            return self._opening()
        match node:
            case cst.Name(name):
                return self.variables.get(name)
            case cst.Attribute(cst.Name("self"), cst.Name(name)):
                return None if self.loop else self.attributes.get(name)
            case cst.Attribute(value, cst.Name(name)) if isinstance(whole := self._holding(value), One):
                return holdings.part(self._tables, whole, name)
            case cst.Subscript(value) if isinstance(whole := self._holding(value), One):
                return self._subscript(whole, node, is_seen_held=is_seen_held)
            case cst.Call(cst.Attribute(value, cst.Name(name))) if isinstance(
                whole := self._holding(value), One
            ):
                if found := holdings.part(self._tables, whole, f"{name}()"):
                    self._arguments(node.args)
                return found and One(found.kind)
            case cst.Tuple(elements) | cst.List(elements) if all(type(e) is cst.Element for e in elements):
                return self._row([element.value for element in elements])
            case cst.ListComp() | cst.DictComp() if self.call in walk(node) and not self.loop:
                return self._comprehension(node)
        return None

    def _subscript(self, whole: One, node: cst.Subscript, *, is_seen_held: bool) -> One | None:
        found, key = holdings.subscripted(self._tables, whole, node), holdings.key_of(node)
        if not found and (found := holdings.perhaps_subscripted(self._tables, whole, node)):
            # As a receiver it is subscripted again, which says nothing of what is finally kept.
            is_kept = isinstance(self.tree.parent(node), cst.Assign | cst.AnnAssign | cst.Arg)
            text = self.tree.text_of(node)
            require(is_seen_held or not is_kept, f"`{text}` may be either data or a part of the open file")
        if found and key:
            self._input(key, "key")
        return found if key else None

    def _row(self, items: list[cst.BaseExpression]) -> Row | None:
        found = []
        for item in items:
            before = len(self._inputs)
            found.append(self._holding(item))
            if not found[-1]:
                del self._inputs[before:]
                self._inputs.append(Input(item, "value"))
        if not any(found):
            return None
        for node, _ in self._inputs:
            self._require_no_handle(node)
        return Row(tuple(found))

    def _comprehension(self, node: cst.ListComp | cst.DictComp) -> Many | None:
        self.comprehension = node
        if isinstance(node, cst.DictComp):
            self._input(node.key, "key")
        item = self._holding(node.value if isinstance(node, cst.DictComp) else node.elt)
        require(not isinstance(item, Many), _MIXED)
        return item and Many(item, isinstance(node, cst.DictComp))

    def _opening(self) -> One:
        callee = self.call.func
        if self._opener.startswith("pathlib.Path.") and isinstance(callee, cst.Attribute):
            self._input(callee.value, "path")
            self._arguments(self.call.args)
        else:
            name = root(callee) if dotted(callee) else None
            is_global = name is not None and name not in local_names(self.method)
            require(is_global or self.local_import, "what opens the handle is chosen while the program runs")
            self._arguments(self.call.args, first="path")
        return self.opened

    @property
    def local_import(self) -> cst.CSTNode | None:
        """The method's own import of what opens the handle."""
        binders = [line for line in _statements(self.method.body) if root(self.call.func) in binds(line)]
        is_import = len(binders) == 1 and isinstance(sole(binders[0]), cst.Import | cst.ImportFrom)
        return binders[0] if is_import else None

    def _arguments(self, arguments: Sequence[cst.Arg], first: str = "value") -> None:
        for argument in arguments:
            require(not argument.star, "the handle's arguments are unpacked with `*`")
            word = (
                argument.keyword.value if argument.keyword else first if argument is arguments[0] else "value"
            )
            self._input(argument.value, word)

    def _input(self, node: cst.BaseExpression, word: str) -> None:
        if not self._is_constant(node):
            self._require_no_handle(node)
            self._inputs.append(Input(node, word))

    def _is_constant(self, node: cst.BaseExpression) -> bool:
        """A literal, or a name of the library that opens the handle, such as `sqlite3.Row` or `cpu(0)`."""
        if isinstance(node, cst.UnaryOperation):
            return self._is_constant(node.expression)
        if isinstance(node, cst.Call):
            is_own = self._is_constant(node.func) and not self._opener.startswith(("builtins.", "pathlib."))
            return is_own and all(isinstance(argument.value, _LITERALS) for argument in node.args)
        if isinstance(node, _LITERALS) or dotted(node) in ("True", "False", "None"):
            return True
        is_global = root(node) not in local_names(self.method)
        package = (self._imports.qualified(node) or "").partition(".")[0]
        return is_global and package == self._opener.partition(".")[0]

    def _require_no_handle(self, node: cst.BaseExpression) -> None:
        """An input is sent to the workers as it is."""
        text = self.tree.text_of(node)
        sources: list[cst.CSTNode] = [node]
        for other in walk(self.method.body) if isinstance(node, cst.Name) else ():
            if isinstance(other, cst.Assign | cst.FunctionDef) and text in binds(other):
                sources.append(other.value if isinstance(other, cst.Assign) else other)
        for source in sources:
            names = [self._imports.qualified(call.func) for call in calls(source) if call is not self.call]
            opens = any(name and self._tables.openers.get(name) for name in names)
            is_code = isinstance(source, cst.Lambda | cst.FunctionDef | cst.GeneratorExp)
            require(not opens and not is_code, f"`{text}` cannot be sent to workers either")
        kinds = cst.NamedExpr | cst.Await | cst.Yield
        require(not any(isinstance(part, kinds) for part in walk(node)), f"`{text}` binds a name or waits")


def _own_attribute(node: cst.CSTNode) -> str | None:
    match node:
        case cst.Attribute(cst.Name("self"), cst.Name(name)):
            return name
    return None


def _statements(block: cst.CSTNode | None) -> list[cst.CSTNode]:
    return list(block.body) if isinstance(block, cst.IndentedBlock) else []


def _needed(steps: list[Step]) -> list[Step]:
    """Without the variables that no later step reads."""
    kept: list[Step] = []
    for step in reversed(steps):
        if not step.variable or any(step.variable in reads(later.line) for later in kept):
            kept.insert(0, step)
    require(any(step.attribute for step in kept), "the method that opens the handle does not keep it")
    return kept
