"""Lower libcst's statements to the IR, in one walk in source order."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dslint.diagnostic import Location
from dslint.syntax import ir
from dslint.syntax.cursor import Cursor
from dslint.syntax.lower_expressions import OPERATORS, Body, ExpressionLowering
from dslint.syntax.parser import ParseError, kind

if TYPE_CHECKING:
    import libcst as cst


def lower(module: cst.Module, cursor: Cursor, deferred: Mapping[int, ir.Deferred]) -> ir.Block:
    """A `pass` on a row in `deferred` stands for that definition."""
    return _Lowering(cursor, deferred).statements(module.body)


def _dotted(node: Any) -> str:
    if kind(node) == "Attribute":
        return f"{_dotted(node.value)}.{node.attr.value}"
    return node.value if kind(node) == "Name" else ""


class _Lowering(ExpressionLowering):
    def __init__(self, cursor: Cursor, deferred: Mapping[int, ir.Deferred]) -> None:
        super().__init__(cursor)
        self.deferred = deferred
        self.top_level = self.body

    def statements(self, nodes: Sequence[Any]) -> ir.Block:
        lowered: list[ir.Statement] = []
        for line in nodes:
            for node in line.body if kind(line) == "SimpleStatementLine" else (line,):
                if kind(node) not in _BY_KIND:
                    raise ParseError(f"{kind(node)} is syntax that dslint does not know")
                lowered += _BY_KIND[kind(node)](self, node, self.cursor.next_start())
        return tuple(lowered)

    def block(self, node: cst.BaseSuite) -> ir.Block:
        self.take(":")
        return self.statements(node.body)

    def clause(self, keyword: str, node: cst.Else | cst.Finally | None) -> ir.Block:
        if node is None:
            return ()
        self.take(keyword)
        return self.block(node.body)

    def after(self, token: str, node: cst.BaseExpression) -> ir.Expr:
        self.take(token)
        return self.expression(node)

    def assign(self, node: cst.Assign, start: int) -> ir.Block:
        targets = tuple([self.expression(item.target) for item in node.targets])
        return (ir.Assign(targets, self.expression(node.value), self.span_from(start)),)

    def annotated(self, node: cst.AnnAssign, start: int) -> ir.Block:
        target = self.expression(node.target)
        if isinstance(target, ir.Name):
            self.body.annotated.append(target.name)
        self.expression(node.annotation.annotation)
        return (
            (ir.Assign((target,), self.expression(node.value), self.span_from(start)),) if node.value else ()
        )

    def update(self, node: cst.AugAssign, start: int) -> ir.Block:
        target, operator = self.expression(node.target), kind(node.operator).removesuffix("Assign")
        if isinstance(target, ir.Name):
            self.body.counters.append(target.name)
        return (
            ir.Update(operator, target, self.after(OPERATORS[operator], node.value), self.span_from(start)),
        )

    def evaluate(self, node: cst.Expr, _: int) -> ir.Block:
        value = self.expression(node.value)
        return () if kind(node.value) == "SimpleString" else (ir.Evaluate(value),)

    def return_(self, node: cst.Return, _: int) -> ir.Block:
        self.take("return")
        value = self.optional(node.value)
        # One that strayed outside any function must not hide the code after it.
        return (ir.Evaluate(value) if self.body is self.top_level else ir.Return(value),)

    def pass_(self, _: cst.Pass, start: int) -> ir.Block:
        self.take("pass")
        definition = self.deferred.get(self.span_from(start).row)
        return (definition,) if definition else ()

    def jump(self, node: cst.Break | cst.Continue, _: int) -> ir.Block:
        self.take(kind(node).lower())
        return (ir.Jump(kind(node).lower()),)

    def raise_(self, node: cst.Raise, _: int) -> ir.Block:
        self.take("raise")
        self.optional(node.exc)
        if node.cause:
            self.after("from", node.cause.item)
        return (ir.Jump("raise"),)

    def assert_(self, node: cst.Assert, _: int) -> ir.Block:
        test = self.after("assert", node.test)
        self.optional(node.msg)
        return (ir.Evaluate(test),)

    def delete(self, node: cst.Del, start: int) -> ir.Block:
        return (ir.Delete(self.after("del", node.target), self.span_from(start)),)

    def declare(self, node: cst.Global | cst.Nonlocal, _: int) -> ir.Block:
        names = self.body.global_names if kind(node) == "Global" else self.body.nonlocal_names
        self.take(kind(node).lower())
        for item in node.names:
            self.take(item.name.value)
            names.append(item.name.value)
        return ()

    def type_alias(self, node: cst.TypeAlias, _: int) -> ir.Block:
        self.take("type")
        self.take(node.name.value)
        self.type_parameters(node.type_parameters)
        self.expression(node.value)
        return ()

    def type_parameters(self, node: cst.TypeParameters | None) -> None:
        if node:
            for item in node.params:
                self.take(item.param.name.value)
                self.optional(getattr(item.param, "bound", None))
                if item.star:
                    self.take("*")
                self.optional(item.default)
            self.take("]")

    def dotted(self, node: cst.BaseExpression | None) -> str:
        name = _dotted(node)
        for part in name.split("."):
            self.take(part)
        return name

    def alias(self, node: cst.AsName | None) -> str | None:
        if node is None:
            return None
        self.take("as")
        return self.dotted(node.name)

    def import_(self, node: cst.Import, start: int) -> ir.Block:
        self.take("import")
        names = [(self.dotted(item.name), self.alias(item.asname)) for item in node.names]
        span = self.span_from(start)
        return tuple([ir.Import(module, 0, None, alias, span) for module, alias in names])

    def import_from(self, node: Any, start: int) -> ir.Block:
        self.take("from")
        module = self.dotted(node.module)
        self.take("import")
        names: list[tuple[str, str | None]] = [("*", None)]
        if kind(node.names) == "ImportStar":
            self.take("*")
        else:
            names = [(self.dotted(item.name), self.alias(item.asname)) for item in node.names]
        if node.rpar:
            self.take(")")
        span, level = self.span_from(start), len(node.relative)
        return tuple([ir.Import(module, level, name, alias, span) for name, alias in names])

    def if_(self, node: Any, start: int) -> ir.Block:
        test, then = self.after("if", node.test), self.block(node.body)
        rest = node.orelse
        return (
            ir.If(test, then, self.if_(rest, start) if kind(rest) == "If" else self.clause("else", rest)),
        )

    def loop_body(self, node: cst.BaseSuite) -> tuple[ir.Block, tuple[str, ...]]:
        known = len(self.body.counters)
        return self.block(node), tuple(dict.fromkeys(self.body.counters[known:]))

    def for_(self, node: cst.For, _: int) -> ir.Block:
        target = self.after("for", node.target)
        self.take("in")
        source, span = self.placed(node.iter)
        body, counters = self.loop_body(node.body)
        return (ir.For(target, source, body, self.clause("else", node.orelse), counters, span),)

    def while_(self, node: cst.While, _: int) -> ir.Block:
        self.take("while")
        test, span = self.placed(node.test)
        body, counters = self.loop_body(node.body)
        self.clause("else", node.orelse)
        return (ir.While(test, body, counters, span),)

    def with_(self, node: cst.With, _: int) -> ir.Block:
        self.take("with")
        if kind(node.lpar) == "LeftParen":
            self.take("(")
        items = [
            (*self.placed(item.item), self.after("as", item.asname.name) if item.asname else None)
            for item in node.items
        ]
        body = self.block(node.body)
        for manager, span, bound in reversed(items):
            body = (ir.With(manager, bound, body, span),)
        return body

    def try_(self, node: cst.Try | cst.TryStar, _: int) -> ir.Block:
        body = self.block(node.body)
        handlers = tuple([self.handler(handler) for handler in node.handlers])
        return (
            ir.Try(body, handlers, self.clause("else", node.orelse), self.clause("finally", node.finalbody)),
        )

    def handler(self, node: Any) -> ir.Handler:
        self.take("*" if kind(node) == "ExceptStarHandler" else "except")
        self.optional(node.type)
        caught = [item.value for item in node.type.elements] if kind(node.type) == "Tuple" else [node.type]
        names = tuple(_dotted(item).rpartition(".")[2] for item in caught if item)
        return ir.Handler(names, self.block(node.body))

    def header(self, node: cst.FunctionDef | cst.ClassDef) -> tuple[tuple[ir.Expr, ...], Location]:
        """A definition's decorators, and the span from its keyword to its name."""
        decorators = tuple([self.after("@", item.decorator) for item in node.decorators])
        start = self.cursor.next_start()
        self.take("class" if kind(node) == "ClassDef" else "def")
        self.take(node.name.value)
        span = self.span_from(start)
        self.type_parameters(node.type_parameters)
        return decorators, span

    def inner_block(self, node: cst.BaseSuite) -> tuple[ir.Block, Body]:
        outer, self.body = self.body, Body()
        block = self.block(node)
        inner, self.body = self.body, outer
        return block, inner

    def function(self, node: cst.FunctionDef, _: int) -> ir.Block:
        decorators, span = self.header(node)
        self.take("(")
        parameters = self.parameters(node.params)
        if node.returns:
            self.after("->", node.returns.annotation)
        block, inner = self.inner_block(node.body)
        shared = tuple(inner.global_names), tuple(inner.nonlocal_names)
        return (ir.FunctionDef(node.name.value, parameters, block, decorators, inner.yields, *shared, span),)

    def class_(self, node: cst.ClassDef, _: int) -> ir.Block:
        decorators, span = self.header(node)
        if kind(node.lpar) == "LeftParen":
            self.take("(")
        bases = tuple([self.argument(base).value for base in node.bases])
        keywords = tuple(
            (given.keyword, given.value) for given in map(self.argument, node.keywords) if given.keyword
        )
        block, inner = self.inner_block(node.body)
        return (
            ir.ClassDef(node.name.value, bases, block, decorators, tuple(inner.annotated), span, keywords),
        )

    def match(self, node: cst.Match, _: int) -> ir.Block:
        """A chain of `if`s that tests values, and takes any other pattern as a possibility."""
        self.take("match")
        value, span = self.placed(node.subject)
        subject = ir.Name("<subject>", span)
        chain: ir.Block = ()
        for test, body in reversed([self.case(case, subject) for case in node.cases]):
            chain = (ir.If(test, body, chain),)
        return (ir.Assign((subject,), value, span), *chain)

    def case(self, node: Any, subject: ir.Name) -> tuple[ir.Expr, ir.Block]:
        self.take("case")
        pattern, start, span = node.pattern, self.cursor.at, subject.span
        test: ir.Expr = ir.Opaque()
        capture: ir.Block = ()
        if kind(pattern) in ("MatchValue", "MatchSingleton"):
            test = ir.Compare("Equal", subject, self.expression(pattern.value), span)
        elif kind(pattern) == "MatchAs" and pattern.pattern is None:
            test = ir.Literal(True)
            if pattern.name:
                capture = (ir.Assign((ir.Name(pattern.name.value, span),), subject, span),)
        self.cursor.at = start
        self.cursor.skip_to(":", "if")
        if node.guard:
            test = ir.Logical(True, test, self.after("if", node.guard))
        return test, capture + self.block(node.body)


_BY_KIND: dict[str, Callable[[_Lowering, Any, int], ir.Block]] = {
    "AnnAssign": _Lowering.annotated,
    "Assert": _Lowering.assert_,
    "Assign": _Lowering.assign,
    "AugAssign": _Lowering.update,
    "Break": _Lowering.jump,
    "ClassDef": _Lowering.class_,
    "Continue": _Lowering.jump,
    "Del": _Lowering.delete,
    "Expr": _Lowering.evaluate,
    "For": _Lowering.for_,
    "FunctionDef": _Lowering.function,
    "Global": _Lowering.declare,
    "If": _Lowering.if_,
    "Import": _Lowering.import_,
    "ImportFrom": _Lowering.import_from,
    "LazyImport": _Lowering.import_,
    "LazyImportFrom": _Lowering.import_from,
    "Match": _Lowering.match,
    "Nonlocal": _Lowering.declare,
    "Pass": _Lowering.pass_,
    "Raise": _Lowering.raise_,
    "Return": _Lowering.return_,
    "Try": _Lowering.try_,
    "TryStar": _Lowering.try_,
    "TypeAlias": _Lowering.type_alias,
    "While": _Lowering.while_,
    "With": _Lowering.with_,
}
