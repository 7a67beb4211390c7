"""The fixes for DSL201 and DSL301, judged by running the fixed programs with real workers."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "cases"
LAUNCH = """\
import multiprocessing, runpy, sys
multiprocessing.set_start_method(sys.argv.pop())
runpy.run_path("train.py", run_name="__main__")
"""
METHODS = [method for method in ("fork", "spawn") if method == "spawn" or sys.platform == "linux"]


def fixed(project):
    result = project.run(".", "--fix", "--unsafe-fixes")
    assert result.returncode == 0, result.stdout
    return (project.root / "train.py").read_text()


def assert_runs(project, methods=METHODS):
    pytest.importorskip("torch")
    for method in methods:
        command = [sys.executable, "-c", LAUNCH, method]
        result = subprocess.run(command, cwd=project.root, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr


def test_fixed_dataclass_reads_the_right_data(project):
    shutil.copytree(CASES / "dataclass-opens-tar-in-post-init", project.root, dirs_exist_ok=True)
    fixed(project)
    assert_runs(project)


def test_handles_read_first_by_the_main_process_and_globals_that_workers_need(project):
    script = """
        from pathlib import Path
        from torch.utils.data import DataLoader

        OFFSETS = {}
        for n in range(200):
            OFFSETS[n] = n * 9000

        class Pairs:
            def __init__(self, left, right):
                self.left = open(left, "rb")
                self.right = open(right, "rb")

            def __getstate__(self):
                state = self.__dict__.copy()
                return state

            def __len__(self):
                return self.left.seek(0, 2) // 9000

            def __getitem__(self, index):
                self.left.seek(OFFSETS[index])
                self.right.seek(OFFSETS[index])
                return self.left.read(1)[0] + self.right.read(1)[0]

        Path("data").write_bytes(b"".join(bytes([n]) * 9000 for n in range(200)))
        pairs = Pairs("data", "data")
        assert pairs[3] == 6
        assert list(DataLoader(pairs, batch_size=None, num_workers=2)) == list(range(0, 400, 2))
        """
    text = fixed(project.write({"train.py": script}))
    assert text.count("import os") == text.count("__getstate__") == text.count("__main__") == 1
    assert_runs(project)


@pytest.mark.parametrize("case", ["h5-dataset-taken-from-file"])
def test_fixed_case_is_clean(project, case):
    shutil.copytree(CASES / case, project.root, dirs_exist_ok=True)
    assert fixed(project) != (CASES / case / "train.py").read_text()


DATASET = """\
from torch.utils.data import Dataset

class Rows(Dataset):
    def __init__(self, source):
        {}

    def __getitem__(self, index):
        return self.file.readline()
"""


@pytest.mark.parametrize(
    "constructor",
    [
        ['self.file = open(source, "w+")'],
        ["self.file = open(source)", "next(self.file)"],
        ["self.file = open(source)", "self.file.readline()"],
        ["self.file = open(source)", "self.header = self.file.readline()"],
        ["if source:", "    self.file = open(source)"],
    ],
)
def test_no_fix_where_opening_again_would_differ(project, constructor):
    project.write({"data.py": DATASET.format("\n        ".join(constructor))})
    assert [(f["code"], f["fix"]) for f in project.findings()] == [("DSL201", None)]


def test_offering_fixes_does_not_import_the_slow_matchers(project):
    loader = "DataLoader(Rows('a'), num_workers=2, collate_fn=lambda rows: rows)"
    script = DATASET.format("self.file = open(source)").replace(
        "import Dataset", "import DataLoader, Dataset"
    )
    project.write({"train.py": f'{script}\nif __name__ == "__main__":\n    list({loader})\n'})
    result = project.run("--output-format", "json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert {found["code"] for found in json.loads(result.stdout) if found["fix"]} == {"DSL201", "DSL402"}
    assert "dslint.fix.rules.lazy_property" in result.stderr
    assert "libcst.matchers" not in result.stderr
