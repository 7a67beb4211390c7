"""The fix for DSL304."""

import subprocess
import sys

import pytest

HEAD = "import random\nimport torch\nfrom torch.utils.data import DataLoader\n"
GUARD = 'if __name__ == "__main__":\n'
SET = 'torch.multiprocessing.set_start_method("spawn")  # why\n'
LOOP = "    print(list(DataLoader([1], num_workers=1)))\n"
ROWS = "class Rows:\n    def __getitem__(self, i):\n        return X\n"


def fixed(project, program):
    result = project.write({"train.py": program}).run("--fix", "--unsafe-fixes")
    assert result.returncode == 0, result.stdout + result.stderr
    return (project.root / "train.py").read_text()


def test_call_moves_into_the_guard(project):
    between = "import os\nROOT = os.path.join('a', 'b')\n"
    assert fixed(project, HEAD + SET + between + GUARD + LOOP) == HEAD + between + GUARD + "    " + SET + LOOP


def test_call_stays_ahead_of_code_that_may_use_the_method(project):
    program = HEAD + SET + "lock = torch.multiprocessing.Lock()\n" + GUARD + LOOP
    assert fixed(project, program) == program.replace('"spawn"', '"spawn", force=True')
    command = [sys.executable, "train.py"]
    result = subprocess.run(command, cwd=project.root, capture_output=True, text=True, timeout=120)
    assert result.stdout == "[tensor([1])]\n", result.stderr


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("torch.multiprocessing.Lock()\n" + SET + GUARD, "would raise under the guard too"),
        (SET + GUARD + "    " + SET, "sets the start method too"),
        (SET + "if True:\n", "no `__main__` guard"),
        (SET + "X = random.random()\n" + ROWS + GUARD, "not certainly seeded"),
        (SET + "open('log', 'w').close()\n" + GUARD, "each worker would then repeat `open`"),
    ],
)
def test_no_fix(project, code, why):
    found = [f for f in project.write({"train.py": HEAD + code + LOOP}).findings() if f["code"] == "DSL304"]
    assert not any(finding["fix"] for finding in found)
    assert any(why in finding["help"] for finding in found)
