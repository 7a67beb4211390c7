"""Interpret one entry point, and put the rules' questions to what was seen."""

from __future__ import annotations

import gc
import os

from dslint.analysis.entries import Entry
from dslint.analysis.program import Program
from dslint.analysis.records import Observations
from dslint.analysis.runs import run
from dslint.checks import unreadable_source
from dslint.checks.registry import CHECKS
from dslint.config import Settings
from dslint.diagnostic import Diagnostic, Location, Related
from dslint.engine.results import Outcome, merge
from dslint.engine.safety import site_of
from dslint.syntax.unit import UnreadablePieceError

_OBJECTS_BETWEEN_COLLECTIONS = 1_500_000


def outcome_of(program: Program, entry: Entry, settings: Settings) -> Outcome:
    def check(observations: Observations) -> tuple[Diagnostic, ...]:
        checks = [check for code, check in CHECKS.items() if code in settings.selected]
        return tuple(
            merge(found for check in checks for found in check(observations, settings.start_methods))
        )

    program.consulted, program.parsed = {entry.path}, set()
    start = Location(program.sources[entry.path].document.path, None, 1, 1, 1, 1)
    what = f"`{entry.names[0]}`" if entry.names else os.path.basename(entry.path)
    try:
        result = run(program, entry)
    except UnreadablePieceError as error:
        return Outcome(
            consulted=frozenset(program.consulted),
            unchecked=(Related(error.span, f"{error}, so {what} was not checked"),),
        )
    except Exception as error:
        if os.environ.get("DSLINT_DEBUG"):
            raise
        return Outcome(
            consulted=frozenset(program.consulted),
            unchecked=(Related(start, f"{what} was not checked: dslint failed with {error!r}"),),
        )
    if gc.get_count()[0] > _OBJECTS_BETWEEN_COLLECTIONS:
        gc.collect(0)
    sources = (
        [program.sources[path] for path in sorted(program.parsed)]
        if unreadable_source.CODE in settings.selected
        else []
    )
    unreadable = [
        found
        for source in sources
        for found in unreadable_source.check(
            source.document.path, [source.document.problem, *(unit.problem for unit in source.units)]
        )
    ]
    script = start.path if entry.kind == "script" else None
    limit = "the analysis reached its limit, so this call and what it leads to were not checked"
    return Outcome(
        (*check(result.observations), *unreadable),
        tuple((place, check(observations)) for place, observations in result.alone.items()),
        frozenset(place for place in result.entered if program.may_lead(place[0])),
        result.received,
        result.imported,
        (Related(result.gave_up, limit),) if result.gave_up else (),
        frozenset(program.consulted),
        tuple(
            site_of(loader, observations, script, settings)
            for observations in (result.observations, *result.alone.values())
            for loader in observations.loaders
        ),
        frozenset(program.parsed),
    )
