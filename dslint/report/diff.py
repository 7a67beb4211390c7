"""A file's fixes as a unified diff. A notebook's diff is of its code, not of its JSON."""

from __future__ import annotations

import os
from difflib import unified_diff

from dslint.report.display import LOG_COMMAND, relative_path, visible
from dslint.source.decoding import decode_document, lines_of, split_encoding
from dslint.storage import digest


def render(path: str, before: bytes, after: bytes, is_terminal: bool) -> str:
    name = _quoted(relative_path(path).replace(os.sep, "/"))
    lines = unified_diff(_lines(path, before), _lines(path, after), name, name)
    if is_terminal:
        return "".join(visible(line.rstrip("\r\n").expandtabs(4)) + "\n" for line in lines)
    patch = "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
    if os.environ.get("GITHUB_ACTIONS") and any(map(LOG_COMMAND.search, patch.splitlines())):
        # A patch must stay exact, so the runner is paused instead. Patch tools skip these two lines.
        token = digest(patch)
        return f"::stop-commands::{token}\n{patch}::{token}::\n"
    return patch


def _quoted(name: str) -> str:
    """A name that is not safe to print gets the quotes and octal escapes that git reads."""
    if visible(name) == name:
        return name
    plain = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"#\\' else f"\\{byte:03o}"
        for byte in os.fsencode(name)
    )
    return f'"{"".join(plain)}"'


def _lines(path: str, data: bytes) -> list[str]:
    if path.endswith(".ipynb"):
        return lines_of("".join(f"# %%\n{cell.text}\n" for cell in decode_document(path, data).cells))
    return lines_of(data.decode(split_encoding(data)[0]))
