"""An option that needs workers is set on a loader that has none."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dslint.analysis.records import Observations
from dslint.checks.common import Methods, step, story
from dslint.checks.prediction import Prediction
from dslint.diagnostic import Diagnostic, Location, Related
from dslint.evidence import Finding
from dslint.rulebook import Rule

RULE = Rule(
    "DSL306",
    "option-needs-workers",
    "An option that needs workers is set on a loader that has none.",
    has_fix=True,
)
PREDICTION = Prediction({"crash": "num_workers|multi-?process|timeout == 0"})
_ERRORS = {
    "persistent_workers": "ValueError: persistent_workers option needs num_workers > 0",
    "prefetch_factor": "ValueError: prefetch_factor option could only be specified in multiprocessing",
    "multiprocessing_context": "ValueError: multiprocessing_context can only be used with multi-process",
    "timeout": "AssertionError: _SingleProcessDataLoaderIter requires timeout == 0",
}


class IdleLoader(NamedTuple):
    """A loader that has the option and no workers."""

    option: str
    site: Location
    beside: tuple[str, ...]
    """All the options that are idle at this call."""


def check(seen: Observations, configured: Methods) -> Iterator[Finding]:
    for option in seen.idle_options:
        steps = [
            Related(option.site, "this loader has no workers"),
            *step(option.workers, "`num_workers` is 0 here"),
        ]
        diagnostic = Diagnostic(
            RULE.code,
            RULE.name,
            "error" if option.is_certain else "warning",
            f"`{option.name}` is set while `num_workers` is 0",
            option.span,
            help=f"set `{option.name}` only when `num_workers` is above 0",
            label="needs workers",
            detail=f'The loader raises "{_ERRORS[option.name]}".',
            start_methods=configured,
            related=story(option.span, steps),
        )
        beside = sorted({other.name for other in seen.idle_options if other.site == option.site})
        yield Finding(diagnostic, (IdleLoader(option.name, option.site, tuple(beside)),))
