"""Read the code cells of a Jupyter notebook, format 3 or 4."""

from __future__ import annotations

import json
import re
from collections.abc import Container

from dslint.source.decoding import text_from_json
from dslint.source.document import Cell, Document, Problem
from dslint.source.magics import make_cell

_MERGE_MARKER = re.compile(r"^<{7}", re.MULTILINE)
# Colab names these kernels without their language.
_OTHER_KERNEL = re.compile(r"ir|swift|julia.*")


def parse_notebook(path: str, text: str) -> Document:
    """The notebook's Python cells. An empty file, or another language's notebook, has none."""
    if not text or text.isspace():
        return Document(path, ())
    try:
        notebook = json.loads(text)
    except json.JSONDecodeError as error:
        return Document(path, (), _not_json(text, error))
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
    kernel = _get(notebook, "metadata", "kernelspec", "name")
    if not _is_python(language) or (not language and _OTHER_KERNEL.fullmatch(str(kernel))):
        return Document(path, ())

    cells: list[Cell] = []
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict):
            return Document(path, (), Problem("the cell is not a JSON object", number))
        language = entry.get("language") or _get(entry, "metadata", "vscode", "languageId")
        if entry.get("cell_type") != "code" or not _is_python(language):
            continue
        source = cell_source(entry)
        if source is None:
            return Document(path, (), Problem("the cell's source is not text", number))
        cells.append(make_cell(number, text_from_json(source)))
    return Document(path, tuple(cells))


def cell_source(entry: dict[str, object]) -> str | None:
    """A code cell's text with its own line ends, or None if it is not text."""
    source = entry.get(source_key(entry), "")
    if isinstance(source, list) and all(isinstance(line, str) for line in source):
        return ("\n" if lacks_line_ends(entry) else "").join(source)
    return source if isinstance(source, str) else None


def source_key(entry: Container[str]) -> str:
    """Format 3 calls it the input."""
    return "source" if "source" in entry else "input"


def lacks_line_ends(entry: dict[str, object]) -> bool:
    """The first writers of format 3 saved lines without their ends."""
    match source_key(entry), entry.get("input"):
        case "input", [str(first), _, *_]:
            return not first.endswith(("\n", "\r"))
    return False


def _not_json(text: str, error: json.JSONDecodeError) -> Problem:
    if _MERGE_MARKER.match(text, error.pos):
        return Problem("a merge conflict marker is left in the file", None, error.lineno, error.colno)
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    if not text[error.pos :].strip() or cause == "Unterminated string":
        cause = "the file is cut short"
    return Problem(f"the notebook is not valid JSON: {cause}", None, error.lineno, error.colno)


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


def _is_python(language: object) -> bool:
    return not language or "python" in str(language).lower()


def _get(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
