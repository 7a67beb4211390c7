"""The pickling machinery that workers rely on is monkeypatched."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dslint.analysis.records import Observations
from dslint.checks.common import Methods
from dslint.checks.prediction import ANY, Prediction
from dslint.diagnostic import Diagnostic, Location
from dslint.evidence import Finding
from dslint.rulebook import Rule

RULE = Rule("DSL401", "patched-pickler", "The pickler that serves workers is monkeypatched.", has_fix=True)
PREDICTION = Prediction(
    {"unpicklable": ANY, "crash": "(?i)pickl", "hang": "(?i)pickl|no worker is in"},
    beyond_a_run="a patch may harm other data than this loader's",
)
_CODE_DETAIL = (
    "It does not rescue lambdas or local classes in a dataset, and it bypasses torch's reducers, "
    "which move batches through shared memory."
)
_DATA_DETAIL = (
    "It changes pickling for every library in the process, and torch's workers rely on the original."
)


class Patched(NamedTuple):
    """What is patched, and where things were made that plain pickle would refuse."""

    target: str
    in_batches: tuple[Location, ...]
    in_datasets: tuple[Location, ...]


def _patched(target: str, seen: Observations) -> Patched:
    contents = [loader.contents for loader in seen.loaders]
    definitions = [found for each in contents for found in each.definitions]
    sent = [found.span for found in definitions if found.holder]
    sent += [found.span for each in contents for found in each.unpicklables]
    sent += [handle.trail[-1] for each in contents for handle in each.handles if handle.holder]
    return Patched(target, tuple(found.span for found in definitions if not found.holder), tuple(sent))


def check(seen: Observations, configured: Methods) -> Iterator[Finding]:
    for patch in seen.patches:
        diagnostic = Diagnostic(
            RULE.code,
            RULE.name,
            "error" if patch.replaces_code else "warning",
            f"`{patch.target}` is {'replaced' if patch.replaces_code else 'changed'}",
            patch.span,
            help="remove the patch; make what is sent picklable, or use `ForkingPickler.register`",
            label="patched here",
            detail=_CODE_DETAIL if patch.replaces_code else _DATA_DETAIL,
            start_methods=configured,
        )
        yield Finding(diagnostic, (_patched(patch.target, seen),))
