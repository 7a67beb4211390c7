"""The full format: each finding with its source line and its trace."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from dslint.diagnostic import PLATFORMS, Diagnostic, Location
from dslint.report.display import headline, paint, place, spellings, visible
from dslint.report.wrapping import fits, width_of
from dslint.source.document import Document

# How many characters of a long line are shown before, in and after the marked range.
_BEFORE, _MARKED, _AFTER = 80, 120, 60
_LEAST_ROOM = 20
_CUT = "..."
# Rules numbered below 100 are about the source text, whatever starts the workers.
_SOURCE_RULES = "DSL0"


def render(
    diagnostics: Sequence[Diagnostic], read: Callable[[str], Document], colour: bool, width: int
) -> str:
    line_at = source_lines(read)
    return "".join("\n".join(_finding(d, line_at(d.location), colour, width)) + "\n\n" for d in diagnostics)


def source_lines(read: Callable[[str], Document]) -> Callable[[Location], str | None]:
    """Gives a location's first line, or None if its file has no such line."""

    @lru_cache(maxsize=1)  # Findings come sorted by file.
    def lines_of(path: str) -> dict[int | None, list[str]]:
        return read(path).rows_by_cell()

    def line_at(location: Location) -> str | None:
        lines = lines_of(location.path).get(location.cell, [])
        return lines[location.row - 1] if 0 < location.row <= len(lines) else None

    return line_at


def applies_under(diagnostic: Diagnostic) -> str:
    """A sentence, or nothing where the start method does not matter."""
    methods = ", ".join(f"{method} ({PLATFORMS[method]})" for method in diagnostic.start_methods)
    return f"Applies under {methods}." if methods and not diagnostic.code.startswith(_SOURCE_RULES) else ""


def _finding(diagnostic: Diagnostic, line: str | None, colour: bool, width: int) -> Iterator[str]:
    def frame(text: str) -> str:
        return paint(text, "frame", colour)

    location = diagnostic.location
    margin = " " * len(str(location.row))
    yield headline(diagnostic, colour)
    yield f"{margin}{frame('-->')} {place(location)}"
    if line is not None:
        room = width and max(width - len(f"{margin} | "), _LEAST_ROOM)
        before, marked, after = _cropped(split_at(line, location), room)
        gap, carets, label = " " * width_of(before), "^" * max(width_of(marked), 1), visible(diagnostic.label)
        marks = [(gap, f"{carets} {label}".rstrip())]
        if label and not fits("".join(marks[0]), room):
            marks = [(gap, carets), (gap[: max(room - width_of(label), 0)], label)]
        yield f"{margin} {frame('|')}"
        yield f"{frame(f'{location.row} |')} {before}{marked}{after}".rstrip()
        for indent, text in marks:
            yield f"{margin} {frame('|')} {indent}{paint(text, diagnostic.severity, colour)}"

    places = [place(step.location) for step in diagnostic.related]
    widest = max(map(width_of, places), default=0)
    for where, step in zip(places, diagnostic.related, strict=True):
        yield f"{margin}{frame(':::')} {where}{' ' * (widest - width_of(where))}  {visible(step.message)}"
    if diagnostic.detail:
        yield f"{margin} {frame('=')} {visible(diagnostic.detail)}"
    if applies := applies_under(diagnostic):
        yield f"{margin} {frame('=')} {applies}"
    if diagnostic.help:
        yield f"{paint('help', 'help', colour)}: {visible(diagnostic.help)}"
    if diagnostic.fix:
        mark = "[*] fix" if diagnostic.fix.is_safe else "[*] unsafe fix"
        yield f"{paint(mark, 'help', colour)}: {visible(diagnostic.fix.message)}"


def split_at(line: str, location: Location) -> list[str]:
    """The printable text before, in and after the location's range on its first line."""
    start = location.column - 1
    end = max(location.end_column - 1, start) if location.end_row == location.row else len(line.rstrip())
    before, marked, after = line[:start], line[start:end], line[end:]
    if len(before) > _BEFORE:
        before = "..." + before[-_BEFORE:]
    if len(marked) > _MARKED:
        marked, after = marked[:_MARKED], "..."
    if len(after) > _AFTER:
        after = after[:_AFTER] + "..."
    parts = [part.replace("\t", "    ") for part in (before, marked, after)]
    shown = iter(spellings("".join(parts)))  # Together, since a `##[` may lie across two parts.
    return ["".join(islice(shown, len(part))) for part in parts]


def _cropped(parts: list[str], room: int) -> tuple[str, str, str]:
    """A source line is never wrapped, which would part it from its underline. It loses its ends instead."""

    def start_of(text: str, most: int) -> str:
        if width_of(text) <= most:
            return text
        while text and width_of(text + _CUT) > most:
            text = text[:-1]
        return text + _CUT

    before, marked, after = parts
    if fits(before + marked + after, room):
        return before, marked, after
    before, reserved = before.lstrip(), len(_CUT) * bool(after)
    before = start_of(before[::-1], max(room - width_of(marked) - reserved, room // 3))[::-1]
    marked = start_of(marked, room - width_of(before) - reserved)
    return before, marked, "" if marked.endswith(_CUT) else start_of(after, room - width_of(before + marked))
