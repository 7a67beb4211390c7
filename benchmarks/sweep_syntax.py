"""Hold the definition scanner and the lowering to Python's own parser, on real files and on generated code.

For each input that the running Python accepts: the scanner finds the definitions that `ast` does, parsing
by definition gives the IR that parsing in one piece does, and each name is where the IR says.
Run it on the newest Python, which accepts the most. The exit status is 1 if any input fails.
"""

from __future__ import annotations

import argparse
import ast
import random
import sys
import unicodedata
import warnings
from collections.abc import Iterator
from pathlib import Path

from dslint.engine.deep_stack import run_with_deep_stack
from dslint.source.decoding import read_document
from dslint.source.document import Cell
from dslint.syntax import ir
from dslint.syntax.outline import Outline
from dslint.syntax.unit import RefusedError, Unit

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
GAPS = ("", "", " ", "\t", " \\\n", " \\\n    ")
BRACKETED_GAPS = (*GAPS, "\n", " # a) 'def \"\n", "\n\n  ", "\f")
ATOMS = (
    "a", "é", "not_", "iff", "r", "f", ".5", "1.", "0x_f", "2j", "...", "None", "()", "[]", "{}",
    "'#'", '"\\""', "r'\\''", "b'('", "'''\ndef no(): (\n'''", '"""a"\nclass No:\n"""', "'a\\\n@b'",
    "f'{{'", "f'}}{a}'", "f'\\N{DASH}{a}'", "rf'\\{a}'", "f'{a:#x}'", "f'{a!r:>{a}}'", "f'{a = }'",
)  # fmt: skip
# `$` is an expression, `~` a gap, and `^` a gap inside brackets.
EXPRESSIONS = (
    "(^$^)", "(^$^,^)", "[^$^,^*^a^]", "{^$^:^$^,^**^a^}", "{^$^}", "a~.~b", "a~(^$^,^k^=^$^,^*^a^)",
    "a~[^$^:^$^,^::]", "(^$^\n@ a)", "(-^$^-^-$)", "($ if^ $ else^ $)", "(lambda^ a,^*,^k=$^:^$)",
    "[$ for^ a in^ $ if^ $]", "($ is^ not^ $ not^ in^ $)", "(a^:=^$)", "(not^ $ and^ $)", "('a'^ f'{a}')",
    "f'{ $ }'", 'f"{ $ :{a}}"', 'f"""{^ $^ }"""', "t'{ $ !r}'", "a~(a for a in^ $)", "($^**^$^<=^$)",
)  # fmt: skip
SIMPLE = (
    "a~=~$", "a~,~*~b~=~$~,", "a~:~$~=~$", "a~-=~$", "$", "a = $~;~b = $", "del a~,~b", "assert $~,~$",
    "raise $ from~ $", "import a~.~b as~ a", "from .~.~a import~(^a as^ b^,^)", "pass", "type A~[T]~=~$",
)  # fmt: skip
HEADERS = (
    "def ~g~(^a^:^$^=^$^,^/^,^*b^)~->~$~:", "async ~def ~g~():", "@~a\n`@$ # (\n\n`def g():",
    "def g[^T: $^= $,^*U^= *a^]():",
    "class ~C~:", "class C~(^$^,^k=$^)~:", "@a(^)\n`class C:", "if $~:", "for a in $:", "while $:",
    "with (^$ as a^,^$^):", "with $ as a~,~$:", "if a: pass\n`elif $:", "try: pass\n`except (a, b) as e:",
    "match a:\n` case [a, '#'] if $: pass\n` case a.b: a\n`if a:",
)  # fmt: skip


def generated(seed: int) -> str:
    choose = random.Random(seed).choice

    def filled(template: str, depth: int) -> str:
        def part(mark: str) -> str:
            if mark == "$":
                return filled(choose(EXPRESSIONS), depth - 1) if depth and choose((0, 1)) else choose(ATOMS)
            return choose(GAPS) if mark == "~" else choose(BRACKETED_GAPS) if mark == "^" else mark

        return "".join(map(part, template))

    def block(indent: str, depth: int) -> Iterator[str]:
        for _ in range(choose((1, 2))):
            yield choose(("", "", "", "\n", "# def no(:\n", "\f\n", "\f"))
            if depth and choose((0, 1, 1)):
                yield indent + filled(choose(HEADERS).replace("`", indent), 1)
                if choose((0, 1, 1, 1)):
                    yield "\n"
                    yield from block(indent + choose((" ", "    ", "\t")), depth - 1)
                    continue
                yield " "
            else:
                yield indent
            yield filled(choose(SIMPLE), 2) + choose(("\n", " # )'\n"))

    return "".join(block("", 3))


def outermost(node: ast.AST) -> Iterator[tuple[str, int]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, DEFINITIONS):
            yield child.name, child.lineno
        elif not isinstance(child, ast.expr):
            yield from outermost(child)


def resolved(unit: Unit, node: object, rows: list[str]) -> object:
    if isinstance(node, ir.Deferred):
        node = unit.definition(node)
    if isinstance(node, ir.Attribute) or (isinstance(node, ir.Name) and node.span.row == node.span.end_row):
        written = rows[node.span.end_row - 1][: node.span.end_column - 1]
        # A `match` binds names at its subject's place.
        if not written.endswith(node.name) and "match" not in rows[node.span.row - 1]:
            raise AssertionError(f"`{node.name}` is not at {node.span[2:]}")
    if isinstance(node, tuple):
        return type(node).__name__, *(resolved(unit, child, rows) for child in node)
    return node


def fault(code: str, tree: ast.AST) -> str | None:
    outline = Outline(code)
    pieces, whole = (Unit("m.py", Cell(None, code, code), outline, None, whole=w) for w in (False, True))
    try:
        rows = outline.code.split("\n")
        if resolved(whole, whole.body(), rows) != resolved(pieces, pieces.body(), rows):
            return "the pieces differ from the whole"
    except RefusedError as error:
        return f"refused: {error}"
    except Exception as error:
        return repr(error)
    scanned = [(unicodedata.normalize("NFKC", found.name), found.header_row) for found in outline.outermost]
    return None if scanned == list(outermost(tree)) else "the scan finds other definitions"


def inputs(folders: list[Path], count: int) -> Iterator[tuple[str, str]]:
    for path in (path for folder in folders for path in sorted(folder.rglob("*.py"))):
        if "site-packages" not in path.parts:
            yield from ((str(path), cell.code) for cell in read_document(str(path)).cells)
    for seed in range(count):
        yield f"seed {seed}", generated(seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--generate", type=int, default=0, metavar="COUNT", help="generated programs to try")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tried = failed = 0
    for name, code in inputs(args.folders, args.generate):
        try:
            tree = ast.parse(code)
        except (SyntaxError, ValueError, RecursionError):
            continue
        tried += 1
        if found := run_with_deep_stack(lambda: fault(code, tree)):  # noqa: B023
            failed += 1
            print(f"{name}: {found}", flush=True)
    print(f"{failed} of {tried} valid inputs failed")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
