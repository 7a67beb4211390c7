"""Prove that nothing is done with a handle that a newly opened one would not know of."""

from __future__ import annotations

import re
from collections.abc import Collection

import libcst as cst

from dslint.fix.context import Context
from dslint.fix.cst.arguments import callee_name
from dslint.fix.cst.names import binds, targets
from dslint.fix.cst.shapes import dotted, sole
from dslint.fix.cst.tree import Tree
from dslint.fix.handles import holdings
from dslint.fix.handles.holdings import Holding, Many, One, Row
from dslint.fix.refusal import Refusal
from dslint.libraries import Reopening
from dslint.report.display import place

_SELECT = re.compile(r"""\s*\(?\s*\w*["']+\s*select\b""", re.IGNORECASE)
_FROM_AN_END = ("0", "2", "SEEK_SET", "SEEK_END")
_TESTS = (cst.If, cst.While, cst.IfExp, cst.Assert, cst.UnaryOperation)
_CONSTRUCTORS = ("__init__", "__post_init__")


class Uses:
    """Follows a handle from one expression to all that is done with it. Raises `Refusal`.

    `repeated` are the statements that workers will repeat, and `opener` is the method that holds them.
    """

    def __init__(
        self, context: Context, tree: Tree, repeated: Collection[cst.CSTNode], opener: cst.FunctionDef
    ) -> None:
        self._context = context
        self._tables, self._imports = context.libraries, context.imports(tree.path)
        self._tree, self._repeated, self._opener = tree, repeated, opener
        self._followed: set[int] = set()
        self.tests: list[cst.CSTNode] = []
        """Where the handle is compared with None, or is a condition."""
        self.closings: list[cst.CSTNode] = []
        self.is_certain = True
        """False while following an attribute that only has the handle's name."""

    def follow(self, node: cst.CSTNode, holding: Holding) -> None:
        if id(node) in self._followed:
            return
        self._followed.add(id(node))
        match parent := self._tree.parent(node):
            case cst.Expr():
                pass
            case cst.Attribute() | cst.Subscript() if self._is_target(parent):
                self._require_repeated(node, "changes the open handle")
            case cst.Attribute() if isinstance(call := self._tree.parent(parent), cst.Call):
                self._method(node, holding, parent.attr.value, call)
            case cst.Attribute() if isinstance(holding, One):
                self._attribute(parent, holding)
            case cst.Subscript():
                self._subscript(parent, holding)
            case cst.Assign(assigned):
                for each in assigned:
                    self._bind(each.target, holding, node)
            case cst.AnnAssign(target):
                self._bind(target, holding, node)
            case cst.For(target) | cst.CompFor(target):
                self._bind(target, self._item(node, holding), node)
            case cst.WithItem(asname=name) if isinstance(holding, One) and holding.is_fresh:
                if name:
                    self._bind(name.name, holding, node)
            case cst.Arg() if isinstance(call := self._tree.parent(parent), cst.Call):
                self._argument(node, holding, call, parent)
            case cst.ComparisonTarget(cst.In() | cst.NotIn()):
                self._item(node, holding)
            case cst.Comparison() | cst.ComparisonTarget():
                self.tests.append(node)
            case _ if isinstance(parent, _TESTS) and getattr(parent, "test", node) is node:
                self.tests.append(node)
            case cst.BooleanOperation():
                self.tests.append(node)
                self.follow(parent, holding)
            case _:
                self._escape(node, holding)

    def _refusal(self, node: cst.CSTNode, deed: str) -> Refusal:
        return Refusal(f"{place(self._tree.location_of(node))} {deed}")

    def _is_repeated(self, node: cst.CSTNode) -> bool:
        return self._tree.enclosing(node, cst.SimpleStatementLine) in self._repeated

    def _require_repeated(self, node: cst.CSTNode, deed: str) -> None:
        if not self._is_repeated(node):
            raise self._refusal(node, f"{deed}, which a worker's own would miss")

    def _is_target(self, node: cst.CSTNode) -> bool:
        return any(target is node for above in self._tree.ancestors(node) for target in targets(above))

    def _rules(self, holding: One) -> Reopening:
        return self._tables.reopening.get(holding.kind.id) or Reopening()

    def _escape(self, node: cst.CSTNode, holding: Holding) -> None:
        """Code that reads samples may hand on a handle that has no state to change."""
        function = self._tree.enclosing(node, cst.FunctionDef)
        is_reading = function and function is not self._opener and function.name.value not in _CONSTRUCTORS
        is_own = is_reading and self._tree.enclosing(node, cst.ClassDef)
        is_plain = isinstance(holding, One) and self._rules(holding).stateless
        is_member = isinstance(holding, One) and holding.is_fresh and not self._rules(holding).queries
        if not self._is_repeated(node) and not ((is_plain or is_member) and (is_own or not self.is_certain)):
            raise self._refusal(node, "hands the handle to other code, which may keep or change it")

    def _bind(self, target: cst.CSTNode, holding: Holding | None, node: cst.CSTNode) -> None:
        if holding is None:
            return
        if isinstance(target, cst.Name):
            self.follow_variable(target.value, self._tree.enclosing(node, cst.FunctionDef), holding)
        elif isinstance(target, cst.Tuple | cst.List) and isinstance(holding, Row):
            if len(target.elements) != len(holding.items):
                raise self._refusal(node, "takes the handle's tuple apart unevenly")
            for element, item in zip(target.elements, holding.items, strict=True):
                self._bind(element.value, item, node)
        elif self.is_certain:
            self._require_repeated(node, "keeps the handle in a second place")

    def follow_variable(self, name: str, scope: cst.CSTNode | None, holding: Holding) -> None:
        for node in self._tree.walk(scope):
            if isinstance(node, cst.Name) and node.value == name and self._is_read(node):
                self.follow(node, holding)

    def _is_read(self, name: cst.Name) -> bool:
        parent = self._tree.parent(name)
        is_label = any(getattr(parent, field, None) is name for field in ("attr", "keyword", "name"))
        return not is_label and getattr(parent, "target", None) is not name and not self._is_target(name)

    def _method(self, node: cst.CSTNode, holding: Holding, name: str, call: cst.Call) -> None:
        if not isinstance(holding, One):
            self._container_method(node, holding, name, call)
            return
        rules = self._rules(holding)
        if name in self._tables.members["closes"]:
            self.closings += [] if holding.is_fresh else [node]
            return
        if name in rules.queries and not (call.args and _SELECT.match(self._text_of(call.args[0].value))):
            raise self._refusal(node, "runs a statement that may not be a plain SELECT")
        if rules.writing_options and name in rules.reads and self._may_write(call, rules):
            raise self._refusal(node, "may write through the handle")
        if name in rules.settings:
            self._require_repeated(node, f"calls `{name}` on the open handle")
        elif name in rules.advances or (name in rules.seeks and self._is_relative(call, rules)):
            self._require_position(node, holding)
        elif not (rules.stateless or name in (*rules.reads, *holding.kind.plain) or self._seeks(call, rules)):
            raise self._refusal(node, f"calls `{name}`, which may change the open handle")
        if found := holdings.part(self._tables, holding, f"{name}()"):
            self.follow(call, found._replace(is_fresh=not self._is_repeated(call)))
        elif not rules.stateless:
            self._require_left_alone(call)

    def _require_left_alone(self, node: cst.CSTNode) -> None:
        """A method may return one of the handle's own objects, as `getmember` does."""
        while isinstance(parent := self._tree.parent(node), cst.Attribute | cst.Subscript):
            node = parent
        if isinstance(node, cst.Attribute) and self._is_target(node):
            raise self._refusal(node, "changes the open handle, which a worker's own would miss")
        holder = parent.targets[0] if isinstance(parent, cst.Assign) else parent
        if isinstance(holder, cst.AssignTarget | cst.For) and id(holder) not in self._followed:
            self._followed.add(id(holder))
            name, scope = dotted(holder.target), self._tree.enclosing(node, cst.FunctionDef)
            for other in self._tree.walk(scope if isinstance(holder.target, cst.Name) else None):
                if (
                    name
                    and other is not holder.target
                    and dotted(other) == name
                    and not self._is_target(other)
                ):
                    self._require_left_alone(other)

    def _may_write(self, call: cst.Call, rules: Reopening) -> bool:
        return any(
            (not given.keyword and given is not call.args[0])
            or given.star
            or (
                given.keyword
                and given.keyword.value in rules.writing_options
                and dotted(given.value) != "False"
            )
            for given in call.args
        )

    def _text_of(self, value: cst.BaseExpression) -> str:
        """Its source, or that of the only value which the file gives to the variable."""
        if isinstance(value, cst.Name):
            kinds = cst.Assign | cst.AugAssign
            binders = [n for n in self._tree.walk() if isinstance(n, kinds) and value.value in binds(n)]
            value = binders[0].value if len(binders) == 1 else value
        return self._tree.text_of(value)

    def _is_relative(self, call: cst.Call, rules: Reopening) -> bool:
        whence = [a.value for a in call.args[1:] if not a.keyword or a.keyword.value == "whence"][:1]
        return callee_name(call) == "seek" and any(
            self._tree.text_of(value).rpartition(".")[2] not in _FROM_AN_END for value in whence
        )

    def _seeks(self, call: cst.Call, rules: Reopening) -> bool:
        if callee_name(call) not in rules.seeks or self._is_relative(call, rules):
            return False
        first = [self._imports.qualified(a.value) or self._tree.text_of(a.value) for a in call.args[:1]]
        return not rules.seek_targets or any(target in rules.seek_targets for target in first)

    def _require_position(self, node: cst.CSTNode, holding: One) -> None:
        """A read must follow a seek of its own. The main process is free: it keeps its handle."""
        function = self._tree.enclosing(node, cst.FunctionDef)
        if holding.is_fresh or function is None or self._only_serves_opener(function):
            return
        text, rules = self._tree.text_of(node), self._rules(holding)
        chain = [node, *self._tree.ancestors(node)]
        for block in chain[: chain.index(function)]:
            for line in block.body if isinstance(block, cst.IndentedBlock) else ():
                if line in chain:
                    break
                match sole(line):
                    case (
                        cst.Expr(cst.Call(cst.Attribute(receiver)) as call)
                        | cst.Assign(value=cst.Call(cst.Attribute(receiver)) as call)
                    ) if self._tree.text_of(receiver) == text and self._seeks(call, rules):
                        return
        raise self._refusal(node, "reads on from wherever the handle stands, and a new one starts afresh")

    def _only_serves_opener(self, function: cst.FunctionDef) -> bool:
        """Whether it is the method that opens the handle, or one that nothing else calls."""
        name = function.name.value
        if function is self._opener:
            return True
        if name.startswith("__") or self._context.mentioning(name) != [self._tree.path]:
            return False
        named = [node for node in self._tree.walk() if isinstance(node, cst.Name) and node.value == name]
        callers = {self._tree.enclosing(node, cst.FunctionDef) for node in named if node is not function.name}
        return callers == {self._opener}

    def _attribute(self, node: cst.Attribute, holding: One) -> None:
        name = node.attr.value
        if found := holdings.part(self._tables, holding, name):
            self.follow(node, found)
        elif name == "closed":
            self.tests.append(node)
        elif name not in holding.kind.plain:
            self._inner_object(node, holding)

    def _inner_object(self, node: cst.CSTNode, holding: One) -> None:
        """What the tables do not describe may be looked at, and no more."""
        while isinstance(parent := self._tree.parent(node), cst.Attribute | cst.Subscript):
            node = parent
        if self._is_target(node):
            raise self._refusal(node, "changes the open handle, which a worker's own would miss")
        is_called = isinstance(parent, cst.Call)
        if (is_called or isinstance(parent, cst.Assign)) and not self._rules(holding).stateless:
            raise self._refusal(node, "uses an inner object of the handle, which may change it")

    def _subscript(self, node: cst.Subscript, holding: Holding) -> None:
        key = holdings.key_of(node)
        found: Holding | None
        if isinstance(holding, One):
            rules = self._rules(holding)
            if not rules.stateless and "[]" not in rules.reads:
                raise self._refusal(node, "subscripts the handle, which may change it")
            found = holdings.subscripted(self._tables, holding, node)
        elif isinstance(holding, Many):
            found = holding.item if key else holding
        elif isinstance(key, cst.Integer) and key.evaluated_value < len(holding.items):
            found = holding.items[key.evaluated_value]
        else:
            found = self._item(node, holding)
        if found:
            self.follow(node, found)

    def _item(self, node: cst.CSTNode, holding: Holding) -> Holding | None:
        """What iterating it gives."""
        if isinstance(holding, Many):
            return None if holding.is_dict else holding.item
        if isinstance(holding, Row):
            if len({repr(item) for item in holding.items}) > 1:
                raise self._refusal(node, "picks from a tuple that holds the handle among other things")
            return holding.items[0]
        rules = self._rules(holding)
        if "iter" in rules.advances:
            self._require_position(node, holding)
        elif not rules.stateless and "iter" not in rules.reads:
            raise self._refusal(node, "iterates the handle, which may change it")
        return holdings.part(self._tables, holding, "iter")

    def _container_method(self, node: cst.CSTNode, holding: Many | Row, name: str, call: cst.Call) -> None:
        if isinstance(holding, Many) and holding.is_dict and name in ("get", "values", "items", "keys"):
            item = holding.item
            if found := {"get": item, "values": Many(item), "items": Many(Row((None, item)))}.get(name):
                self.follow(call, found)
        else:
            self._require_repeated(node, f"calls `{name}` on the handles' container")

    def _argument(self, node: cst.CSTNode, holding: Holding, call: cst.Call, argument: cst.Arg) -> None:
        name, members = self._imports.qualified(call.func), self._tables.members
        if name in members["inspects-handle"]:
            return
        if name == "builtins.enumerate" and isinstance(self._tree.parent(call), cst.For | cst.CompFor):
            if item := self._item(node, holding):
                self.follow(call, Many(Row((None, item))))
        elif name in members["reads-handle"]:
            if item := self._item(node, holding):
                self.follow(call, Many(item))
        elif found := self._parameter(call, argument):
            self.follow_variable(*found, holding)
        else:
            self._escape(node, holding)

    def _parameter(self, call: cst.Call, argument: cst.Arg) -> tuple[str, cst.FunctionDef] | None:
        """The parameter that takes the argument, in the file's only function of the called name."""
        name = callee_name(call)
        found = [n for n in self._tree.walk() if isinstance(n, cst.FunctionDef) and n.name.value == name]
        is_method = dotted(call.func) == f"self.{name}"
        if len(found) != 1 or found[0].decorators or not (is_method or dotted(call.func) == name):
            return None
        names = [each.name.value for each in (*found[0].params.posonly_params, *found[0].params.params)]
        at = call.args.index(argument) + is_method
        word = argument.keyword.value if argument.keyword else next(iter(names[at:]), None)
        is_plain = word in names and not any(each.star for each in call.args)
        return (word, found[0]) if word and is_plain else None
