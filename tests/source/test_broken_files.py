"""A file that cannot be read is reported with place and cause, or passed over. The rest is checked."""

import os
import shutil
import subprocess

import pytest

posix = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs links, named pipes and permissions")
NOTEBOOK = b'{\n "cells": [\n  {\n   "cell_type": "code",\n%s   "source": "x = 1"\n  }\n ]\n}\n'
CONFLICT = b"<<<<<<< HEAD\n%s=======\n%s>>>>>>> theirs\n"
BROKEN = {
    "print.py": (b"x = 1\nprint 'x'\n", 2, 1, "Missing parentheses in call to 'print'"),
    "merged.py": (b"x = 1\r\n" + CONFLICT % (b"y = 1\n", b"y = 2\n"), 2, 1, "merge conflict marker"),
    "merged.ipynb": (
        NOTEBOOK % (CONFLICT % (b'"id": "a",\n', b'"id": "b",\n')),
        5,
        1,
        "merge conflict marker",
    ),
    "nul.py": (b"x = 1\ny\0\0\0", 2, 2, "NUL byte"),
    "unmarked.py": ("x = 1\n".encode("utf-16-le"), 1, 2, "NUL byte"),
    "undeclared.py": ("x = 1\n# café\n".encode("cp1252"), 2, 6, "byte 0xe9 is not valid utf-8"),
    "cut_in_text.ipynb": ((NOTEBOOK % b"")[:-13], 5, 14, "the file is cut short"),
    "cut_between.ipynb": ((NOTEBOOK % b"")[:-5], 7, 1, "the file is cut short"),
}


def test_place_and_cause(split_fault):
    split_fault.write({name: data for name, (data, *_) in BROKEN.items()})
    split_fault.write({"._train.py": b"\0\5\x16\7\0\2\0\0Mac OS X"})
    findings = {f["filename"]: f for f in split_fault.findings("--fix")}
    assert findings.pop("data.py")["code"] == "DSL201"
    assert findings.keys() == BROKEN.keys()
    for name, (data, row, column, cause) in BROKEN.items():
        finding = findings[name]
        assert (finding["code"], finding["location"]) == ("DSL001", {"row": row, "column": column}), name
        assert cause in finding["message"]
        assert (split_fault.root / name).read_bytes() == data


@posix
def test_file_and_folder_without_permission(split_fault):
    split_fault.write({"secret.py": "x = 1", "closed/a.py": "x = 1"})
    command = [split_fault.command, "--output-format", "concise"]
    if os.geteuid() == 0:  # Root reads anything, unless it gives up that right.
        command = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search", *command]
        if not shutil.which("setpriv") or subprocess.run([*command[:3], "true"]).returncode:
            pytest.skip("root cannot give up its rights here")
    for name in ("secret.py", "closed"):
        (split_fault.root / name).chmod(0)
    result = subprocess.run(command, cwd=split_fault.root, capture_output=True, text=True, timeout=120)
    (split_fault.root / "closed").chmod(0o700)
    assert "secret.py:1:1: error[DSL001]" in result.stdout
    assert "cannot read the file: Permission denied" in result.stdout
    assert "error[DSL201]" in result.stdout
    assert "cannot list the folder: Permission denied" in result.stderr


@pytest.fixture
def traps(split_fault):
    """Pipes, loops and dangling links, wherever a file may be looked for."""
    root = split_fault.root
    split_fault.write({".git/info/keep": "", "sub/a.py": "", "package/a.py": ""})
    pipes = [
        "pipe.py",
        "pipe.ipynb",
        ".gitignore",
        ".git/info/exclude",
        "sub/dslint.toml",
        "sub/pyproject.toml",
    ]
    for name in [*pipes, "package/__init__.py", "options.json"]:
        os.mkfifo(root / name)
    links = {"circle": ".", "loop.py": "loop.py", "dangling.py": "gone", "sub/.gitignore": ".gitignore"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    imports = "import json, pipe, loop, dangling, package.a, circle.circle.pipe\nfrom pipe import *\n"
    uses = "print(pipe.x, loop.x, dangling.x, package.a.x, circle.circle.pipe.x)\n"
    uses += "print(json.load(open('options.json')))\n"
    return split_fault.write({"train.py": imports + uses + (root / "train.py").read_text()})


@posix
def test_traps_are_passed_over(traps):
    assert traps.codes() == traps.codes() == ["DSL201"]
    assert traps.codes("--fix", "--unsafe-fixes") == []


@posix
def test_named_traps_are_reported(traps):
    causes = {
        "dangling.py": "No such file",
        "loop.py": "Too many levels of symbolic links",
        "pipe.ipynb": "not a regular file",
        "pipe.py": "not a regular file",
    }
    findings = {f["filename"]: f for f in traps.findings("--fix", "train.py", *causes)}
    assert findings.pop("data.py")["code"] == "DSL201"
    assert {name: causes[name] in f["message"] for name, f in findings.items()} == dict.fromkeys(causes, True)


@posix
@pytest.mark.parametrize(
    "flags", [["--config"], ["--baseline"], ["--update-baseline", "--baseline"]], ids=" ".join
)
def test_pipe_as_settings_or_baseline(traps, flags):
    result = traps.run(*flags, "options.json")
    assert result.returncode == 2
    assert "options.json" in result.stderr
    assert "not a regular file" in result.stderr
