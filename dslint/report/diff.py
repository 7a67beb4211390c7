"""A file's fixes as a unified diff. A notebook's diff is of its code, not of its JSON."""

from __future__ import annotations

from difflib import unified_diff

from dslint.fix.rewrite import lines_of
from dslint.report.text import relative_path, visible
from dslint.source.decoding import decode_document, split_encoding


def render(path: str, before: bytes, after: bytes, is_terminal: bool) -> str:
    name = visible(relative_path(path))
    lines = unified_diff(_lines(path, before), _lines(path, after), name, name)
    if is_terminal:
        return "".join(visible(line.rstrip("\r\n").expandtabs(4)) + "\n" for line in lines)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _lines(path: str, data: bytes) -> list[str]:
    if path.endswith(".ipynb"):
        return lines_of("".join(f"# %%\n{cell.text}\n" for cell in decode_document(path, data).cells))
    return lines_of(data.decode(split_encoding(data)[0]))
