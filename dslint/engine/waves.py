"""Run a project's entry points, in waves, and gather what they found."""

from __future__ import annotations

from collections.abc import Callable

from dslint import libraries
from dslint.analysis import entries
from dslint.analysis.entries import Entry
from dslint.analysis.program import Program
from dslint.analysis.sources import Sources
from dslint.checks import unreadable_source
from dslint.config import Settings
from dslint.engine.memory import Memory
from dslint.engine.results import Analysis, Outcome, merge
from dslint.source.project import Project

_ALWAYS_READ_BELOW = 1_000_000
"""In a project with fewer characters than this, every file is checked for syntax errors."""


def analyse_project(
    project: Project, settings: Settings, memory: Memory, *, list_calls: bool, may_fork: bool
) -> Analysis:
    program = Program(Sources(project, memory.shelf), libraries.load(settings.libraries))
    memory.begin(program, settings)

    def run(wave: list[Entry]) -> list[Outcome]:
        known = {entry: memory.recall(entry, program) for entry in wave}
        if missing := [entry for entry, outcome in known.items() if outcome is None]:
            for entry, outcome in zip(missing, work_out(missing), strict=True):
                known[entry] = outcome
                memory.remember(entry, outcome, program)
        return [known[entry] or Outcome() for entry in wave]

    def work_out(missing: list[Entry]) -> list[Outcome]:
        from dslint.engine import pool
        from dslint.engine.entry import outcome_of  # a project with no loader needs no interpreter

        listings = program.sources.listings

        def work(entry: Entry) -> tuple[Outcome, list[tuple[str, frozenset[str]]]]:
            known = len(listings)
            return outcome_of(program, entry, settings), list(listings.items())[known:]

        results = pool.run_all(
            missing, work, pool.process_count() if may_fork else 1, memory.shelf.syntax.save
        )
        listings.update(listing for _, seen in results for listing in seen)
        return [outcome for outcome, _ in results]

    analysis = _gather(program, _explore(program, run), settings)
    memory.save()
    if list_calls:
        from dslint.analysis.loader_calls import loader_calls

        return analysis._replace(loader_calls=tuple(loader_calls(program)))
    return analysis


def _gather(program: Program, outcomes: list[Outcome], settings: Settings) -> Analysis:
    sources = program.sources
    received = {place for outcome in outcomes for place in outcome.received}
    found = [diagnostic for outcome in outcomes for diagnostic in outcome.diagnostics]
    found += [
        d for outcome in outcomes for place, some in outcome.alone if place not in received for d in some
    ]
    if unreadable_source.CODE in settings.selected:
        is_small = sum(len(sources[path].text) for path in sources.paths) < _ALWAYS_READ_BELOW
        parsed = {path for outcome in outcomes for path in outcome.parsed}
        matter = program.search.leads.keys() - parsed
        for path in sorted(set(sources.paths) - parsed):
            source = sources[path]
            problems = [unit.problem for unit in source.units] if is_small or path in matter else []
            found += unreadable_source.check(source.document.path, [source.document.problem, *problems])
    commented = (sources[path].document for path in sources.paths)
    return Analysis(
        merge(found),
        list(dict.fromkeys(place for outcome in outcomes for place in outcome.unchecked)),
        frozenset(
            document.path for document in commented if any("dslint:" in cell.text for cell in document.cells)
        ),
        tuple(dict.fromkeys(site for outcome in outcomes for site in outcome.loader_sites)),
    )


def _explore(program: Program, run: Callable[[list[Entry]], list[Outcome]]) -> list[Outcome]:
    """Run entry points in waves, so that code is run with unknown arguments only as a last resort."""
    scripts = list(entries.scripts(program))
    results = run(scripts)
    imported = {
        path
        for entry, result in zip(scripts, results, strict=True)
        for path in result.imported - {entry.path}
    }
    outcomes = [
        result
        for entry, result in zip(scripts, results, strict=True)
        if entry.path not in imported or program.sources[entry.path].has_guard
    ]
    for distance in range(entries.MAX_CALLER_DISTANCE, -1, -1):
        entered = {place for outcome in outcomes for place in outcome.entered}
        outcomes += run(list(entries.definitions(program, distance, entered)))
    seen = {place for outcome in outcomes for place in (*outcome.received, *dict(outcome.alone))}
    return outcomes + run(list(entries.datasets(program, seen)))
