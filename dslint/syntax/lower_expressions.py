"""Lower libcst's expressions to the IR."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import libcst as cst

from dslint.diagnostic import Location
from dslint.syntax import ir
from dslint.syntax.positions import Positions

_CONSTANTS = {"None": ir.NONE, "True": ir.Literal(True), "False": ir.Literal(False)}
_KINDS = {cst.ListComp: "list", cst.SetComp: "set", cst.GeneratorExp: "generator"}


class Origin(NamedTuple):
    """Where parsed text came from: `rows` gives the real row of each of its rows."""

    path: str
    cell: int | None
    rows: Sequence[int]
    shifts: Mapping[int, int]

    def place(self, row: int, column: int) -> tuple[int, int]:
        real = self.rows[min(row, len(self.rows)) - 1]
        return real, column + 1 + self.shifts.get(real, 0)


class Body:
    """What the walk has noticed in the function or class that it is in."""

    def __init__(self) -> None:
        self.yields = False
        self.global_names: list[str] = []
        self.nonlocal_names: list[str] = []
        self.counters: list[str] = []
        self.annotated: list[str] = []


class ExpressionLowering:
    def __init__(self, module: cst.Module, origin: Origin) -> None:
        self.positions = Positions(module)
        self.origin = origin
        self.body = Body()

    def span(self, node: cst.CSTNode) -> Location:
        row, column, end_row, end_column = self.positions.of(node)
        origin = self.origin
        return Location(
            origin.path, origin.cell, *origin.place(row, column), *origin.place(end_row, end_column)
        )

    def between(self, first: cst.CSTNode, last: cst.CSTNode) -> Location:
        return Location(*self.span(first)[:4], *self.span(last)[4:])

    def optional(self, node: cst.BaseExpression | None) -> ir.Expr:
        return self.expression(node) if node else ir.NONE

    def expression(self, node: cst.BaseExpression) -> ir.Expr:
        # libcst's classes are abstract bases, for which `isinstance` is several times slower.
        lower = self.expression
        if type(node) is cst.Name:
            return _CONSTANTS.get(node.value) or ir.Name(node.value, self.span(node))
        if type(node) is cst.Attribute:
            return ir.Attribute(lower(node.value), node.attr.value, self.span(node))
        if type(node) is cst.Call:
            return ir.Call(lower(node.func), tuple(map(self.argument, node.args)), self.span(node))
        if type(node) is cst.SimpleString:
            return _string(node)
        if type(node) is cst.Integer or type(node) is cst.Float:
            return ir.Literal(node.evaluated_value) if len(node.value) < 40 else ir.Opaque()
        if type(node) is cst.Subscript:
            keys = tuple(self.index(element.slice) for element in node.slice)
            span = self.span(node)
            return ir.Subscript(lower(node.value), keys[0] if len(keys) == 1 else ir.Slice(keys), span)
        if type(node) is cst.Tuple or type(node) is cst.List or type(node) is cst.Set:
            items = tuple(map(self.element, node.elements))
            return ir.Display(type(node).__name__.lower(), items, self.span(node))
        if type(node) is cst.BinaryOperation:
            return ir.Binary(
                type(node.operator).__name__, lower(node.left), lower(node.right), self.span(node)
            )
        if type(node) is cst.Comparison:
            return self.comparison(node)
        if type(node) is cst.BooleanOperation:
            return ir.Logical(type(node.operator) is cst.And, lower(node.left), lower(node.right))
        if type(node) is cst.UnaryOperation:
            if type(node.operator) is cst.Not:
                return ir.Not(lower(node.expression))
            operator = "Subtract" if type(node.operator) is cst.Minus else type(node.operator).__name__
            return ir.Binary(operator, ir.Literal(0), lower(node.expression), self.span(node))
        if type(node) is cst.IfExp:
            return ir.Conditional(lower(node.test), lower(node.body), lower(node.orelse))
        if type(node) is cst.Dict:
            return ir.DictDisplay(tuple(map(self.entry, node.elements)), self.span(node))
        return self.rarer_expression(node)

    def rarer_expression(self, node: cst.BaseExpression) -> ir.Expr:
        lower = self.expression
        if isinstance(node, cst.FormattedString):
            return ir.Format(tuple(map(self.string_part, node.parts)))
        if isinstance(node, cst.ConcatenatedString):
            return ir.Format((lower(node.left), lower(node.right)))
        if isinstance(node, cst.ListComp | cst.SetComp | cst.GeneratorExp):
            clauses = self.clauses(node.for_in)
            return ir.Comprehension(_KINDS[type(node)], None, lower(node.elt), clauses, self.span(node))
        if isinstance(node, cst.DictComp):
            clauses = self.clauses(node.for_in)
            return ir.Comprehension("dict", lower(node.key), lower(node.value), clauses, self.span(node))
        if isinstance(node, cst.Lambda):
            body = (ir.Return(lower(node.body)),)
            return ir.FunctionDef(
                "<lambda>", self.parameters(node.params), body, (), False, (), (), self.span(node)
            )
        if isinstance(node, cst.Yield):
            self.body.yields = True
            if isinstance(node.value, cst.From):
                return ir.Yield(lower(node.value.item), True, self.span(node))
            return ir.Yield(self.optional(node.value), False, self.span(node))
        if isinstance(node, cst.NamedExpr) and isinstance(node.target, cst.Name):
            return ir.Walrus(ir.Name(node.target.value, self.span(node.target)), lower(node.value))
        if isinstance(node, cst.Await):
            return lower(node.expression)
        if isinstance(node, cst.StarredElement):
            return ir.Starred(lower(node.value))
        return ir.Opaque()

    def argument(self, node: cst.Arg) -> ir.Argument:
        keyword = node.keyword
        span = self.span(node) if keyword else self.span(node.value)
        return ir.Argument(
            self.expression(node.value), keyword.value if keyword else None, len(node.star), span
        )

    def element(self, node: cst.BaseElement) -> ir.Expr:
        value = self.expression(node.value)
        return ir.Starred(value) if type(node) is cst.StarredElement else value

    def entry(self, node: cst.BaseDictElement) -> ir.Entry:
        if isinstance(node, cst.DictElement):
            return ir.Entry(
                self.expression(node.key), self.expression(node.value), self.between(node.key, node.value)
            )
        return ir.Entry(None, self.expression(node.value), self.span(node.value))

    def index(self, node: cst.BaseSlice) -> ir.Expr:
        if isinstance(node, cst.Slice):
            return ir.Slice((self.optional(node.lower), self.optional(node.upper), self.optional(node.step)))
        return self.expression(node.value) if isinstance(node, cst.Index) else ir.Opaque()

    def comparison(self, node: cst.Comparison) -> ir.Expr:
        left, span = self.expression(node.left), self.span(node)
        result: ir.Expr | None = None
        for target in node.comparisons:
            right = self.expression(target.comparator)
            step = ir.Compare(type(target.operator).__name__, left, right, span)
            result, left = (step if result is None else ir.Logical(True, result, step)), right
        return left if result is None else result

    def string_part(self, node: cst.BaseFormattedStringContent) -> ir.Expr:
        if isinstance(node, cst.FormattedStringExpression):
            value = self.expression(node.expression)
            return ir.Format((ir.Opaque(), value, ir.Opaque())) if node.format_spec else value
        return ir.Literal(node.value) if isinstance(node, cst.FormattedStringText) else ir.Opaque()

    def clauses(self, node: cst.CompFor | None) -> tuple[ir.Clause, ...]:
        clauses = []
        while node:
            tests = tuple(self.expression(item.test) for item in node.ifs)
            source = self.expression(node.iter)
            clauses.append(ir.Clause(self.expression(node.target), source, tests, self.span(node.iter)))
            node = node.inner_for_in
        return tuple(clauses)

    def parameters(self, node: cst.Parameters) -> tuple[ir.Parameter, ...]:
        kinds = [(item, "positional") for item in (*node.posonly_params, *node.params)]
        if isinstance(node.star_arg, cst.Param):
            kinds.append((node.star_arg, "*"))
        kinds += [(item, "keyword") for item in node.kwonly_params]
        if node.star_kwarg:
            kinds.append((node.star_kwarg, "**"))
        return tuple(
            ir.Parameter(
                item.name.value,
                kind,
                self.expression(item.default) if item.default else None,
                self.expression(item.annotation.annotation) if item.annotation else None,
            )
            for item, kind in kinds
        )


def _string(node: cst.SimpleString) -> ir.Expr:
    if "b" in node.prefix:
        return ir.Opaque()
    if "\\" not in node.value:
        return ir.Literal(node.raw_value)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ir.Literal(str(node.evaluated_value))
    except (SyntaxError, ValueError):
        return ir.Opaque()
