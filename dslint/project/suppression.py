"""Hide the findings that comments suppress, and report the comments that hide nothing."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from dslint import rulebook
from dslint.diagnostic import Diagnostic, Location
from dslint.settings.selection import unknown_rule
from dslint.source.document import Cell, Document
from dslint.source.project import Project

_UNREADABLE = "DSL001"
_UNUSED = "DSL002"
_DIRECTIVE = re.compile(r"#\s*dslint:\s*ignore(?P<file>-file)?(?![\w-])(?:\s*\[(?P<rules>[^\]#]*)\])?")
_NOQA = re.compile(r"#\s*noqa\s*:\s*(?P<rules>[A-Z]+\d+(?:[,\s]+[A-Z]+\d+)*)", re.IGNORECASE)
_MARKER = re.compile(r"dslint:|noqa", re.IGNORECASE)
_WORD = re.compile(r"[^,\s]+")


class _Suppression(NamedTuple):
    """One rule named in one comment. `rows` is None for a whole file, and `code` for an unknown rule."""

    word: str
    code: str | None
    location: Location
    rows: range | None
    is_noqa: bool = False

    def reaches(self, place: Location, is_own: bool) -> bool:
        if self.rows is None:
            return is_own
        return place.cell == self.location.cell and place.row in self.rows


def apply_suppressions(
    diagnostics: Collection[Diagnostic],
    project: Project,
    selected: Collection[str],
    audited: Iterable[str],
) -> list[Diagnostic]:
    """The findings that no comment hides, and DSL002 for idle comments in the `audited` files."""
    used: set[_Suppression] = set()

    @cache
    def suppressions_in(path: str) -> list[_Suppression]:
        return list(_parse(project.read(path)))

    def survives(diagnostic: Diagnostic) -> bool:
        places = [diagnostic.location, *(step.location for step in diagnostic.related)]
        hiding = [
            suppression
            for index, place in enumerate(places)
            for suppression in suppressions_in(place.path)
            if suppression.code == diagnostic.code and suppression.reaches(place, is_own=index == 0)
        ]
        used.update(hiding)
        return not hiding

    kept = list(filter(survives, diagnostics))
    if _UNUSED not in selected:
        return kept
    # What a comment would hide in a file that does not parse is not known.
    broken = {diagnostic.location.path for diagnostic in diagnostics if diagnostic.code == _UNREADABLE}
    idle = [
        _report(suppression)
        for path in sorted(set(audited) - broken)
        for suppression in suppressions_in(path)
        if not suppression.is_noqa and suppression not in used and suppression.code != _UNUSED
        if suppression.code is None or suppression.code in selected
    ]
    return kept + list(filter(survives, idle))


def _parse(document: Document) -> Iterator[_Suppression]:
    for cell in document.cells:
        if _MARKER.search(cell.code):
            yield from _parse_cell(document.path, cell)


def _parse_cell(path: str, cell: Cell) -> Iterator[_Suppression]:
    from dslint.source.comments import find_comments

    for comment in find_comments(cell):
        noqas = [] if comment.is_above else _NOQA.finditer(comment.text)
        for found in (*_DIRECTIVE.finditer(comment.text), *noqas):
            start, end = (comment.column + offset for offset in found.span())
            location = Location(path, cell.number, comment.row, start, comment.row, end)
            is_noqa = found.re is _NOQA
            rows = None if not is_noqa and found["file"] else comment.rows
            for word in dict.fromkeys(_WORD.findall(found["rules"] or "") or [""]):
                rule = rulebook.find(word.replace("_", "-"))
                yield _Suppression(word, rule.code if rule else None, location, rows, is_noqa)


def _report(suppression: _Suppression) -> Diagnostic:
    if not suppression.word:
        message = "this suppression names no rule"
        advice = "name the rule in brackets, as in `# dslint: ignore[shared-handle]`"
    elif suppression.code is None:
        message = f"this suppression names an {unknown_rule(suppression.word)}"
        advice = "correct the name, or remove it"
    else:
        message = f"the suppression of `{suppression.word}` hides nothing"
        advice = "remove it, or move it to the statement that the finding points at"
    name = next(rule.name for rule in rulebook.RULES if rule.code == _UNUSED)
    return Diagnostic(_UNUSED, name, "warning", message, suppression.location, advice)
