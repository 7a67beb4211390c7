"""Check the named paths: analyse each project, then keep the findings that the user should see."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, get_args

from dslint.diagnostic import Diagnostic, Location, Related, Severity
from dslint.errors import DslintError
from dslint.project.suppression import apply_suppressions
from dslint.project.workspace import plan
from dslint.settings.config import Overrides, Settings
from dslint.source.document import Document
from dslint.source.project import Project

if TYPE_CHECKING:
    from dslint.engine import Analysis, LoaderSite
    from dslint.engine.memory import Memory


class Checked(NamedTuple):
    """An analysed project: what a fix of one of its findings has to go on."""

    project: Project
    settings: Settings
    analysis: Analysis


class RunResult(NamedTuple):
    """The result of a run, with a finding for each place. `settings` are the first project's."""

    diagnostics: list[Diagnostic]
    unchecked: list[Related]
    file_count: int
    settings: Settings
    loader_sites: Sequence[LoaderSite] = ()
    checked: Sequence[Checked] = ()

    @property
    def doubtful(self) -> int:
        """How many loaders in the named files, or reached from them, were not fully seen."""
        places: set[Location] = set()
        for project, _, analysis in self.checked:
            places.update(call for call in analysis.unreached if call.path in project.named)
            places.update(site.location for site in analysis.sites_of(project.named) if site.doubt)
        return len(places)


def run(paths: Sequence[str], overrides: Overrides, buffers: Mapping[str, Document]) -> RunResult:
    """Raises DslintError, before any analysis, for a missing path or a bad setting."""
    jobs = plan(paths, overrides, buffers)
    verdicts: list[list[Diagnostic]] = []
    unchecked: list[Related] = []
    sites: list[LoaderSite] = []
    checked: list[Checked] = []
    for project, settings, unlisted in jobs:
        unchecked += unlisted
        if project.named:
            found, analysis = check_project(project, settings)
            verdicts.append(found)
            unchecked += analysis.unchecked
            sites += analysis.loader_sites
            checked.append(Checked(project, settings, analysis))
    return RunResult(
        _merge(verdicts),
        sorted(set(unchecked), key=lambda place: (_position(place.location), place.message)),
        sum(len(job.project.named) for job in jobs),
        jobs[0].settings if jobs else Settings(),
        sites,
        checked,
    )


def check_project(
    project: Project, settings: Settings, memory: Memory | None = None
) -> tuple[list[Diagnostic], Analysis]:
    """The findings to show for one project, and the analysis that they came from."""
    from dslint.engine import analyse

    analysis = analyse(project, settings, memory)
    return findings_to_show(analysis, project, settings), analysis


def findings_to_show(analysis: Analysis, project: Project, settings: Settings) -> list[Diagnostic]:
    """Those that a named file has a part in, and that no comment, setting or baseline hides."""
    # An unfinished analysis may have missed the finding that a comment is there for.
    audited = () if analysis.unchecked else analysis.commented & project.named
    met = analysis.met_by(project.named)
    relevant = [
        diagnostic
        for diagnostic in analysis.diagnostics
        if diagnostic.location.path in project.named
        or any(step.location.path in project.named for step in diagnostic.related)
        or (diagnostic in met and not settings.exclude.covers(diagnostic.location.path, project.root))
    ]
    shown = [
        diagnostic
        for diagnostic in apply_suppressions(relevant, project, settings.selected, audited)
        if not any(
            diagnostic.code in codes and globs.covers(diagnostic.location.path, project.root)
            for globs, codes in settings.per_file_ignores
        )
    ]
    if settings.baseline:
        from dslint.project.baseline import new_findings

        shown = new_findings(shown, project.read, settings.baseline)
    return shown


def update_baselines(paths: Sequence[str], overrides: Overrides) -> tuple[dict[str, int], list[Related]]:
    """Accept today's findings. Returns the size of each baseline written, and the places left unchecked."""
    from dslint.project import baseline

    verdicts: dict[str, list[list[Diagnostic]]] = {}
    checked: dict[str, dict[str, frozenset[str]]] = {}
    unchecked: list[Related] = []
    for project, settings, unlisted in plan(paths, overrides, {}):
        if settings.baseline:
            found, analysis = check_project(project, settings._replace(baseline=None))
            verdicts.setdefault(settings.baseline, []).append(found)
            unchecked += [*unlisted, *analysis.unchecked]
            # Where the analysis stopped short, a finding that was not seen may still be there.
            unfinished = {place.location.path for place in analysis.unchecked}
            unfinished.update(d.location.path for d in analysis.diagnostics if d.code == "DSL001")
            codes = dict.fromkeys(project.named - unfinished, settings.selected)
            checked.setdefault(settings.baseline, {}).update(codes)
    if not verdicts:
        raise DslintError("--update-baseline needs --baseline FILE or the `baseline` setting")
    sizes = {file: baseline.update(file, _merge(found), checked[file]) for file, found in verdicts.items()}
    return sizes, unchecked


def _merge(verdicts: Iterable[list[Diagnostic]]) -> list[Diagnostic]:
    """Sort all projects' findings. Where two report one rule at one place, the graver verdict stands."""

    def rank(findings: list[Diagnostic]) -> int:
        return min(get_args(Severity).index(finding.severity) for finding in findings)

    merged: dict[tuple[Location, str], list[Diagnostic]] = {}
    for verdict in verdicts:
        by_place: dict[tuple[Location, str], list[Diagnostic]] = {}
        for diagnostic in verdict:
            by_place.setdefault((diagnostic.location, diagnostic.code), []).append(diagnostic)
        for key, findings in by_place.items():
            merged[key] = min(merged.get(key, findings), findings, key=rank)
    return sorted(chain(*merged.values()), key=lambda d: (_position(d.location), d.code, d.message))


def _position(location: Location) -> tuple[str, int, int, int]:
    return location.path, location.cell or 0, location.row, location.column
