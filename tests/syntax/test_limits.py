"""Long and new code gives the plain findings. Past a limit it is refused, and never passes for clean."""

import json
import subprocess
import sys
import textwrap

import pytest

import dslint
from dslint.engine import entry

SCRIPT = """\
import h5py
from torch.utils.data import DataLoader, Dataset
{top}
class Scans(Dataset):
    def __init__(self, path):
        self.file = h5py.File(path, "r")

    def __getitem__(self, index):
{body}
        return self.file["x"][index]

if __name__ == "__main__":
    for batch in DataLoader(Scans("a.h5"), num_workers=2):
        print(batch)
"""


def script(top="", body=""):
    return SCRIPT.format(top=top, body=textwrap.indent(body, " " * 8))


def branches(count):
    return "if u == 0:\n    y = 0\n" + "".join(f"elif u == {n}:\n    y = {n}\n" for n in range(1, count))


def opening_row(text):
    return text[: text.index("h5py.File")].count("\n") + 1


def places(findings):
    return [(f["filename"], f["code"], f["location"]["row"], f["location"]["column"]) for f in findings]


ORDINARY = {
    "sum": "x = " + " + ".join(["u"] * 400),
    "longest_sum": "x = " + " + ".join(["u"] * 2500),
    "branches": branches(300),
    "methods": "x = (u\n" + ".f(a, b)\n" * 400 + ")",
    "brackets": "x = " + "[" * 90 + "]" * 90,
    "comprehensions": "x = " + "[i for i in " * 30 + "u" + "]" * 30,
    "huge_values": "x = 9**9**9**9, 'a' * 10**12, [0] * 10**12, 1 << 10**12, list(range(10**12))",
    "doubling": "s, t = 'ab', [1]\n" + "s = f'{s}{s}'.replace('a', s)\nt = [*t, *t] + t\n" * 60,
    "object_that_calls_itself": "class A: pass\nA.__call__ = A()\nA()()",
    "long_comment": "# " + "class a " * 20_000,
    "python_3_11": "try:\n    pass\nexcept* OSError:\n    x = y[*z]",
    "python_3_12": 'type A[T] = list[T]\ndef f[T: int, *U, **P](a): return f"{a["("]} {f"{a:{"#"}>3}"}"',
    "comment_in_f_string": 'z = f"{\n    u  # }\n}"',
    "python_3_13": "class B[T = int]: pass",
    "python_3_14": 'x = t"{u!r} {v:>{w}}"\ntry:\n    pass\nexcept OSError, KeyError:\n    pass',
}


