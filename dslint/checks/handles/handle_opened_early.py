"""A handle that workers would open for themselves is opened first by the main process."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.records import Observations
from dslint.checks.common import Methods, calls, handed_over, severity, step, story, with_workers
from dslint.checks.handles import shared_handle
from dslint.diagnostic import Diagnostic
from dslint.rulebook import Rule

RULE = Rule("DSL202", "handle-opened-early", "The main process opens a lazy handle before workers start.")
PREDICTION = shared_handle.PREDICTION


def check(seen: Observations, configured: Methods) -> Iterator[Diagnostic]:
    for loader in with_workers(seen):
        for handle in loader.contents.handles:
            methods, detail = shared_handle.failures(handle, loader, configured)
            if not methods or not handle.is_lazy:
                continue
            opened = handle.trail[-1]
            steps = [*calls(handle.trail, "the main process calls it from here"), handed_over(loader)]
            yield Diagnostic(
                RULE.code,
                RULE.name,
                severity(loader),
                f"{handle.kind.name} is opened lazily, but the main process opens it before workers start",
                opened,
                help=(
                    "close and forget it after that first use, or check "
                    "`os.getpid()` and drop it in `__getstate__`"
                ),
                label="workers then find it open already",
                detail=detail,
                start_methods=methods,
                related=story(opened, [*steps, *step(handle.used, "used in a worker here")]),
            )
