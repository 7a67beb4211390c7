"""However a script was saved, the command gives the clean file's findings, and fixes keep it as it was."""

import codecs
import os
import re
import stat
import sys
import unicodedata
from types import SimpleNamespace

# `§` stands for one character of the author's language, and `¤` for a letter in a name.
PROGRAM = """\
# §
import h5py
import torch
from torch.utils.data import DataLoader


class Scans¤:
    '''§ and §'''

    def __init__(self, path):
        self.label = "§"  # § here
        self.file¤ = h5py.File(path + "§", "r")

    @staticmethod
    def size():
        return 8

    def __len__(self):
        return self.size()

    def __getitem__(self, index):
        self.device = "§", torch.zeros(1).cuda()  # § dslint: none
        spare = "§", torch.ones(1).cuda()  # dslint: ignore[cuda-in-worker] §
        return self.file¤["§"][index], spare


def build():
    return DataLoader(Scans¤("§"), num_workers=2, collate_fn=lambda rows: rows)


idle = "§", DataLoader([1], persistent_workers=True)
for batch in build():
    print(batch)
"""
CODES = ["DSL201", "DSL102", "DSL402", "DSL306", "DSL301"]


def saved(encoding="utf-8", *, mark=b"", ends=("\n",), sign="s", letter="n", layout=lambda text: text):
    """How to write a program: `text` gives its characters, and `data` its bytes."""

    def text(program):
        return layout(program).replace("§", sign).replace("¤", letter)

    def data(program):
        # A line's end goes by its words, so that it is the same after a fix has moved or indented it.
        lines = re.sub(r"(.*)\n", lambda m: m[1] + ends[len(m[1].strip()) % len(ends)], text(program))
        return mark + lines.encode(encoding)

    return SimpleNamespace(text=text, data=data, encoding=encoding, mark=mark, letter=letter)


def declared(encoding, sign, letter="n", **rest):
    line = f"# -*- coding: {encoding} -*-"
    return saved(encoding, sign=sign, letter=letter, layout=lambda t: t.replace("# §", line, 1), **rest)


def feeds(pattern, replacement):
    return saved(layout=lambda text: re.sub(pattern, replacement, text, flags=re.MULTILINE))


EXACT = {
    "clean": saved(),
    "mark": saved(mark=codecs.BOM_UTF8, sign="é"),
    "crlf": saved(ends=["\r\n"]),
    "cr": saved(ends=["\r"]),
    "tabs": saved(layout=lambda text: text.replace("    ", "\t")),
    "two_spaces": saved(layout=lambda text: text.replace("    ", "  ")),
    "latin_1": declared("latin-1", "é", "ü"),
    "gbk": declared("gbk", "乗", "据", ends=["\r\n"]),  # Its second byte is a backslash.
    "shift_jis": declared("shift_jis", "表", "ソ"),  # And so are theirs.
    "cp1252": declared("cp1252", "€", "œ"),
    "utf_16_le": saved("utf-16-le", mark=codecs.BOM_UTF16_LE, ends=["\r\n"], sign="😀"),
    "utf_16_be": saved("utf-16-be", mark=codecs.BOM_UTF16_BE, sign="é"),
    "names": saved(sign="😀", letter="数"),
    "names_with_marks": saved(letter="कि"),
    "names_decomposed": saved(letter="e\u0301"),
    "line_separator": saved(sign="\u2028"),
    "next_line": saved(sign="\x85"),
    "file_separator": saved(sign="\x1c"),
    "feed_in_strings": saved(sign="\f"),
    "no_final_newline": saved(layout=lambda text: text.removesuffix("\n")),
    "no_final_crlf": saved(ends=["\r\n"], layout=lambda text: text.removesuffix("\n")),
}
# A fix's new lines cannot be foretold in these.
IRREGULAR = {
    "mixed": saved(ends=["\r\n", "\n", "\r"]),
    "feed_lines": feeds(r"^\n(?=class|def|idle|    def)", "\f\n"),
    "feed_definitions": feeds(r"^(?=class|def)", "\f"),
    "feed_methods": feeds(r"^(?=    (def|@))", "\f"),
    "feed_statements": feeds(r"^(?=idle|for|import| +(self|spare|return))", "\f"),
    "feed_after_spaces": feeds(r"^(?=class|def|idle|    def)", "  \f"),
    "feed_between_words": feeds(r"\b(import|return|in) ", "\\1\f"),
}
WAYS = EXACT | IRREGULAR


