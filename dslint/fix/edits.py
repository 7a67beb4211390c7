"""Make edits in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise

from dslint.diagnostic import Edit
from dslint.source.document import Cell, Document, script_cell
from dslint.source.magics import make_cell
from dslint.syntax.validity import first_flaw


def in_order(edits: Iterable[Edit]) -> list[Edit]:
    """Sorted by place. Insertions at one place keep their order, and repeats are dropped."""
    return sorted(dict.fromkeys(edits), key=lambda e: (e.location.path, e.location.cell or 0, e.location[2:]))


def overlap(edits: Iterable[Edit]) -> bool:
    return any(
        first.location[:2] == second.location[:2] and second.location[2:4] < first.location[4:]
        for first, second in pairwise(in_order(edit for edit in edits if not edit.new_cell))
    )


def splice(text: str, edits: Iterable[Edit]) -> str:
    """One cell's text after edits that do not overlap."""
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]

    def offset(row: int, column: int) -> int:
        return starts[min(row, len(starts)) - 1] + column - 1

    pieces, taken = [], 0
    for edit in in_order(edits):
        pieces += [text[taken : offset(*edit.location[2:4])], edit.text]
        taken = offset(*edit.location[4:])
    return "".join(pieces) + text[taken:]


def edited(edits: Sequence[Edit], read: Callable[[str], Document]) -> dict[str, Document] | None:
    """The documents after the edits, or None if they overlap or leave code that does not parse."""
    if overlap(edits):
        return None
    documents = {}
    for path in dict.fromkeys(edit.location.path for edit in edits):
        cells: list[Cell] = []
        added = 0
        for cell in read(path).cells:
            own = [edit for edit in in_order(edits) if edit.location[:2] == (path, cell.number)]
            texts = [edit.text for edit in own if edit.new_cell]
            texts.append(splice(cell.text, (edit for edit in own if not edit.new_cell)))
            for count, text in enumerate(texts, added):
                new = script_cell(text) if cell.number is None else make_cell(cell.number + count, text)
                if text != cell.text and not _parses(new.code):
                    return None
                cells.append(new)
            added += len(texts) - 1
        documents[path] = Document(path, tuple(cells))
    return documents


def _parses(code: str) -> bool:
    flaw = first_flaw(code)
    if flaw is None or flaw.is_limit:
        return flaw is None
    import libcst as cst  # It knows syntax that is newer than the running Python.

    try:
        cst.parse_module(code)
    except (cst.ParserSyntaxError, cst.CSTValidationError):
        return False
    return True
