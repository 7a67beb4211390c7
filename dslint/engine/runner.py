"""Get entry points' outcomes: from memory if nothing that they read has changed, else by running them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, TypeAlias

from dslint.engine.memory import Memory
from dslint.engine.results import Outcome
from dslint.index.entry_points import EntryPoint
from dslint.index.program import Program
from dslint.settings.config import Settings

if TYPE_CHECKING:
    from dslint.engine.pool import Pool

_Answer: TypeAlias = tuple[Outcome, list[tuple[str, frozenset[str]]]]
"""An outcome, and the folders that its process has listed."""
_HEAVY_CHARACTERS = 100_000


class Runner:
    def __init__(self, program: Program, settings: Settings, memory: Memory, *, may_fork: bool) -> None:
        self._program, self._settings, self._memory = program, settings, memory
        self._may_fork = may_fork

    def run(self, wave: list[EntryPoint], guess: Callable[[], Iterable[EntryPoint]] = tuple) -> list[Outcome]:
        """`guess` gives the entries that later waves are likely to have."""
        program, memory = self._program, self._memory
        known = {entry: memory.recall(entry, program) for entry in wave}
        if missing := [entry for entry, outcome in known.items() if outcome is None]:
            # Long runs go first, so that none is left to finish alone.
            missing.sort(key=lambda entry: -len(entry.classes))
            answers = self._pool.run(missing, guess if memory.is_empty else tuple)
            for entry, (outcome, listings) in zip(missing, answers, strict=True):
                known[entry] = outcome
                program.sources.listings.update(listings)
                memory.remember(entry, outcome, program)
        return [known[entry] or Outcome() for entry in wave]

    def close(self) -> None:
        if "_pool" in vars(self):
            self._pool.close()

    @cached_property
    def _pool(self) -> Pool[EntryPoint, _Answer]:
        # A project with no loader needs no interpreter.
        from dslint.engine.entry import outcome_of
        from dslint.engine.pool import Pool, process_count

        program, sources = self._program, self._program.sources
        known = len(sources.listings)

        def work(entry: EntryPoint) -> _Answer:
            return outcome_of(program, entry, self._settings), list(
                islice(sources.listings.items(), known, None)
            )

        size = sum(len(sources[path].text) for path in program.relevance.files)
        return Pool(
            work,
            process_count() if self._may_fork else 1,
            is_heavy=self._memory.is_empty and size > _HEAVY_CHARACTERS,
            finish=self._memory.source_cache.syntax.save,
        )
