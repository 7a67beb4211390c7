"""Make edits in a file's bytes, keeping its encoding, its line ends and a notebook's JSON layout."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from dslint.diagnostic import Edit
from dslint.fix.edits import in_order, splice
from dslint.source.decoding import lines_of, normalise_newlines, split_encoding
from dslint.source.notebook import cell_source, lacks_line_ends, source_key
from dslint.storage import digest

_LINE_END = re.compile(r"\r\n?|\n")
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def rewrite(path: str, data: bytes, edits: Sequence[Edit]) -> bytes | None:
    """None if the file's encoding cannot hold the edits."""
    encoding, body = split_encoding(data)
    try:
        text = body.decode(encoding)
        if text.encode(encoding) != body:
            return None
        changed = _notebook(text, edits) if path.endswith(".ipynb") else _source(text, edits)
        return data[: len(data) - len(body)] + changed.encode(encoding)
    except UnicodeError:
        return None


def _source(text: str, edits: Sequence[Edit]) -> str:
    plain = normalise_newlines(text)
    changed = splice(plain, edits)
    if plain == text:
        return changed
    rows, old_ends = plain.split("\n"), _LINE_END.findall(text)
    ends: list[str] = []
    taken = 0
    for edit in in_order(edits):
        first, last = edit.location.row - 1, edit.location.end_row - 1
        ends += old_ends[taken:first]
        for row in _origins(rows[first:last], edit.text.split("\n")[:-1]):
            ends.append(old_ends[min(first + row, len(old_ends) - 1)])
        taken = last
    lines: list[str] = []
    for row_text, end in zip(changed.split("\n"), [*ends, *old_ends[taken:], ""], strict=True):
        would_merge = row_text + end == "\n" and lines and lines[-1].endswith("\r")
        lines.append("\r\n" if would_merge else row_text + end)
    return "".join(lines)


def _origins(old: list[str], new: list[str]) -> Iterator[int]:
    """For each new row, the old one that it is but for indentation, or else the one that it displaces."""
    matcher = SequenceMatcher(None, [row.strip() for row in old], [row.strip() for row in new])
    for _, start, stop, new_start, new_stop in matcher.get_opcodes():
        for offset in range(new_stop - new_start):
            yield max(min(start + offset, stop - 1), 0)


def _items(text: str, start: int) -> Iterator[tuple[int, int]]:
    """The extents of the items in the JSON array, or of the keys and values in the object, at `start`."""
    position = start + 1
    while text[position := _past_gap(text, position)] not in "]}":
        end = _DECODER.raw_decode(text, position)[1]
        yield position, end
        position = end


def _past_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _members(text: str, start: int) -> dict[str, tuple[int, int]]:
    items = list(_items(text, start))
    return {json.loads(text[slice(*key)]): value for key, value in zip(items[::2], items[1::2], strict=True)}


def _cells(text: str) -> Iterator[tuple[int, int]]:
    """The extent of each cell. Format 3 keeps them in worksheets."""
    members = _members(text, _past_gap(text, 0))
    sheets = [members]
    if "worksheets" in members and text[members["worksheets"][0]] == "[":
        sheets = [_members(text, start) for start, _ in _items(text, members["worksheets"][0])]
    for sheet in sheets:
        yield from _items(text, sheet["cells"][0])


def _notebook(text: str, edits: Sequence[Edit]) -> str:
    pieces, taken = [], 0
    for number, (start, end) in enumerate(_cells(text), 1):
        gap, cell = text[taken:start], text[start:end]
        own = [edit for edit in in_order(edits) if edit.location.cell == number]
        pieces.append(gap)
        for edit in own:
            if edit.new_cell:
                pieces += [_new_cell(cell, edit.text, text), ",", gap[len(gap.rstrip()) :]]
        if changes := [edit for edit in own if not edit.new_cell]:
            source = cell_source(json.loads(cell)) or ""
            cell = _with_source(cell, _source(source, changes), text.isascii())
        pieces.append(cell)
        taken = end
    return "".join(pieces) + text[taken:]


def _with_source(cell: str, source: str, is_ascii: bool) -> str:
    members = _members(cell, 0)
    start, end = members[source_key(members)]
    items = list(_items(cell, start)) if cell[start] == "[" else []
    if items:
        spelled = {json.loads(cell[slice(*item)]): cell[slice(*item)] for item in items}
        opening, closing = cell[start : items[0][0]], cell[items[-1][1] : end]
        separator = cell[items[0][1] : items[1][0]] if len(items) > 1 else "," + opening[1:]
        rows = _LINE_END.split(source) if lacks_line_ends(json.loads(cell)) else lines_of(source)
        lines = (spelled.get(row) or json.dumps(row, ensure_ascii=is_ascii) for row in rows)
        value = opening + separator.join(lines) + closing
    else:
        value = json.dumps(source, ensure_ascii=is_ascii)
    return cell[:start] + value + cell[end:]


def _new_cell(model: str, source: str, notebook: str) -> str:
    """A cell that has never run, laid out like `model`."""
    fresh: dict[str, object] = {
        "id": digest(notebook + source)[:8],
        "execution_count": None,
        "prompt_number": None,
        "metadata": {},
        "outputs": [],
    }
    if "\r\n" in (cell_source(json.loads(model)) or ""):
        source = source.replace("\n", "\r\n")
    cell = model
    for key, (start, end) in reversed(_members(model, 0).items()):
        if key in fresh:
            cell = cell[:start] + json.dumps(fresh[key]) + cell[end:]
    return _with_source(cell, source, notebook.isascii())
