"""Keep the IR between runs, by the content that it came from."""

from __future__ import annotations

from dslint.source.document import Cell
from dslint.storage import Storage, digest
from dslint.syntax.outline import Outline
from dslint.syntax.unit import Recent, Unit


def key_of(cell: Cell) -> str:
    return digest(f"IR\0{cell.shifts}{cell.code}")


class SyntaxCache:
    """With `whole`, each file is parsed in one piece."""

    def __init__(self, storage: Storage | None = None, *, whole: bool = False) -> None:
        self._storage = storage
        self._whole = whole
        self._recent: dict[tuple[str, int | None], Recent] = {}
        self._open: dict[str, tuple[dict[str, str], int]] = {}

    def unit(self, path: str, cell: Cell, outline: Outline) -> Unit:
        if self._storage is None:
            return Unit(
                path,
                cell,
                outline,
                None,
                whole=self._whole,
                recent=self._recent.setdefault((path, cell.number), {}),
            )
        key = key_of(cell)
        if key not in self._open:
            pieces = self._storage.load(key) or {}
            self._open[key] = pieces, len(pieces)
        return Unit(path, cell, outline, self._open[key][0])

    def save(self) -> None:
        for key, (pieces, known) in self._open.items():
            if self._storage and len(pieces) > known:
                pieces.update(self._storage.load(key) or {})  # another process may have added some
                self._storage.save(key, pieces)
                self._open[key] = pieces, len(pieces)
