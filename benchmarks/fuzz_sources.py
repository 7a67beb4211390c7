"""Feed seeded random input to the code that reads files, and compare it with an oracle where there is one.

The oracles are Python's compiler, IPython, nbformat and git. Each target is also given long repetitions, to
catch time that grows faster than the input. The exit status is 1 if anything fails.
"""

from __future__ import annotations

import argparse
import ast
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from dslint.diagnostic import Diagnostic, Edit, Location
from dslint.fix.apply.encoding import lines_of, rewrite
from dslint.fix.edits import splice
from dslint.project.suppression import apply_suppressions
from dslint.source.decoding import decode_document, normalise_newlines
from dslint.source.discovery import discover
from dslint.source.globs import Globs
from dslint.source.magics import make_cell
from dslint.source.project import Project

PATIENCE = 2
"""Seconds for one input. Linear work on the longest takes a tenth of that."""


def words(text: str) -> list[str]:
    return text.split("¦")


def soup(random: Random, pieces: list[str], most: int) -> str:
    return "".join(random.choices(pieces, k=random.randint(0, most)))


def flood(random: Random, pieces: list[str]) -> str:
    unit = soup(random, pieces, 2) or " "
    return soup(random, pieces, 2) + unit * (60_000 // len(unit)) + soup(random, pieces, 2)


def parsed(code: str | bytes) -> ast.Module | None:
    try:
        return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


# Decoding

BYTES = words("# coding: ¦#¦\n¦\r¦\r\n¦ ¦\f¦x = '¦'¦a¦\xe9¦\xc3\xa9¦\x81\x5c¦\xff¦\0¦\\¦\\ud800¦+2AA-¦-¦.")
CODINGS = words(
    "utf-8¦UTF_8¦utf8¦utf-8-sig¦utf_8_unix¦latin-1¦latin_1_dos¦"
    "iso-latin-1¦iso-latin-1-unix¦gbk¦shift_jis¦cp1252¦"
    "ascii¦utf-7¦utf-16¦utf-32¦unicode_escape¦raw_unicode_escape¦"
    "idna¦punycode¦hex¦rot13¦undefined¦iso2022_jp¦."
)
MARKS = ["", "", "", "", "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff", "\xff\xfe\0\0"]


def script_bytes(random: Random, body: Callable[[Random, list[str]], str] | None = None) -> bytes:
    head = random.choice(MARKS) + random.choice(["", "", "\n", "#!python\r\n", "x = 1\n"])
    line = f"# coding: {random.choice(CODINGS)}\n" * (random.random() < 0.8)
    text = body(random, BYTES) if body else random.choice(["%s", "x = '%s'\n"]) % soup(random, BYTES, 4)
    return (head + line + text).encode("latin-1")


def check_decoding(data: bytes) -> None:
    document = decode_document("a.py", data)
    for cell in document.cells:
        cell.text.encode()
        assert cell.code.count("\n") == cell.text.count("\n"), "rows moved"
    with suppress(UnicodeError, LookupError):
        expected = parsed(data) if len(data) < 1000 else None
        # Python lets bad bytes pass in the comments of an imported module, but not in those of a script.
        if expected and not (document.problem and "is not valid" in document.problem.message):
            assert not document.problem or "does not read" in document.problem.message, "Python reads it"
            for cell in document.cells if b"\\" not in data else ():
                assert ast.dump(ast.parse(cell.code)) == ast.dump(expected), "Python reads other text"


# Magics

PYTHON = words(
    "a = f(1)¦b = (a\n% f(2))¦c = a \\\n% f(3)¦d = '''\n!f(4)\n%x\nwhy?\n'''¦e = a  # why?¦f('a=%d' % a)¦"
    "g = 'it\\'s \\\n!x'¦await f(5)¦ls = f(6)¦cd -= 1¦run(7)¦env if a else f(8)¦cat [f(9)]¦h = [\n!= \n]¦"
    "i = a\\\n!= f(10)¦# !ls¦¦j = {'=%': f(11)}¦k = f'{a!r}'¦l = r'\\''¦pip .f(12)¦m: int = f(13)¦\f¦"
    "n = a if b else'?'¦# a \\¦run -f(14)¦ls in f(15)¦cat and f(16)¦"
    "o = '#' + f(\n17)¦p = lambda a=1: a % f(18)"
)
MAGICS = words(
    "!ls¦!!ls¦!echo it's (¦!a \\\n  b¦%cd ..¦%pip install a[b]¦%env A=1¦x = !ls¦x, y = !ls¦x.y[0] = %pwd¦"
    "x = %sx a \\\n b¦a?¦a.b??¦?a¦??a¦a.*b*?¦%time?¦%%time?¦/g 1¦,g a b¦;g a¦%time g(1)¦%timeit -n1 g(1)¦"
    "x = %time g(1)¦%load_ext a # b¦! ls¦% cd a¦x=!ls¦x[a == 1] = !ls¦x: list = !ls¦x['='] = !ls¦"
    "x['#'] = %pwd¦!echo '''¦!a # \\\n b¦a[0]?¦%matplotlib inline"
)
HEADS = ["", "", "", "", "\n", "%%time\n", "%%capture out\n", "\n%%time\n"]
SCRAPS = words(
    "%¦%%¦!¦?¦=¦ ¦\t¦\n¦\\¦'¦\"¦'''¦(¦)¦[¦#¦a¦time ¦%time ¦"
    "%timeit ¦%prun ¦-n¦-l ¦ -r 1¦%%writefile ¦.py¦ -a¦pip ¦\f"
)


def cell_text(random: Random) -> str:
    if random.random() < 0.2:
        return soup(random, SCRAPS, 10)
    lines = []
    for _ in range(random.randint(1, 4)):
        line = random.choice(PYTHON if random.random() < 0.6 else MAGICS)
        lines.append(f"if a:\n    {line}\n    pass" if random.random() < 0.2 else line)
    return random.choice(HEADS) + "\n".join(lines) + random.choice(["", "\n"])


def calls_of_f(tree: ast.Module) -> list[ast.Call]:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if isinstance(call.func, ast.Name) and call.func.id == "f"]


