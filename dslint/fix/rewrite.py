"""Make edits in a file's bytes, keeping its encoding, its line ends and a notebook's JSON layout."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from dslint.diagnostic import Edit
from dslint.fix.edits import in_order, splice
from dslint.source.decoding import normalise_newlines, split_encoding
from dslint.storage import digest

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def rewrite(path: str, data: bytes, edits: Sequence[Edit]) -> bytes | None:
    """None if the file's encoding or notebook format cannot hold the edits."""
    encoding, body = split_encoding(data)
    try:
        text = body.decode(encoding)
        if text.encode(encoding) != body:
            return None
        changed = _notebook(text, edits) if path.endswith(".ipynb") else _source(text, edits)
        return None if changed is None else data[: len(data) - len(body)] + changed.encode(encoding)
    except UnicodeError:
        return None


def lines_of(text: str) -> list[str]:
    """With their ends. `str.splitlines` also splits where Python does not."""
    return _LINE.findall(text)


def _source(text: str, edits: Sequence[Edit]) -> str:
    plain = normalise_newlines(text)
    changed = splice(plain, edits)
    if plain == text:
        return changed
    ends = [line[len(line.rstrip("\r\n")) :] for line in lines_of(text)]
    old, new = ([line.strip() for line in lines_of(version)] for version in (plain, changed))
    lines = lines_of(changed)
    # A line that stays, or is only indented, keeps its end. A new one takes that of the line it displaces.
    for _, start, stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes():
        for index in range(new_start, new_stop):
            nearest = max(min(start + index - new_start, stop - 1), 0)
            lines[index] = lines[index].replace("\n", ends[nearest] or ends[0])
    return "".join(lines)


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


def _notebook(text: str, edits: Sequence[Edit]) -> str | None:
    members = _members(text, _past_gap(text, 0))
    if "cells" not in members:  # Format 3.
        return None
    pieces, taken = [], members["cells"][0] + 1
    pieces.append(text[:taken])
    for number, (start, end) in enumerate(_items(text, taken - 1), 1):
        gap, cell = text[taken:start], text[start:end]
        own = [edit for edit in in_order(edits) if edit.location.cell == number]
        pieces.append(gap)
        for edit in own:
            if edit.new_cell:
                pieces += [_new_cell(cell, edit.text, text), ",", gap.rpartition(",")[2]]
        if changes := [edit for edit in own if not edit.new_cell]:
            source = "".join(json.loads(cell).get("source", ""))
            cell = _with_source(cell, _source(source, changes), text.isascii())
        pieces.append(cell)
        taken = end
    return "".join(pieces) + text[taken:]


def _with_source(cell: str, source: str, is_ascii: bool) -> str:
    start, end = _members(cell, 0)["source"]
    items = list(_items(cell, start)) if cell[start] == "[" else []
    if items:
        spelled = {json.loads(cell[slice(*item)]): cell[slice(*item)] for item in items}
        opening, closing = cell[start : items[0][0]], cell[items[-1][1] : end]
        separator = cell[items[0][1] : items[1][0]] if len(items) > 1 else "," + opening[1:]
        lines = (spelled.get(line) or json.dumps(line, ensure_ascii=is_ascii) for line in lines_of(source))
        value = opening + separator.join(lines) + closing
    else:
        value = json.dumps(source, ensure_ascii=is_ascii)
    return cell[:start] + value + cell[end:]


def _new_cell(model: str, source: str, notebook: str) -> str:
    """A cell that has never run, laid out like `model`."""
    fresh: dict[str, object] = {
        "id": digest(notebook + source)[:8],
        "execution_count": None,
        "metadata": {},
        "outputs": [],
    }
    cell = model
    for key, (start, end) in reversed(_members(model, 0).items()):
        if key in fresh:
            cell = cell[:start] + json.dumps(fresh[key]) + cell[end:]
    return _with_source(cell, source, notebook.isascii())
