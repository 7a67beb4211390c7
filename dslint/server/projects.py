"""Check the projects that hold the open files, keeping what can be kept between edits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dslint.diagnostic import Diagnostic
from dslint.engine.memory import Memory
from dslint.errors import DslintError
from dslint.project.run import Checked, check_project
from dslint.project.workspace import Job, plan
from dslint.settings.config import Overrides, Settings
from dslint.source.document import Document
from dslint.source.globs import is_within
from dslint.source.project import Project


class Scope(NamedTuple):
    """The editor's folders and settings. `revision` rises when files may have come or gone."""

    folders: tuple[str, ...]
    options: Mapping[str, object]
    revision: int


class _Known(NamedTuple):
    files: frozenset[str]
    settings: Settings
    memory: Memory


class Projects:
    def __init__(self) -> None:
        self._planned_for: tuple[Scope, frozenset[str]] | None = None
        self._known: dict[str, _Known] = {}
        self._errors: list[str] = []

    def check(
        self, buffers: Mapping[str, Document], scope: Scope
    ) -> tuple[list[Diagnostic], list[Checked], list[str]]:
        """The findings in every file of those projects, their analyses, and what could not be checked."""
        if self._planned_for != (scope, frozenset(buffers)):
            self._plan(buffers, scope)
            self._planned_for = scope, frozenset(buffers)
        findings: list[Diagnostic] = []
        checked: list[Checked] = []
        errors = list(self._errors)
        for root, (files, settings, memory) in self._known.items():
            project = Project(root, files, None, buffers)
            found, analysis = check_project(project, settings, memory)
            checked.append(Checked(project, settings, analysis))
            findings += found
            errors += [f"{place.location.path}: {place.message}" for place in analysis.unchecked]
        return list(dict.fromkeys(findings)), checked, errors

    def _plan(self, buffers: Mapping[str, Document], scope: Scope) -> None:
        """Walk the folders and read the settings, which is too slow to do for every key."""
        self._errors = []
        try:
            jobs = _jobs(list(buffers), buffers, scope.folders, scope.options)
        except DslintError:
            # One project's bad settings must not silence the others.
            jobs = []
            for path in buffers:
                try:
                    jobs += _jobs([path], buffers, (), scope.options)
                except DslintError as error:
                    self._errors.append(str(error))
        earlier, self._known = self._known, {}
        for project, settings, _ in jobs:
            root = project.root
            if not project.named.isdisjoint(buffers):
                files = frozenset(project.files).union(self._known[root].files if root in self._known else ())
                memory = earlier[root].memory if root in earlier else Memory()
                self._known[root] = _Known(files, settings, memory)


def _jobs(
    paths: list[str], buffers: Mapping[str, Document], folders: Sequence[str], options: Mapping[str, object]
) -> list[Job]:
    # Opening an excluded file is no request to check it.
    overrides = Overrides(options={"force-exclude": True, **options})
    # Where nothing marks a project's root, the editor's folder does.
    holding = [folder for folder in folders if any(is_within(path, folder) for path in paths)]
    return plan([*paths, *holding], overrides, buffers)
