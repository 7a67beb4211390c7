"""Wire the pipeline: sources, analysis, checks, and one finding for each fault."""

from __future__ import annotations

import gc
import os
import sys
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from dslint import libraries
from dslint.analysis import entries
from dslint.analysis.entries import Entry, Place
from dslint.analysis.program import Program
from dslint.analysis.sources import Sources
from dslint.checks import unreadable_source
from dslint.config import Settings
from dslint.diagnostic import START_METHODS, Diagnostic, Location, Related
from dslint.source.project import Project
from dslint.storage import Storage
from dslint.syntax.cache import SyntaxCache

if TYPE_CHECKING:
    from dslint.analysis.records import Observations

T = TypeVar("T")
_SEVERITIES = ("error", "warning", "note")
_ALWAYS_READ_BELOW = 1_000_000
"""In a project with fewer characters than this, every file is checked for syntax errors."""
_STACK_BYTES = 256 << 20
_RECURSION_LIMIT = 30_000


class LoaderSite(NamedTuple):
    """A loader's call, or a dataset class checked alone, and the script or notebook that reached it."""

    location: Location
    is_loader: bool
    datasets: tuple[str, ...]
    entry: str | None


class Analysis(NamedTuple):
    diagnostics: list[Diagnostic]
    unchecked: list[Related]
    commented: frozenset[str]
    """The files that may hold a suppression comment."""
    loader_sites: tuple[LoaderSite, ...] = ()


class Outcome(NamedTuple):
    """What one entry point adds."""

    diagnostics: tuple[Diagnostic, ...] = ()
    alone: tuple[tuple[Place, tuple[Diagnostic, ...]], ...] = ()
    entered: frozenset[Place] = frozenset()
    received: frozenset[Place] = frozenset()
    imported: frozenset[str] = frozenset()
    unchecked: tuple[Related, ...] = ()
    consulted: frozenset[str] = frozenset()
    loader_sites: tuple[LoaderSite, ...] = ()


def analyse(project: Project, settings: Settings) -> Analysis:
    cache = SyntaxCache(Storage(settings.cache_dir) if settings.cache_dir else None)

    def work() -> Analysis:
        try:
            return analyse_sources(Sources(project, cache), settings)
        finally:
            cache.save()

    return with_room(work)


def with_room(work: Callable[[], T]) -> T:
    """Run with a stack deep enough for long expressions, and without pauses to collect garbage."""
    results: list[T] = []
    errors: list[BaseException] = []

    def target() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    limit, collects, size = sys.getrecursionlimit(), gc.isenabled(), threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    try:
        thread = threading.Thread(target=target, daemon=True)
        thread.start()
        threading.stack_size(size)
        thread.join()
    finally:
        if collects:
            gc.enable()
    sys.setrecursionlimit(limit)
    if errors:
        raise errors[0]
    return results[0]


def analyse_sources(sources: Sources, settings: Settings) -> Analysis:
    tables = libraries.load(settings.libraries)
    program = Program(sources, tables)
    outcomes = _explore(program, lambda wave: [_outcome(program, entry, settings) for entry in wave])
    received = {place for outcome in outcomes for place in outcome.received}
    found = [diagnostic for outcome in outcomes for diagnostic in outcome.diagnostics]
    found += [
        d for outcome in outcomes for place, some in outcome.alone if place not in received for d in some
    ]
    if unreadable_source.CODE in settings.selected:
        is_small = sum(len(sources[path].text) for path in sources.paths) < _ALWAYS_READ_BELOW
        matter = {*program.search.leads, *(path for outcome in outcomes for path in outcome.consulted)}
        for path in sorted({*sources.paths, *matter}):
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


def _outcome(program: Program, entry: Entry, settings: Settings) -> Outcome:
    from dslint.analysis.runs import run  # a project with no loader never needs the interpreter
    from dslint.checks.registry import CHECKS
    from dslint.syntax.unit import UnreadablePieceError

    def check(observations: Observations) -> tuple[Diagnostic, ...]:
        checks = [check for code, check in CHECKS.items() if code in settings.selected]
        return tuple(
            merge(found for check in checks for found in check(observations, settings.start_methods))
        )

    program.consulted = {entry.path}
    start = Location(program.sources[entry.path].document.path, None, 1, 1, 1, 1)
    what = f"`{entry.names[0]}`" if entry.names else "this file"
    try:
        result = run(program, entry)
    except UnreadablePieceError as error:
        return Outcome(
            unchecked=(Related(error.span, f"{error}, so {what} in {start.path} was not checked"),)
        )
    except Exception as error:
        if os.environ.get("DSLINT_DEBUG"):
            raise
        return Outcome(unchecked=(Related(start, f"{what} was not checked: dslint failed with {error!r}"),))
    gc.collect(0)
    script = start.path if entry.kind == "script" else None
    limit = "the analysis reached its limit, so this call and what it leads to were not checked"
    return Outcome(
        check(result.observations),
        tuple((place, check(observations)) for place, observations in result.alone.items()),
        result.entered,
        result.received,
        result.imported,
        (Related(result.gave_up, limit),) if result.gave_up else (),
        frozenset(program.consulted),
        tuple(
            LoaderSite(loader.site, loader.is_loader, loader.datasets, script)
            for observations in (result.observations, *result.alone.values())
            for loader in observations.loaders
        ),
    )


def merge(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """One finding for each fault: the most severe, with the start methods of all as severe."""
    kept: dict[tuple[str, Location], Diagnostic] = {}
    for found in diagnostics:
        other = kept.setdefault((found.code, found.location), found)
        if _SEVERITIES.index(found.severity) < _SEVERITIES.index(other.severity):
            kept[found.code, found.location] = found
        elif found.severity == other.severity and not set(found.start_methods) <= set(other.start_methods):
            wider = found if len(found.start_methods) > len(other.start_methods) else other
            methods = tuple(
                method for method in START_METHODS if method in found.start_methods + other.start_methods
            )
            kept[found.code, found.location] = wider._replace(start_methods=methods)
    return list(kept.values())
