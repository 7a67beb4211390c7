"""`set_start_method` is called where it raises."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dslint.analysis.records import Observations
from dslint.checks.common import PICKLING, Methods, handed_over, in_play, severity, story, with_workers
from dslint.checks.prediction import Prediction
from dslint.diagnostic import Diagnostic, Related, Severity
from dslint.evidence import Finding
from dslint.rulebook import Rule

RULE = Rule(
    "DSL304", "start-method-misuse", "The start method is set when it is already fixed.", has_fix=True
)
PREDICTION = Prediction({"crash": "context has already been set", "hang": "context has already been set"})


class Setting(NamedTuple):
    is_settled: bool
    """The call raises in the main process too, because of an earlier one."""


def check(seen: Observations, configured: Methods) -> Iterator[Finding]:
    loaders = [loader for loader in with_workers(seen) if loader.is_loader]
    for span, earlier in seen.start_method_calls:
        if earlier and seen.loaders:
            level: Severity = "error"
            methods, steps = configured, [Related(earlier, "the start method was settled here")]
        elif loaders and (methods := in_play(loaders[0], configured, PICKLING)):
            level, steps = severity(loaders[0]), [handed_over(loaders[0])]
        else:
            continue
        diagnostic = Diagnostic(
            RULE.code,
            RULE.name,
            level,
            "the start method is set after it was settled"
            if earlier
            else "the start method is set again by each worker's import",
            span,
            help="call it once, first thing under the `__main__` guard, or pass `force=True`",
            label="this call fails",
            detail='It raises "RuntimeError: context has already been set".',
            start_methods=methods,
            related=story(span, steps),
        )
        yield Finding(diagnostic, (Setting(earlier is not None),))
