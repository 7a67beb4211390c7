"""Turn a file's bytes into a document, or into the reason why it cannot be read."""

from __future__ import annotations

import codecs
import errno
import re

from dslint.source.document import Document, Problem, script_cell
from dslint.source.files import check_size, read_bytes

_SCRIPT_MEGABYTES = 10
_NOTEBOOK_MEGABYTES = 250  # Mostly outputs, which are dropped.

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
_EMACS_NAME = re.compile(r"(?:iso[-_](?=l))?(utf[-_]8|latin[-_]1|iso[-_]8859[-_]1)(?:[-_].*)?", re.IGNORECASE)
# No editor saves in these. They can be very slow, or give half a surrogate pair.
_NOT_FOR_FILES = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7")


def read_document(path: str) -> Document:
    """Read a script or notebook from disk. Never raises: a failure becomes the document's problem."""
    try:
        return decode_document(path, read_bytes(path, _limit(path)))
    except OSError as error:
        return _unreadable(path, error)


def decode_document(path: str, data: bytes) -> Document:
    """The document that a file at `path` would be if it held `data`."""
    try:
        check_size(len(data), _limit(path))
    except OSError as error:
        return _unreadable(path, error)
    text = decode_text(data)
    if isinstance(text, Problem):
        return Document(path, (), text)
    if path.endswith(".ipynb"):
        from dslint.source.notebook import parse_notebook

        return parse_notebook(path, text)
    return Document(path, (script_cell(text),))


def decode_text(data: bytes) -> str | Problem:
    """Decode by the byte-order mark, else the coding line, else as UTF-8, with `\\n` line ends."""
    encoding, data = split_encoding(data)
    try:
        if codecs.lookup(encoding).name in _NOT_FOR_FILES:
            return Problem(f"the coding line names {encoding}, which dslint does not read")
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        before = normalise_newlines(data[: error.start].decode(encoding, "replace"))
        return _problem_after(before, f"byte 0x{data[error.start]:02x} is not valid {encoding}")
    except (LookupError, UnicodeError):
        return Problem(f"the coding line names an unknown encoding, {encoding}")
    text = normalise_newlines(text)
    if "\0" in text:
        return _problem_after(text[: text.index("\0")], "the file contains a NUL byte")
    return text


def lines_of(text: str) -> list[str]:
    """With their ends. `str.splitlines` also splits where Python does not."""
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


def normalise_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def text_from_json(text: str) -> str:
    """JSON can spell half a surrogate pair, which no parser or terminal accepts."""
    return re.sub(r"[\ud800-\udfff]", "\ufffd", normalise_newlines(text))


def split_encoding(data: bytes) -> tuple[str, bytes]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding, data[len(mark) :]
    if declared := _CODING_LINE.match(data):
        name = declared[1].decode("ascii")
        emacs = _EMACS_NAME.fullmatch(name)
        return emacs[1] if emacs else name, data
    return "utf-8", data


def _limit(path: str) -> int:
    return _NOTEBOOK_MEGABYTES if path.endswith(".ipynb") else _SCRIPT_MEGABYTES


def _unreadable(path: str, error: OSError) -> Document:
    lead = "" if error.errno in (errno.EFBIG, errno.EINVAL) else "cannot read the file: "
    return Document(path, (), Problem(f"{lead}{error.strerror}"))


def _problem_after(before: str, message: str) -> Problem:
    return Problem(message, None, before.count("\n") + 1, len(before) - before.rfind("\n"))