def places(finding, text):
    """Each end of each location, as the count of visible characters after it, which no layout changes."""
    lines = text.split("\n")

    def after(point):
        rest = "".join(lines[point["row"] - 1 :])[point["column"] - 1 :]
        return rest[:1] in " \t\f", len(re.sub(r"[ \t\f]", "", rest))

    spots = [finding, *finding["related"]]
    return [(after(spot["location"]), after(spot["end_location"])[1]) for spot in spots]


def test_findings_are_the_clean_files(project):
    # A twin has the same characters in the plainest layout, or as many plain ones.
    twins = {name: saved(letter="n" * len(way.letter)) for name, way in WAYS.items()}
    twins["feed_in_strings"] = saved(sign=" ")
    project.write({f"{name}.py": way.data(PROGRAM) for name, way in WAYS.items()})
    project.write({f"{name}_twin.py": way.data(PROGRAM) for name, way in twins.items()})
    findings = project.findings()

    def seen(stem, way):
        own = [finding for finding in findings if finding["filename"] == f"{stem}.py"]
        return [(finding["code"], places(finding, way.text(PROGRAM))) for finding in own]

    assert [code for code, _ in seen("clean", WAYS["clean"])] == CODES
    assert {name: seen(name, way) for name, way in WAYS.items()} == {
        name: seen(f"{name}_twin", twin) for name, twin in twins.items()
    }


def test_fixes_keep_the_way_it_was_saved(project):
    project.write({f"{name}.py": way.data(PROGRAM) for name, way in WAYS.items()})
    project.write({"model.py": PROGRAM.replace("¤", "Q")})
    for name in WAYS:
        (project.root / f"{name}.py").chmod(0o754)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in project.root.iterdir()}

    left = project.findings("--fix", "--unsafe-fixes", "--no-cache")

    # A block is not moved across a form feed that stands before code.
    assert [(f["filename"], f["code"], f["fix"]) for f in left] == [
        ("feed_after_spaces.py", "DSL301", None),
        ("feed_statements.py", "DSL301", None),
    ]
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in project.root.iterdir()} == modes
    model = (project.root / "model.py").read_text(encoding="utf-8").replace("Q", "¤")
    assert "def file¤(self):" in model
    fixed = {name: (project.root / f"{name}.py").read_bytes() for name in WAYS}
    assert {name: fixed[name] for name in EXACT} == {name: way.data(model) for name, way in EXACT.items()}
    for name, way in IRREGULAR.items():
        if not any(finding["filename"] == f"{name}.py" for finding in left):
            assert fixed[name].split() == way.data(model).split(), name
        before, after = (data.splitlines(keepends=True) for data in (way.data(PROGRAM), fixed[name]))
        words = [line.split() for line in after]
        untouched = [line for line in before if line.strip() and line.split() in words]
        assert len(untouched) > 15
        assert {line.replace(b" ", b"") for line in untouched} <= {line.replace(b" ", b"") for line in after}


def test_modules_and_folders_in_any_language(split_fault):
    data, train = ((split_fault.root / name).read_text() for name in ("data.py", "train.py"))
    folders = ["données d'été", unicodedata.normalize("NFD", "한글 é"), "a [b] 100%"]
    if sys.platform == "linux":
        folders.append(os.fsdecode(b"caf\xe9"))
    for folder in folders:
        split_fault.write(
            {f"{folder}/数据.py": data, f"{folder}/训练.py": train.replace("from data ", "from 数据 ")}
        )
    findings = [finding for finding in split_fault.findings() if finding["filename"] != "data.py"]
    assert sorted((f["filename"], f["code"], f["severity"]) for f in findings) == [
        (f"{folder}/数据.py", "DSL201", "error") for folder in sorted(folders)
    ]
    for style in ("full", "concise", "sarif", "github", "gitlab", "lsp"):
        assert split_fault.run("--output-format", style).returncode == 1
    assert split_fault.run("--baseline", "known.json", "--update-baseline").returncode == 0
    assert split_fault.findings("--baseline", "known.json") == []
    assert split_fault.run("--diff", "--unsafe-fixes").stdout.count("+++ ") == len(folders) + 1
    assert split_fault.findings("--fix", "--unsafe-fixes") == []
