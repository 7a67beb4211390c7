"""Edit a project at random, and compare each cached result with a fresh one.

`python tests/engine/random_edits.py FOLDER SEED COUNT [FILE]...` does so at length on a copy of any project.
"""

import ast
import random
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from dslint.fix.offers import offered
from dslint.project.run import run
from dslint.settings.config import Overrides

COMMENTS = [
    "# a note",
    "# another remark, at some length",
    "# it's \"quoted\", or '''more",
    "# uses a DataLoader with num_workers=2",
    "# class Mine(Dataset): import torch",
    "# dslint: ignore",
    "# noqa: DSL201",
    "# PYTORCH_NVML_BASED_CUDA_CHECK",
    "# -*- coding: latin-1 -*- é",
    "# ends with a backslash \\",
]
STATEMENTS = [
    "pass",
    "spare = 1",
    "import os",
    "yield 1",
    "return None",
    "self.extra = torch.zeros(1).cuda()",
    "self.extra = open('notes.txt')",
    "self.extra = lambda x: x",
    "np.random.seed(0)",
    "random.seed(0)",
    "list(DataLoader(self, num_workers=2))",
    "spare = (",
]
SWAPS = [
    (".cuda()", ".cpu()"),
    ("num_workers=2", "num_workers=0"),
    ("open(", "str("),
    ("lambda", "lambda *_,"),
]


def _indent(row):
    return row[: len(row) - len(row.lstrip())]


def _statements_in_functions(rows):
    try:
        tree = ast.parse("\n".join(rows))
    except (SyntaxError, ValueError):
        return []
    return [line for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) for line in node.body]


def comment(rows, chance):
    at = chance.randrange(len(rows))
    word = chance.choice(re.findall(r"[\w.]+", "\n".join(rows)) or ["x"])
    text = chance.choice([COMMENTS[0], COMMENTS[1], chance.choice(COMMENTS), f"# see {word}"])
    if chance.random() < 0.3:
        rows[at] += f"  {text}"
    else:
        rows[at:at] = [_indent(rows[at]) + text] * chance.choice([1, 1, 4])


def blank_rows(rows, chance):
    at = chance.randrange(len(rows) + 1)
    rows[at:at] = [chance.choice(["", "  "])] * chance.randint(1, 4)


def fewer_comments(rows, chance):
    if found := [at for at, row in enumerate(rows[:-1]) if row.strip()[:1] in ("", "#")]:
        del rows[chance.choice(found)]


def new_statement(rows, chance):
    if found := _statements_in_functions(rows):
        at = chance.choice(found).lineno - 1
        rows.insert(at, _indent(rows[at]) + chance.choice(STATEMENTS))


def fewer_statements(rows, chance):
    if found := _statements_in_functions(rows):
        line = chance.choice(found)
        rows[line.lineno - 1 : line.end_lineno] = [_indent(rows[line.lineno - 1]) + "pass"]


def new_function(rows, chance):
    if found := [at for at, row in enumerate(rows) if row.lstrip().startswith(("def ", "class "))]:
        at = chance.choice(found)
        indent, name = _indent(rows[at]), chance.choice(["spare", "unused", "__getstate__", "__len__"])
        rows[at:at] = [f"{indent}def {name}(self):", f"{indent}    {chance.choice(STATEMENTS[:2])}", ""]


def swap(rows, chance):
    pairs = [*SWAPS, *((new, old) for old, new in SWAPS)]
    if found := [(at, old, new) for at, row in enumerate(rows) for old, new in pairs if old in row]:
        at, old, new = chance.choice(found)
        rows[at] = rows[at].replace(old, new, 1)


EDITS = {
    comment: 6,
    blank_rows: 2,
    fewer_comments: 2,
    new_statement: 4,
    fewer_statements: 1,
    new_function: 2,
    swap: 1,
}


def _plain(value):
    """Plain tuples, with the accesses of a handle in one order. The analysis sorts their rows as text."""
    if not isinstance(value, tuple | list):
        return value
    items = tuple(map(_plain, value))
    are_accesses = all(isinstance(item, tuple) and list(map(type, item)) == [str, tuple] for item in items)
    return tuple(sorted(items, key=repr)) if are_accesses else items


def result(root, *, cached):
    """All that a command could print, fixes included, and the evidence behind it."""
    found = run([str(root)], Overrides(options={} if cached else {"no-cache": True}), {})
    analyses = [_plain(checked.analysis) for checked in found.checked]
    return offered(found.diagnostics, found.checked), found.unchecked, analyses


def differences(root, seed, count, files=()):
    """For each round of edits, the fresh and the cached result, and what was done."""
    chance = random.Random(seed)
    paths = [root / name for name in files] or sorted(root.rglob("*.py"))
    originals = {path: path.read_text(encoding="utf-8") for path in paths}
    result(root, cached=True)
    for _ in range(count):
        done = []
        for path in chance.choices(paths, k=chance.choice([1, 1, 2])):
            rows = path.read_text(encoding="utf-8").split("\n")
            if chance.random() < 0.3 and not _statements_in_functions(rows):
                rows = originals[path].split("\n")  # broken code would stay broken
            (edit,) = chance.choices(list(EDITS), list(EDITS.values()))
            edit(rows, chance)
            path.write_text("\n".join(rows), encoding="utf-8")
            done.append(f"{edit.__name__} in {path.name}")
        yield result(root, cached=False), result(root, cached=True), ", ".join(done)


if __name__ == "__main__":
    folder, seed, count, *files = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "project").resolve(), symlinks=True)
        time.sleep(2.5)
        for fresh, cached, done in differences(copy, seed, int(count), files):
            print("same" if fresh == cached else "DIFFERENT", "after", done, flush=True)
