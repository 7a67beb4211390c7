"""The JSON format: a list of findings, for other programs."""

from __future__ import annotations

import json
from collections.abc import Sequence

from dslint.diagnostic import Diagnostic, Fix, Location
from dslint.report.display import LOG_COMMAND, relative_path


def render(diagnostics: Sequence[Diagnostic]) -> str:
    return dump([as_data(diagnostic) for diagnostic in diagnostics])


def dump(rows: object) -> str:
    """ASCII only, so that the output is the same in any console's encoding, and safe in a CI log."""
    return LOG_COMMAND.sub(r"\\u0023", json.dumps(rows, indent=2)) + "\n"


def as_data(diagnostic: Diagnostic) -> dict[str, object]:
    return {
        "code": diagnostic.code,
        "name": diagnostic.name,
        "severity": diagnostic.severity,
        "message": diagnostic.message,
        "detail": diagnostic.detail,
        "help": diagnostic.help,
        "start_methods": diagnostic.start_methods,
        **_place(diagnostic.location),
        "related": [{"message": step.message, **_place(step.location)} for step in diagnostic.related],
        "fix": diagnostic.fix and _fix(diagnostic.fix),
    }


def _fix(fix: Fix) -> dict[str, object]:
    return {
        "message": fix.message,
        "applicability": "safe" if fix.is_safe else "unsafe",
        "edits": [{"content": e.text, "new_cell": e.new_cell, **_place(e.location)} for e in fix.edits],
    }


def _place(location: Location) -> dict[str, object]:
    return {
        "filename": relative_path(location.path),
        "cell": location.cell,
        "location": {"row": location.row, "column": location.column},
        "end_location": {"row": location.end_row, "column": location.end_column},
    }
