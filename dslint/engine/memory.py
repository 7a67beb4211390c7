"""What is kept between analyses of one project: its files' IR, and each entry point's outcome."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dslint.analysis.data_files import MARK
from dslint.analysis.sources import Shelf
from dslint.engine.results import Outcome, outcome_from_json
from dslint.source.stamps import importable_names
from dslint.storage import Storage, digest
from dslint.syntax.cache import SyntaxCache

if TYPE_CHECKING:
    from dslint.analysis.entries import Entry
    from dslint.analysis.program import Program
    from dslint.config import Settings

_OUTCOMES = "outcomes"


class Memory:
    """Held by the language server between edits. With a folder, it is also kept on disk.

    With `exhaustive`, every file is parsed whole and run. Tests compare that with the usual way.
    """

    def __init__(self, folder: str | None = None, *, exhaustive: bool = False) -> None:
        self.exhaustive = exhaustive
        self._storage = Storage(folder) if folder else None
        self.shelf = Shelf(SyntaxCache(self._storage, whole=exhaustive))
        self._context = ""
        self.listings: dict[str, frozenset[str]] = {}
        self._earlier: dict[str, tuple[dict[str, str], Any]] = {}
        self._current: dict[str, tuple[dict[str, str], Any]] = {}

    def begin(self, program: Program, settings: Settings) -> None:
        """Forget the outcomes if anything has changed that all of them depend on."""
        # A new or a removed file may change what any import means.
        shared = (
            program.sources.root,
            program.sources.paths,
            sorted(program.with_effects),
            program.registering,
        )
        context = digest(
            repr((shared, sorted(settings.selected), settings.start_methods, settings.libraries))
        )
        if self._storage and not self._context:
            self._context, self._current, listings = self._storage.load(_OUTCOMES) or ("", {}, {})
            self.listings = {folder: frozenset(names) for folder, names in listings.items()}
        is_same = context == self._context and all(
            importable_names(folder) == names for folder, names in self.listings.items()
        )
        self._earlier = self._current if is_same else {}
        self._context, self._current = context, {}
        if is_same:
            program.sources.listings.update(self.listings)
        self.listings = program.sources.listings

    @property
    def is_empty(self) -> bool:
        """Whether this analysis has no earlier outcome to reuse."""
        return not self._earlier

    @property
    def files_read(self) -> set[str]:
        """The files that the current outcomes depend on."""
        return {path.removeprefix(MARK) for versions, _ in self._current.values() for path in versions}

    def recall(self, entry: Entry, program: Program) -> Outcome | None:
        """The entry's outcome, if all the files that it depended on are as they were."""
        key = repr(entry)
        versions, outcome = self._earlier.get(key, ({}, None))
        if outcome is None or any(program.version(path) != version for path, version in versions.items()):
            return None
        known = outcome if isinstance(outcome, Outcome) else outcome_from_json(outcome)
        self._current[key] = versions, known
        return known

    def remember(self, entry: Entry, outcome: Outcome, program: Program) -> None:
        self._current[repr(entry)] = {path: program.version(path) for path in outcome.consulted}, outcome

    def save(self) -> None:
        self.shelf.syntax.save()
        if self._storage and (self._current or self._earlier):
            self._storage.save(_OUTCOMES, (self._context, self._current, self.listings))
