"""The fixes for DSL104, DSL304 and DSL402, through the command."""

import subprocess
import sys
import textwrap

import pytest

import dslint

HEAD = "import torch\nfrom torch.utils.data import DataLoader\n"
GUARD = 'if __name__ == "__main__":\n'
SET = 'torch.multiprocessing.set_start_method("spawn")  # why\n'
LOOP = "    print(list(DataLoader([1], num_workers=1)))\n"


def fixed(project, program):
    result = project.write({"train.py": program}).run("--fix", "--unsafe-fixes")
    assert result.returncode == 0, result.stdout + result.stderr
    return (project.root / "train.py").read_text()


def offers(project, program, code):
    findings = project.write({"train.py": program}).findings()
    return {finding["fix"] is not None for finding in findings if finding["code"] == code}


def in_main(*lines):
    body = "\n".join([*lines[:1], "loader = DataLoader([1], num_workers=1, collate_fn=f)", *lines[1:]])
    return (
        HEAD + "def main(k):\n" + textwrap.indent(body + "\nlist(loader)\n", "    ") + GUARD + "    main(2)\n"
    )


def test_lambdas_and_start_method_work_in_spawned_workers(project):
    program = """
        import torch
        from torch.utils.data import DataLoader

        torch.multiprocessing.set_start_method("spawn")
        negate = lambda x: -x

        class Items:
            def __init__(self, scale, last):
                self.steps = [negate, lambda x: x * scale, lambda x, by=1: x + by, last]

            def __len__(self):
                return 2

            def __getitem__(self, x):
                for step in self.steps:
                    x = step(x)
                return x

        if __name__ == "__main__":
            shift = 100
            items = Items(10, lambda x: x + shift)
            print(list(DataLoader(items, num_workers=1, collate_fn=lambda rows: rows[0])))
        """
    assert "lambda" not in fixed(project, program)
    command = [sys.executable, "train.py"]
    result = subprocess.run(command, cwd=project.root, capture_output=True, text=True, timeout=120)
    assert result.stdout == "[101, 91]\n", result.stderr


def test_captured_variable_is_bound_with_partial(project):
    before = in_main("f = lambda rows: rows * k  # scaled")
    after = in_main("f = partial(_f, k)  # scaled").replace(
        "def main", "def _f(k, rows):\n    return rows * k\n\n\ndef main"
    )
    assert fixed(project, before) == "from functools import partial\n" + after


@pytest.mark.parametrize(
    "lines",
    [
        ["f = lambda rows: rows * k", "k = 3"],
        ["for n in range(k):\n    f = lambda rows: rows * n"],
        ["f = [lambda rows: rows * n for n in range(2)][0]"],
        ["if k:\n    n = 1\nf = lambda rows: rows * n if k else rows"],
        ["import math\nf = lambda rows: math.prod(rows)"],
        ["f = lambda rows, n=k: rows * n"],
        ["f = lambda rows: rows and f(rows[1:])"],
    ],
)
def test_lambda_that_would_change_meaning_has_no_fix(project, lines):
    assert offers(project, in_main(*lines), "DSL402") == {False}


PINNED = (
    HEAD
    + "def collate(rows):\n    return torch.tensor(rows).cuda()\n"
    + "list(DataLoader([1], collate_fn=collate, %s))\n"
)


@pytest.mark.parametrize("value", ["True", "torch.cuda.is_available()"])
def test_pinning_is_turned_off(project, value):
    assert fixed(project, PINNED % f"pin_memory={value}") == PINNED % "pin_memory=False"


def test_python_api_gives_fixes_in_public_types(project):
    project.write({"train.py": PINNED % "pin_memory=True"})
    (finding,) = dslint.check(project.root, select="DSL104", cache=False)
    assert isinstance(finding.fix, dslint.Fix)
    assert finding.fix.edits == (dslint.Edit(finding.fix.edits[0].location, "False"),)


def test_trainer_that_pins_by_default_is_told_not_to(project):
    program = HEAD + (
        "from transformers import Trainer, TrainingArguments\n"
        "args = TrainingArguments('out'%s)\n"
        "Trainer(args=args, train_dataset=[torch.ones(1).cuda()]).train()\n"
    )
    assert fixed(project, program % "") == program % ", dataloader_pin_memory=False"
