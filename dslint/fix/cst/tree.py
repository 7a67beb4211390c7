"""A file's libcst tree, with each node's place, and helpers that turn nodes into edits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

import libcst as cst

from dslint.diagnostic import Edit, Location
from dslint.fix.cst.layout import Layout
from dslint.fix.refusal import Refusal
from dslint.report.display import relative_path
from dslint.source.document import Cell
from dslint.syntax.limits import past_limit

Node = TypeVar("Node", bound=cst.CSTNode)


class Tree:
    """One parsed file or cell. `module` has magics neutralised; locations and text are the user's."""

    def __init__(self, path: str, cell: Cell) -> None:
        self.path = path
        self.cell = cell
        self.lines = cell.text.split("\n")
        unreadable = Refusal(f"{relative_path(path)} cannot be parsed whole")
        if past_limit(cell.code):
            raise unreadable
        try:
            self.module = cst.parse_module(cell.code)
        except (cst.ParserSyntaxError, cst.CSTValidationError):
            raise unreadable from None
        self._layout = Layout(self.module)
        # Positions come from printing the tree, so they hold only if that gives the code back.
        if self._layout.code.rstrip() != cell.code.rstrip():
            raise unreadable
        self._shifts = dict(cell.shifts)

    def location_of(self, node: cst.CSTNode) -> Location:
        """Without an expression's own parentheses, a definition's decorators, or a trailing comment."""
        row, column, end_row, end_column = self._layout.range_of(node)
        shift = self._shifts.get
        return self.span(row, column + shift(row, 0) + 1, end_row, end_column + shift(end_row, 0) + 1)

    def outer_location_of(self, node: cst.CSTNode) -> Location:
        """With an expression's own parentheses."""
        if not isinstance(node, cst.BaseExpression) or not node.lpar:
            return self.location_of(node)
        return self.span(*self.location_of(node.lpar[0])[2:4], *self.location_of(node.rpar[-1])[4:])

    def span(self, row: int, column: int, end_row: int, end_column: int) -> Location:
        return Location(self.path, self.cell.number, row, column, end_row, end_column)

    def node_at(self, location: Location) -> cst.CSTNode:
        """The innermost node that covers `location`, else the module. See also `enclosing`."""

        def covers(node: cst.CSTNode) -> bool:
            place = self.outer_location_of(node)
            start = (self.rows_of(node)[0], 1) if getattr(node, "decorators", ()) else place[2:4]
            return start <= location[2:4] and location[4:] <= place[4:]

        def descend(node: cst.CSTNode) -> cst.CSTNode | None:
            for child in self._layout.children(node):
                if isinstance(child, cst.IndentedBlock):  # Its range leaves out its first decorators.
                    if found := descend(child):
                        return found
                elif covers(child):
                    return descend(child) or child
            return None

        return descend(self.module) or self.module

    def parent(self, node: cst.CSTNode) -> cst.CSTNode | None:
        return self._layout.parent(node)

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """From the parent up to the module."""
        while (parent := self.parent(node)) is not None:
            yield (node := parent)

    def enclosing(self, node: cst.CSTNode, kind: type[Node]) -> Node | None:
        """The node itself or its nearest ancestor of a kind."""
        return next((step for step in (node, *self.ancestors(node)) if isinstance(step, kind)), None)

    def walk(self, node: cst.CSTNode | None = None) -> Iterator[cst.CSTNode]:
        """A node (by default the module) and all below it, in source order."""
        return iter(self._layout.below(node or self.module))

    def text_at(self, location: Location) -> str:
        rows = self.lines[location.row - 1 : location.end_row]
        rows[-1] = rows[-1][: location.end_column - 1]
        rows[0] = rows[0][location.column - 1 :]
        return "\n".join(rows)

    def text_of(self, node: cst.CSTNode) -> str:
        """The node as written, with its own parentheses."""
        return self.text_at(self.outer_location_of(node))

    def rows_of(self, node: cst.CSTNode) -> tuple[int, int]:
        """The first and last row of a statement, with its decorators."""
        decorators = getattr(node, "decorators", ())
        return self.location_of(decorators[0] if decorators else node).row, self.location_of(node).end_row

    def replace(self, node: cst.CSTNode, text: str) -> Edit:
        """Replace a node, inside its own parentheses."""
        return Edit(self.location_of(node), text)

    def replace_rows(self, first: int, last: int, text: str) -> Edit:
        """Replace whole rows by `text`, which is empty or ends in a line end."""
        if last < len(self.lines):
            return Edit(self.span(first, 1, last + 1, 1), text)
        return Edit(self.span(first, 1, last, len(self.lines[-1]) + 1), text.removesuffix("\n"))

    def insert_before(self, statement: cst.CSTNode, text: str) -> Edit:
        """Put whole lines, already indented and each with its line end, above a statement."""
        row = self.rows_of(statement)[0]
        return Edit(self.span(row, 1, row, 1), text)
