"""The samples of a stream, as a column of digests for each field."""

from __future__ import annotations

from array import array
from collections.abc import Iterable

from . import fields

WHOLE = "<sample>"
ROWS = "[:]"
"""Ends the name of a column that has each row of a field, for streams that yield batches."""
_MAX_EXAMPLES = 5_000


class Tally:
    def __init__(self, parts: Iterable[Tally] = ()) -> None:
        self.columns: dict[str, array[int]] = {WHOLE: array("Q")}
        self.examples: dict[int, str] = {}
        for part in parts:
            for name, column in part.columns.items():
                self._column(name).extend(column)
            self.examples.update(part.examples)

    def __len__(self) -> int:
        return len(self.columns[WHOLE])

    @property
    def size(self) -> int:
        return sum(8 * len(column) for column in self.columns.values())

    def _column(self, name: str) -> array[int]:
        if name not in self.columns:
            self.columns[name] = array("Q")
        return self.columns[name]

    def add(self, sample: object, *, may_be_batch: bool) -> None:
        is_shown = len(self.examples) < _MAX_EXAMPLES
        found = fields.take_apart(sample, in_rows=may_be_batch, with_heads=is_shown)
        for path, field in found.items():
            if field.rows:
                self._note(path, fields.digest(field.rows), field.show(0))
                if may_be_batch:
                    self._column(path + ROWS).frombytes(field.rows)
        whole = fields.digest(b"".join(field.rows for field in found.values()) + b".")
        shown = (field.show(0) for field in list(found.values())[:2])
        self._note(WHOLE, whole, ", ".join(filter(None, shown)))

    def _note(self, name: str, digest: int, shown: str | None) -> None:
        self._column(name).append(digest)
        if shown:
            self.examples[digest] = shown
