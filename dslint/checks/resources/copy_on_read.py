"""Reading a large Python container copies it into every forked worker."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.records import Observations
from dslint.checks.common import Methods, handed_over, in_play, story, with_workers
from dslint.checks.prediction import Prediction
from dslint.diagnostic import Diagnostic, Related
from dslint.rulebook import Rule

RULE = Rule(
    "DSL601",
    "copy-on-read",
    "Reading many Python objects copies them into each forked worker.",
    default=False,
)
PREDICTION = Prediction(
    {}, beyond_a_run="it shows only in the memory that forked workers copy, which is not measured"
)


def check(seen: Observations, configured: Methods) -> Iterator[Diagnostic]:
    for loader in with_workers(seen):
        methods = in_play(loader, configured, ("fork",))
        for kind, holder, read in loader.contents.large_objects if methods else ():
            if holder.stored:
                yield Diagnostic(
                    RULE.code,
                    RULE.name,
                    "warning",
                    f"workers index `{holder.path}`, a {kind} with an entry for each sample",
                    holder.stored[0],
                    help="if it is large, keep it in a NumPy array, a tensor or an Arrow table",
                    label="made of Python objects",
                    detail=(
                        "Reading an object changes its reference count, so each "
                        "worker's memory grows towards a full copy."
                    ),
                    start_methods=methods,
                    related=story(
                        holder.stored[0], [Related(read, "read in a worker here"), handed_over(loader)]
                    ),
                )
