"""What the engine returns, and how it is stored."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from dslint.diagnostic import START_METHODS, Diagnostic, Location, Place, Related
from dslint.evidence import Evidence, Finding, frozen

SUPPRESSION_MARK = "dslint:"
ALWAYS_READ_BELOW = 1_000_000
"""In a project with fewer characters than this, every file is checked for syntax errors."""
WHOLE_FILE = 0
"""Stands for every definition among the rows of a `Reading`."""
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
    doubt: Related | None = None
    """Why a fault could have gone unseen."""
    workers: int | None = None
    chosen_methods: tuple[str, ...] = ()
    faults: tuple[tuple[str, str], ...] = ()
    """Each start method with a rule that the loader would break under it, if it had workers."""


class Analysis(NamedTuple):
    findings: list[Finding]
    unchecked: list[Related]
    commented: frozenset[str]
    """The files that may hold a suppression comment."""
    loader_sites: tuple[LoaderSite, ...] = ()
    unreached: tuple[Location, ...] = ()
    """The loader calls that the text shows, and that no run came to."""
    met: tuple[tuple[str, str, Location], ...] = ()
    """The file in which a run started, with the code and place of a finding that it met."""
    superseded_sites: tuple[LoaderSite, ...] = ()
    """Those of the scripts whose own run does not count, since another script imports and so runs them."""

    def sites_of(self, files: Collection[str]) -> list[LoaderSite]:
        """Those in the files, and those that a script among them reaches elsewhere."""
        own = [site for site in self.loader_sites if site.location.path in files]
        reached = (site for site in (*self.loader_sites, *self.superseded_sites) if site.entry in files)
        return own + [site for site in reached if site.location.path not in files]

    def met_by(self, files: Collection[str]) -> set[Diagnostic]:
        faults = {_fault(code, location) for file, code, location in self.met if file in files}
        return {found for found in self.diagnostics if _fault(found.code, found.location) in faults}

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [finding.diagnostic for finding in self.findings]


class Reading(NamedTuple):
    """What a run saw of one file, besides the code outside its functions."""

    path: str
    rows: tuple[int, ...]
    """The header of each definition that it read."""
    words: tuple[str, ...]
    """The names that it looked for anywhere in the text."""
    leading: tuple[tuple[str, bool], ...]
    """The methods that it asked about, and whether each leads to a loader or a dataset."""
    constants: tuple[str, ...]
    """The globals that it found no function to change."""


class Outcome(NamedTuple):
    """What one entry point adds."""

    findings: tuple[Finding, ...] = ()
    alone: tuple[tuple[Place, tuple[Finding, ...]], ...] = ()
    entered: frozenset[Place] = frozenset()
    received: frozenset[Place] = frozenset()
    imported: frozenset[str] = frozenset()
    unchecked: tuple[Related, ...] = ()
    consulted: frozenset[str] = frozenset()
    loader_sites: tuple[LoaderSite, ...] = ()
    parsed: frozenset[str] = frozenset()
    """The modules whose syntax errors are among its findings."""
    readings: tuple[Reading, ...] = ()


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each fault. A fix must suit every loader that suffers it, so all evidence is kept."""
    kept: dict[tuple[str, Location], Diagnostic] = {}
    evidence: dict[tuple[str, Location], dict[Evidence, None]] = {}
    for found, some in findings:
        key = _fault(found.code, found.location)
        kept[key] = _graver(found, kept.get(key, found))
        evidence.setdefault((found.code, found.location), {}).update(dict.fromkeys(some))
    return [Finding(found, tuple(evidence[found.code, found.location])) for found in kept.values()]


def _fault(code: str, location: Location) -> tuple[str, Location]:
    return _SAME_FAULT.get(code, code), location


def _graver(found: Diagnostic, other: Diagnostic) -> Diagnostic:
    """The more severe one, with the start methods of both if they are as severe."""
    if found.severity != other.severity:
        return min(found, other, key=lambda each: _SEVERITIES.index(each.severity))
    if set(found.start_methods) <= set(other.start_methods):
        return other
    wider = found if len(found.start_methods) > len(other.start_methods) else other
    methods = found.start_methods + other.start_methods
    return wider._replace(start_methods=tuple(method for method in START_METHODS if method in methods))


def analysis_from_json(stored: list[Any]) -> Analysis:
    findings, unchecked, commented, sites, unreached, met, superseded = stored
    return Analysis(
        list(_findings(findings)),
        list(_steps(unchecked)),
        frozenset(commented),
        _sites(sites),
        tuple(Location(*call) for call in unreached),
        tuple((file, code, Location(*location)) for file, code, location in met),
        _sites(superseded),
    )


def outcome_from_json(stored: list[Any]) -> Outcome:
    findings, alone, entered, received, imported, unchecked, consulted, sites, parsed, readings = stored
    return Outcome(
        _findings(findings),
        tuple((tuple(place), _findings(found)) for place, found in alone),
        frozenset(map(tuple, entered)),
        frozenset(map(tuple, received)),
        frozenset(imported),
        _steps(unchecked),
        frozenset(consulted),
        _sites(sites),
        frozenset(parsed),
        tuple(
            Reading(path, tuple(rows), tuple(words), tuple(map(tuple, leading)), tuple(constants))
            for path, rows, words, leading, constants in readings
        ),
    )


def _steps(stored: list[Any]) -> tuple[Related, ...]:
    return tuple(Related(Location(*location), message) for location, message in stored)


def _findings(stored: list[Any]) -> tuple[Finding, ...]:
    found: Iterable[Any] = ((Diagnostic(*fields), evidence) for fields, evidence in stored)
    return tuple(
        Finding(
            raw._replace(
                location=Location(*raw.location),
                start_methods=tuple(raw.start_methods),
                related=_steps(raw.related),
            ),
            frozen(evidence),
        )
        for raw, evidence in found
    )


def _sites(stored: list[Any]) -> tuple[LoaderSite, ...]:
    found: Iterable[Any] = (LoaderSite(*fields) for fields in stored)
    return tuple(
        raw._replace(
            location=Location(*raw.location),
            datasets=tuple(raw.datasets),
            classes=tuple(raw.classes),
            doubt=raw.doubt and _steps([raw.doubt])[0],
            chosen_methods=tuple(raw.chosen_methods),
            faults=tuple((method, code) for method, code in raw.faults),
        )
        for raw in found
    )
