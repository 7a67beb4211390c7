"""A script that only makes a dataset is run where that could add a finding."""

import pytest

import dslint
from dslint.engine import entry

DATA = """
from torch.utils.data import Dataset

class Rows(Dataset):
    def __init__(self, transform=None):
        self.transform = transform

    def __getitem__(self, index):
        return self.transform(index)
"""
TRAIN = """
from torch.utils.data import DataLoader
from data import Rows

def fit(rows):
    list(DataLoader(rows, num_workers=2))

if __name__ == "__main__":
    fit({})
"""
TOOL = """
import importlib
from data import Rows

if __name__ == "__main__":
    rows = Rows(lambda x: x)
    {}
"""


@pytest.mark.parametrize(
    ("trained", "used", "is_run"),
    [
        ("Rows(abs)", "print(rows)", False),
        ("[1, 2]", "print(rows)", True),
        ("Rows(abs)", "importlib.import_module('train').fit(rows)", True),
    ],
)
def test_a_script_without_a_loader(project, monkeypatch, trained, used, is_run):
    entered, run = [], entry.run
    monkeypatch.setattr("dslint.engine.pool.process_count", lambda: 1)
    monkeypatch.setattr(entry, "run", lambda program, at: entered.append(at.path) or run(program, at))
    project.write({"data.py": DATA, "train.py": TRAIN.format(trained), "tool.py": TOOL.format(used)})
    codes = [finding.code for finding in dslint.check([project.root], cache=False)]
    assert (str(project.root / "tool.py") in entered, codes) == (is_run, ["DSL402"] * is_run)
