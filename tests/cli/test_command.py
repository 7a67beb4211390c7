"""The installed command and the Python API, end to end."""

import json
import os
import signal
import subprocess
import sys

import pytest

import dslint
from dslint import rulebook
from dslint.cli.shared import expand_wildcards

NO_SUCH_FILE = "No such file" if os.name == "posix" else ""  # Windows words it by version and language.
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs terminals, pipes and signals")


def edit(project, name, old, new):
    text = (project.root / name).read_text()
    assert old in text
    return text.replace(old, new)


def test_spellings_of_the_command(split_fault):
    first = split_fault.run()
    assert first.returncode == 1
    assert "error[DSL201] shared-handle" in first.stdout
    assert '5 |         self.file = h5py.File(path, "r")' in first.stdout
    assert "::: train.py:5:" in first.stdout
    assert "Checked 3 files: 1 error." in first.stdout
    assert split_fault.run(".").stdout == split_fault.run("check", ".").stdout == first.stdout
    module = subprocess.run(
        [sys.executable, "-m", "dslint"], cwd=split_fault.root, capture_output=True, text=True
    )
    assert (module.returncode, module.stdout) == (1, first.stdout)


def test_version_and_help(project):
    assert project.run("--version").stdout == f"dslint {dslint.__version__}\n"
    assert "explain" in project.run("--help").stdout
    assert "--start-method" in project.run("check", "-h").stdout


def test_either_end_of_a_fault_shows_it(split_fault):
    assert split_fault.codes("data.py") == split_fault.codes("train.py") == ["DSL201"]
    clean = split_fault.run("other.py")
    assert (clean.returncode, clean.stdout) == (0, "Checked 1 file: all clear.\n")


def test_lone_file_is_checked_with_what_it_imports(split_fault):
    (split_fault.root / "dslint.toml").unlink()
    assert split_fault.codes("train.py") == ["DSL201"]
    assert split_fault.codes("data.py") == []


def test_paths_are_relative_to_the_working_directory(split_fault):
    (split_fault.root / "sub").mkdir()
    assert split_fault.findings("..", cwd="sub")[0]["filename"] == os.path.join("..", "data.py")


@pytest.mark.parametrize(
    ("flags", "settings", "codes"),
    [
        (["--select", "DSL1,DSL2"], 'select = ["DSL1", "DSL2"]', ["DSL201"]),
        (["--select", "DSL1"], 'select = ["DSL1"]', []),
        (["--ignore", "shared-handle"], 'ignore = ["shared-handle"]', []),
        (["--exclude", "train.py"], 'exclude = ["train.py"]', []),
        (["--start-method", "fork"], 'start-methods = ["fork"]', []),
        (
            ["--start-method", "fork", "--start-method", "spawn"],
            'start-methods = ["fork", "spawn"]',
            ["DSL201"],
        ),
    ],
)
def test_flag_and_setting_agree(split_fault, flags, settings, codes):
    assert split_fault.codes(*flags) == codes
    split_fault.write({"ci.toml": settings})
    assert split_fault.codes("--config", "ci.toml") == codes
    (split_fault.root / "dslint.toml").unlink()
    split_fault.write({"pyproject.toml": f"[tool.dslint]\n{settings}"})
    assert split_fault.codes() == codes


@pytest.mark.parametrize(("pattern", "codes"), [("dat*.py", []), ("train.py", ["DSL201"])])
def test_per_file_ignores_go_by_the_findings_own_file(split_fault, pattern, codes):
    split_fault.write({"dslint.toml": f'[per-file-ignores]\n"{pattern}" = ["DSL2"]'})
    assert split_fault.codes() == codes


def test_each_project_has_its_own_settings(project):
    project.write(
        {"a/dslint.toml": 'ignore = ["DSL001"]', "b/dslint.toml": "", "a/x.py": b"\xff", "b/x.py": b"\xff"}
    )
    assert [f["filename"] for f in project.findings("a", "b")] == [os.path.join("b", "x.py")]


def test_fault_that_two_projects_reach_is_reported_once(split_fault):
    data = edit(
        split_fault, "data.py", "class Scans:", "import torch\nclass Scans(torch.utils.data.Dataset):"
    )
    train = edit(split_fault, "train.py", "from data", "from lib.data")
    split_fault.write({"lib/dslint.toml": "", "lib/data.py": data, "data.py": "", "train.py": train})
    assert [f["severity"] for f in split_fault.findings("lib")] == ["warning"]
    assert [f["severity"] for f in split_fault.findings()] == ["error"]


