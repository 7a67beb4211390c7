"""What is sent holds a lock, a generator or another object that cannot be pickled."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.records import Holder, LoaderRecord, Observations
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
from dslint.checks.pickling.unpicklable_callable import is_default_factory
from dslint.checks.prediction import ANY, Prediction
from dslint.diagnostic import Diagnostic, Location
from dslint.rulebook import Rule

RULE = Rule("DSL403", "unpicklable-state", "What is sent to workers holds an object that cannot be pickled.")
_BAD_STATE = r"(?i)pickl|unable to resize file|SemLock|through inheritance"
PREDICTION = Prediction({"unpicklable": ANY, "crash": _BAD_STATE, "hang": _BAD_STATE})


def _objects(loader: LoaderRecord) -> Iterator[tuple[str, str | None, Location, Holder]]:
    contents = loader.contents
    for kind, span, holder in contents.unpicklables:
        yield kind.name, kind.pickle, span, holder
    for handle in contents.handles:
        if handle.kind.state and handle.holder and handle.holder.pickled:
            yield handle.kind.name, handle.kind.pickle, handle.trail[-1], handle.holder
    for definition in contents.definitions:
        if definition.holder and definition.home in ("lambda", "local") and is_default_factory(definition):
            holder = definition.holder._replace(path=definition.holder.path.rpartition(".")[0])
            name = "a `defaultdict` whose factory is a lambda or local function"
            yield name, "Can't pickle local object", definition.span, holder


def check(seen: Observations, configured: Methods) -> Iterator[Diagnostic]:
    for loader in with_workers(seen):
        methods = in_play(loader, configured, PICKLING)
        for name, error, span, holder in _objects(loader) if methods else ():
            yield Diagnostic(
                RULE.code,
                RULE.name,
                severity(loader),
                f"`{holder.path}` holds {name}, which cannot be pickled",
                span,
                help="keep plain data instead, or make it in the worker, or drop it in `__getstate__`",
                label="cannot be sent to a worker",
                detail=f'Starting the workers fails with "{error}".',
                start_methods=methods,
                related=story(span, [*stores(holder), handed_over(loader)]),
            )