def check_magics(text: str) -> None:
    cell = make_cell(1, text)
    assert cell.code == "" or cell.code.count("\n") == text.count("\n"), "rows moved"
    if len(text) > 1000:
        return
    ours = parsed(cell.code)
    if (plain := parsed(text)) and not re.search(r"^\s*(pip|run)\s+[-.]", text, re.MULTILINE):
        assert ours, "plain Python no longer parses"
        assert ast.dump(ours) == ast.dump(plain), "plain Python changed"
    for call in calls_of_f(ours) if ours else ():
        column = call.col_offset + dict(cell.shifts).get(call.lineno, 0)
        assert text.split("\n")[call.lineno - 1][column:].startswith("f("), "a column moved"
    if "f(" in text and (theirs := as_ipython_reads(text)):
        assert ours, "IPython accepts it"
        # IPython takes all the lines from a command's open bracket to a `?` for one request for help.
        if not re.search(r"(pip|run)\s+[-.]|it's \(\n.*\?", text, re.DOTALL):
            assert sorted(map(ast.dump, calls_of_f(ours))) == sorted(map(ast.dump, calls_of_f(theirs))), (
                "IPython runs other calls"
            )


def as_ipython_reads(text: str) -> ast.Module | None:
    try:
        from IPython.core.inputtransformer2 import TransformerManager

        body = re.sub(r"\A\n?%%(time|capture out)\n", "", text)
        return parsed(TransformerManager().transform_cell(body))
    except Exception:  # IPython is missing, or fails on this input.
        return None


# Notebooks, and edits in them and in scripts

VALUES: list[Any] = [
    None,
    True,
    3,
    1.5,
    "",
    "code",
    "python",
    "R",
    "\ud800",
    "a\r\nb",
    [],
    {},
    [[]],
    ["a", 1],
]
LINES = ["a = 1", "", "", "  ", "é = '\u2028'", "# \x85\f", 'b = "\\"]}"']


def notebook_bytes(random: Random) -> bytes:
    is_old = random.random() < 0.3
    cells = []
    for _ in range(random.randint(1, 3)):
        text = source_text(random)
        source = random.choice([text, text.splitlines(keepends=True)])
        if is_old and random.random() < 0.3:
            source = normalise_newlines(text).split("\n")
        cell = {"cell_type": "code", "metadata": {}, "outputs": [], "input" if is_old else "source": source}
        cells.append(cell if random.random() < 0.8 else {"cell_type": "raw", "metadata": {}, "source": "]"})
    content: Any = {"metadata": {"kernelspec": {"language": "python"}}, "nbformat": 3 if is_old else 4}
    content |= {"worksheets": [{"cells": cells[:1]}, {"cells": cells[1:]}]} if is_old else {"cells": cells}
    if random.random() < 0.4:
        holder = content
        while True:
            key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (holder[key] and isinstance(holder[key], dict | list)) or random.random() < 0.3:
                break
            holder = holder[key]
        holder[key] = random.choice(VALUES)
    text = json.dumps(content, indent=random.choice([None, 1, "\t"]), ensure_ascii=random.random() < 0.5)
    data = text.replace("\n", random.choice(["\n", "\r\n"])).encode(errors="backslashreplace")
    cut = random.randrange(len(data))
    return data if random.random() < 0.9 else data[:cut] + data[cut + random.choice([1, 5, len(data)]) :]


