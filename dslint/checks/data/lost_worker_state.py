"""Worker code writes state that ends with the worker."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.records import Observations
from dslint.checks.common import Methods, handed_over, in_play, severity, step, story, with_workers
from dslint.checks.prediction import ANY, Prediction
from dslint.diagnostic import Diagnostic
from dslint.rulebook import Rule

RULE = Rule("DSL503", "lost-worker-state", "Worker code writes state that is lost with the worker.")
PREDICTION = Prediction(
    {"lost-state": ANY},
    beyond_a_run="no worker was seen to change that state, though only a part of it is watched",
)
_KINDS = {
    "total": (
        "the main process reads a value that workers change only in their own copies",
        "return it with the sample, or keep it in shared memory",
    ),
    "pass-counter": (
        "a counter that workers advance starts over in each epoch",
        "set the epoch from the main process, as `set_epoch` does",
    ),
    "cache": (
        "what workers cache is thrown away after each epoch",
        "pass `persistent_workers=True`, or fill the cache before workers start",
    ),
}


def check(seen: Observations, configured: Methods) -> Iterator[Diagnostic]:
    writes = list(seen.lost_totals)
    for loader in with_workers(seen):
        options = loader.options
        if options.runs_again and (not options.may_persist or not loader.is_loader):
            writes += [
                (loader, write)
                for write in loader.contents.writes
                if loader.is_loader or write.kind != "cache"
            ]
    for loader, write in writes:
        message, advice = _KINDS[write.kind]
        yield Diagnostic(
            RULE.code,
            RULE.name,
            severity(loader),
            message,
            write.span,
            help=advice,
            label="changes only this worker's copy",
            detail="Nothing fails: the change is silently lost when the worker ends.",
            start_methods=in_play(loader, configured),
            related=story(
                write.span, [*step(write.read, "read in the main process here"), handed_over(loader)]
            ),
        )
