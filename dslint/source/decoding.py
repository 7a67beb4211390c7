"""Turn a file's bytes into a document, or into the reason why it cannot be read."""

from __future__ import annotations

import codecs
import os
import re
import stat

from dslint.source.document import Cell, Document, Problem

_MEGABYTE = 1_000_000
_SCRIPT_LIMIT = 10 * _MEGABYTE
_NOTEBOOK_LIMIT = 250 * _MEGABYTE  # Mostly outputs, which are dropped.

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# PEP 263: on the first line, or on the second after a blank line or a comment.
_CODING_LINE = re.compile(
    rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)"
)
# Python reads Emacs's names, such as `utf-8-unix`, as the encoding that they start with.
_EMACS_NAME = re.compile(r"(utf-8|latin-1|iso-8859-1)-.*", re.IGNORECASE)


def read_document(path: str) -> Document:
    """Read a script or notebook from disk. Never raises: a failure becomes the document's problem."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # Opening a named pipe would block.
            return Document(path, (), Problem("not a regular file"))
        if problem := _oversize(path, status.st_size):
            return Document(path, (), problem)
        with open(path, "rb", buffering=0) as file:
            data = file.read()
    except OSError as error:
        return Document(path, (), Problem(f"cannot read the file: {error.strerror}"))
    return decode_document(path, data)


def decode_document(path: str, data: bytes) -> Document:
    """The document that a file at `path` would be if it held `data`."""
    text = _oversize(path, len(data)) or decode_text(data)
    if isinstance(text, Problem):
        return Document(path, (), text)
    if path.endswith(".ipynb"):
        from dslint.source.notebook import parse_notebook

        return parse_notebook(path, text)
    return Document(path, (Cell(None, text, text),))


def decode_text(data: bytes) -> str | Problem:
    """Decode by the byte-order mark, else the coding line, else as UTF-8, with `\\n` line ends."""
    encoding, data = split_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        before = normalise_newlines(data[: error.start].decode(encoding))
        return _problem_after(before, f"byte 0x{data[error.start]:02x} is not valid {encoding}")
    except (LookupError, UnicodeError):
        return Problem(f"the coding line names an unknown encoding, {encoding}")
    text = normalise_newlines(text)
    if "\0" in text:
        return _problem_after(text[: text.index("\0")], "the file contains a NUL byte")
    return text


def normalise_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split_encoding(data: bytes) -> tuple[str, bytes]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding, data[len(mark) :]
    if declared := _CODING_LINE.match(data):
        name = declared[1].decode("ascii")
        emacs = _EMACS_NAME.fullmatch(name)
        return emacs[1] if emacs else name, data
    return "utf-8", data


def _oversize(path: str, size: int) -> Problem | None:
    limit = _NOTEBOOK_LIMIT if path.endswith(".ipynb") else _SCRIPT_LIMIT
    return Problem(f"the file is larger than the limit of {limit // _MEGABYTE} MB") if size > limit else None


def _problem_after(before: str, message: str) -> Problem:
    return Problem(message, None, before.count("\n") + 1, len(before) - before.rfind("\n"))
