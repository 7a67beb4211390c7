"""A script is not all clear when it runs a faulty loader that another file builds."""

import pytest

GIT = {".git/HEAD": "ref: refs/heads/main\n"}
LOADING = """
import h5py
from torch.utils.data import DataLoader, Dataset

class Scans(Dataset):
    def __init__(self):
        self.file = h5py.File("scans.h5", "r")
    def __len__(self):
        return 4
    def __getitem__(self, index):
        return self.file["x"][index]

def make(dataset=None):
    return DataLoader(Scans() if dataset is None else dataset, num_workers=2)
"""


def script(imports, call="make()"):
    return f'{imports}\nif __name__ == "__main__":\n    for batch in {call}:\n        print(batch)\n'


TRAIN = script("from data.sets import make")
ON_PATH = script('import sys\nsys.path.insert(0, "lib")\nfrom sets import make')
INIT_PATHS = """
import os.path as osp, sys
folder = osp.join(osp.dirname(__file__), "..", "lib")
sys.path.insert(0, folder)
"""
PLAIN = {"train.py": TRAIN, "data/sets.py": LOADING}
LAYOUTS = {
    "no project": (PLAIN, "train.py"),
    "a repository": ({**GIT, **PLAIN}, "train.py"),
    "an ignored folder": ({**GIT, ".gitignore": "data/", **PLAIN}, "."),
    "an ignored folder, script named": ({**GIT, ".gitignore": "data/", **PLAIN}, "train.py"),
    "an ignored file": ({**GIT, ".gitignore": "set*", **PLAIN}, "."),
    "an unpacked archive": ({".gitignore": "data", **PLAIN}, "."),
    "two levels down": (
        {".gitignore": "data/", "train.py": script("from data.mri import sets", "sets.make()")}
        | {"data/mri/sets.py": LOADING},
        ".",
    ),
    "passed on by a package": (
        {".gitignore": "datasets", "train.py": script("from app.datasets import make")}
        | {"app/__init__.py": "", "app/datasets/__init__.py": "from .sets import *"}
        | {"app/datasets/sets.py": LOADING},
        ".",
    ),
    "imported in a function": (
        {"data/sets.py": LOADING}
        | {"train.py": script("def load():\n    import data.sets\n    return data.sets.make()", "load()")},
        "train.py",
    ),
    "a notebook": (
        {"data/sets.py": LOADING, "train.ipynb": ["from data.sets import make", "next(iter(make()))"]},
        "train.ipynb",
    ),
    "the folder above": (
        {"data/sets.py": LOADING, "scripts/train.py": f'import sys\nsys.path.append("..")\n{TRAIN}'},
        "scripts/train.py",
    ),
    "the top of a download": (
        {"requirements.txt": "", "data/sets.py": LOADING, "tools/mri/train.py": TRAIN},
        "tools/mri/train.py",
    ),
    "a package by its own name": (
        {"setup.py": "", "app/bin/train.py": script("from app.sets import make"), "app/sets.py": LOADING},
        "app/bin/train.py",
    ),
    "beside a package": (
        {"app/__init__.py": "", "app/sets.py": LOADING, "app/cli/__init__.py": ""}
        | {"app/cli/train.py": script("from ..sets import make")},
        "app/cli",
    ),
    "an inner project": ({**GIT, **PLAIN, "data/dslint.toml": ""}, "train.py"),
    "an ignored folder on the path": (
        {**GIT, ".gitignore": "lib/", "lib/sets.py": LOADING, "train.py": ON_PATH},
        ".",
    ),
    "a lone script's folder on the path": ({"lib/sets.py": LOADING, "train.py": ON_PATH}, "train.py"),
    "a lone script's neighbour on the path": (
        {"lib/sets.py": LOADING, "tools/train.py": ON_PATH.replace('"lib"', '"../lib"')},
        "tools/train.py",
    ),
    "deep in an ignored folder": (
        {**GIT, ".gitignore": "lib/", "lib/mri-tools/setup.py": "", "lib/mri-tools/src/sets.py": LOADING}
        | {"train.py": ON_PATH.replace('"lib"', 'f"{sys.path[0]}/lib/mri-tools/src"')},
        ".",
    ),
    "a folder that no import could name": (
        {**GIT, ".gitignore": "third*", "third-party code/sets.py": LOADING}
        | {"train.py": script('import site\nsite.addsitedir("third-party code")\nfrom sets import make')},
        ".",
    ),
    "a path that an ignored module extends": (
        {**GIT, ".gitignore": "lib/\next/", "train.py": ON_PATH, "ext/scans.py": LOADING}
        | {"lib/sets.py": 'from sys import path\npath.append("ext")\nfrom scans import make\n'},
        ".",
    ),
    "a path that another module sets": (
        {**GIT, ".gitignore": "lib/", "lib/mri/sets.py": LOADING, "tools/_init_paths.py": INIT_PATHS}
        | {"tools/train.py": script("import _init_paths\nfrom mri.sets import make")},
        "tools/train.py",
    ),
    "a name in a string": (
        {**GIT, ".gitignore": "data/", "data/sets.py": LOADING}
        | {"train.py": script("import importlib", 'importlib.import_module("data.sets").make()')},
        ".",
    ),
    "a computed name": (
        {**GIT, ".gitignore": "data/", "data/sets.py": LOADING}
        | {
            "train.py": script(
                "import importlib, sys", 'importlib.import_module(f"data.{sys.argv[1]}").make()'
            )
        },
        ".",
    ),
    "a package's computed name": (
        {**GIT, ".gitignore": "data/", "data/sets.py": LOADING}
        | {"train.py": script("import data, sys", "data.find(sys.argv[1]).make()")}
        | {
            "data/__init__.py": """
                from importlib import import_module
                def find(name):
                    return import_module("." + name, __name__)
            """
        },
        ".",
    ),
    "a script that another imports": (
        {**GIT, "data/sets.py": LOADING, "train.py": "from data.sets import make\nbatches = list(make())\n"}
        | {"plot.py": script("import train", "train.batches")},
        "train.py",
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_fault_is_shown(project, name):
    files, named = LAYOUTS[name]
    project.write(files)
    for _ in ("first run", "from the cache"):
        assert project.codes("--select", "DSL2", named) == ["DSL201"]


@pytest.mark.parametrize(
    "name", ["no project", "a repository", "an ignored folder", "a script that another imports"]
)
def test_the_loader_is_listed(project, name):
    files, named = LAYOUTS[name]
    assert "unsafe DSL201" in project.write(files).run("loaders", named).stdout


def test_another_scripts_fault_is_not_shown(project):
    project.write({**GIT, **PLAIN, "healthy.py": script("from data.sets import make", "make([1, 2])")})
    assert project.codes("healthy.py") == []
    assert project.codes("train.py") == ["DSL201"]


def test_it_can_be_suppressed_where_it_is(project):
    project.write({**PLAIN, "data/sets.py": LOADING.replace('"r")', '"r")  # dslint: ignore[DSL201]')})
    assert project.codes("train.py") == []


def test_an_excluded_module_stays_quiet(project):
    own = TRAIN + "    from torch.utils.data import DataLoader\n    list(DataLoader([1], num_workers=2))\n"
    project.write({**GIT, **PLAIN, "train.py": own})
    assert project.codes() == ["DSL201"]
    assert project.codes("--exclude", "data") == []


def test_ignored_code_that_nothing_imports_is_skipped(project):
    project.write({**GIT, ".gitignore": "datasets/", "datasets/old.py": LOADING})
    project.write({"train.py": "from datasets import load_dataset\n"})
    assert project.run().stdout == "Checked 1 file: all clear.\n"


def test_a_folder_that_is_only_mentioned_hides_no_module_of_the_project(project):
    mentions = script('import sys\nsys.path.append(".")\nfrom sets import make\nOLD = "old"')
    project.write({**GIT, ".gitignore": "old/", "old/sets.py": LOADING, "tools/train.py": mentions})
    project.write({"sets.py": "def make():\n    return [1]\n"})
    assert project.run().stdout == "Checked 2 files: all clear.\n"


def test_a_dot_in_a_string_brings_in_no_ignored_neighbour(project):
    finder = 'import importlib\nimportlib.import_module(input("scratch?").rsplit(".", 1)[0])\n'
    project.write({**GIT, ".gitignore": "scratch.py", "scratch.py": LOADING, "train.py": finder})
    assert project.run().stdout == "Checked 1 file: all clear.\n"


def test_only_the_imported_part_of_an_ignored_folder_is_checked(project):
    project.write({**GIT, ".gitignore": "data/", **PLAIN, "data/old.py": LOADING})
    assert project.run().stdout.count("DSL201") == 1
    assert "Checked 2 files" in project.run().stdout


def test_a_lone_script_finds_its_own_folder_by_name(project):
    """A function that was not found, and is given a device, would be taken to return a CUDA module."""
    project.write(
        {
            "trainer/tools.py": "def load(device):\n    return str.split\n",
            "data/sets.py": """
                from torch.utils.data import Dataset
                class Words(Dataset):
                    def __init__(self, tokenizer):
                        self.tokenizer = tokenizer
                    def __getitem__(self, index):
                        return self.tokenizer("a b")
            """,
            "trainer/train.py": """
                import os, sys
                sys.path.append(os.path.abspath(os.path.join(os.path.dirname(__file__), "..")))
                from torch.utils.data import DataLoader
                from data.sets import Words
                from trainer.tools import load
                if __name__ == "__main__":
                    list(DataLoader(Words(load(device="cuda")), num_workers=2))
            """,
        }
    )
    assert project.run("trainer/train.py").stdout == "Checked 1 file: all clear.\n"


def test_a_stray_module_above_a_lone_file_is_not_taken_for_its_own(project):
    project.write({"data/sets.py": LOADING, "other/train.py": TRAIN})
    assert project.codes("other/train.py") == []


def test_a_lone_file_does_not_bring_in_its_environment(project):
    inside = {"app/__init__.py": "", "app/train.py": TRAIN, "data/sets.py": LOADING}
    project.write({f"site-packages/{name}": text for name, text in inside.items()})
    assert project.codes("site-packages/app/train.py") == []


def test_modules_that_import_each_other_or_cannot_be_read(project):
    project.write({**PLAIN, "data/sets.py": f"import train, data.sets, data.junk\n{LOADING}"})
    project.write({"data/junk.py": b"\xff\xfe\x00"})
    assert "DSL201" in project.codes("train.py")
