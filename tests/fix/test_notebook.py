"""The fix for DSL302."""

import json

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