def source_text(random: Random) -> str:
    lines = random.choices(LINES, k=random.randint(1, 6))
    return "".join(line + random.choice(["\n", "\n", "\r\n", "\r"]) for line in lines) + random.choice(LINES)


def some_edit(path: str, number: int | None, text: str) -> Edit:
    random, lines = Random(text), text.split("\n")
    rows = (random.randrange(len(lines)) for _ in range(2))
    start, end = sorted((row + 1, random.choice([0, len(lines[row])]) + 1) for row in rows)
    return Edit(Location(path, number, *start, *end), soup(random, ["\n", "\n", "a = 1", "new"], 4))


def check_notebook(data: bytes) -> None:
    document = decode_document("a.ipynb", data)
    texts = [cell.text for cell in document.cells]
    if not texts or not texts[-1] or len(data) > 10_000:
        return
    if (theirs := as_nbformat_reads(data)) and "\ufffd" not in "".join(texts):
        assert texts == theirs, "nbformat reads other cells"
    cell = document.cells[-1]
    edit = some_edit("a.ipynb", cell.number, cell.text)
    changed = rewrite("a.ipynb", data, [edit, edit._replace(text="added\ncell", new_cell=True)])
    if changed is not None:
        expected = [*texts[:-1], "added\ncell", splice(cell.text, [edit])]
        assert [c.text for c in decode_document("a.ipynb", changed).cells] == expected, "the edit went wrong"


def as_nbformat_reads(data: bytes) -> list[str] | None:
    try:
        from nbformat.reader import reads

        content = reads(data.decode())
        cells = [cell for sheet in content.get("worksheets", [content]) for cell in sheet.cells]
        sources = (cell.get("source", cell.get("input")) for cell in cells if cell.cell_type == "code")
        return [normalise_newlines(source + "") for source in sources]
    except Exception:  # nbformat is missing, or refuses this input.
        return None


def check_rewrite(text: str) -> None:
    plain = normalise_newlines(text)
    edit = some_edit("a.py", None, plain)
    changed = (rewrite("a.py", text.encode(), [edit]) or b"").decode()
    assert normalise_newlines(changed) == splice(plain, [edit]), "the edit went wrong"
    before, after = lines_of(text), lines_of(changed)
    assert after[: edit.location.row - 1] == before[: edit.location.row - 1], "a line above changed"
    below = [line for line in before[edit.location.end_row :] if line.strip()]
    assert not below or [line for line in after if line.strip()][-len(below) :] == below, (
        "a line below changed"
    )


# Suppression comments

COMMENT = words(
    "#¦ ¦dslint:¦ignore¦-file¦[¦]¦,¦DSL201¦noqa¦:¦A1¦#dslint:ignore[¦# noqa: ¦é¦\f¦\u2028¦'¦\\¦(¦\n¦\t"
)
IGNORE = "# dslint: ignore[DSL201]"


def commented_script(random: Random) -> str:
    if random.random() < 0.5:
        return soup(random, COMMENT, 12)
    pool = [
        *PYTHON,
        f"q = '{IGNORE}'",
        f"r = '''\n{IGNORE}\n'''",
        "नाम = e\u0301 = 1",
        "s = '\u2028\x1c\x85'",
    ]
    lines = random.choices(pool, k=random.randint(0, 4))
    fault = random.choice(["FAULT  {}", "{}\nFAULT", "t = (FAULT,\n1)  {}", "\f{}\n\fFAULT", "कि = FAULT {}"])
    lines.insert(random.randint(0, len(lines)), fault.format(random.choice([IGNORE, "# why"])))
    return "\n".join(lines) + random.choice(["", "\n"])


def check_suppression(text: str) -> None:
    project = Project("/", ["/a.py"], buffers={"/a.py": decode_document("/a.py", text.encode())})
    row = text[: max(text.find("FAULT"), 0)].count("\n") + 1
    finding = Diagnostic("DSL201", "", "error", "", Location("/a.py", None, row, 1, row, 2), "")
    kept = apply_suppressions([finding], project, {"DSL002", "DSL201"}, project.files)
    for idle in kept:
        line = text.split("\n")[idle.location.row - 1]
        assert idle is finding or line[idle.location.column - 1] == "#", "a comment is misplaced"
    if "FAULT" in text and parsed(text):
        assert kept == [finding] * ("# why\n" in text + "\n"), "the wrong finding is hidden"


# Patterns

GLOB = words("a¦b¦a¦b¦.py¦*¦*¦**¦**/¦/¦/¦?¦[ab]¦[!a]¦[¦]¦-¦!¦\\¦ ¦#¦.¦../¦é¦\r")
FILES = [
    "a.py",
    "b.py",
    "ab.py",
    "a/a.py",
    "a/b/a.py",
    "a/b/b.py",
    "b/a/b.py",
    "b/a b.py",
    f"{'a' * 40}/b.py",
]