def test_suppression_at_the_other_end(split_fault):
    comment = "  # dslint: ignore[shared-handle] Linux only"
    split_fault.write({"train.py": edit(split_fault, "train.py", "=2):", f"=2):{comment}")})
    assert split_fault.codes() == split_fault.codes("data.py") == split_fault.codes("train.py") == []
    split_fault.write({"other.py": f"x = 1{comment}"})
    assert [(f["code"], f["filename"]) for f in split_fault.findings()] == [("DSL002", "other.py")]


def test_exit_zero_and_notes(split_fault):
    lenient = split_fault.run("--exit-zero")
    assert (lenient.returncode, "DSL201" in lenient.stdout) == (0, True)
    split_fault.write({"train.py": edit(split_fault, "train.py", "=2", "=0")})
    noted = split_fault.run()
    assert (noted.returncode, "note[DSL201]" in noted.stdout) == (0, True)


def test_concise_statistics_and_the_start_method_hint(split_fault):
    lines = split_fault.run("--output-format", "concise").stdout.splitlines()
    assert lines[0].startswith("data.py:5:21: error[DSL201]")
    assert sum("start-methods" in line for line in lines) == 1
    counts = split_fault.run("--statistics", "--start-method", "spawn").stdout
    fixable = "[*] 1 fixable with --fix --unsafe-fixes.\n"
    assert counts == f"1  DSL201  shared-handle\nChecked 3 files: 1 error.\n{fixable}"


def test_standard_input_stands_in_for_a_file(split_fault):
    moved = edit(split_fault, "data.py", '"r")', '"r")  # unsaved')
    assert "# unsaved" in split_fault.run("-", "--stdin-filename", "data.py", stdin=moved).stdout
    assert split_fault.codes("-", "--stdin-filename", "train.py", stdin="x = 1") == []
    assert split_fault.codes("train.py") == ["DSL201"]
    train = (split_fault.root / "train.py").read_text()
    (split_fault.root / "train.py").unlink()
    assert split_fault.codes("--stdin-filename", "new.py", stdin=train) == ["DSL201"]
    assert split_fault.codes("-", stdin=train) == ["DSL201"]


def test_no_cache(split_fault):
    assert split_fault.codes("--no-cache") == ["DSL201"]
    assert not (split_fault.root / ".dslint_cache").exists()
    assert split_fault.codes() == split_fault.codes() == ["DSL201"]
    assert (split_fault.root / ".dslint_cache").is_dir()


def test_broken_files_do_not_stop_the_others(split_fault):
    split_fault.write({"a.py": "import torch\nclass A(torch.utils.data.Dataset:\n", "b.ipynb": '{"cells": ['})
    found = [(f["filename"], f["code"]) for f in split_fault.findings()]
    assert found == [("a.py", "DSL001"), ("b.ipynb", "DSL001"), ("data.py", "DSL201")]


