"""`--fix` and `--diff` through the command: what they write, and what they leave alone."""

import codecs
import os
import subprocess
import sys

import pytest

from dslint import Edit, Fix, Location
from dslint.cli.fixing import mend_paths
from dslint.fix.apply import converge
from dslint.fix.apply.encoding import rewrite
from dslint.fix.apply.files import replace_file
from dslint.fix.proposing import ROWS_TO_OFFER
from dslint.fix.rules import cuda_in_worker
from dslint.settings.config import Overrides

ALL = ("--fix", "--unsafe-fixes")
HEAD = "import torch\nfrom torch.utils.data import DataLoader\n"
IDLE = HEAD + "# café\nloader = DataLoader([1], persistent_workers=True)  # keep\n"
MENDED = IDLE.replace(", persistent_workers=True", "")


def text(project, name="train.py"):
    return (project.root / name).read_text(encoding="utf-8")


COLLATE = HEAD + (
    "def collate(rows):\n    return %s\n"
    "if __name__ == '__main__':\n    list(DataLoader([1], num_workers=2, collate_fn=collate))\n"
)


def test_unsafe_fix_is_offered_but_not_applied_unasked(project):
    project.write({"train.py": COLLATE % "torch.ones(1).cuda()"})
    result = project.run("--fix")
    assert (result.returncode, text(project)) == (1, COLLATE % "torch.ones(1).cuda()")
    assert "[*] unsafe fix: keep this on the CPU" in result.stdout
    assert "[*] 1 fixable with --fix --unsafe-fixes." in result.stdout


def test_fix_that_fails_is_left_out_with_its_reason(project):
    program = COLLATE % "torch.ones(1).cuda()"
    project.write({"train.py": program})
    faulty = (
        "from dslint import Edit, Fix, cli\n"
        "from dslint.fix.rules import cuda_in_worker\n"
        "cuda_in_worker.fix = lambda f, _: Fix('', False, (Edit(f.location, 'torch.eye(1).cuda()'),))\n"
        "cli.main()"
    )
    command = [sys.executable, "-c", faulty, *ALL]
    result = subprocess.run(command, cwd=project.root, capture_output=True, text=True, timeout=120)
    assert (result.returncode, text(project)) == (1, program)
    assert "fix for DSL102 left out" in result.stderr
    assert "the finding would remain" in result.stderr
    assert "[*]" not in result.stdout


@pytest.mark.parametrize(
    "encode",
    [
        lambda code: codecs.BOM_UTF8 + code.replace("\n", "\r\n").encode(),
        lambda code: ("# coding: latin-1\n" + code).encode("latin-1"),
        lambda code: code.replace("\n", "\r\n", 2).rstrip("\n").encode(),
        lambda code: code.replace("\n", "\r").encode(),
    ],
)
def test_bytes_outside_the_edit_survive(project, encode):
    project.write({"train.py": encode(IDLE)})
    assert project.run("--fix").returncode == 0
    assert (project.root / "train.py").read_bytes() == encode(MENDED)


@pytest.mark.parametrize(
    ("before", "rows", "new", "after"),
    [
        (b"a\ra\n", (1, 2), "", b"a\n"),
        (b"a\r\na\n", (1, 1), "a\n", b"a\r\na\r\na\n"),
        (b"a\rb\n\nc", (2, 3), "", b"a\r\r\nc"),  # CR and LF would become one line end.
        (b"a\r\nb\nc\r", (1, 4), "if x:\n a\n b\n c\n", b"if x:\r\n a\r\n b\n c\r"),
    ],
)
def test_each_line_keeps_its_own_end(before, rows, new, after):
    assert rewrite("a.py", before, [Edit(Location("a.py", None, rows[0], 1, rows[1], 1), new)]) == after


def test_one_failing_fix_does_not_cost_an_analysis_for_each_of_the_others(project, monkeypatch):
    monkeypatch.setattr(
        cuda_in_worker, "fix", lambda f, _: Fix("", False, (Edit(f.location, "torch.eye(1).cuda()"),))
    )
    stubborn = COLLATE % "torch.ones(1).cuda()"
    project.write({"z.py": stubborn, **{f"train_{n}.py": IDLE for n in range(24)}})
    analyses, analyse = [], converge.check_project
    monkeypatch.setattr(converge, "check_project", lambda *given: analyses.append(given) or analyse(*given))
    mended = mend_paths([str(project.root)], Overrides(), True, {})
    assert (len(mended.applied), [finding.code for finding, _ in mended.left_out]) == (24, ["DSL102"])
    assert len(analyses) < 16


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_only_named_files_change_through_links_and_with_their_mode(project):
    project.write({"dslint.toml": "", "real.txt": IDLE, "other.py": IDLE})
    (project.root / "real.txt").chmod(0o751)
    (project.root / "train.py").symlink_to("real.txt")
    assert project.run("--fix", "train.py").returncode == 0
    assert (text(project, "real.txt"), text(project, "other.py")) == (MENDED, IDLE)
    assert (project.root / "real.txt").stat().st_mode & 0o777 == 0o751


def test_read_only_file_is_reported(project):
    project.write({"train.py": IDLE})
    (project.root / "train.py").chmod(0o444)
    result = project.run("--fix")
    assert (result.returncode, text(project)) == (2, IDLE)
    assert "train.py: not fixed: the file is read-only" in result.stderr


def test_file_that_changed_meanwhile_is_kept(tmp_path):
    path = tmp_path / "train.py"
    path.write_bytes(b"newer")
    assert "changed" in replace_file(str(path), b"older", b"fixed")
    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"newer", ["train.py"])


def test_diff_and_json_show_the_fix_and_write_nothing(project):
    project.write({"train.py": IDLE})
    result = project.run("--diff")
    assert result.returncode == 1
    assert result.stdout.endswith(f"-{IDLE.splitlines()[-1]}\n+{MENDED.splitlines()[-1]}\n")
    fix = project.findings()[0]["fix"]
    (edit,) = fix["edits"]
    assert (fix["applicability"], edit["content"]) == ("safe", "")
    assert (edit["location"], edit["end_location"]) == ({"row": 4, "column": 24}, {"row": 4, "column": 49})
    assert text(project) == IDLE


def test_standard_input_is_fixed_onto_standard_output(project):
    result = project.run("--fix", "-", stdin=IDLE)
    assert (result.returncode, result.stdout) == (0, MENDED)


def test_setting_fixes_unless_the_flag_forbids(project):
    project.write({"dslint.toml": "fix = true", "train.py": IDLE})
    assert (project.run("--no-fix").returncode, text(project)) == (1, IDLE)
    assert (project.run().returncode, text(project)) == (0, MENDED)


def test_a_very_long_file_is_reported_without_a_fix(split_fault):
    assert split_fault.findings()[0]["fix"]
    with open(split_fault.root / "data.py", "a") as file:
        file.write("# a row of a table\n" * ROWS_TO_OFFER)
    (finding,) = split_fault.findings()
    assert (finding["code"], finding["fix"]) == ("DSL201", None)
