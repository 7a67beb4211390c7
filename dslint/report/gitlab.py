"""The GitLab format: a Code Quality report."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from dslint.diagnostic import Diagnostic
from dslint.report.hosted import fingerprints, in_file, repository_path, summary
from dslint.report.json import dump
from dslint.source.document import Document

_SEVERITIES = {"error": "major", "warning": "minor", "note": "info"}


def render(diagnostics: Sequence[Diagnostic], read: Callable[[str], Document]) -> str:
    root = os.environ.get("CI_PROJECT_DIR") or os.curdir
    named = zip(diagnostics, fingerprints(diagnostics, read, root), strict=True)
    return dump([_issue(diagnostic, fingerprint, root) for diagnostic, fingerprint in named])


def _issue(diagnostic: Diagnostic, fingerprint: str, root: str) -> dict[str, object]:
    location = in_file(diagnostic.location)
    return {
        "check_name": diagnostic.code,
        "description": f"{diagnostic.code} {diagnostic.name}: {summary(diagnostic)}",
        "severity": _SEVERITIES[diagnostic.severity],
        "fingerprint": fingerprint,
        "location": {
            "path": repository_path(location.path, root),
            "lines": {"begin": location.row, "end": location.end_row},
        },
    }
