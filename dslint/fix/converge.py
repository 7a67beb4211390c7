"""Apply a project's fixes in memory until none is left, keeping only those that the analysis confirms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dslint.config import Settings
from dslint.diagnostic import Diagnostic, Edit, Fix
from dslint.engine.memory import Memory
from dslint.fix import ROWS_TO_APPLY, with_fixes
from dslint.fix.edits import edited, overlap
from dslint.fix.rewrite import rewrite
from dslint.run import check_project
from dslint.source.decoding import decode_document, read_document
from dslint.source.document import Document
from dslint.source.project import Project

_MAX_ROUNDS = 1000


class Change(NamedTuple):
    path: str
    before: bytes
    after: bytes


class Mended(NamedTuple):
    """`applied` are the findings that were fixed, and `refused` those whose fix did not hold."""

    changes: list[Change]
    applied: list[Diagnostic]
    refused: list[Diagnostic]


class _State(NamedTuple):
    contents: dict[str, bytes]
    findings: list[Diagnostic]
    unchecked: int


def mend(project: Project, settings: Settings, unsafe: bool, given: Mapping[str, bytes]) -> Mended:
    """Writes nothing. `given` holds the bytes of files that are not read from disk."""
    return _Mender(project, settings, unsafe, given).run()


class _Mender:
    def __init__(
        self, project: Project, settings: Settings, unsafe: bool, given: Mapping[str, bytes]
    ) -> None:
        self._project = project
        self._settings = settings
        self._unsafe = unsafe
        self._memory = Memory(settings.cache_dir)
        self._originals = {path: data for path, data in given.items() if path in project.files}
        self._state = self._analyse({})
        # Edits must fit the very bytes that were analysed, so these are held before the analysis that counts.
        for finding in self._state.findings:
            for place in (finding.location, *(step.location for step in finding.related)):
                self._read(place.path)
        self._state = self._analyse({})

    def run(self) -> Mended:
        applied: list[Diagnostic] = []
        refused: set[object] = set()
        for _ in range(_MAX_ROUNDS):
            batch = _compatible(offer for offer in self._offers() if self._identity(offer) not in refused)
            if not batch:
                break
            applied += self._apply(batch, refused)
        changes = [
            Change(path, self._originals[path], data) for path, data in sorted(self._state.contents.items())
        ]
        return Mended(
            changes, applied, [offer for offer in self._offers() if self._identity(offer) in refused]
        )

    def _apply(self, batch: list[Diagnostic], refused: set[object]) -> list[Diagnostic]:
        """The fixes that held. Each attempt analyses the project, so one that fails is found by halving."""
        if not batch or self._attempt(batch):
            return batch
        if len(batch) == 1:
            refused.add(self._identity(batch[0]))
            return []
        half = len(batch) // 2
        applied = self._apply(batch[:half], refused)
        # Where rows have moved, the next round offers the fix again.
        moved = {edit.location.path for edit in _edits(applied)}
        rest = [offer for offer in batch[half:] if moved.isdisjoint(_paths(offer))]
        return applied + self._apply(rest, refused)

    def _offers(self) -> list[Diagnostic]:
        return [
            finding
            for finding in with_fixes(self._state.findings, self._read, ROWS_TO_APPLY)
            if finding.fix and (finding.fix.is_safe or self._unsafe) and self._is_named(finding.fix)
        ]

    def _is_named(self, fix: Fix) -> bool:
        return all(edit.location.path in self._project.named for edit in fix.edits)

    def _identity(self, offer: Diagnostic) -> object:
        """What tells a fix from the others while rows move."""
        path, number, row = offer.location[:3]
        line = [cell.text.split("\n")[row - 1] for cell in self._read(path).cells if cell.number == number]
        return _kind(offer), *line, *(edit.text for edit in _edits([offer]))

    def _attempt(self, offers: list[Diagnostic]) -> bool:
        edits = _edits(offers)
        paths = edited(edits, self._read)
        if paths is None:
            return False
        contents = dict(self._state.contents)
        for path in paths:
            own = [edit for edit in edits if edit.location.path == path]
            data = rewrite(path, contents.get(path, self._originals[path]), own)
            if data is None:
                return False
            contents[path] = data
        after = self._analyse(contents)
        old, new = (Counter(map(_kind, state.findings)) for state in (self._state, after))
        if new - old or after.unchecked > self._state.unchecked:
            return False
        if Counter(_kind(offer) for offer in offers if not _moved_on(offer, after.findings)) - (old - new):
            return False
        self._state = after
        return True

    def _analyse(self, contents: dict[str, bytes]) -> _State:
        """Findings in files that were not named count too: a fix must not cause one there."""
        buffers = {path: decode_document(path, data) for path, data in (self._originals | contents).items()}
        whole = Project(self._project.root, self._project.files, None, buffers)
        findings, analysis = check_project(whole, self._settings, self._memory)
        return _State(contents, findings, len(analysis.unchecked))

    def _read(self, path: str) -> Document:
        if path not in self._originals:
            if (document := read_document(path)).problem:
                return document
            try:
                with open(path, "rb") as file:
                    self._originals[path] = file.read()
            except OSError:
                return Document(path, ())
        return decode_document(path, self._state.contents.get(path, self._originals[path]))


def _compatible(offers: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Each offer whose edits overlap no earlier one's."""
    batch = []
    taken: dict[str, list[Edit]] = {}
    for offer in offers:
        edits = _edits([offer])
        if not overlap(edits + [edit for path in _paths(offer) for edit in taken.get(path, ())]):
            batch.append(offer)
            for edit in edits:
                taken.setdefault(edit.location.path, []).append(edit)
    return batch


def _paths(offer: Diagnostic) -> set[str]:
    return {offer.location.path, *(edit.location.path for edit in _edits([offer]))}


def _edits(offers: list[Diagnostic]) -> list[Edit]:
    return [edit for offer in offers if offer.fix for edit in offer.fix.edits]


def _kind(finding: Diagnostic) -> tuple[str, ...]:
    return finding.code, finding.severity, finding.location.path, finding.message


def _moved_on(offer: Diagnostic, findings: list[Diagnostic]) -> bool:
    """Options that several loaders share are one finding, which is mended a loader at a time."""
    return offer.code == "DSL306" and any(
        finding.location == offer.location
        and [s.location[:3] for s in finding.related[:1]] != [s.location[:3] for s in offer.related[:1]]
        for finding in findings
    )