def check_glob(pattern: str) -> None:
    try:
        globs = Globs([pattern], "/p")
    except ValueError:  # Reported as a wrong setting.
        return
    matched = [name for name in FILES if globs.matches(f"/p/{name}")]
    if re.fullmatch(r"(?:[ab?*]+/)*[ab?*]+\.py", pattern[:100]):
        meanings = {"**/": "(?:.*/)?", "*": ".*", "?": ".", ".": r"\."}
        regex = re.sub(r"\*\*/|[*?.]", lambda found: meanings[found[0]], pattern)
        regex = regex if "/" in pattern else f"(?:.*/)?(?=[^/]*$){regex}|{regex}"
        expected = [name for name in FILES[:-1] if re.fullmatch(regex, name)]
        assert set(expected) <= set(matched), "a path is missed"
        assert "**/" in pattern or expected == [name for name in matched if name != FILES[-1]], (
            "too many match"
        )


def ignore_file(random: Random) -> str:
    """Well-formed patterns. pathspec and git part ways over such as `a//` and `[a/]`."""
    parts = words("a¦b¦a¦b¦*¦*¦**¦***¦?¦*.py¦a*¦**b.py¦a.py¦b.py¦[ab]¦[!a].py¦a\\ b.py¦é")
    lines = (
        random.choice(["", "", "", "!", "!", "/", "!/", "#"])
        + "/".join(random.choices(parts, k=random.randint(1, 3)))
        + random.choice(["", "", "/", " "])
        for _ in range(3)
    )
    return random.choice(["\n", "\r\n"]).join(lines)


def check_gitignore(text: str) -> None:
    if not os.path.exists(".git"):
        subprocess.run(["git", "init", "-q"], check=True)
        for path in map(Path, FILES):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    Path(".gitignore").write_bytes(text.encode())
    found = {os.path.relpath(path) for path in discover(os.getcwd(), Globs(), lambda *_: False).files}
    listed = subprocess.check_output(["git", "ls-files", "-zo", "--exclude-standard", "*.py"], text=True)
    expected = set(listed.split("\0")[:-1])
    assert not expected - found, "git keeps a file that is skipped"
    assert not found - expected, "git ignores a file that is checked"


class Target(NamedTuple):
    check: Callable[[Any], None]
    ordinary: Callable[[Random], Any]
    long: Callable[[Random], Any]
    share: float = 1


TARGETS = {
    "decoding": Target(check_decoding, script_bytes, lambda random: script_bytes(random, flood)),
    "magics": Target(check_magics, cell_text, lambda random: flood(random, SCRAPS)),
    "notebooks": Target(check_notebook, notebook_bytes, lambda r: flood(r, words('[¦{¦"a":¦1¦ ¦"')).encode()),
    "rewriting": Target(check_rewrite, source_text, lambda random: source_text(random) * 100),
    "suppression": Target(check_suppression, commented_script, lambda random: flood(random, COMMENT)),
    "globs": Target(check_glob, lambda r: soup(r, GLOB, 6), lambda r: soup(r, GLOB, 2) * 30 + "c"),
    "gitignore": Target(
        check_gitignore, ignore_file, lambda r: soup(r, ["*", "**/", "?", " "], 2) * 30 + "c", share=0.1
    ),
}


def give_up(*_: object) -> None:
    raise KeyboardInterrupt("too slow")


def fuzz(name: str, count: int, seed: int) -> int:
    """Print the shortest input for each kind of failure, and return how many inputs failed."""
    target, random, started = TARGETS[name], Random(f"{name} {seed}"), time.perf_counter()
    failures: dict[str, list[Any]] = {}
    count = round(count * target.share)
    for index in range(count):
        given = target.long(random) if index % 100 == 99 else target.ordinary(random)
        signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
        try:
            target.check(given)
        except (Exception, KeyboardInterrupt) as error:
            if not error.args and isinstance(error, KeyboardInterrupt):
                raise
            kind = (
                str(error) if isinstance(error, AssertionError | KeyboardInterrupt) else type(error).__name__
            )
            failures.setdefault(kind, []).append(given)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    failed = sum(map(len, failures.values()))
    print(f"{name}: {count} inputs, {failed} failed, {time.perf_counter() - started:.0f} s", flush=True)
    for kind, inputs in failures.items():
        print(f"  {kind} ({len(inputs)})")
        for given in sorted(set(inputs), key=len)[:5]:
            print(f"    {given!r:.300}")
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="inputs a target; gitignore gets a tenth")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=TARGETS, action="append")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGVTALRM, give_up)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        failed = sum(fuzz(name, args.count, args.seed) for name in args.only or TARGETS)
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
