"""Importing the script starts workers, and each spawned worker imports the script."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dslint.analysis.records import Observations
from dslint.checks.common import PICKLING, Methods, handed_over, in_play, severity, step, story, with_workers
from dslint.checks.prediction import Prediction
from dslint.diagnostic import Diagnostic, Location
from dslint.evidence import Finding
from dslint.rulebook import Rule

RULE = Rule("DSL301", "missing-main-guard", "Workers are started by code that runs at import.", has_fix=True)
PREDICTION = Prediction({"crash": "bootstrapping phase", "hang": "bootstrapping phase"})


class Starters(NamedTuple):
    """The outermost place of each start of workers during the import."""

    places: tuple[Location, ...]


def check(seen: Observations, configured: Methods) -> Iterator[Finding]:
    """One guard mends a script, so only its first certain start of workers is reported."""
    faulty = [
        loader for loader in with_workers(seen) if loader.at_import and in_play(loader, configured, PICKLING)
    ]
    if not faulty:
        return
    loader = next((loader for loader in faulty if severity(loader) == "error"), faulty[0])
    first, last = loader.at_import[0], loader.at_import[-1]
    others = [other.at_import[0] for other in faulty if other.at_import[0][:3] != first[:3]]
    steps = [
        handed_over(loader),
        *step(last, "the workers start here"),
        *(related for span in others for related in step(span, "this starts workers too")),
    ]
    diagnostic = Diagnostic(
        RULE.code,
        RULE.name,
        severity(loader),
        "workers are started while the script is being imported",
        first,
        help='move the code that runs the training under `if __name__ == "__main__":`',
        label="runs again in every worker",
        detail=(
            'Each worker imports the script and fails with "An attempt has been made to start a new process '
            'before the current process has finished its bootstrapping phase", or the loader hangs.'
        ),
        start_methods=in_play(loader, configured, PICKLING),
        related=story(first, steps),
    )
    yield Finding(diagnostic, (Starters((first, *others)),))
