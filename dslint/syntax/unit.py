"""The IR of one script or notebook cell, parsed a definition at a time."""

from __future__ import annotations

import contextlib
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from dslint.diagnostic import Location
from dslint.source.document import Cell, Problem
from dslint.syntax.limits import MAX_CHAIN, past_limit
from dslint.syntax.outline import Outline, Outlined
from dslint.syntax.validity import first_flaw

if TYPE_CHECKING:
    from dslint.syntax import ir  # a project with no loader is only checked for syntax errors

_VALID = "valid"
_MAX_RECENT = 500

Recent: TypeAlias = "dict[str, tuple[int, ir.Block]]"
"""The pieces of a file's earlier versions by their text, each with its first row."""


class Unit:
    """`stored` holds encoded IR by piece. It comes from the cache, and gains what is parsed here."""

    def __init__(
        self,
        path: str,
        cell: Cell,
        outline: Outline,
        stored: dict[str, str] | None,
        *,
        whole: bool = False,
        recent: Recent | None = None,
    ) -> None:
        self.path = path
        self.cell = cell
        self.code = outline.code
        self._outline = outline
        self._masked: dict[int, str] = {}
        self.stored = stored
        self.whole = whole
        self._recent = {} if recent is None or cell.shifts else recent
        self._definitions: dict[int, ir.FunctionDef | ir.ClassDef] = {}
        self._body: ir.Block | None = None

    @cached_property
    def problem(self) -> Problem | None:
        """Why this is not Python, if it is not."""
        if self.stored is not None and _VALID in self.stored:
            return None
        flaw = first_flaw(self.code)
        if flaw is None:
            if self.stored is not None:
                self.stored[_VALID] = ""
            return None
        if not flaw.is_limit:
            self._body = self._parse_whole(validate=True)
            if self._body is not None:
                return None  # syntax that is newer than the running Python
        row = min(flaw.row, self.code.count("\n") + 1)
        return Problem(flaw.message, self.cell.number, row, flaw.column)

    def body(self) -> ir.Block:
        """Raises RefusedError."""
        if self.problem:
            return ()
        if self._body is None:
            body = None if self.whole else self._piece(None)
            self._body = self._whole if body is None else body
        if self._body is None:
            raise self._refusal(1, len(self._rows))
        return self._body

    def definition(self, deferred: ir.Deferred) -> ir.FunctionDef | ir.ClassDef:
        """Raises RefusedError."""
        known = self._definitions.get(deferred.first_row)
        if known is None:
            found = _find(self._piece(deferred) or (), deferred) or _find(self._whole or (), deferred)
            if found is None:
                raise self._refusal(deferred.first_row, deferred.last_row)
            known = self._definitions[deferred.first_row] = found
        return known

    @property
    def is_parsed_whole(self) -> bool:
        """Whether a definition may have been handed out inside another, without being asked for."""
        return self.whole or "_whole" in vars(self)

    def _refusal(self, first: int, last: int) -> RefusedError:
        limit = past_limit("\n".join(self._rows[first - 1 : last])) or Problem(
            "dslint's parser, libcst, cannot read it"
        )
        return RefusedError(limit._replace(cell=self.cell.number, row=first + limit.row - 1))

    def masked_definition(self, row: int) -> str:
        """The definition whose header is on `row`, with its strings and comments masked."""
        if row not in self._masked:
            header = self._rows[row - 1]
            self._masked[row] = self._outline.definition(row, len(header) - len(header.lstrip()))
        return self._masked[row]

    def decorators_above(self, row: int) -> str:
        """The first line of each decorator of the definition on `row`."""
        found = []
        for line in reversed(self._rows[max(row - 12, 0) : row - 1]):
            if not line.strip():
                break
            if line.lstrip().startswith("@"):
                found.append(line.partition("(")[0])
        return " ".join(found)

    @cached_property
    def _rows(self) -> list[str]:
        return self.code.split("\n")

    def _piece(self, owner: ir.Deferred | None) -> ir.Block | None:
        """One definition, or the top level, with the definitions directly inside it deferred."""
        from dslint.syntax import codec

        key = str(owner.first_row if owner else 0)
        if self.stored is not None and key in self.stored:
            with contextlib.suppress(RecursionError):
                return codec.decode(self.stored[key], self.path, self.cell.number)
        first, last = (owner.first_row, owner.last_row) if owner else (1, len(self._rows))
        text = "\n".join(self._rows[first - 1 : last])
        row, block = self._recent.pop(text, (first, None)) if owner else (first, None)
        block = self._parse_piece(owner, first, last) if block is None else codec.moved(block, first - row)
        if block is not None and owner:
            self._recent[text] = first, block
            if len(self._recent) > _MAX_RECENT:
                del self._recent[next(iter(self._recent))]
        if block is not None and self.stored is not None:
            with contextlib.suppress(RecursionError):  # JSON has a depth limit of its own
                self.stored[key] = codec.encode(block)
        return block

    def _parse_piece(self, owner: ir.Deferred | None, first: int, last: int) -> ir.Block | None:
        lines, rows = (["if 1:"], [first]) if owner and owner.span.column > 1 else ([], [])
        deferred: dict[int, ir.Deferred] = {}
        taken = first
        for inner in self._outline.inside(owner.span.row, last) if owner else self._outline.outermost:
            lines += [*self._rows[taken - 1 : inner.first_row - 1], f"{inner.indent}pass"]
            rows += range(taken, inner.first_row + 1)
            deferred[inner.first_row] = self._defer(inner)
            taken = inner.last_row + 1
        lines += self._rows[taken - 1 : last]
        rows += range(taken, last + 2)
        return self._parse("\n".join(lines), rows, deferred)

    def _defer(self, found: Outlined) -> ir.Deferred:
        from dslint.syntax import ir

        row = found.header_row
        span = Location(self.path, self.cell.number, row, len(found.indent) + 1, *found.name_end)
        return ir.Deferred(
            found.name, found.is_class, found.first_row < row, found.first_row, found.last_row, span
        )

    def _parse_whole(self, *, validate: bool = False) -> ir.Block | None:
        return self._parse(self.code, list(range(1, len(self._rows) + 2)), {}, validate=validate)

    @cached_property
    def _whole(self) -> ir.Block | None:
        """The fallback for code that misleads the scan, such as quotes nested in an f-string."""
        return self._parse_whole()

    def _parse(
        self, code: str, rows: list[int], deferred: dict[int, ir.Deferred], *, validate: bool = False
    ) -> ir.Block | None:
        from dslint.syntax import parser
        from dslint.syntax.cursor import Cursor, Origin
        from dslint.syntax.lower import lower

        if len(code) > 2 * MAX_CHAIN and past_limit(code):
            return None
        code += "\n"
        origin = Origin(self.path, self.cell.number, rows, dict(self.cell.shifts))
        try:
            module = parser.parse_fully(code) if validate else parser.parse(code)
            return lower(module, Cursor(code, origin), deferred)
        except parser.ParseError:
            return None


class RefusedError(Exception):
    """Python accepts this code, but it is past a limit or libcst does not."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem


def _find(node: tuple[object, ...], wanted: ir.Deferred) -> ir.FunctionDef | ir.ClassDef | None:
    from dslint.syntax import ir

    if isinstance(node, ir.FunctionDef | ir.ClassDef) and (node.name, node.span.row) == (
        wanted.name,
        wanted.span.row,
    ):
        return node
    for child in node:
        if isinstance(child, tuple) and (found := _find(child, wanted)):
            return found
    return None
