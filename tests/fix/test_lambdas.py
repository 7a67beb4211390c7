"""The fix for DSL402 replaces a lambda only where nothing can tell the difference."""

import subprocess
import sys
import textwrap

import pytest

HEAD = "import torch\nfrom torch.utils.data import DataLoader\n"
CODE = "DSL402"
GUARD = 'if __name__ == "__main__":\n'


def in_main(*lines, top=""):
    body = "\n".join([*lines[:1], "loader = DataLoader([1], num_workers=1, collate_fn=f)", *lines[1:]])
    main = "def main(k):\n" + textwrap.indent(body + "\nlist(loader)\n", "    ")
    return HEAD + top + main + GUARD + "    main(2)\n"


def test_lambdas_work_in_spawned_workers(project, fixed):
    program = """
        from torch.utils.data import DataLoader

        negate = lambda x: -x

        class Items:
            def __init__(self, scale, last):
                self.by = 0
                self.steps = [negate, lambda x: x * scale, lambda x, by=1: x + by, last]
                self.steps.append(lambda x: x + self.by)

            def __len__(self):
                return 2

            def __getitem__(self, x):
                for step in self.steps:
                    x = step(x)
                return x

        if __name__ == "__main__":
            shift = 100
            items = Items(10, lambda x: x + shift)
            options = dict(num_workers=1, multiprocessing_context="spawn")
            print(list(DataLoader(items, collate_fn=lambda rows: rows[0], **options)))
        """
    assert "lambda" not in fixed(program, CODE)
    command = [sys.executable, "train.py"]
    result = subprocess.run(command, cwd=project.root, capture_output=True, text=True, timeout=120)
    assert result.stdout == "[101, 91]\n", result.stderr


def test_captured_variable_is_bound_with_partial(fixed):
    before = in_main("f = lambda rows: rows * k  # scaled")
    after = in_main("f = partial(_f, k)  # scaled", top="def _f(k, rows):\n    return rows * k\n\n\n")
    assert fixed(before, CODE) == "from functools import partial\n" + after


def test_keywords_cannot_clash_with_a_captured_variable(fixed):
    program = in_main("f = lambda rows, **more: rows * k", "f([1], k=3)")
    assert "def _f(k, /, rows, **more):" in fixed(program, CODE)


SCALED = "f = lambda rows: rows * k"
HOLDER = (
    "class Items:\n    def __init__(self, step=None):\n        self.step = step\n"
    "    def __len__(self):\n        return 1\n"
    "    def __getitem__(self, i):\n        return self.step(i) if self.step is not None else i\n"
)


@pytest.mark.parametrize(
    "program",
    [
        in_main("f = lambda rows: rows * N", top="N = 3\n"),
        in_main("f = lambda rows: (rows[0] - MEAN) / k", top="MEAN = torch.tensor([1.0]).view(1, 1)\n"),
        in_main(
            "f = lambda rows: pad(rows, k)", top="T = {}\nT['a'] = 1\ndef pad(r, n):\n    return T['a']\n"
        ),
        in_main(
            "f = Steps().last",
            top="from dataclasses import dataclass, field\n@dataclass\nclass Steps:\n"
            "    last: object = field(default=lambda rows: rows)\n",
        ),
        in_main("table = {1: 2}\nf = lambda rows: [table[r] for r in rows]"),
        in_main("mean = torch.ones(1)\nf = lambda rows: rows[0] - mean"),
        in_main("f = lambda rows: rows", "import inspect\ninspect.signature(f)"),
        in_main(SCALED, "items = Items(f)\nassert callable(items.step)", top=HOLDER),
        in_main(
            "from torchvision import transforms as T\n"
            "f = T.Compose([T.ToTensor(), T.Lambda(lambda x: x * k)])"
        ),
        in_main(
            "p = argparse.ArgumentParser()\np.add_argument('--n', default=1)\nargs = p.parse_args()\n"
            "f = lambda rows: rows * args.n",
            "print(vars(args))",
            top="import argparse\n",
        ),
        {
            "train.py": in_main("f = lambda rows: pad(rows, k)", top="from util import pad\n"),
            "util.py": "PAD = 0\ndef pad(rows, n):\n    return rows + [PAD] * n\n",
        },
    ],
)
def test_ordinary_lambdas_are_fixed(fixed, program):
    assert "lambda" not in fixed(program, CODE)


