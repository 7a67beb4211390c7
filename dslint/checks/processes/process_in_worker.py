"""A daemonic process, which may have no children, starts processes."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.records import Observations
from dslint.checks.common import Methods, calls, handed_over, in_play, severity, story, with_workers
from dslint.checks.prediction import WHOLE_EPOCHS, Prediction
from dslint.diagnostic import Diagnostic, Related
from dslint.rulebook import Rule

RULE = Rule("DSL305", "process-in-worker", "A worker, or a pool's process, starts processes of its own.")
PREDICTION = Prediction({"crash": "daemonic processes", "hang": "daemonic processes"}, needs=WHOLE_EPOCHS)
_DETAIL = 'It raises "AssertionError: daemonic processes are not allowed to have children".'


def check(seen: Observations, configured: Methods) -> Iterator[Diagnostic]:
    for loader in with_workers(seen):
        common = Diagnostic(
            RULE.code,
            RULE.name,
            severity(loader),
            "a loader with workers runs inside a pool's process",
            loader.site,
            help="give this loader no workers, or run the jobs with `ProcessPoolExecutor` or `Process`",
            label="starts workers",
            detail=_DETAIL,
            start_methods=in_play(loader, configured),
        )
        if loader.options.pool:
            yield common._replace(related=(Related(loader.options.pool, "run in a pool's process here"),))
        for trail in loader.contents.processes:
            yield common._replace(
                message="worker code starts processes",
                location=trail[-1],
                help="do the work in the worker itself or in threads, and raise `num_workers` instead",
                label="starts processes, in a worker",
                related=story(trail[-1], [*calls(trail), handed_over(loader)]),
            )
