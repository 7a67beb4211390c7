"""What the engine returns, and how it is stored."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from dslint.diagnostic import START_METHODS, Diagnostic, Location, Related

Place: TypeAlias = tuple[str, int | None, int]
_SAME_FAULT = {"DSL202": "DSL201"}
"""One opening call may be lazy for one subclass and not for another."""
_SEVERITIES = ("error", "warning", "note")


class LoaderSite(NamedTuple):
    """A loader's call, or a dataset class checked alone, and the script or notebook that reached it."""

    location: Location
    is_loader: bool
    datasets: tuple[str, ...]
    entry: str | None
    classes: tuple[str, ...] = ()
    """The classes that give the samples. `datasets` also has those that they hold."""
    is_traced: bool = False
    workers: int | None = None
    chosen_methods: tuple[str, ...] = ()
    faults: tuple[tuple[str, str], ...] = ()
    """Each start method with a rule that the loader would break under it, if it had workers."""


class Analysis(NamedTuple):
    diagnostics: list[Diagnostic]
    unchecked: list[Related]
    commented: frozenset[str]
    """The files that may hold a suppression comment."""
    loader_sites: tuple[LoaderSite, ...] = ()
    loader_calls: tuple[Location, ...] = ()
    """The loader calls that the text shows, whether a run reached them or not. Only found on request."""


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
    parsed: frozenset[str] = frozenset()
    """The modules whose syntax errors are among its diagnostics."""


def merge(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """One finding for each fault: the most severe, with the start methods of all as severe."""
    kept: dict[tuple[str, Location], Diagnostic] = {}
    for found in diagnostics:
        key = (_SAME_FAULT.get(found.code, found.code), found.location)
        other = kept.setdefault(key, found)
        if _SEVERITIES.index(found.severity) < _SEVERITIES.index(other.severity):
            kept[key] = found
        elif found.severity == other.severity and not set(found.start_methods) <= set(other.start_methods):
            wider = found if len(found.start_methods) > len(other.start_methods) else other
            methods = tuple(
                method for method in START_METHODS if method in found.start_methods + other.start_methods
            )
            kept[key] = wider._replace(start_methods=methods)
    return list(kept.values())


def analysis_from_json(stored: list[Any]) -> Analysis:
    diagnostics, unchecked, commented, sites, _ = stored
    return Analysis(
        list(_diagnostics(diagnostics)), list(_steps(unchecked)), frozenset(commented), _sites(sites)
    )


def outcome_from_json(stored: list[Any]) -> Outcome:
    diagnostics, alone, entered, received, imported, unchecked, consulted, sites, parsed = stored
    return Outcome(
        _diagnostics(diagnostics),
        tuple((tuple(place), _diagnostics(found)) for place, found in alone),
        frozenset(map(tuple, entered)),
        frozenset(map(tuple, received)),
        frozenset(imported),
        _steps(unchecked),
        frozenset(consulted),
        _sites(sites),
        frozenset(parsed),
    )


def _steps(stored: list[Any]) -> tuple[Related, ...]:
    return tuple(Related(Location(*location), message) for location, message in stored)


def _diagnostics(stored: list[Any]) -> tuple[Diagnostic, ...]:
    found: Iterable[Any] = (Diagnostic(*fields) for fields in stored)
    return tuple(
        raw._replace(
            location=Location(*raw.location),
            start_methods=tuple(raw.start_methods),
            related=_steps(raw.related),
        )
        for raw in found
    )


def _sites(stored: list[Any]) -> tuple[LoaderSite, ...]:
    found: Iterable[Any] = (LoaderSite(*fields) for fields in stored)
    return tuple(
        raw._replace(
            location=Location(*raw.location),
            datasets=tuple(raw.datasets),
            classes=tuple(raw.classes),
            chosen_methods=tuple(raw.chosen_methods),
            faults=tuple((method, code) for method, code in raw.faults),
        )
        for raw in found
    )
