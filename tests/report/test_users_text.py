"""Users' names and source stay text in every output: no terminal, CI runner or viewer obeys them."""

import json
import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest

Editor = runpy.run_path(str(Path(__file__).parents[1] / "server" / "editor.py"))["Editor"]

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows refuses these file names")

CONTROLS = "\x1b[31m\x07\x7f\x9b\u202e\u2066\u2028"
MARKUP = "##[error]a ##vso[task.complete]b %0A {0} [x](y) <b>*`"
ODD = f"{CONTROLS}\r::error::c\n::error::d {MARKUP}"
SHOWN_CONTROLS = r"\x1b[31m\x07\x7f\x9b\u202e\u2066\u2028"
FOLDER = f" ::error::{ODD}"
SCRIPT = f"{FOLDER}/{ODD}.py"
SOURCE = f'''\
import threading
from torch.utils.data import DataLoader
class Rows:
    def __init__(self):
        self.locks = {{{ODD!r}: threading.Lock()}}  # {CONTROLS} {MARKUP}
        setattr(self, {ODD!r}, open("a.txt"))
    def __getitem__(self, index):
        return index
for batch in DataLoader(Rows(), num_workers=2):  # {CONTROLS} {MARKUP}
    print(batch)
"""
::error::in a string
"""
x = 1  # dslint: ignore[\x1bc{{0}}##[error]
'''
CODES = ["DSL001", "DSL002", "DSL201", "DSL301", "DSL403"]


@pytest.fixture
def odd(project):
    # The mark under a syntax error falls in the middle of `##[`.
    broken = b'text = "##[error]"; \x1b ##[error]\n'
    return project.write({"dslint.toml": "", SCRIPT: SOURCE.encode(), "::error::e.py": broken})


def commands(output):
    """The lines that a runner obeys: `::name...::` at the start, or `##[` anywhere, unless it is paused."""
    found, resume = [], None
    for line in re.split(r"\r\n?|\n", output):
        if resume:
            resume = None if line == resume else resume
        elif pause := re.fullmatch(r"::stop-commands::(\w+)", line):
            resume = f"::{pause[1]}::"
        elif re.search(r"^\s*::\w.*::|##\w*\[", line):
            found.append(line)
    assert resume is None
    return found


def assert_text(*outputs):
    for output in outputs:
        assert [char for char in output if not char.isprintable() and char != "\n"] == []
        assert commands(output) == []


def report(project, name):
    result = project.run("--output-format", name)
    assert result.returncode == 1
    assert_text(result.stdout, result.stderr)
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        ([], 1, f"# {SHOWN_CONTROLS}"),
        (["--output-format", "concise"], 1, f"`Rows.{SHOWN_CONTROLS}\\r::error::c\\n::error::d"),
        (["--statistics"], 1, "1  DSL403  unpicklable-state"),
        (["loaders"], 0, "%0A {0} [x](y) <b>*`.py:9:14  Rows"),
        (["loaders", "--output-format", "json"], 0, r"\u001b[31m"),
        (["--fix", "--unsafe-fixes"], 1, SHOWN_CONTROLS),
        (["--update-baseline", "--baseline", f"{FOLDER}/old.json"], 0, "old.json now holds 5 findings"),
        ([f"{FOLDER}/missing.py"], 2, SHOWN_CONTROLS),
        (["--select", ODD], 2, SHOWN_CONTROLS),
        ([f"--{ODD}"], 2, r"\x1b[31m"),
        (["explain", "\x1b[31m##[error]"], 2, r"\x1b[31m"),
    ],
    ids=lambda value: ascii(value[:2])[:30] if isinstance(value, list) else "",
)
def test_output_for_people(odd, arguments, status, expected):
    result = odd.run(*arguments)
    assert_text(result.stdout, result.stderr)
    assert result.returncode == status
    assert expected in result.stdout + result.stderr


def test_colour_is_the_only_escape(odd):
    coloured = odd.run(env={"FORCE_COLOR": "1"}).stdout
    assert "\x1b[1;31m" in coloured
    assert re.sub(r"\x1b\[(0|1|1;3\d)m", "", coloured) == odd.run().stdout


def test_error_in_the_settings(project):
    result = project.write({f"{FOLDER}/dslint.toml": f"{json.dumps(ODD)} = 1"}).run(FOLDER)
    assert_text(result.stderr)
    assert f"unknown setting `{SHOWN_CONTROLS}" in result.stderr
    assert result.stderr.count("\n") == 1


def test_warning_of_an_unchecked_place(project):
    """No rights are needed to make a folder that cannot be listed: its path is too long."""
    folder = os.open(project.root, os.O_RDONLY)
    for _ in range(24):
        name = FOLDER.ljust(200, "x")
        os.mkdir(name, dir_fd=folder)
        inner = os.open(name, os.O_RDONLY, dir_fd=folder)
        os.close(folder)
        folder = inner
    os.close(folder)
    result = project.run()
    assert_text(result.stdout, result.stderr)
    assert "not fully checked" in result.stderr
    assert SHOWN_CONTROLS in result.stderr


