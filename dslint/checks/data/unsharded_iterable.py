"""The workers of an iterable dataset do not split its items between them."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.records import Observations
from dslint.checks.common import Methods, handed_over, in_play, severity, with_workers
from dslint.checks.prediction import ANY, Need, Prediction
from dslint.diagnostic import Diagnostic, Related
from dslint.rulebook import Rule

RULE = Rule("DSL501", "unsharded-iterable", "Workers do not divide an iterable dataset between them.")
PREDICTION = Prediction(
    {"duplicates": ANY, "wrong-data": "never came"},
    needs=Need("counts", "its samples could not be counted against a reading without workers"),
)


def check(seen: Observations, configured: Methods) -> Iterator[Diagnostic]:
    for loader in with_workers(seen):
        if loader.workers.number == 1 or loader.contents.unsharded is None:
            continue
        name, span, shuffled, remedy = loader.contents.unsharded
        common = Diagnostic(
            RULE.code,
            RULE.name,
            severity(loader),
            f"every worker yields all of `{name}`",
            span,
            help=remedy or "use `get_worker_info()` in `__iter__` to give each worker a share of its own",
            label="the same in every worker",
            detail="Each item silently comes once from each worker.",
            start_methods=in_play(loader, configured),
            related=(handed_over(loader),),
        )
        if shuffled is None:
            yield common
        else:
            yield common._replace(
                message=f"each worker shuffles `{name}` differently before it takes its share",
                location=shuffled,
                help="take the share first and shuffle that, or shuffle with a seed that all workers have",
                label="a different order in each worker",
                detail="Silently, some items come twice and others never.",
                related=(Related(span, "in this stream"), handed_over(loader)),
            )