@pytest.mark.parametrize(
    "lines",
    [
        [SCALED, "k = 3"],
        ["for n in range(k):\n    f = lambda rows: rows * n"],
        ["f = [lambda rows: rows * n for n in range(2)][0]"],
        ["if k:\n    n = 1\nf = lambda rows: rows * n if k else rows"],
        ["n: int\nf = lambda rows: rows if k else n"],
        ["import math\nf = lambda rows: math.prod(rows)"],
        ["f = lambda rows, n=k: rows * n"],
        ["f = lambda rows: rows and f(rows[1:])"],
        ["f = lambda rows: __name__"],
    ],
)
def test_lambda_that_would_change_meaning_has_no_fix(refused, lines):
    refused(in_main(*lines), CODE)


@pytest.mark.parametrize(
    "use",
    [
        "print(f.__name__)",
        "print(loader.collate_fn.__code__.co_argcount)",
        "import inspect\ninspect.isfunction(f)",
        "import types\nisinstance(f, types.LambdaType)",
        "import lib\nlib.register(f)",
        "steps = {'a': [f]}\nfor s in steps['a']:\n    print(s.__name__)",
        "items = Items(step=f)\nprint(getattr(items, 'step').__name__)",
        "items = Items(f)\nprint([type(v) for v in vars(items).values()])",
        "Items.method = f",
        "class Local:\n    method = f",
    ],
)
def test_lambda_that_may_be_looked_at_has_no_fix(refused, use):
    assert "train.py:" in refused(in_main(SCALED, use, top=HOLDER), CODE)


def test_lambda_that_another_file_looks_at_has_no_fix(refused):
    train = in_main("f = lambda rows: rows", "show(f)", top="from log import show\n")
    files = {"train.py": train, "log.py": "def show(*steps):\n    print(steps[0].__name__)\n"}
    assert "log.py:2 reads `__name__`" in refused(files, CODE)


@pytest.mark.parametrize(
    ("value", "use", "reason"),
    [
        ("open('a')", "v.read()", "open"),
        ("threading.Lock()", "v.locked()", "lock"),
        ("random.Random(0)", "v.random()", "random generator"),
        ("torch.ones(1).cuda()", "v + 1", "GPU"),
        ("random", "v.random()", "module"),
        ("[lambda: 1]", "v[0]()", "a lambda"),
        ("[]", "v.append(1)", "in place"),
        ("torch.ones(1)", "v[0].add_(1)", "in place"),
    ],
)
def test_captured_value_must_survive_being_sent(refused, value, use, reason):
    program = in_main(f"v = {value}\nf = lambda rows: {use}", top="import random, threading\n")
    assert reason in refused(program, CODE)


@pytest.mark.parametrize(
    ("top", "later"),
    [
        ("import random\nN = [random.random()]\n", ""),
        ("import time\nT = time.time()\nN = [T]\n", ""),
        ("N = list({'a', 'b'})\n", ""),
        ("import random\nN = [1, 2]\nrandom.shuffle(N)\n", ""),
        ("N = [1]\n", "N[0] = k"),
        ("N = [1]\ndef grow(items):\n    items.append(2)\n", "grow(N)"),
        ("N = torch.nn.Linear(1, 1).weight\n", ""),
    ],
)
@pytest.mark.parametrize("body", ["N[0]", "first()"])
def test_global_must_be_the_same_in_a_spawned_worker(refused, top, later, body):
    program = in_main(f"f = lambda rows: {body}", later, top=top + "def first():\n    return N[0]\n")
    refused(program, CODE)


def test_global_of_another_file_must_be_the_same_too(refused):
    train = in_main("f = lambda rows: config.N", "config.N = k", top="import config\n")
    assert "`N` is set at" in refused({"train.py": train, "config.py": "N = 1\n"}, CODE)


def test_variable_that_globals_may_change_has_no_fix(refused):
    body = "    k = 1\n    loader = DataLoader([1], num_workers=1, collate_fn=lambda rows: k)\n"
    assert "`globals`" in refused(HEAD + GUARD + body + "    globals()['k'] = 2\n    list(loader)\n", CODE)
