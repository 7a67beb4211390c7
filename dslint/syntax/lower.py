"""Lower libcst's statements to the IR, in one walk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import libcst as cst

from dslint.diagnostic import Location
from dslint.syntax import ir
from dslint.syntax.lower_expressions import Body, ExpressionLowering, Origin


class ParseError(Exception):
    """libcst cannot read the code."""


def lower(code: str, origin: Origin, deferred: Mapping[int, ir.Deferred]) -> ir.Block:
    """Parse `code`. A `pass` on a row in `deferred` stands for that definition."""
    try:
        module = cst.parse_module(code)
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError) as error:
        raise ParseError(str(error).split("\n")[0]) from error
    return _Lowering(module, origin, deferred).statements(module.body)


def _dotted(node: cst.BaseExpression | None) -> str:
    if isinstance(node, cst.Attribute):
        return f"{_dotted(node.value)}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else ""


class _Lowering(ExpressionLowering):
    def __init__(self, module: cst.Module, origin: Origin, deferred: Mapping[int, ir.Deferred]) -> None:
        super().__init__(module, origin)
        self.deferred = deferred

    def statements(self, nodes: Sequence[cst.CSTNode]) -> ir.Block:
        lowered: list[ir.Statement] = []
        for node in nodes:
            if type(node) is cst.SimpleStatementLine:
                for small in node.body:
                    lowered.extend(self.statement(small))
            else:
                lowered.extend(self.statement(node))
        return tuple(lowered)

    def suite(self, node: cst.Else | cst.Finally | None) -> ir.Block:
        return self.statements(node.body.body) if node else ()

    def statement(self, node: cst.CSTNode) -> Iterator[ir.Statement]:
        expression = self.expression
        if type(node) is cst.Assign:
            targets = tuple(expression(target.target) for target in node.targets)
            yield ir.Assign(targets, expression(node.value), self.span(node))
        elif type(node) is cst.Expr:
            if type(node.value) is not cst.SimpleString:
                yield ir.Evaluate(expression(node.value))
        elif type(node) is cst.If:
            rest = node.orelse
            otherwise = tuple(self.statement(rest)) if isinstance(rest, cst.If) else self.suite(rest)
            yield ir.If(expression(node.test), self.statements(node.body.body), otherwise)
        elif type(node) is cst.Return:
            yield ir.Return(self.optional(node.value))
        elif type(node) is cst.Pass:
            if definition := self.deferred.get(self.span(node).row):
                yield definition
        elif isinstance(node, cst.Import | cst.ImportFrom):
            yield from self.imports(node)
        elif type(node) is cst.AnnAssign:
            if isinstance(node.target, cst.Name):
                self.body.annotated.append(node.target.value)
            if node.value:
                yield ir.Assign((expression(node.target),), expression(node.value), self.span(node))
        elif type(node) is cst.AugAssign:
            if isinstance(node.target, cst.Name):
                self.body.counters.append(node.target.value)
            operator = type(node.operator).__name__.removesuffix("Assign")
            yield ir.Update(operator, expression(node.target), expression(node.value), self.span(node))
        elif isinstance(node, cst.Raise | cst.Break | cst.Continue):
            yield ir.Jump(type(node).__name__.lower())
        elif type(node) is cst.Assert:
            yield ir.Evaluate(expression(node.test))
        elif type(node) is cst.Del:
            yield ir.Delete(expression(node.target), self.span(node))
        elif type(node) is cst.Global:
            self.body.global_names += [item.name.value for item in node.names]
        elif type(node) is cst.Nonlocal:
            self.body.nonlocal_names += [item.name.value for item in node.names]
        else:
            yield from self.compound(node)

    def compound(self, node: cst.CSTNode) -> Iterator[ir.Statement]:
        expression = self.expression
        if isinstance(node, cst.For | cst.While):
            known = len(self.body.counters)
            body = self.statements(node.body.body)
            counters = tuple(dict.fromkeys(self.body.counters[known:]))
            if isinstance(node, cst.While):
                yield ir.While(expression(node.test), body, counters, self.span(node.test))
            else:
                target, source = expression(node.target), expression(node.iter)
                yield ir.For(target, source, body, self.suite(node.orelse), counters, self.span(node.iter))
        elif isinstance(node, cst.With):
            body = self.statements(node.body.body)
            for item in reversed(node.items):
                bound = expression(item.asname.name) if item.asname else None
                body = (ir.With(expression(item.item), bound, body, self.span(item.item)),)
            yield from body
        elif isinstance(node, cst.Try | cst.TryStar):
            handlers = tuple(self.handler(handler) for handler in node.handlers)
            body = self.statements(node.body.body)
            yield ir.Try(body, handlers, self.suite(node.orelse), self.suite(node.finalbody))
        elif isinstance(node, cst.FunctionDef | cst.ClassDef):
            yield self.definition(node)
        elif isinstance(node, cst.Match):
            yield from self.match(node)

    def handler(self, node: cst.ExceptHandler | cst.ExceptStarHandler) -> ir.Handler:
        caught = node.type
        kinds = [item.value for item in caught.elements] if isinstance(caught, cst.Tuple) else [caught]
        names = tuple(_dotted(kind).rpartition(".")[2] for kind in kinds if kind)
        return ir.Handler(names, self.statements(node.body.body))

    def imports(self, node: cst.Import | cst.ImportFrom) -> Iterator[ir.Import]:
        span = self.span(node)
        if isinstance(node, cst.Import):
            for item in node.names:
                yield ir.Import(_dotted(item.name), 0, None, item.evaluated_alias, span)
        elif isinstance(node.names, cst.ImportStar):
            yield ir.Import(_dotted(node.module), len(node.relative), "*", None, span)
        else:
            module = _dotted(node.module)
            for item in node.names:
                yield ir.Import(module, len(node.relative), _dotted(item.name), item.evaluated_alias, span)

    def definition(self, node: cst.FunctionDef | cst.ClassDef) -> ir.FunctionDef | ir.ClassDef:
        decorators = tuple(self.expression(item.decorator) for item in node.decorators)
        name = self.span(node.name)
        row, column = self.origin.place(*self.positions.of(node)[:2])
        span = Location(name.path, name.cell, row, column, name.end_row, name.end_column)
        outer, self.body = self.body, Body()
        block = self.statements(node.body.body)
        inner, self.body = self.body, outer
        if isinstance(node, cst.ClassDef):
            bases = tuple(self.expression(base.value) for base in node.bases)
            return ir.ClassDef(node.name.value, bases, block, decorators, tuple(inner.annotated), span)
        return ir.FunctionDef(
            node.name.value,
            self.parameters(node.params),
            block,
            decorators,
            inner.yields,
            tuple(inner.global_names),
            tuple(inner.nonlocal_names),
            span,
        )

    def match(self, node: cst.Match) -> ir.Block:
        """A chain of `if`s that tests values, and takes any other pattern as a possibility."""
        span = self.span(node.subject)
        subject = ir.Name("<subject>", span)
        chain: ir.Block = ()
        for case in reversed(node.cases):
            pattern = case.pattern
            body = self.statements(case.body.body)
            test: ir.Expr = ir.Opaque()
            if isinstance(pattern, cst.MatchValue | cst.MatchSingleton):
                test = ir.Compare("Equal", subject, self.expression(pattern.value), span)
            elif isinstance(pattern, cst.MatchAs) and pattern.pattern is None:
                test = ir.Literal(True)
                if pattern.name:
                    body = (ir.Assign((ir.Name(pattern.name.value, span),), subject, span), *body)
            if case.guard:
                test = ir.Logical(True, test, self.expression(case.guard))
            chain = (ir.If(test, body, chain),)
        return (ir.Assign((subject,), self.expression(node.subject), span), *chain)
