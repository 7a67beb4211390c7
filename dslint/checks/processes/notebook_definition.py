"""Workers need a class or function that only the notebook has."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.records import Observations
from dslint.checks.common import (
    PICKLING,
    Methods,
    handed_over,
    in_play,
    severity,
    stores,
    story,
    with_workers,
)
from dslint.checks.prediction import Prediction
from dslint.diagnostic import Diagnostic
from dslint.rulebook import Rule

RULE = Rule(
    "DSL302", "notebook-definition", "Workers need a class or function from a notebook.", has_fix=True
)
_MISSING_CLASS = r"Can't get attribute|has no attribute|__main__"
PREDICTION = Prediction({"crash": _MISSING_CLASS, "hang": _MISSING_CLASS, "unpicklable": _MISSING_CLASS})


def check(seen: Observations, configured: Methods) -> Iterator[Diagnostic]:
    for loader in with_workers(seen):
        methods = in_play(loader, configured, PICKLING)
        # Nearly every notebook defines its dataset, so one that meets no loader is no evidence.
        if not methods or not loader.is_loader:
            continue
        for definition in loader.contents.definitions:
            if definition.home == "notebook":
                yield Diagnostic(
                    RULE.code,
                    RULE.name,
                    severity(loader),
                    f"workers cannot import the {definition.noun} `{definition.name}` from a notebook",
                    definition.span,
                    help="move it to a `.py` file, for example with a `%%writefile` cell, and import it",
                    label="defined only in the notebook's process",
                    detail=(
                        f"The worker dies with \"Can't get attribute '{definition.name}' on "
                        "<module '__main__' (built-in)>\", or the loader hangs. "
                        "A `__main__` guard does not help."
                    ),
                    start_methods=methods,
                    related=story(definition.span, [*stores(definition.holder), handed_over(loader)]),
                )
