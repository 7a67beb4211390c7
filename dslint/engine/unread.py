"""Look for syntax errors in the files that no run parsed."""

from __future__ import annotations

import re
from collections.abc import Set
from contextlib import closing

from dslint.checks.source import unreadable_source
from dslint.diagnostic import Diagnostic
from dslint.engine.results import ALWAYS_READ_BELOW
from dslint.index.program import Program
from dslint.syntax.limits import MAX_TOKENS

_SHARED_ABOVE = 20_000_000
_FILES_IN_A_JOB = 100
_PRINT_STATEMENT = re.compile(r"""print ['">]""")


def syntax_errors(program: Program, parsed: Set[str], *, may_fork: bool) -> list[Diagnostic]:
    sources = program.sources
    size = sum(len(sources[path].text) for path in sources.paths)
    paths = sorted(set(sources.paths) - parsed)

    def is_read(path: str) -> bool:
        text = sources[path].text
        if path in program.relevance.files:
            return True
        # A huge table that nothing needs is no fault.
        return len(text) < MAX_TOKENS and (size < ALWAYS_READ_BELOW or sources[path].passes(_looks_broken))

    def check(first: int) -> list[Diagnostic]:
        found: list[Diagnostic] = []
        for path in paths[first : first + _FILES_IN_A_JOB]:
            document, units = sources[path].document, sources[path].units if is_read(path) else []
            found += unreadable_source.check(document.path, [document.problem, *(u.problem for u in units)])
        return found

    jobs = range(0, len(paths), _FILES_IN_A_JOB)
    if size < _SHARED_ABOVE or not may_fork:
        return [found for first in jobs for found in check(first)]

    from dslint.engine.pool import Pool, process_count

    with closing(Pool(check, process_count(), is_heavy=True)) as pool:
        return [found for some in pool.run(jobs) for found in some]


def _looks_broken(text: str) -> bool:
    """Whether it may hold a merge conflict or Python 2, the usual causes."""
    return "<<<<<<< " in text or bool(_PRINT_STATEMENT.search(text))
