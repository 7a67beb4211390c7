"""Changes to how code is written down, which Python does not see."""

import ast
import io
import itertools
import subprocess
import tokenize

from ruff.__main__ import find_ruff_bin

from .programs import nodes, parse

_DECOYS = (
    "from torch.utils.data import DataLoader",
    "import torch as np, pickle as torch",
    "from elsewhere import (",
    "import *",
    "for batch in DataLoader(data, num_workers=4): pass",
    "class Decoy(Dataset):",
    "class Decoy(",
    "def decoy(self):",
    "@registry.register",
    "if __name__ == '__main__':",
    "torch.multiprocessing.set_start_method('fork')",
    "ForkingPickler.dumps = dill.dumps",
    "self.file = open(path).cuda(); yield",
    "don't (mind [these {brackets",
    'a 3" nail) in] the} wall',
    "''' and \"\"\"",
    "naïve → 数据",
    "ends with a backslash \\",
)
_DEFINITIONS = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
_LINE_ENDS = (tokenize.NEWLINE, tokenize.NL)
_NOT_CODE = (*_LINE_ENDS, tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


def docstrings(program, rng):
    for piece in program.pieces:
        for node in list(ast.walk(piece.tree)):
            if isinstance(node, _DEFINITIONS) and ast.get_docstring(node) is None and rng.random() < 0.7:
                lines = [rng.choice(("", "    ")) + line for line in rng.sample(_DECOYS, 4)]
                node.body.insert(0, ast.Expr(ast.Constant("\n".join(["Notes.", *lines, ""]))))


def _ruff(text, width):
    command = [find_ruff_bin(), "format", "--isolated", "--no-cache", f"--line-length={width}", "-"]
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True).stdout


def ruff_narrow(text, rng):
    return _ruff(text, rng.choice((1, 20, 40)))


def ruff_wide(text, _):
    return _ruff(text, 320)


def _edited(text, edits):
    """Apply (start, end, replacement) edits, whose positions are (row, column in characters)."""
    offsets = [0, 0, *itertools.accumulate(len(row) + 1 for row in text.split("\n"))]
    parts, taken = [], 0
    for (row, column), (end_row, end_column), new in sorted(edits, key=lambda edit: edit[0]):
        parts += [text[taken : offsets[row] + column], new]
        taken = offsets[end_row] + end_column
    return "".join(parts) + text[taken:]


def _bounds(node, rows):
    ends = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return [(row, len(rows[row - 1].encode()[:column].decode())) for row, column in ends]


def parentheses(text, rng):
    tree, rows, edits = parse(text), text.split("\n"), []
    patterns = {node for case in ast.walk(tree) if isinstance(case, ast.pattern) for node in nodes(case)}
    for node in nodes(tree):
        is_value = isinstance(node, ast.expr) and not isinstance(node, ast.Starred | ast.Slice | ast.Tuple)
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if is_value and is_read and node not in patterns and rng.random() < 0.3:
            start, end = _bounds(node, rows)
            if isinstance(node, ast.GeneratorExp):
                continue  # its brackets may be those of a call
            edits += [(start, start, "("), (end, end, ")")]
    return _edited(text, edits)


def _is_simple(statement):
    return not hasattr(statement, "body") and not isinstance(statement, ast.Match)


def _suites(tree):
    for node in ast.walk(tree):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(suite := getattr(node, field, None), list) and suite:
                yield node, suite


def _joins(suite, rows):
    for first, second in itertools.pairwise(suite):
        if _is_simple(first) and _is_simple(second):
            yield _bounds(first, rows)[1], _bounds(second, rows)[0], "; "


def semicolons(text, rng):
    rows = text.split("\n")
    joins = [join for _, suite in _suites(parse(text)) for join in _joins(suite, rows)]
    return _edited(text, [join for join in joins if rng.random() < 0.7])


def one_line_suites(text, rng):
    rows, edits = text.split("\n"), []
    before = {second.start: first.end for first, second in itertools.pairwise(_code(text))}
    for owner, suite in _suites(parse(text)):
        if not isinstance(owner, ast.Module) and all(map(_is_simple, suite)) and rng.random() < 0.8:
            start = _bounds(suite[0], rows)[0]
            edits += [(before[start], start, " "), *_joins(suite, rows)]
    return _edited(text, edits)


def _tokens(text):
    """Tokens with each f-string as one, as before Python 3.12."""
    opened = []
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        kind = tokenize.tok_name[token.type]
        if kind.endswith("STRING_START"):
            opened.append(token)
        elif kind.endswith("STRING_END"):
            token = opened.pop()._replace(type=tokenize.STRING, end=token.end)
        if not opened:
            yield token


def _code(text):
    return [token for token in _tokens(text) if token.type not in _NOT_CODE]


def indentation(text, rng):
    unit, depth, is_first, edits = rng.choice(("\t", " ", "  ", " " * 8)), 0, True, []
    for token in _tokens(text):
        depth += (token.type == tokenize.INDENT) - (token.type == tokenize.DEDENT)
        if token.type == tokenize.NEWLINE:
            is_first = True
        elif is_first and token.type not in _NOT_CODE:
            edits.append(((token.start[0], 0), token.start, unit * depth))
            is_first = False
    return _edited(text, edits)


def _respaced(text, gap):
    """Replace the space between two tokens of a row by `gap(first, second, in_brackets)`, unless None."""
    depth, edits = 0, []
    for first, second in itertools.pairwise(_code(text)):
        if first.type == tokenize.OP:
            depth += (first.string in "([{") - (first.string in ")]}")
        if first.end[0] == second.start[0] and (new := gap(first, second, depth > 0)) is not None:
            edits.append((first.end, second.start, new))
    return _edited(text, edits)


def no_spaces(text, _):
    def gap(first, second, _):
        kinds = first.type, second.type
        is_needed = tokenize.OP not in kinds or (first.type == tokenize.NUMBER and second.string == ".")
        return None if is_needed else ""

    return _respaced(text, gap)


def odd_spaces(text, rng):
    return _respaced(text, lambda *_: rng.choice((None, " ", " ", "  ", "\t")))


def line_breaks(text, rng):
    def gap(_, __, in_brackets):
        return "\n" + " " * rng.choice((0, 2, 12)) if in_brackets and rng.random() < 0.4 else None

    return _respaced(text, gap)


def backslashes(text, rng):
    return _respaced(text, lambda *_: " \\\n" + " " * rng.choice((0, 4, 12)) if rng.random() < 0.2 else None)


def comments(text, rng):
    edits = []
    for token in _tokens(text):
        if token.type in _LINE_ENDS and token.string and rng.random() < 0.5:
            lead = rng.choice(("  ", "", "\n", "\n\n    ", "\n            "))
            edits.append((token.start, token.start, f"{lead}# {rng.choice(_DECOYS)}"))
    return _edited(text, edits)