def test_json_keeps_the_exact_text(odd):
    findings = {finding["code"]: finding for finding in report(odd, "json")}
    assert sorted(findings) == CODES
    assert findings["DSL201"]["filename"] == SCRIPT
    assert ODD in findings["DSL201"]["message"]


def test_github_has_only_its_own_commands(odd):
    result = odd.run("--output-format", "github")
    lines = result.stdout.splitlines()
    assert sorted(re.match(r"::\w+ title=(\w+)", line)[1] for line in lines) == CODES
    for line in lines:
        _, properties, message = line.split("::", 2)
        assert re.findall(r"[ ,](\w+)=", properties)[:4] == ["title", "file", "line", "endLine"]
        assert properties.isprintable()
        # The runner writes the decoded message to the log.
        assert_text(unquote(message))
    assert "%250A" in result.stdout


def test_sarif_has_no_placeholder_or_link(odd):
    results = {result["ruleId"]: result for result in report(odd, "sarif")["runs"][0]["results"]}
    assert sorted(results) == CODES
    uri = results["DSL201"]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w%./-]+", uri, re.ASCII)
    assert unquote(uri) == SCRIPT
    for code in ("DSL201", "DSL403"):
        text = results[code]["message"]["text"]
        assert_text(text)
        assert r"{{0}} \[x\](y)" in text


def test_gitlab_has_the_exact_path_and_a_plain_description(odd):
    issues = {issue["check_name"]: issue for issue in report(odd, "gitlab")}
    assert issues["DSL201"]["location"]["path"] == SCRIPT
    assert SHOWN_CONTROLS in issues["DSL201"]["description"]


def assert_plain_diagnostics(diagnostics):
    assert sorted(found["code"] for found in diagnostics) == CODES[1:]
    assert_text(*(found["message"] for found in diagnostics))
    [handle] = [found for found in diagnostics if found["code"] == "DSL201"]
    assert f"`Rows.{SHOWN_CONTROLS}\\r::error::c\\n::error::d" in handle["message"]


def test_lsp_format(odd):
    published = {entry["uri"]: entry["diagnostics"] for entry in report(odd, "lsp")}
    assert_plain_diagnostics(published[(odd.root / SCRIPT).as_uri()])


def test_server_shows_plain_messages_and_only_the_rules_page_on_hover(odd):
    editor, uri = Editor(odd.command, odd.root), (odd.root / SCRIPT).as_uri()
    try:
        editor.open(uri, SOURCE)
        diagnostics = editor.findings(uri)
        [lock] = [found for found in diagnostics if found["code"] == "DSL403"]
        hover = editor.hover(uri, lock["range"]["start"])["contents"]["value"]
    finally:
        editor.close()
    assert_plain_diagnostics(diagnostics)
    assert hover == odd.run("explain", "DSL403").stdout


def test_server_spells_out_a_wrong_setting(project):
    project.write({"dslint.toml": '"\\u001b[31m[x](y)" = 1'})
    editor, uri = Editor(project.command, project.root), (project.root / "a.py").as_uri()
    try:
        editor.open(uri, "")
        shown = editor.wait(lambda message: message.get("method") == "window/showMessage")
    finally:
        editor.close()
    assert "\\x1b[31m[x] (y)" in shown["params"]["message"]


def test_diff_on_a_terminal(odd):
    reader, terminal = os.openpty()
    shown = b""
    with subprocess.Popen([odd.command, "--diff", "--unsafe-fixes"], cwd=odd.root, stdout=terminal):
        os.close(terminal)
        try:
            while chunk := os.read(reader, 4096):
                shown += chunk
        except OSError:  # How Linux says that the other end has closed.
            pass
    os.close(reader)
    text = shown.decode().replace("\r\n", "\n")
    assert_text(text)
    assert f"-for batch in DataLoader(Rows(), num_workers=2):  # {SHOWN_CONTROLS}" in text


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("in_actions", ["true", ""])
def test_piped_diff_is_an_exact_patch_that_github_does_not_obey(odd, in_actions):
    patch = odd.run("--diff", "--unsafe-fixes", env={"GITHUB_ACTIONS": in_actions}).stdout
    if in_actions:
        assert commands(patch) == []
    else:
        assert patch.startswith("--- ")
    subprocess.run(["git", "apply", "-p0"], cwd=odd.root, input=patch.encode(), check=True)
    patched = (odd.root / SCRIPT).read_bytes()
    odd.write({SCRIPT: SOURCE.encode()}).run("--fix", "--unsafe-fixes")
    assert patched == (odd.root / SCRIPT).read_bytes() != SOURCE.encode()
