"""Installed packages are read as files, on demand, and their faults are shown at the user's line."""

import json
import sys

import pytest

SITE = "lib/python3.12/site-packages"
READERS = """
import h5py
from torch.utils.data import DataLoader, IterableDataset

class Eager:
    def __init__(self, path):
        self.file = h5py.File(path)

    def read(self, index):
        return self.file["x"][index]

class Lazy(Eager):
    def __init__(self, path):
        self.path = path

    def read(self, index):
        return h5py.File(self.path)["x"][index]

class StreamDataset(IterableDataset):
    def __iter__(self):
        yield from range(8)

def upload(row):
    return row.cuda()

def feed(rows):
    return DataLoader(rows, num_workers=2)
"""
PACKAGE = {
    "scanlib/__init__.py": "from scanlib.readers import *\nfrom . import broken\nraise SystemExit",
    "scanlib/readers.py": READERS,
    "scanlib/broken.py": "def (",
    "scanlib-1.dist-info/METADATA": "",
}
TRAIN = """
import scanlib
from torch.utils.data import DataLoader, Dataset

class Scans(Dataset):
    def __init__(self, given=None):
        self.reader = {held}

    def __getitem__(self, index):
        return {fetch}

{heir}
if __name__ == "__main__":
    list({loader})
"""


def write(project, at=f".venv/{SITE}", held="scanlib.Eager('a')", fetch="self.reader.read(index)", **parts):
    loader = parts.get("loader", "DataLoader(Scans(), num_workers=2)")
    heir = "class Heir(scanlib.StreamDataset): pass" * ("Heir" in loader)
    project.write({f"{at}/{name}": text for name, text in PACKAGE.items()})
    return project.write(
        {"dslint.toml": "", "train.py": TRAIN.format(held=held, fetch=fetch, loader=loader, heir=heir)}
    )


def loader_of(project, *arguments):
    (loader,) = json.loads(project.run("loaders", "--output-format=json", *arguments).stdout)
    return loader


def test_a_finding_is_at_the_users_line_and_has_no_fix(project):
    (finding,) = write(project).findings()
    assert (finding["code"], finding["filename"], finding["location"]["row"]) == ("DSL201", "train.py", 6)
    assert finding["related"][0]["filename"].endswith("readers.py")
    assert finding["fix"] is None
    project.run("--fix", "--unsafe-fixes")
    assert (project.root / ".venv" / SITE / "scanlib/readers.py").read_text() == READERS[1:]


@pytest.mark.parametrize(
    ("parts", "code"),
    [
        ({"held": "given", "loader": "DataLoader(Scans(scanlib.Eager('a')), num_workers=2)"}, "DSL201"),
        ({"held": "None", "fetch": "scanlib.upload(index)"}, "DSL102"),
        ({"held": "lambda: 0", "fetch": "index", "loader": "scanlib.feed(Scans())"}, "DSL402"),
        ({"held": "None", "fetch": "index", "loader": "DataLoader(Heir(), num_workers=2)"}, "DSL501"),
    ],
    ids=["made elsewhere", "called in a worker", "builds the loader", "base class"],
)
def test_each_kind_of_use_is_read(project, parts, code):
    found = write(project, **parts).findings()
    assert [(each["code"], each["severity"], each["filename"]) for each in found] == [
        (code, "error", "train.py")
    ]


def test_source_earns_safe_and_its_absence_is_admitted(project):
    write(project, held="scanlib.Lazy('a')")
    assert loader_of(project)["start_methods"]["spawn"]["verdict"] == "safe"
    assert "all clear" in project.run().stdout
    project.write({"dslint.toml": "read-packages = false"})
    loader = loader_of(project)
    assert loader["start_methods"]["spawn"]["verdict"] == "unknown"
    assert ("scanlib.Lazy" in loader["not_seen"]["reason"], loader["not_seen"]["location"]["row"]) == (
        True,
        6,
    )
    assert project.run().stdout.splitlines() == [
        "Checked 1 file: nothing found.",
        "1 loader was not fully seen; `dslint loaders` says why.",
    ]


def test_tables_win_over_source(project):
    write(project).write({"dslint.toml": '[libraries.calls]\nplain = ["scanlib.Eager"]'})
    assert project.codes() == []


def test_the_cache_notices_an_install_and_an_upgrade(project):
    write(project, at="../elsewhere").write({f".venv/{SITE}/other.py": ""})
    assert project.codes() == []
    write(project)
    assert project.codes() == ["DSL201"]
    project.write({f".venv/{SITE}/scanlib/readers.py": READERS + "Eager = Lazy\n"})
    assert project.codes() == []


@pytest.mark.parametrize("way", ["flag", "interpreter", "setting", "active", "path", "hook"])
def test_each_way_to_name_the_environment(project, way):
    write(project, at=f"../env/{SITE}").write({"../env/bin/python": "never run"})
    folder = project.root.parent / "env"
    assert project.codes() == []
    project.write({"dslint.toml": 'python = "../env"' if way == "setting" else ""})
    arguments = {"flag": ["--python", folder], "interpreter": ["--python", folder / "bin/python"]}.get(
        way, []
    )
    on_path = {"PATH": str(folder / "bin"), "VIRTUAL_ENV": "", "CONDA_PREFIX": ""}
    env = {
        "active": {"VIRTUAL_ENV": str(folder)},
        "path": on_path,
        "hook": {**on_path, "VIRTUAL_ENV": sys.prefix, "PRE_COMMIT": "1"},
    }.get(way)
    assert project.codes(*arguments, env=env) == ["DSL201"]


@pytest.mark.parametrize("name", ["scanlib.pth", "__editable___scanlib_1_finder.py"])
def test_editable_installs(project, name):
    source = project.root.parent / "checkout"
    text = (
        str(source)
        if name.endswith(".pth")
        else f"MAPPING: dict = {{'scanlib': {str(source / 'scanlib')!r}}}"
    )
    assert write(project, at="../checkout").write({f".venv/{SITE}/{name}": text}).codes() == ["DSL201"]


def test_a_missing_environment_is_named(project):
    result = write(project).run("--python", "nowhere")
    assert (result.returncode, "nowhere is neither" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("files", "codes"),
    [
        ({}, ["DSL502"]),
        ({"requirements.txt": "albumentations==1.3.1"}, []),
        ({f".venv/{SITE}/albumentations-1.4.2.dist-info/METADATA": ""}, []),
        (
            {
                f".venv/{SITE}/albumentations-2.0.8.dist-info/METADATA": "",
                "requirements.txt": "albumentations<1",
            },
            ["DSL502"],
        ),
    ],
)
def test_the_release_decides_whether_a_table_applies(project, files, codes):
    write(project, held="A.Compose([A.RandomCrop(2, 2)])", fetch="self.reader(image=index)")
    script = "import albumentations as A\n" + (project.root / "train.py").read_text()
    assert project.write({**files, "train.py": script}).codes() == codes


def test_a_call_that_is_only_partly_read_still_counts_the_gpu_that_it_is_given(project):
    steps = "".join(f"def step{n}(device):\n    return step{n + 1}(device)\n" for n in range(99))
    write(project, held="scanlib.step0(device='cuda')", fetch="index")
    project.write({f".venv/{SITE}/scanlib/readers.py": steps})
    assert [(found["code"], found["severity"]) for found in project.findings()] == [("DSL101", "warning")]
