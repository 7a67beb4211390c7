"""The GitHub format: one workflow command for each finding, which Actions shows as an annotation."""

from __future__ import annotations

import os
from collections.abc import Sequence

from dslint.diagnostic import Diagnostic
from dslint.report.display import visible
from dslint.report.hosted import in_file, repository_path, story

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = {ord(char): f"%{ord(char):02X}" for char in "%\r\n"}
_IN_PROPERTY = {ord(char): f"%{ord(char):02X}" for char in "%\r\n:,"}


def render(diagnostics: Sequence[Diagnostic]) -> str:
    root = os.environ.get("GITHUB_WORKSPACE") or os.curdir
    return "".join(_command(diagnostic, root) for diagnostic in diagnostics)


def _command(diagnostic: Diagnostic, root: str) -> str:
    location = in_file(diagnostic.location)
    properties = {
        "title": f"{diagnostic.code} {diagnostic.name}",
        "file": repository_path(location.path, root),
        "line": location.row,
        "endLine": location.end_row,
    }
    if location.row == location.end_row:  # An annotation of several lines cannot have columns.
        properties |= {"col": location.column, "endColumn": location.end_column}
    listed = ",".join(
        f"{key}={visible(str(value).translate(_IN_PROPERTY))}" for key, value in properties.items()
    )
    message = story(diagnostic, with_trace=True).translate(_IN_MESSAGE)
    return f"::{_COMMANDS[diagnostic.severity]} {listed}::{message}\n"