@pytest.mark.parametrize("code", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_code_gives_the_plain_finding_and_its_fix(project, code):
    files = {"body.py": script(body=code), "top.py": script(top=code)}
    project.write({name: text.encode() for name, text in files.items()})
    findings = project.findings(env={"DSLINT_DEBUG": "1"})
    assert places(findings) == [(name, "DSL201", opening_row(text), 21) for name, text in files.items()]
    assert all(finding["fix"] for finding in findings)


def test_a_table_of_20_000_lines_is_checked_and_fixed(project):
    table = "NAMES = {\n" + "".join(f'    {n}: "n{n}",\n' for n in range(20_000)) + "}"
    text = script(top=table, body="print(NAMES[index])")
    project.write({"train.py": text})
    assert places(project.findings()) == [("train.py", "DSL201", opening_row(text), 21)]
    assert project.run("--fix", "--unsafe-fixes").returncode == 0
    assert table in (project.root / "train.py").read_text()


def test_a_stray_return_hides_nothing(project):
    assert project.write({"train.py": script(top="return")}).codes() == ["DSL201"]


CHAINED = "more than 2,500 operators, calls or branches are chained"
REFUSED = {
    "brackets": (lambda: "x = " + "(" * 5000 + ")" * 5000, 3, "brackets are nested more than 200 deep"),
    "sum": (lambda: "x = " + " + ".join(["u"] * 2600), 3, CHAINED),
    "very_long_sum": (lambda: "x = " + "+".join(["u"] * 300_000), 3, CHAINED),
    "alternatives": (lambda: "x = (" + " or\n".join(["u"] * 200_000) + ")", 2503, CHAINED),
    "methods": (lambda: "x = (u\n" + ".f(a, b)\n" * 50_000 + ")", 2504, CHAINED),
    "branches": (lambda: branches(20_000), 5005, CHAINED),
    "tokens": (lambda: "x = [" + "1," * 3_000_000 + "]", 1, "it has more than 750,000 tokens"),
    "strings": (lambda: "x = (\n" + '"a"\n' * 4000 + ")", 1, "libcst, cannot read it"),
}


def run_within_2_gb(project):
    """Only Linux honours the cap."""
    if sys.platform != "linux":
        return project.findings()
    capped = ["sh", "-c", 'ulimit -v 2000000 && exec "$0" --output-format json', project.command]
    return json.loads(subprocess.run(capped, cwd=project.root, capture_output=True, timeout=120).stdout)


@pytest.mark.parametrize(("make", "row", "cause"), REFUSED.values(), ids=REFUSED)
def test_code_past_a_limit_is_refused_and_the_rest_is_checked(project, make, row, cause):
    project.write({"big.py": script(top=make()).encode(), "train.py": script()})
    refusal, fault = run_within_2_gb(project)
    assert (refusal["filename"], refusal["code"], refusal["location"]["row"]) == ("big.py", "DSL001", row)
    assert refusal["message"].endswith(cause)
    assert (fault["filename"], fault["code"]) == ("train.py", "DSL201")


def test_a_200_mb_script_is_refused_unread(project):
    project.write({"train.py": script()})
    with (project.root / "big.py").open("wb") as file:
        file.truncate(200_000_000)
    refusal, fault = run_within_2_gb(project)
    assert refusal["message"].endswith("the file is larger than the limit of 10 MB")
    assert fault["code"] == "DSL201"


def test_a_refused_definition_or_cell_costs_only_itself(project):
    long_sum = " + ".join(["u"] * 2600)
    project.write(
        {
            "a.ipynb": [f"x = {long_sum}", script()],
            "b.py": script(top=f"def total(u):\n    return {long_sum}\ntotal(1)"),
        }
    )
    found = {(f["filename"], f["cell"], f["code"]) for f in project.findings()}
    assert found >= {("a.ipynb", 1, "DSL001"), ("a.ipynb", 2, "DSL201"), ("b.py", None, "DSL001")}
    assert ("b.py", None, "DSL201") in found


def test_a_large_project_reports_merge_markers_and_python_2_but_not_an_unused_table(project):
    project.write(
        {
            "table.py": "x = [" + "1," * 600_000 + "]",
            "merged.py": "<<<<<<< HEAD\nx = 1\n=======\nx = 2\n>>>>>>> other\n",
            "old.py": 'x = 1\nprint "done"\n',
        }
    )
    assert places(project.findings()) == [("merged.py", "DSL001", 1, 1), ("old.py", "DSL001", 2, 1)]


def test_running_out_of_budget_names_the_call_and_fails_the_run(project):
    helpers = "".join(f"def pass_{n}(data):\n    return pass_{n + 1}(data)\n" for n in range(1100))
    last = "def pass_1100(data):\n    return DataLoader(data, num_workers=2)\n"
    main = 'if __name__ == "__main__":\n    list(pass_0([1, 2]))\n'
    project.write({"train.py": "from torch.utils.data import DataLoader\n" + helpers + last + main})
    result = project.run()
    assert (
        "warning: train.py:2001:12: not fully checked: the analysis of train.py ran out of budget"
        in result.stderr
    )
    assert (result.returncode, "all clear" in result.stdout) == (2, False)
    assert project.run().returncode == 2, "the cache forgot"
    assert project.run("--diff").returncode == 2
    assert project.run("--exit-zero").returncode == 0


def test_a_failure_inside_names_the_file_and_spares_the_others(project, monkeypatch):
    def run_or_fail(program, started):
        return 1 // 0 if started.path.endswith("bad.py") else run(program, started)

    run = entry.run
    monkeypatch.setattr(entry, "run", run_or_fail)
    monkeypatch.delenv("DSLINT_DEBUG", raising=False)
    project.write({"bad.py": script(), "good.py": script()})
    with pytest.warns(dslint.IncompleteAnalysisWarning) as warned:
        found = dslint.check(project.root)
    said = "".join(str(warning.message) for warning in warned)
    assert "bad.py:1:1: not fully checked: dslint failed on bad.py with ZeroDivisionError" in said
    assert ("DSL201", "good.py") in [(f.code, f.location.path[-7:]) for f in found]
