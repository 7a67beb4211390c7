"""Carry the fixes on offer over an edit of comments that lies away from them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from dslint.diagnostic import Edit, Fix
from dslint.engine.edits.comparison import Revision, compare
from dslint.engine.edits.moving import UnmovableError
from dslint.fix.proposing import ROWS_TO_OFFER
from dslint.report.display import relative_path, visible
from dslint.syntax.masking import mask
from dslint.syntax.outline import open_brackets

_MAY_BE_SOUGHT = re.compile(r"[_(\[]|oader")
"""Fixes search text as it is written for names in use, for calls and items, and for loaders."""
_BARE_ROW = re.compile(r"\bline \d")


def comment_revision(old: str, new: str | None) -> Revision:
    """Raises UnmovableError unless only comments changed, and none that a fix could have looked at."""
    revision = None if new is None else compare(old, new)
    if not revision or revision.functions:
        raise UnmovableError
    if (old.count("\n") <= ROWS_TO_OFFER) != (revision.new.count("\n") <= ROWS_TO_OFFER):
        raise UnmovableError
    masked = mask(old).split("\n")
    for above, _, comments in revision.changed_trivia():
        before = "".join(masked[: above + 1])
        if open_brackets(before, 0, len(before)) or any(map(_MAY_BE_SOUGHT.search, comments)):
            raise UnmovableError
    return revision


def moved_answers(answers: Sequence[Fix | str], revisions: Mapping[str, Revision]) -> list[Fix | str]:
    """Each fix, or reason for having none, with its rows moved. Raises UnmovableError."""
    return [
        _words(answer, revisions)
        if isinstance(answer, str)
        else answer._replace(
            message=_words(answer.message, revisions),
            edits=tuple(_edit(edit, revisions.get(edit.location.path)) for edit in answer.edits),
        )
        for answer in answers
    ]


def _edit(edit: Edit, revision: Revision | None) -> Edit:
    if revision is None:
        return edit
    at = edit.location
    # An edit may copy, indent or step over the comments in and beside it.
    if any(above <= at.end_row and at.row <= below for above, below, _ in revision.changed_trivia()):
        raise UnmovableError
    nearest = max((row for row in revision.rows if row <= at.row), default=0)
    shift = revision.rows.get(nearest, 0) - nearest
    return edit._replace(location=at._replace(row=at.row + shift, end_row=at.end_row + shift))


def _words(text: str, revisions: Mapping[str, Revision]) -> str:
    """Move each `path:row` that a reason names."""
    if _BARE_ROW.search(text):
        raise UnmovableError
    for path, revision in revisions.items():
        name = relative_path(path)
        if visible(name) != name:
            raise UnmovableError
        pieces = re.split(rf"(?<![^ ])({re.escape(name)}:)(\d+)", text)
        for at in range(2, len(pieces), 3):
            if int(pieces[at]) not in revision.rows:
                raise UnmovableError
            pieces[at] = str(revision.rows[int(pieces[at])])
        text = "".join(pieces)
    return text
