"""The analysis searches some text with its comments. Would it find the same after an edit?"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from dslint import libraries
from dslint.engine.edits.comparison import Revision
from dslint.index.import_text import imports
from dslint.index.relevance import seeds
from dslint.index.sources import SourceCache, Sources
from dslint.source.document import Document, script_cell
from dslint.source.project import Project
from dslint.syntax.cache import SyntaxCache
from dslint.syntax.outline import Outline
from dslint.syntax.unit import Unit

if TYPE_CHECKING:
    from dslint.settings.config import Settings

_ALWAYS_SOUGHT = ("__main__", "PYTORCH_NVML_BASED_CUDA_CHECK")
"""The words that the analysis looks for in raw text without noting that it did."""
_HEADER = re.compile(r"\s*(?:async|def|class)\b")


def runs_see_the_same(revision: Revision) -> bool:
    """The imports, a few telling words, and the decorators that register a definition."""
    old, new = revision.old, revision.new
    return (
        has_the_same(_ALWAYS_SOUGHT, revision)
        and list(imports(old)) == list(imports(new))
        and _registered(old, revision.rows) == _registered(new, revision.rows.values())
    )


def has_the_same(words: Iterable[str], revision: Revision) -> bool:
    return all((word in revision.old) == (word in revision.new) for word in words)


def names_a_module(revision: Revision, modules: Collection[str]) -> bool:
    """Whether a changed comment could be taken for a use of an imported module, which makes code relevant."""
    comments = "\n".join(text for _, _, texts in revision.changed_trivia() for text in texts)
    return any(
        re.search(rf"(?m){re.escape(new.rpartition('.')[2])}[\s\\]*(?:[.,)#]|$)", comments)
        for found in imports(revision.new)
        for old, new in found.names
        if old.rpartition(".")[2] in modules
    )


def seeds_are_the_same(revision: Revision, path: str, root: str, settings: Settings) -> bool:
    """Whether the file itself names the same loaders, datasets, settings and patches."""
    tables = libraries.load(settings.libraries)

    def seeds_of(text: str) -> list[object]:
        alone = Project(root, [path], buffers={path: Document(path, (script_cell(text),))})
        found = seeds(Sources(alone, SourceCache(SyntaxCache())), tables)
        return [vars(some[path]) if some else None for some in found]

    return seeds_of(revision.old) == seeds_of(revision.new)


def _registered(text: str, numbers: Iterable[int]) -> list[bool]:
    unit, rows = Unit("", script_cell(text), Outline(text), None), text.split("\n")
    return ["regist" in unit.decorators_above(row).lower() for row in numbers if _HEADER.match(rows[row - 1])]
