"""A decoded file: a script is one cell, a notebook several."""

from __future__ import annotations

from typing import NamedTuple


class Cell(NamedTuple):
    """Source text with `\\n` line ends.

    `text` is what the user wrote. `code` is the Python that the parser sees: the same rows, with
    magics and shell lines neutralised. `shifts` lists (row, columns) where code had to move left
    of its place in `text`. `writes` names the file that a `%%writefile` cell creates.
    """

    number: int | None
    text: str
    code: str
    shifts: tuple[tuple[int, int], ...] = ()
    writes: str | None = None


class Problem(NamedTuple):
    """Why a file or cell cannot be read, and where."""

    message: str
    cell: int | None = None
    row: int = 1
    column: int = 1


class Document(NamedTuple):
    """The code cells of a file. One that cannot be decoded has a problem and no cells."""

    path: str
    cells: tuple[Cell, ...]
    problem: Problem | None = None

    @property
    def is_notebook(self) -> bool:
        return self.path.endswith(".ipynb")
