"""Analyse a kernel's cells, with the modules that they import."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dslint import libraries
from dslint.analysis.records import Observations
from dslint.checks.source import unreadable_source
from dslint.diagnostic import Diagnostic, Location, Related
from dslint.engine.deep_stack import run_with_deep_stack
from dslint.engine.entry import outcome_of
from dslint.engine.results import Analysis, LoaderSite, merge
from dslint.index.entry_points import EntryPoint
from dslint.index.imported import imported_files
from dslint.index.loader_calls import loader_calls
from dslint.index.program import Program
from dslint.index.sources import SourceCache, Sources
from dslint.notebook import history, scope
from dslint.notebook.messages import Question
from dslint.project.run import Checked, findings_to_show
from dslint.runtime.probe.frames import is_users
from dslint.settings.config import Overrides, Settings, load_settings, settings_file
from dslint.source.decoding import decode_document, read_document
from dslint.source.document import KERNEL_CELLS, Document
from dslint.source.globs import lineage
from dslint.source.project import Project


class Result(NamedTuple):
    """`findings` has one for each place."""

    findings: list[Diagnostic]
    checked: Checked
    loaders: list[LoaderSite]
    unseen: list[Related]
    """Where and why a fault could have been missed."""
    edited: list[str]
    """The modules whose files have changed since the kernel imported them."""
    outdated: list[int]
    """The runs that were left out because their cell was edited, and that built or started a loader."""


def check(
    question: Question, cache: SourceCache, assumed: tuple[tuple[str, int | str | None], ...] = ()
) -> Result:
    """Every loader is taken to have the `assumed` arguments."""
    path = os.path.join(question.folder, KERNEL_CELLS)
    notebook = history.document(path, question.cells)
    imported = {file: decode_document(file, data) for file, data in question.imported.items()}
    edited = {file: document for file, document in imported.items() if document != read_document(file)}
    buffers = {path: notebook, **edited}
    settings = _settings(question)
    project = Project(question.folder, _files(path, buffers, question, cache), None, buffers)
    program = Program(Sources(project, cache), libraries.load(settings.libraries), settings.package_folders)
    program.assumed_options = dict(assumed)

    replaced = history.replaced(question.cells, notebook)
    with_loaders: set[int | None] = set()

    def narrow(seen: Observations) -> Observations:
        with_loaders.update(cell for each in seen.loaders for cell in (each.site.cell, each.options.cell))
        if question.is_about_last_cell:
            return scope.in_last_cell(seen, question, replaced)
        return scope.in_current_cells(seen, replaced)

    outcome = run_with_deep_stack(lambda: outcome_of(program, EntryPoint(path, "script"), settings, narrow))
    found = list(outcome.findings)
    for place, some in () if question.is_about_last_cell else outcome.alone:
        if place not in outcome.received and place[1] not in replaced:
            found += some
    analysis = Analysis(merge(found), list(outcome.unchecked), frozenset(), outcome.loader_sites)
    shown = findings_to_show(analysis, project, settings)
    shown.sort(key=lambda each: (each.location.cell or 0, each.location.path, each.location[2:], each.code))

    loaders = [site for site in outcome.loader_sites if site.is_loader]
    unseen = [
        *outcome.unchecked,
        *(Related(d.location, d.message) for d in analysis.diagnostics if d.code == unreadable_source.CODE),
        *(site.doubt for site in loaders if site.doubt),
        *(Related(call, "no cell has come to this loader") for call in _unreached(program, loaders)),
        *history.files_run(notebook),
    ]
    texts = {cell.number: cell.text for cell in question.cells}
    return Result(
        [each for each in shown if each.code != unreadable_source.CODE],
        Checked(project, settings, analysis),
        loaders,
        [
            each
            for each in dict.fromkeys(unseen)
            if each.location.cell not in replaced or any(each == site.doubt for site in loaders)
        ],
        sorted(edited.keys() & set(project.files)),
        [old for old, new in replaced.items() if old in with_loaders and texts[old] != texts[new]],
    )


def _settings(question: Question) -> Settings:
    """The project's, except for what the kernel itself decides."""
    root = next(filter(settings_file, lineage(question.folder)), question.folder)
    settings = load_settings(root, Overrides(options={"no-cache": True, "python": os.sep}))
    return settings._replace(
        selected=settings.selected | {unreadable_source.CODE},
        start_methods=(question.start_method,),
        package_folders=question.package_folders,
    )


def _files(path: str, buffers: Mapping[str, Document], question: Question, cache: SourceCache) -> list[str]:
    """The cells, and the user's modules that they import. The folder may be a home, and is not walked."""
    sources = Sources(Project(question.folder, [path], None, buffers), cache)
    return [path, *imported_files(sources, [path], is_users, question.own_folders)]


def _unreached(program: Program, loaders: list[LoaderSite]) -> Iterator[Location]:
    reached = {site.location[:3] for site in loaders}
    return (call for call in loader_calls(program) if call[:3] not in reached)
