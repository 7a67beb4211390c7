"""Findings as the Language Server Protocol's diagnostics, in plain dictionaries."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dslint.diagnostic import START_METHODS, Diagnostic, Location
from dslint.report.display import visible
from dslint.report.json import dump
from dslint.source.document import Document

Reader = Callable[[str], Document]

_SEVERITIES = {"error": 1, "warning": 2, "note": 3}
# For each position encoding: the codec, and the bytes in one of its code units.
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def file_uri(location: Location) -> str:
    """In a notebook, the fragment names the cell that the range counts in."""
    return Path(location.path).as_uri() + ("" if location.cell is None else f"#cell={location.cell}")


def lsp_range(location: Location, read: Reader, encoding: str) -> dict[str, Any]:
    """Lines count from 0, and characters in the code units of `encoding`."""
    codec, unit = CODECS[encoding]
    text = next((cell.text for cell in read(location.path).cells if cell.number == location.cell), "")
    lines = text.split("\n", location.end_row)

    def position(row: int, column: int) -> dict[str, int]:
        before = lines[row - 1][: column - 1] if 0 < row <= len(lines) else ""
        extra_units = len(before.encode(codec, "surrogatepass")) // unit - len(before)
        return {"line": max(row - 1, 0), "character": max(column - 1, 0) + extra_units}

    return {
        "start": position(location.row, location.column),
        "end": position(location.end_row, location.end_column),
    }


def as_lsp(
    diagnostic: Diagnostic,
    read: Reader,
    encoding: str = "utf-16",
    uri_of: Callable[[Location], str] = file_uri,
) -> dict[str, Any]:
    methods = diagnostic.start_methods
    scope = f" [{', '.join(methods)}]" if 0 < len(methods) < len(START_METHODS) else ""
    lines = (diagnostic.message + scope, diagnostic.detail, diagnostic.help and f"help: {diagnostic.help}")
    return {
        "range": lsp_range(diagnostic.location, read, encoding),
        "severity": _SEVERITIES[diagnostic.severity],
        "code": diagnostic.code,
        "source": "dslint",
        "message": "\n".join(visible(line) for line in lines if line),
        "relatedInformation": [
            {
                "location": {"uri": uri_of(step.location), "range": lsp_range(step.location, read, encoding)},
                "message": visible(step.message),
            }
            for step in diagnostic.related
        ],
    }


def render(diagnostics: Sequence[Diagnostic], read: Reader) -> str:
    """The parameters of one `textDocument/publishDiagnostics` for each file or cell with findings."""
    by_uri: dict[str, list[dict[str, Any]]] = {}
    for diagnostic in diagnostics:
        by_uri.setdefault(file_uri(diagnostic.location), []).append(as_lsp(diagnostic, read))
    return dump([{"uri": uri, "diagnostics": found} for uri, found in by_uri.items()])
