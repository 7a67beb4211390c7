"""A worker needs something that only the main process defines or sets."""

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
from dslint.checks.prediction import ANY, WHOLE_EPOCHS, Prediction
from dslint.diagnostic import Diagnostic, Related
from dslint.rulebook import Rule

RULE = Rule("DSL303", "main-only-global", "A worker needs a global that only the main process sets.")
_MISSING_NAME = r"NameError|Can't get attribute|__m(p_m)?ain__|'NoneType' object|KeyError"
PREDICTION = Prediction(
    {"crash": _MISSING_NAME, "hang": _MISSING_NAME, "wrong-data": ANY, "zeros": ANY}, needs=WHOLE_EPOCHS
)
_HELP = "pass the value to the dataset or to `functools.partial`, or set it at import or in `worker_init_fn`"


def check(seen: Observations, configured: Methods) -> Iterator[Diagnostic]:
    for loader in with_workers(seen):
        methods = in_play(loader, configured, PICKLING)
        if not methods:
            continue
        for name, read, written, has_default in loader.contents.missing_globals:
            yield Diagnostic(
                RULE.code,
                RULE.name,
                severity(loader),
                f"workers read `{name}`, which only the main process {'changes' if has_default else 'sets'}",
                written,
                help=_HELP,
                label="this does not run in a worker",
                detail=(
                    "Workers import the modules afresh, and silently see the value from before this line."
                    if has_default
                    else (
                        'Workers skip what is under the `__main__` guard: "NameError: '
                        f"name '{name}' is not defined\"."
                    )
                ),
                start_methods=methods,
                related=story(written, [Related(read, "read in a worker here"), handed_over(loader)]),
            )
        for definition in loader.contents.definitions:
            if definition.home == "main-only" and loader.is_loader:
                yield Diagnostic(
                    RULE.code,
                    RULE.name,
                    severity(loader),
                    f"workers cannot import the {definition.noun} `{definition.name}` "
                    "from under the `__main__` guard",
                    definition.span,
                    help="move the definition above the `__main__` guard",
                    label="defined only in the main process",
                    detail=(
                        f"The worker dies with \"Can't get attribute '{definition.name}' "
                        "on <module '__mp_main__'>\"."
                    ),
                    start_methods=methods,
                    related=story(definition.span, [*stores(definition.holder), handed_over(loader)]),
                )
