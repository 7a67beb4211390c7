"""The main process changes what running workers have a copy of."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.records import Observations
from dslint.checks.common import Methods, handed_over, in_play, severity, story
from dslint.checks.prediction import ANY, Need, Prediction
from dslint.diagnostic import Diagnostic, Related
from dslint.rulebook import Rule

RULE = Rule("DSL504", "stale-worker-state", "The main process changes state that running workers never see.")
PREDICTION = Prediction(
    {"stale-state": ANY, "wrong-data": "in epoch 2"},
    needs=Need("loop", "the program's own loop makes that change, and only `--later-loaders` runs it"),
)


def check(seen: Observations, configured: Methods) -> Iterator[Diagnostic]:
    for name, span, read, loader, during_epoch in seen.stale_writes:
        yield Diagnostic(
            RULE.code,
            RULE.name,
            severity(loader),
            (
                f"`{name}` is changed while {'running' if during_epoch else 'persistent'} "
                "workers hold their own copy"
            ),
            span,
            help=(
                "change it before the loader is iterated, or keep it in shared memory"
                if during_epoch
                else (
                    "keep it in shared memory, such as a `multiprocessing.Value`, "
                    "or turn `persistent_workers` off"
                )
            ),
            label="workers do not see this",
            detail=(
                "Nothing fails: workers silently keep the old "
                f"value{' until the next epoch' if during_epoch else ''}."
            ),
            start_methods=in_play(loader, configured),
            related=story(span, [Related(read, "read in a worker here"), handed_over(loader)]),
        )
