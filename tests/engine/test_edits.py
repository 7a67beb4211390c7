"""An edit repeats only the work that it can have changed, and the result is always the fresh one."""

import runpy
from pathlib import Path

import pytest

from dslint.engine import entry, snapshot, waves
from dslint.engine.edits.comparison import compare
from dslint.fix import offers

result = runpy.run_path(str(Path(__file__).with_name("random_edits.py")))["result"]

DATA = """\
import h5py

def unused():
    return 1

class Scans:
    def __init__(self):
        self.file = h5py.File("a.h5", "r")

    def describe(self):
        return "scans"

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return self.file["x"][index]

class Plain:
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return index

# the end
"""
TRAIN = """\
from torch.utils.data import DataLoader
from data import Scans

if __name__ == "__main__":
    list(DataLoader(Scans(), num_workers=2))
"""
SEEDS = """\
import random
import numpy as np
from torch.utils.data import DataLoader

class Scans:
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return random.random() + np.random.rand()

def start(worker):
    random.seed(0)
    np.random.seed(0)

if __name__ == "__main__":
    list(DataLoader(Scans(), num_workers=2, worker_init_fn=start))
"""
FILES = {"data.py": DATA, "train.py": TRAIN, "test.py": TRAIN.replace("Scans", "Plain")}
EVERYTHING = {"search", "train.py", "test.py", "fixes"}


@pytest.fixture
def edited(project, monkeypatch):
    """Check some files, and return a function that edits one and gives the work done and the findings."""
    work = set()

    def note(module, name, label):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: work.add(label(*a)) or real(*a, **k))

    note(waves, "analyse_project", lambda *_: "search")
    note(entry, "outcome_of", lambda _, start, __: start.path.removeprefix(str(project.root))[1:])
    note(offers, "_work_out", lambda *_: "fixes")
    monkeypatch.setattr("dslint.engine.pool.process_count", lambda: 1)
    # These files are too new to be known by their times, so they are known by their content.
    monkeypatch.setattr(snapshot, "stamp", lambda path, _: (hash(open_text(path)),))

    def open_text(path):
        return (project.root / path).read_bytes()

    def edit(name, old, new):
        text = open_text(name).decode()
        assert old in text
        project.write({name: text.replace(old, new, 1).encode()})
        work.clear()
        cached, done = result(project.root, cached=True), set(work)
        assert cached == result(project.root, cached=False)
        return done, cached[0]

    def start(files=FILES):
        project.write({"dslint.toml": "", **files})
        result(project.root, cached=True)
        return edit

    return start


def test_comments_repeat_nothing(edited):
    edit = edited()
    for count in (1, 2):
        done, (finding,) = edit("data.py", "    return 1", "    # Why.\n\n    return 1")
        assert (done, finding.location.row) == (set(), 8 + 2 * count)
        assert finding.fix
    assert edit("train.py", "from data", "# Ours.\nfrom data")[0] == set()
    assert edit("data.py", "    # Why.\n", "")[0] == set()


@pytest.mark.parametrize("comment", ["    # Why.\n    def __len__", "    # Not _file.\n    def __len__"])
def test_a_comment_that_a_fix_would_copy_repeats_the_fix(edited, comment):
    assert edited()("data.py", "    def __len__", comment)[0] == {"fixes"}


def test_a_comment_takes_a_name_from_a_fix(edited):
    assert edited()("data.py", "# the end", "# the end of _file")[0] == {"fixes"}


def test_a_suppression_takes_effect_at_once(edited):
    edit = edited()
    assert edit("data.py", '"r")', '"r")  # dslint: ignore[DSL201]') == (set(), [])
    done, (unused,) = edit("data.py", "return 4", "return 4  # dslint: ignore[DSL201]")
    assert (done, unused.name) == (set(), "unused-suppression")


def test_a_body_repeats_only_the_runs_that_read_it(edited):
    edit = edited()
    assert edit("data.py", "return 1", "x = 1\n    return x")[0] == {"search", "fixes"}
    assert edit("data.py", "return index", "return index + 1")[0] == {"search", "test.py", "fixes"}
    assert edit("data.py", "h5py.File", "h5py.Nile") == ({"search", "train.py"}, [])


def test_a_body_edited_after_a_comment(edited):
    edit = edited()
    edit("data.py", "import h5py", "# Scans.\nimport h5py")
    assert edit("data.py", "return 1", "x = 1\n    return x")[0] == {"search", "fixes"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return 1", "import os"),
        ("def unused", "def spare"),
        ("def unused", "@print\ndef unused"),
        ("import h5py", "import h5py\nx = 1"),
        ("# the end", "# PYTORCH_NVML_BASED_CUDA_CHECK"),
    ],
)
def test_other_edits_repeat_every_run_that_read_the_file(edited, old, new):
    assert edited()("data.py", old, new)[0] == EVERYTHING


def test_a_syntax_error_in_an_unread_body_comes_and_goes(edited):
    edit = edited()
    assert [found.code for found in edit("data.py", "return 1", "return 1 1")[1]] == ["DSL001"]
    assert [found.code for found in edit("data.py", "return 1 1", "return 1")[1]] == ["DSL201"]


def test_a_comment_that_the_search_for_leads_sees(edited):
    assert "search" in edited()("data.py", "# the end", "# for a DataLoader")[0]


def test_comments_that_part_two_seeds_part_their_findings(edited):
    edit = edited({"train.py": SEEDS})
    assert len(edit("train.py", "    np.random.seed", "    # One.\n    np.random.seed")[1]) == 1
    assert len(edit("train.py", "    # One.\n", "    # One.\n" * 4)[1]) == 2
    assert len(edit("train.py", "    # One.\n" * 4, "")[1]) == 1


def test_a_blank_row_that_hides_a_registering_decorator(edited):
    edit = edited({**FILES, "data.py": DATA.replace("class Plain", "@register\nclass Plain")})
    assert edit("data.py", "@register\n", "@register\n\n")[0] >= {"train.py", "test.py"}


def test_a_coding_comment_that_changes_a_string(edited):
    edit = edited({**FILES, "data.py": DATA.replace("a.h5", "é.h5")})
    assert "train.py" in edit("data.py", "import h5py", "# coding: latin-1\nimport h5py")[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('x = "a # b"', 'x = "a # c"'),
        ('x = """\n# a\n"""', 'x = """\n# b\n"""'),
        ('x = """\n\n"""', 'x = """\n"""'),
        ('x = """a \n"""', 'x = """a\n"""'),
        ("x = y \\\n\n(z)", "x = y \\\n(z)"),
        ("x = \\\n1", "x = \\ # a\n1"),
        ("if x:\n  y\n  z", "if x:\n  y\nz"),
        ("def f():\n  y\n  z", "def f():\n  y\nz"),
        ("""x = f"{y["#a"]}" """, """x = f"{y["#b"]}" """),
    ],
)
def test_what_only_looks_like_an_edit_of_comments_or_bodies(old, new):
    assert compare(old, new) is None
