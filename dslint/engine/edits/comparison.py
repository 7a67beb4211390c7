"""Compare two versions of a script: which functions changed, and where every other row went."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from dslint.syntax.limits import MAX_TOKENS
from dslint.syntax.masking import strings_and_comments
from dslint.syntax.outline import Outline, Outlined
from dslint.syntax.validity import first_flaw

_MARK = "\0"  # no document holds one


class Layout(NamedTuple):
    """The rows that hold code, with their numbers."""

    numbers: list[int]
    code: list[str]
    trivia: list[tuple[str, ...]]
    """What stands before each row of code and after the last: a row's end, comments and blank rows."""


class Revision(NamedTuple):
    """An edit that changed nothing but comments, blank rows and the bodies of functions."""

    old: str
    new: str
    rows: dict[int, int]
    """The new number of each row of code outside the changed functions."""
    functions: frozenset[int]
    """The old header rows of the changed functions."""

    def undone(self) -> Revision:
        """For an edit of no function: the edit back."""
        return Revision(self.new, self.old, {new: old for old, new in self.rows.items()}, frozenset())

    def changed_trivia(self) -> Iterator[tuple[int, int, set[str]]]:
        """For an edit of no function: the old rows of code around each change, and the comments there."""
        before, after = layout(self.old), layout(self.new)
        bounds = [0, *before.numbers, self.old.count("\n") + 2]
        for at, (old, new) in enumerate(zip(before.trivia, after.trivia, strict=True)):
            if old != new:
                yield bounds[at], bounds[at + 1], {text for text in (*old, *new) if text.strip()}


@lru_cache(maxsize=8)  # the findings and their fixes ask in turn
def compare(old: str, new: str) -> Revision | None:
    """None if anything else changed, or if either version is not plainly Python."""
    if max(len(old), len(new)) >= MAX_TOKENS:
        return None
    before, after = layout(old), layout(new)
    rows: dict[int, int] = {}
    changed = set()
    if before.code == after.code:
        rows.update(zip(before.numbers, after.numbers, strict=True))
    else:
        old_parts, new_parts = list(_parts(old, before)), list(_parts(new, after))
        if len(old_parts) != len(new_parts):
            return None
        for (header, was), (_, now) in zip(old_parts, new_parts, strict=True):
            if before.code[was] == after.code[now]:
                rows.update(zip(before.numbers[was], after.numbers[now], strict=True))
            elif header is None:
                return None
            else:
                changed.add(header)
    if first_flaw(new) or first_flaw(old):
        return None
    return Revision(old, new, rows, frozenset(changed))


@lru_cache(maxsize=4)
def layout(text: str) -> Layout:
    pieces: list[str] = []
    taken = 0
    for start, end in strings_and_comments(text):
        # A mark keeps the blank rows and trailing spaces of a string, and shows where a comment starts.
        found = text[start:end]
        pieces += text[taken:start], _MARK + found if found[0] == "#" else found.replace("\n", f"{_MARK}\n")
        taken = end
    result = Layout([], [], [])
    between: list[str] = []
    is_continued = False
    for number, row in enumerate(("".join(pieces) + text[taken:]).split("\n"), 1):
        code = row.partition(f"{_MARK}#")[0].rstrip(" \t")
        if code or is_continued:  # after a backslash, a blank row ends the statement
            result.numbers.append(number)
            result.code.append(code)
            result.trivia.append(tuple(between))
            between = []
        between.append(row[len(code) :].replace(_MARK, ""))
        is_continued = code.endswith("\\")
    result.trivia.append(tuple(between))
    return result


def functions(text: str) -> Iterator[Outlined]:
    """The functions and methods that are inside no other function."""
    outline = Outline(text)

    def among(definitions: Iterable[Outlined]) -> Iterator[Outlined]:
        for found in definitions:
            yield from among(outline.inside(found.header_row, found.last_row)) if found.is_class else [found]

    return among(outline.outermost)


def _parts(text: str, rows: Layout) -> Iterator[tuple[int | None, slice]]:
    """In turn, the code between functions' bodies, and each body with the row of its header."""
    taken = 0
    for function in functions(text):
        start = bisect_right(rows.numbers, function.name_end[0])
        end = max(start, bisect_left(rows.numbers, function.last_row + 1))
        yield None, slice(taken, start)
        yield function.header_row, slice(start, end)
        taken = end
    yield None, slice(taken, None)