def test_notebook_with_magics(split_fault):
    data = (split_fault.root / "data.py").read_text()
    cells = [
        {"cell_type": "markdown", "source": "# Scans", "metadata": {}},
        f"%%writefile scans.py\n{data}",
        "!pip install \\\n  h5py\nfrom torch.utils.data import DataLoader\nfrom scans import Scans",
        "%time loader = DataLoader(Scans('a.h5'), num_workers=2)",
        "%%time\nfor batch in loader: pass",
    ]
    (finding,) = split_fault.write({"run.ipynb": cells}).findings("run.ipynb")
    assert (finding["code"], finding["cell"], finding["location"]) == ("DSL201", 2, {"row": 6, "column": 21})
    assert (4, {"row": 1, "column": 16}) in [(step["cell"], step["location"]) for step in finding["related"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.py"], f"gone.py: {NO_SUCH_FILE}"),
        (["go\nne\x1b"], "go\\nne\\x1b"),
        (["--select", "shared-handel"], "did you mean `shared-handle`?"),
        (["--start-method", "thread"], "unknown start method `thread`"),
        (["--output-format", "jsn"], "did you mean `json`?"),
        (["--selct", "DSL1"], "--select"),
        (["--config", "gone.toml"], f"gone.toml: {NO_SUCH_FILE}"),
        (["--exit-zero", "bad"], "unknown setting `selct`; did you mean `select`?"),
        ([".", "--stdin-filename", "a.py"], "needs `-`"),
        (["explain", "shared-handel"], "did you mean `shared-handle`?"),
        (["explain", "the printer is on fire"], "no rule is known"),
    ],
)
def test_could_not_run(project, arguments, message):
    result = project.write({"bad/dslint.toml": "selct = []"}).run(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("dslint: error: ")
    assert message in line


def test_empty_folder(project):
    result = project.run("--output-format", "json")
    assert (result.returncode, json.loads(result.stdout)) == (0, [])
    assert "no Python files" in result.stderr


def test_explain(project):
    listing = project.run("explain").stdout.splitlines()
    assert [line.split()[:2] for line in listing] == [[rule.code, rule.name] for rule in rulebook.RULES]
    page = rulebook.page(rulebook.find("DSL201"))
    assert project.run("explain", "shared-handle").stdout == project.run("explain", "dsl201").stdout == page
    error = "Cannot re-initialize CUDA in forked subprocess"
    causes = project.run("explain", error).stdout
    assert [name in causes for name in ("cuda-in-dataset", "cuda-in-worker", "DSL201")] == [True, True, False]
    assert (
        project.run("explain", *error.split()).stdout
        == project.run("explain", "-", stdin=error).stdout
        == causes
    )


def test_console_that_cannot_show_a_name(project):
    result = project.write({"数.py": b"\xff"}).run(env={"PYTHONIOENCODING": "cp1252"})
    assert "--> \\u6570.py:1:1" in result.stdout


@posix_only
@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_only_on_a_terminal(project, no_color, coloured):
    project.write({"a.py": b"\xff"})
    assert "\x1b" not in project.run().stdout
    screen, terminal = os.openpty()
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color, "FORCE_COLOR": ""}
    subprocess.run([project.command], cwd=project.root, stdout=terminal, env=env)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as file:
        assert file.read(4096).startswith(b"\x1b[1;31merror" if coloured else b"error")


@posix_only
def test_closed_pipe_is_quiet(project):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([project.command, "explain"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@posix_only
def test_interrupt_is_quiet(project):
    with subprocess.Popen(
        [project.command, "-"],
        cwd=project.root,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"\n" * 1_000_000)  # More than a pipe holds, so dslint is reading by now.
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (130, b"")


def run_with_engine(project, body, code="from dslint.cli import main; main()"):
    """Run dslint with an engine that misbehaves, which no input should bring about."""
    engine = f"def analyse(project, settings, memory): {body}"
    script = f"import dslint, dslint.engine as e\n{engine}\ne.analyse = analyse\n{code}"
    return subprocess.run([sys.executable, "-c", script], cwd=project.root, capture_output=True, text=True)


def test_internal_error_is_one_line(split_fault):
    result = run_with_engine(split_fault, "raise KeyError('x')")
    assert result.returncode == 2
    assert result.stderr == "dslint: internal error: KeyError: 'x' (DSLINT_DEBUG=1 shows where)\n"


def test_unfinished_analysis_is_never_all_clear(split_fault):
    place = "dslint.Related(dslint.Location(project.files[0], None, 2, 3, 2, 4), 'too deep')"
    body = f"return e.Analysis([], [{place}], frozenset())"
    result = run_with_engine(split_fault, body)
    assert result.stderr == "warning: data.py:2:3: not fully checked: too deep\n"
    assert result.stdout == "Checked 3 files: nothing found, but 1 place went unchecked.\n"
    assert result.returncode == 2
    assert (
        "IncompleteAnalysisWarning: data.py:2:3"
        in run_with_engine(split_fault, body, "dslint.check()").stderr
    )


def test_python_api(split_fault):
    (finding,) = dslint.check([split_fault.root / "train.py"])
    assert isinstance(finding, dslint.Diagnostic)
    assert (finding.code, finding.location[:3]) == ("DSL201", (str(split_fault.root / "data.py"), None, 5))
    assert dslint.check(str(split_fault.root), select="DSL2", cache=False) == [finding]
    assert dslint.check(split_fault.root, start_methods=["fork"]) == dslint.check([]) == []
    with pytest.raises(dslint.DslintError, match=NO_SUCH_FILE or None):
        dslint.check(split_fault.root / "gone")


def test_wildcards_are_expanded_on_windows_alone(split_fault, monkeypatch):
    monkeypatch.chdir(split_fault.root)
    paths = ("*a*.py", "*.txt", "other.py")
    monkeypatch.setattr(sys, "platform", "linux")
    assert expand_wildcards(None, None, paths) == paths
    monkeypatch.setattr(sys, "platform", "win32")
    assert expand_wildcards(None, None, paths) == ("data.py", "train.py", "*.txt", "other.py")
