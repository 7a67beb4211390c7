"""What is kept between analyses of one project: its files' IR, and each entry point's outcome."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from dslint.engine.edits import texts
from dslint.engine.results import Outcome, outcome_from_json
from dslint.engine.snapshot import Inputs, Script
from dslint.index.data_files import MARK
from dslint.index.importers import stem
from dslint.index.sources import SourceCache
from dslint.source.stamps import importable_names
from dslint.storage import Storage, digest
from dslint.syntax.cache import SyntaxCache, key_of

if TYPE_CHECKING:
    from dslint.engine.edits.comparison import Revision
    from dslint.index.entry_points import EntryPoint
    from dslint.index.program import Program
    from dslint.settings.config import Settings
    from dslint.source.project import Project

_OUTCOMES = "outcomes"


class Memory:
    """Held by the language server between edits. With a folder, it is also kept on disk.

    With `exhaustive`, every file is parsed whole and run. Tests compare that with the usual way.
    """

    def __init__(self, folder: str | None = None, *, exhaustive: bool = False) -> None:
        self.exhaustive = exhaustive
        self._storage = Storage(folder) if folder else None
        self.source_cache = SourceCache(SyntaxCache(self._storage, whole=exhaustive))
        self._context = ""
        self.listings: dict[str, frozenset[str]] = {}
        self._earlier: dict[str, tuple[dict[str, str], Any]] = {}
        self._current: dict[str, tuple[dict[str, str], Any]] = {}
        self._versions: dict[str, str] = {}
        """The files that the current outcomes depend on."""
        self._texts: dict[str, str] = {}
        """The text of the scripts among them, by its digest."""
        self._earlier_texts: dict[str, str] = {}
        self._revisions: dict[tuple[str, str], Revision | None] = {}
        self._size = 0
        self._relevant: list[str] = []

    def begin(self, program: Program, settings: Settings) -> None:
        """Forget the outcomes if anything has changed that all of them depend on."""
        sources = program.sources
        self._relevant = sorted(path for path, relevant in program.relevance.files.items() if relevant.names)
        # A new or a removed file may change what any import means, and a computed one any relevant name.
        shared = (
            sources.root,
            sources.paths,
            sorted(program.with_effects),
            program.registering,
            program.self_registering,
            self._relevant,
        )
        context = digest(repr((shared, settings.analysis_key)))
        if self._storage and not self._context:
            self._context, self._current, listings = self._storage.load(_OUTCOMES) or ("", {}, {})
            self.listings = {folder: frozenset(names) for folder, names in listings.items()}
        is_same = context == self._context and all(
            importable_names(folder) == names for folder, names in self.listings.items()
        )
        self._earlier, self._earlier_texts = (self._current, self._texts) if is_same else ({}, {})
        self._context, self._current = context, {}
        self._versions, self._texts, self._revisions = {}, {}, {}
        self._size = sum(len(sources[path].text) for path in sources.paths)
        if is_same:
            sources.listings.update(self.listings)
        self.listings = sources.listings

    @property
    def is_empty(self) -> bool:
        """Whether this analysis has no earlier outcome to reuse."""
        return not self._earlier

    def inputs(self, project: Project) -> Inputs:
        """What the current outcomes depend on."""
        words = defaultdict[str, set[str]](set)
        for _, outcome in self._current.values():
            for reading in outcome.readings:
                words[reading.path].update(reading.words)
        read = {path for versions, _ in self._current.values() for path in versions}
        contents = {path: self._versions[path].partition(" ")[0] for path in sorted(read)}
        return Inputs(
            sorted({path.removeprefix(MARK) for path in read}.difference(project.files)),
            {
                path: Script(content, sorted(words[path]))
                for path, content in contents.items()
                if content in self._texts
            },
            self._size,
            sorted(set(map(stem, self._relevant))),
        )

    def recall(self, entry: EntryPoint, program: Program) -> Outcome | None:
        """The entry's outcome, if all that it read is as it was."""
        versions, stored = self._earlier.get(repr(entry), ({}, None))
        revisions = {}
        for path, version in versions.items():
            if self._version(path, program) != version:
                if not (revision := self._revision(path, version)):
                    return None
                revisions[path] = revision
        outcome = stored if stored is None or isinstance(stored, Outcome) else outcome_from_json(stored)
        if outcome and revisions:
            from dslint.engine.edits.reuse import carried_over

            outcome = carried_over(outcome, revisions, program)
        if outcome:
            self.remember(entry, outcome, program)
        return outcome

    def remember(self, entry: EntryPoint, outcome: Outcome, program: Program) -> None:
        versions = {path: self._version(path, program) for path in outcome.consulted}
        self._current[repr(entry)] = versions, outcome

    def save(self, program: Program) -> None:
        self.source_cache.syntax.save()
        if not self._storage:
            return
        if self._current or self._earlier:
            self._storage.save(_OUTCOMES, (self._context, self._current, self.listings))
        for content, text in self._texts.items():
            texts.save(self._storage, content, text)

        def wanted() -> set[str]:
            paths = {*program.sources.paths, *(path for path in self._versions if not path.startswith(MARK))}
            return {*self._texts, *(key_of(cell) for path in paths for cell in program.sources[path].cells)}

        self._storage.prune(wanted)

    def _version(self, path: str, program: Program) -> str:
        """A digest of the file's content and, after a space, one of its relevant names."""
        if path not in self._versions:
            if path.startswith(MARK):
                self._versions[path] = "data-" + program.data_files.version(path.removeprefix(MARK))
                return self._versions[path]
            source, relevant = program.sources[path], program.relevance.files.get(path)
            text = texts.script_text(source.document)
            content = f"cells-{source.digest}" if text is None else digest(text)
            if text is not None:
                self._texts[content] = text
            names = digest(repr(sorted(relevant.names.items()))) if relevant and relevant.names else ""
            self._versions[path] = f"{content} {names}"
        return self._versions[path]

    def _revision(self, path: str, earlier: str) -> Revision | None:
        """How a script was edited, if some outcomes may survive that."""
        if (path, earlier) not in self._revisions:
            from dslint.engine.edits.comparison import compare
            from dslint.engine.edits.raw_text import runs_see_the_same

            (was, _, old_relevant), (now, _, relevant) = (
                earlier.partition(" "),
                self._versions[path].partition(" "),
            )
            old, new = self._earlier_texts.get(was), self._texts.get(now)
            if old is None and new is not None and self._storage:
                old = texts.load(self._storage, path, was)
            found = None if old is None or new is None or old_relevant != relevant else compare(old, new)
            self._revisions[path, earlier] = found if found and runs_see_the_same(found) else None
        return self._revisions[path, earlier]
