"""The concise format: one line for each finding."""

from __future__ import annotations

from collections.abc import Sequence

from dslint.diagnostic import START_METHODS, Diagnostic
from dslint.report.display import headline, place


def render(diagnostics: Sequence[Diagnostic], colour: bool) -> str:
    return "".join(f"{place(d.location)}: {headline(d, colour)}{_methods(d)}\n" for d in diagnostics)


def _methods(diagnostic: Diagnostic) -> str:
    methods = diagnostic.start_methods
    return f" [{', '.join(methods)}]" if 0 < len(methods) < len(START_METHODS) else ""
