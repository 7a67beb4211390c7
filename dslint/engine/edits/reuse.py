"""Decide whether an entry point's outcome survives edits to the files that it read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from dslint.engine.edits.comparison import Revision
from dslint.engine.edits.moving import UnmovableError, moved
from dslint.engine.edits.raw_text import has_the_same
from dslint.engine.results import WHOLE_FILE, Outcome

if TYPE_CHECKING:
    from dslint.index.program import Program


def carried_over(outcome: Outcome, revisions: Mapping[str, Revision], program: Program) -> Outcome | None:
    """The outcome with its places moved, if the run read nothing that changed."""
    readings = []
    for reading in outcome.readings:
        if revision := revisions.get(reading.path):
            rows = {WHOLE_FILE: WHOLE_FILE, **revision.rows} if not revision.functions else revision.rows
            if not (
                all(row in rows and row not in revision.functions for row in reading.rows)
                and has_the_same(reading.words, revision)
                and all(program.is_relevant(reading.path, name) == was for name, was in reading.leading)
                and not any(program.changers(reading.path, name) for name in reading.constants)
            ):
                return None
            reading = reading._replace(rows=tuple(rows[row] for row in reading.rows))
        readings.append(reading)
    try:
        return moved(outcome._replace(readings=()), revisions)._replace(readings=tuple(readings))
    except UnmovableError:
        return None
