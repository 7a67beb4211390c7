"""The fix for DSL302."""

import json

import pytest

import dslint

ALL = ("--fix", "--unsafe-fixes")
CLASS = """\
class Squares(Dataset):
    def __len__(self):
        return SIZE

    def __getitem__(self, index):
        return square(index)"""


def notebook(size):
    sources = [
        f"%matplotlib inline\nfrom torch.utils.data import DataLoader, Dataset\nSIZE = {size}  # é",
        "def square(x):\n    return x * x\n\n" + CLASS,
        "list(DataLoader(Squares(), num_workers=2))",
    ]
    output = {"output_type": "stream", "name": "stdout", "text": ["é\n"]}
    cells = [
        {"cell_type": "code", "execution_count": 1, "id": f"c{n}", "metadata": {}, "outputs": [output]}
        | {"source": source.splitlines(keepends=True)}
        for n, source in enumerate(sources)
    ]
    return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}


def as_jupyter_saves(content):
    return (json.dumps(content, indent=1, ensure_ascii=False) + "\n").encode()


def test_notebook_gains_a_cell_and_keeps_the_rest(project):
    project.write({"train.ipynb": as_jupyter_saves(notebook(4))})
    assert project.run(*ALL).returncode == 0
    data = (project.root / "train.ipynb").read_bytes()
    expected, new = notebook(4), json.loads(data)["cells"][1]
    imports = "from train_squares import square\n\nfrom train_squares import Squares"
    expected["cells"][1]["source"] = imports.splitlines(keepends=True)
    expected["cells"].insert(1, new)
    assert data == as_jupyter_saves(expected)
    assert (new["outputs"], new["execution_count"], len(new["id"])) == ([], None, 8)
    assert "".join(new["source"]) == (
        "%%writefile train_squares.py\nfrom torch.utils.data import Dataset\n\n\nSIZE = 4  # é\n\n\n"
        "def square(x):\n    return x * x\n\n\n" + CLASS
    )


def test_definition_that_reads_notebook_state_stays(project):
    project.write({"train.ipynb": as_jupyter_saves(notebook("int(input())"))})
    assert [(f["code"], f["fix"]) for f in project.findings(*ALL)] == [("DSL302", None)]


HEAD = "import os, random, torch\nfrom torch.utils.data import DataLoader"
ROWS = (
    "class Rows:\n    def __len__(self):\n        return 4\n\n    def __getitem__(self, i):\n        return X"
)
RUN = "list(DataLoader(Rows(), num_workers=2))"


def finding(project, before, after, **others):
    project.write({"train.ipynb": [HEAD, before, ROWS, after, RUN], **others})
    return dslint.check(project.root, select="DSL302", cache=False)[-1]


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        ("X = ['a', 'b']", "print(len(X), isinstance(1, Rows))", "X = ['a', 'b']"),
        ("ROOT = 'data'\nX = os.path.join(ROOT, 'a')", "", "import os\n\n\nROOT = 'data'\nX = os."),
        ("X = 1; print(X)", "torch.manual_seed(0)", "\nX = 1\n"),
        ("", "import math\nX = math.pi", "import math\n"),
    ],
)
def test_constants_are_copied(project, before, after, line):
    found = finding(project, before, after)
    assert found.fix, found.help
    assert line in found.fix.edits[0].text


@pytest.mark.parametrize(
    ("before", "after", "why"),
    [
        ("X = 1", "X = 2", "`X` is bound again"),
        ("X = 1", "def bump():\n    global X\n    X += 1", "`X` is bound again"),
        ("X = [1]", "alias = X\nalias.append(2)", "may change `X`"),
        ("X = 1", "Rows.scale = 2", "may change `Rows`"),
        ("X = 1", ROWS, "`Rows` is bound again"),
        ("random.seed(0)\nX = random.random()", "", "`random.random`"),
        ("X = open('a').read()", "", "`open`"),
        ("X = display", "", "`display` would not be defined"),
        ("X = 1", "torch.set_default_dtype(torch.float64)", "workers would not repeat"),
        ("X = 1", "os.chdir('data')", "changes the folder"),
        ("X = 1", "%cd data", "`%cd`"),
        ("X = 1", "%store -r X", "`%store`"),
        ("X = 1\nfrom pylab import *", "", "star import"),
        ("", "!pip install timm\nimport timm as X", "would have to run earlier"),
        ("from collections import namedtuple\nX = namedtuple('X', 'a')", "", "exist twice"),
    ],
)
def test_no_fix_where_the_module_would_differ(project, before, after, why):
    found = finding(project, before, after)
    assert found.fix is None
    assert why in found.help


def test_no_fix_where_the_notebook_changes_a_module_that_workers_read(project):
    module = {"settings.py": "SIZE = 1\ndef size():\n    return SIZE\n"}
    found = finding(project, "import settings\nfrom settings import size as X", "settings.SIZE = 2", **module)
    assert "may change `SIZE`" in found.help
