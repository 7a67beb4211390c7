"""Rewrite IPython's syntax as plain Python, keeping every row in its place."""

from __future__ import annotations

import re

from dslint.source.document import Cell

_CELL_MAGIC = re.compile(r"\s*%%(\w+)(.*)")
_PYTHON_BODIED = frozenset({"capture", "debug", "memit", "prun", "time", "timeit", "wandb"})
_WRITERS = frozenset({"file", "writefile"})
_WRITE_TARGET = re.compile(r"""(?:\s+(?:-a|--append))?\s+(["']?)(\S.*?\.py)\1(?:\s+(?:-a|--append))?\s*""")

# A magic that runs the statement after it, with its options.
_RUNNER = re.compile(
    r"%%?(?:time(?:\s+--no-raise-error)?"
    r"|timeit(?:\s+-[tcqo]*[nrpv]\s*\w+|\s+-[tcqo]+)*"
    r"|prun(?:\s+-[lsTD]\s*\S+|\s+-[rq]+)*)\s+"
)
_ESCAPES = ("!", "%", "?", ",", ";", "/")
_BEFORE_MAGIC = re.compile(r"=\s*(?=[!%])")
# IPython takes these without their `%`. What follows tells them from variables of the same name.
_AUTOMAGIC = re.compile(
    r"(?:cat|cd|conda|cp|env|load_ext|ls|mamba|matplotlib|mkdir|mv|pip|rm|rmdir|run|uv)"
    r"\s+(?![-+*/%@&|^<>!]*=|(?:and|if|in|is|not|or)\s)[-\w./~$\"']"
)
_UNKNOWN_VALUE = "get_ipython()"
_LEXEME = re.compile(r"""\\.?|'{3}|"{3}|['"#()\[\]{}]""")


class _Statement:
    """Follows strings, brackets and backslashes, since a magic can only begin a statement."""

    def __init__(self) -> None:
        self._quote = ""
        self._depth = 0
        self._continued = False

    @property
    def is_open(self) -> bool:
        return bool(self._quote or self._depth or self._continued)

    def feed(self, line: str) -> str:
        """Read the next line, and return it without its comment."""
        self._continued = False
        position = 0
        while found := _LEXEME.search(line, position):
            lexeme, position = found[0], found.end()
            if lexeme == "\\":
                self._continued = True
            elif self._quote:
                if lexeme.startswith(self._quote):
                    position = found.start() + len(self._quote)
                    self._quote = ""
            elif lexeme == "#":
                return line[: found.start()]
            elif lexeme[0] in "'\"":
                self._quote = lexeme
            elif lexeme in "([{":
                self._depth += 1
            elif lexeme in ")]}":
                self._depth = max(self._depth - 1, 0)
        return line


def make_cell(number: int, text: str) -> Cell:
    """The cell for a notebook's source text, which has `\\n` line ends."""
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if _is_blank(line):  # Colab allows comments above a cell magic.
            continue
        magic = _CELL_MAGIC.match(line)
        if magic is None:
            break
        if magic[1] in _WRITERS and (target := _WRITE_TARGET.fullmatch(magic[2])):
            body = "\n".join([""] * (index + 1) + lines[index + 1 :])
            return Cell(number, text, body, writes=target[2]).without_feeds()
        if magic[1] not in _PYTHON_BODIED:
            return Cell(number, text, "")
        if not (magic[1] == "timeit" and _python_for(line.strip())[0] != "pass"):  # Its set-up code stays.
            lines[index] = ""
    code, shifts = _neutralise(lines)
    return Cell(number, text, code, shifts).without_feeds()


def _neutralise(lines: list[str]) -> tuple[str, tuple[tuple[int, int], ...]]:
    # IPython takes the first line's indentation off every line.
    margin = next((_indentation(line) for line in lines if not _is_blank(line)), "")
    statement = _Statement()
    in_magic = False
    code: list[str] = []
    shifts: list[tuple[int, int]] = []
    for row, written in enumerate(lines, 1):
        line = written.removeprefix(margin)
        shift = len(written) - len(line)
        if in_magic:
            line, shift, in_magic = "", 0, written.endswith("\\")
        elif not statement.is_open:
            indentation = _indentation(line)
            python, moved = _python_for(line[len(indentation) :])
            line, shift = indentation + python, shift + moved
            in_magic = written.endswith("\\") and not line.endswith("\\")
        statement.feed(line)
        code.append(line)
        if shift:
            shifts.append((row, shift))
    return "\n".join(code), tuple(shifts)


def _python_for(line: str) -> tuple[str, int]:
    """The Python for an unindented line that begins a statement, and how far left it moved."""
    start = _past_runners(line, 0)
    if start and _is_blank(line[start:]):
        return "pass", 0
    line = line[start:]
    if line.startswith(_ESCAPES) or _AUTOMAGIC.match(line) or _asks_for_help(line):
        return "pass", 0
    if magic := _assigned_magic(line):
        value = line[_past_runners(line, magic) :]
        # `%timeit -o` gives its timings, not the expression's value.
        if value.startswith(_ESCAPES) or not line.startswith("%time ", magic):
            return line[:magic] + _UNKNOWN_VALUE, start
        return line[:magic].ljust(len(line) - len(value)) + value, start
    return line, start


def _assigned_magic(line: str) -> int | None:
    """Where the magic of `x = !command` or `x = %magic` starts."""
    statement, taken = _Statement(), 0
    for sign in _BEFORE_MAGIC.finditer(line, 1):
        part, taken = line[taken : sign.start()], sign.start()
        if statement.feed(part) != part:  # A comment.
            return None
        if not statement.is_open:
            return sign.end()
    return None


def _past_runners(line: str, position: int) -> int:
    padded = line + " "
    while runner := _RUNNER.match(padded, position):
        position = runner.end()
    return position


def _asks_for_help(line: str) -> bool:
    if "?" not in line:
        return False
    code = _Statement().feed(line).rstrip()
    return code.endswith("?") and _is_complete(code)


def _is_complete(code: str) -> bool:
    statement = _Statement()
    statement.feed(code)
    return not statement.is_open


def _is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
