"""Read the code cells of a Jupyter notebook, format 3 or 4."""

from __future__ import annotations

import json
import re

from dslint.source.decoding import normalise_newlines
from dslint.source.document import Cell, Document, Problem
from dslint.source.magics import make_cell

# JSON can spell half a surrogate pair, which no parser or terminal accepts.
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def parse_notebook(path: str, text: str) -> Document:
    """The notebook's Python cells. An empty file, or another language's notebook, has none."""
    if not text or text.isspace():
        return Document(path, ())
    try:
        notebook = json.loads(text)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        problem = Problem(f"the notebook is not valid JSON: {cause}", None, error.lineno, error.colno)
        return Document(path, (), problem)
    except (RecursionError, ValueError):
        return Document(path, (), Problem("the notebook's JSON is nested too deeply or holds a huge number"))

    entries = _entries(notebook)
    if entries is None:
        return Document(path, (), Problem("the notebook has no list of cells"))
    language = (
        _get(notebook, "metadata", "kernelspec", "language")
        or _get(notebook, "metadata", "language_info", "name")
        or _get(notebook, "metadata", "language")
    )
    if not _is_python(language):
        return Document(path, ())

    cells: list[Cell] = []
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict):
            return Document(path, (), Problem("the cell is not a JSON object", number))
        language = entry.get("language") or _get(entry, "metadata", "vscode", "languageId")
        if entry.get("cell_type") != "code" or not _is_python(language):
            continue
        source = _joined(entry.get("source", entry.get("input", "")))
        if source is None:
            return Document(path, (), Problem("the cell's source is not text", number))
        cells.append(make_cell(number, _SURROGATE.sub("\ufffd", normalise_newlines(source))))
    return Document(path, tuple(cells))


def _entries(notebook: object) -> list[object] | None:
    """Every cell in order. Format 3 keeps them in worksheets."""
    sheets = _get(notebook, "worksheets")
    entries: list[object] = []
    for sheet in sheets if isinstance(sheets, list) else [notebook]:
        cells = _get(sheet, "cells")
        if not isinstance(cells, list):
            return None
        entries += cells
    return entries


def _joined(source: object) -> str | None:
    if isinstance(source, list) and all(isinstance(line, str) for line in source):
        return "".join(source)
    return source if isinstance(source, str) else None


def _is_python(language: object) -> bool:
    return not language or "python" in str(language).lower()


def _get(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
