"""The fix for DSL201: what it refuses and why, and what real workers read once it is made."""

import json
import subprocess
import sys
import textwrap

import pytest

import dslint

LAUNCH = """\
import multiprocessing, runpy, sys
multiprocessing.set_start_method(sys.argv.pop())
runpy.run_path("train.py", run_name="__main__")
"""
METHODS = [method for method in ("fork", "spawn") if method == "spawn" or sys.platform == "linux"]
PROGRAM = """\
import contextlib, copy, os, shutil, sqlite3, subprocess, tempfile, zipfile
from dataclasses import dataclass, field
from pathlib import Path
import h5py, lmdb, numpy
from torch.utils.data import DataLoader, Dataset
{top}
class Rows({base}):
    def __init__(self, path, mode="rb"):
{init}

    def __len__(self):
        return 8

    def __getitem__(self, index):
{read}

{members}

def main(args):
{make}
{between}
    for batch in DataLoader(rows, num_workers=2):
{during}
{after}

if __name__ == "__main__":
    main(input())
"""
PARTS = {
    "top": (0, ""),
    "base": (0, "Dataset"),
    "init": (8, 'self.file = open(path, "rb")'),
    "read": (8, "self.file.seek(index)\nreturn self.file.read(1)"),
    "members": (4, ""),
    "make": (4, 'rows = Rows("data/a.bin")'),
    "between": (4, ""),
    "during": (8, "print(batch)"),
    "after": (4, ""),
}
HDF5 = {"init": "self.file = h5py.File(path)", "read": 'return self.file["x"][index]'}
SQLITE = {
    "init": "self.file = sqlite3.connect(path)",
    "read": 'return self.file.execute("select 1").fetchone()',
}
ZIP = {"init": "self.file = zipfile.ZipFile(path)", "read": "return self.file.read(index)"}
OPENED = PARTS["init"][1] + "\n"


def program(**changed):
    parts = {
        key: textwrap.indent(changed.get(key, usual), " " * depth) for key, (depth, usual) in PARTS.items()
    }
    return PROGRAM.format(**parts)


def findings(project, files=None, **changed):
    project.write({"train.py": program(**changed).encode(), **(files or {})})
    found = dslint.check(project.root, select="DSL201", cache=False)
    assert found
    return found


REFUSED = [
    ("for writing", {"init": 'self.file = open(path, "w+")'}),
    ("for writing", {"init": 'self.file = open(path, "r+b")'}),
    ("for writing", {"init": "self.file = open(path, mode)", "make": 'rows = Rows("a", "w")'}),
    ("for writing", {"init": "self.file = open(path, mode)", "make": 'rows = Rows("a", args)'}),
    ("for writing", {"init": "self.file = Path(path).open(mode)", "make": 'rows = Rows("a", args)'}),
    ("for writing", {**HDF5, "init": 'self.file = h5py.File(path, "a")'}),
    ("mode is not known", {"init": "self.file = open(path, mode)", "top": 'def log():\n    Rows("a", "w")'}),
    ("unpacked", {"init": 'self.file = open(path, **{"encoding": "ascii"})'}),
    ("no file", {**SQLITE, "make": 'rows = Rows(":memory:")'}),
    ("from an object", {**HDF5, "make": 'rows = Rows(open("a.h5", "rb"))'}),
    ("not known to give", {"init": "self.file = tempfile.TemporaryFile()"}),
    # The file's history.
    ("replace or remove", {"between": 'os.replace("new.bin", "data/a.bin")'}),
    ("replace or remove", {"between": 'Path("data", "a.bin").unlink()'}),
    ("replace or remove", {"between": 'shutil.rmtree("data")'}),
    ("replace or remove", {"between": 'os.rename("data/", "old")'}),
    ("replace or remove", {"between": "os.remove(args)"}),
    ("replace or remove", {"during": 'os.remove("data/a.bin")'}),
    ("replace or remove", {"init": OPENED + "os.unlink(path)"}),
    ("replace or remove", {"make": 'rows = Rows(args + "/a.bin")', "between": 'shutil.move("stage", "old")'}),
    ("replace or remove", {"make": 'os.symlink("v1", "a")\nrows = Rows("a")', "between": 'os.remove("v1")'}),
    (
        "replace or remove",
        {"make": 'rows = []\nfor n in args:\n    os.replace(n, "a")\n    rows += [Rows("a")]'},
    ),
    ("write to the file", {"between": 'Path("data/a.bin").write_bytes(b"")'}),
    ("write to the file", {"between": 'open("data/a.bin", "wb").close()'}),
    ("runs a command", {"between": 'subprocess.run(["mv", "b.bin", "data/a.bin"])'}),
    ("working directory", {"between": 'os.chdir("runs")'}),
    ("temporary", {"make": 'with tempfile.TemporaryDirectory() as d:\n    rows = Rows(d + "/a")'}),
    ("temporary", {"make": "d = tempfile.TemporaryDirectory()\nrows = Rows(d.name)\nd.cleanup()"}),
    (
        "temporary",
        {
            "top": "def make():\n    d = tempfile.TemporaryDirectory()\n    return Rows(d.name)",
            "make": "rows = make()",
        },
    ),
    ("move or remove", {"between": "try:\n    print(1 / 0)\nexcept ArithmeticError:\n    os.remove(args)"}),
    ("move or remove", {"between": "args.path.unlink()"}),
    ("move or remove", {"top": "def hook(path):\n    os.remove(path)", "between": "args.call(hook)"}),
    (
        "temporary",
        {"make": "with tempfile.NamedTemporaryFile() as f:\n    rows = Rows(f.name)"},
    ),
    ("working directory", {"make": 'with contextlib.chdir("data"):\n    rows = Rows("a.bin")'}),
    # What is done with the handle.
    (
        "wherever the handle stands",
        {"init": OPENED + "next(self.file)", "read": "return self.file.readline()"},
    ),
    (
        "wherever the handle stands",
        {"read": "if index:\n    self.file.seek(index)\nreturn self.file.read(1)"},
    ),
    ("wherever the handle stands", {"read": "self.file.seek(index, 1)\nreturn self.file.read(1)"}),
    ("wherever the handle stands", {"read": "handle = self.file\nreturn [line for line in handle]"}),
    (
        "wherever the handle stands",
        {"top": "def get(f):\n    return f.read(1)", "read": "return get(self.file)"},
    ),
    ("`reconfigure`", {"init": OPENED + 'self.file.reconfigure(errors="ignore")'}),
    ("plain SELECT", {**SQLITE, "between": "rows.file.execute(\"attach 'b' as b\")"}),
    ("plain SELECT", {**SQLITE, "init": SQLITE["init"] + '\nc = self.file.cursor()\nc.execute("pragma x")'}),
    ("`create_function`", {**SQLITE, "init": SQLITE["init"] + '\nself.file.create_function("f", 1, abs)'}),
    ("changes the open handle", {**SQLITE, "between": "db = rows.file\ndb.text_factory = bytes"}),
    (
        "changes the open handle",
        {**SQLITE, "init": SQLITE["init"] + "\nif mode:\n    self.file.text_factory = str"},
    ),
    (
        "changes the open handle",
        {**SQLITE, "top": "def tune(db):\n    db.row_factory = 1", "between": "tune(rows.file)"},
    ),
    ("cannot be sent", {**SQLITE, "init": SQLITE["init"] + "\nself.file.row_factory = lambda c, row: row"}),
    (
        "`setpassword`",
        {
            "init": "self.file = zipfile.ZipFile(path)",
            "read": "return self.file.read(index)",
            "between": 'rows.file.setpassword(b"x")',
        },
    ),
    (
        "write through",
        {"init": "self.file = lmdb.open(path)", "read": "return self.file.begin(write=True).get(index)"},
    ),
    ("changes the open handle", {**ZIP, "between": 'rows.file.getinfo("a").file_size = 3'}),
    ("changes the open handle", {**ZIP, "between": "for info in rows.file.infolist():\n    info.CRC = 0"}),
    ("by name", {"between": "print(sorted(vars(rows)))"}),
    ("hands the handle", {**SQLITE, "between": "args.tune(rows.file)"}),
    ("hands the handle", {**HDF5, "init": HDF5["init"] + "\nself.reader = args.Reader(self.file)"}),
    ("by name", {**SQLITE, "between": 'getattr(rows, "file").row_factory = 1'}),
    ("by name", {"members": "def describe(self):\n    return sorted(vars(self))"}),
    ("whether the handle is open", {**HDF5, "read": 'return self.file["x"][index] if self.file else 0'}),
    ("data or a part", {**HDF5, "init": HDF5["init"] + '\nself.y = self.file["y"][len(path)]'}),
    # The attribute and the class.
    ("also sets `file`", {**HDF5, "between": "other = Rows(args)\nother.file = {}"}),
    ("also sets `file`", {"members": "def drop(self):\n    del self.file"}),
    ("`__slots__`", {"members": '__slots__ = ("file",)'}),
    (
        "`__getstate__`",
        {"top": "class Base:\n    def __getstate__(self):\n        return vars(self)", "base": "Base"},
    ),
    ("base class `lmdb.Base`", {"base": "lmdb.Base"}),
    ("does not restore", {"members": "def __setstate__(self, state):\n    self.size = state['size']"}),
    ("outside `__init__`", {"init": "self.file = path", "make": 'rows = Rows(open("a", "rb"))'}),
    (
        "does more than open",
        {"top": 'def get(c):\n    return open(c[0], "rb")', "init": "self.file = get(path)"},
    ),
    (
        "does more than open",
        {"top": 'A = "a"\ndef get():\n    return open(A, "rb")', "init": "self.file = get()"},
    ),
    (
        "a second time",
        {
            "init": "self.file = lmdb.open(path)",
            "read": "return self.file.begin().get(index)",
            "between": "other = copy.copy(rows)",
        },
    ),
    (
        "container",
        {
            **HDF5,
            "init": "self.file = [h5py.File(p) for p in path]",
            "read": 'return self.file[0]["x"][0]',
            "between": "rows.file.reverse()",
        },
    ),
]


@pytest.mark.parametrize(("reason", "changed"), REFUSED)
def test_no_fix_where_a_second_opening_could_differ(project, reason, changed):
    for finding in findings(project, **changed):
        assert finding.fix is None
        assert reason in finding.help.partition("no automatic fix, because")[2]


@pytest.mark.parametrize(
    ("reason", "other"),
    [
        ("defines `file`", "from train import Rows as Base\nclass Mine(Base):\n    file = None\n"),
        (
            "also sets",
            "import train\nclass Mine(train.Rows):\n    def use(self, f):\n        self.file = f\n",
        ),
        (
            "stands",
            "from train import Rows\nclass Mine(Rows):\n    def line(self):\n        next(self.file)\n",
        ),
        (
            "no new attributes",
            "import train, dataclasses\n@dataclasses.dataclass(frozen=True)\nclass Mine(train.Rows): ...\n",
        ),
    ],
)
def test_subclasses_in_other_files_count(project, reason, other):
    (finding,) = findings(project, {"other.py": other})
    assert finding.fix is None
    assert reason in finding.help


@pytest.mark.parametrize(
    "changed",
    [
        {"init": "self.file = open(path, mode)"},
        {"make": 'os.replace("part", "a.bin")\nrows = Rows("a.bin")'},
        {"after": 'shutil.rmtree("data")'},
        {"during": 'os.replace("last.tmp", "last.pt")'},
        {"during": 'os.remove(f"{args}/old.pt")', "make": 'rows = Rows(f"{args}/a.bin")'},
        {"between": 'open("log.txt", "w").close()\nprint(args.replace("a", "b"))\nos.system("nvidia-smi")'},
        {"make": "d = tempfile.TemporaryDirectory()\nrows = Rows(d.name)"},
        {
            "init": OPENED + "self.starts = self._scan()",
            "members": "def _scan(self):\n    return list(self.file)",
        },
        {"members": 'def __del__(self):\n    if hasattr(self, "file"):\n        self.file.close()'},
        {**HDF5, "read": 'return self.pick(self.file["x"], index)'},
        {**HDF5, "between": "for weight in args.parameters():\n    print(weight.file)"},
        {**HDF5, "init": "import h5py\n" + HDF5["init"]},
    ],
)
def test_harmless_twins_are_fixed(project, changed):
    (finding,) = findings(project, **changed)
    assert finding.fix, finding.help
    result = project.run("--select", "DSL201", "--fix", "--unsafe-fixes")
    assert result.returncode == 0, result.stdout + result.stderr


SHAPES = """
    import copy, itertools, sqlite3, tarfile, zipfile
    from dataclasses import dataclass, field
    from pathlib import Path

    import h5py
    from torch.utils.data import ConcatDataset, DataLoader, Dataset


    class Two(Dataset):
        def __len__(self):
            return 2


    class Pairs(Two):
        def __init__(self, config):
            f = h5py.File(
                config["path"],  # changes later
                "r",
            )
            group = f[config["split"]]
            self.x = group["x"]
            self.scale = f.attrs["scale"]
            self.y = group["y"]

        def __getitem__(self, index):
            return int(self.x[index] * self.scale + self.y[index])


    class Sides(Two):
        file = None

        def __init__(self, names):
            self.file = open(next(names), "rb")
            self.header = self.file.read(1)
            self.other = Path(next(names)).open("rb")

        def __getstate__(self):
            state = self.__dict__.copy()
            state["header"] = b"?"
            return state

        def __getitem__(self, index):
            self.file.seek(index + 1)
            self.other.seek(index + 1)
            return (self.file.read(1) + self.other.read(1)).decode()

        def close(self):
            self.file.close()
            self.file = None


    class Named(Two):
        def __init__(self, path):
            self.db = sqlite3.connect(path)
            self.db.row_factory = sqlite3.Row
            self.cursor = self.db.cursor()

        def __getitem__(self, index):
            self.cursor.execute("select ? + 70 as n", (index,))
            return self.cursor.fetchone()["n"]


    class Shards(Two):
        def __init__(self, stems):
            self.sizes = []
            self.parts = []
            for label, stem in enumerate(stems):
                if stem == "skip":
                    continue
                f = h5py.File(stem + ".h5")
                self.sizes.append(len(f["train"]))
                self.parts.append((f["train"]["x"], label * 1000))

        def __getitem__(self, index):
            rows, offset = self.parts[index]
            return int(rows[1]) + offset


    class Books(Two):
        def __init__(self, paths):
            self.books = {path.stem: zipfile.ZipFile(path) for path in paths if path.suffix == ".zip"}

        def __getitem__(self, index):
            return self.books["z"].read(str(index)).decode()


    @dataclass
    class Bundle(Two):
        path: str
        tar: tarfile.TarFile = field(init=False)

        def __post_init__(self):
            self.tar = tarfile.open(self.path)
            self.path = "gone"

        def __getitem__(self, index):
            return self.tar.extractfile(self.tar.getmembers()[index]).read().decode()


    class Loaded(Two):
        def __init__(self, path):
            self.source = h5py.File(path)
            self.rows = self.source["val/x"][:]
            self.source.close()

        def __getitem__(self, index):
            return int(self.rows[index])


    if __name__ == "__main__":
        for name, n in (("a", 1), ("b", 2)):
            with h5py.File(name + ".h5", "w") as out:
                out.attrs["scale"] = 10
                out["train/x"], out["train/y"] = [n, n + 2], [5, 6]
                out["val/x"], out["val/y"] = [n * 7, 9], [0, 1]
        Path("l").write_text("#ab")
        Path("r").write_text("#xy")
        with zipfile.ZipFile("z.zip", "w") as out:
            out.writestr("0", "zero")
            out.writestr("1", "one")
        with tarfile.open("t.tar", "w") as out:
            out.add("l")
            out.add("r")
        config = {"path": "a.h5", "split": "train"}
        first = Pairs(config)
        config.update(path="b.h5", split="val")
        sides, stems = Sides(itertools.cycle("lrr")), ["a", "skip", "b"]
        parts = [first, Pairs(config), sides, Named("n.db"), Shards(stems), Books(Path().glob("*"))]
        parts += [Bundle("t.tar"), Loaded("a.h5"), copy.copy(first)]
        stems.reverse()
        assert parts[-1].x is first.x
        print(sides[0], *DataLoader(ConcatDataset(parts), batch_size=None, num_workers=2))
        sides.close()
"""


def test_fixed_datasets_give_workers_the_data_that_they_gave_without_any(project):
    project.write({"train.py": SHAPES})
    result = project.run("--fix", "--unsafe-fixes")
    assert result.returncode == 0, result.stdout + result.stderr
    assert (project.root / "train.py").read_text().count("import os\n") == 1
    for method in METHODS:
        command = [sys.executable, "-c", LAUNCH, method]
        run = subprocess.run(command, cwd=project.root, capture_output=True, text=True, timeout=120)
        assert run.stdout == "ax 15 36 140 91 ax by 70 71 3 2004 zero one #ab #xy 7 9 15 36\n", run.stderr


def test_a_change_in_another_file_withdraws_a_cached_offer(split_fault):
    assert split_fault.findings()[0]["fix"]
    split_fault.write({"other.py": "from data import Scans\nclass Mine(Scans):\n    file = None\n"})
    (finding,) = split_fault.findings()
    assert finding["fix"] is None
    assert finding["help"].endswith("; no automatic fix, because `Mine` defines `file`")


def test_no_fix_is_offered_in_a_file_that_was_not_named(split_fault):
    (finding,) = split_fault.findings("train.py")
    assert finding["fix"] is None
    assert "it would edit data.py" in finding["help"]


def test_offering_the_fix_does_not_import_the_slow_matchers(split_fault):
    result = split_fault.run("--output-format", "json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert json.loads(result.stdout)[0]["fix"]
    assert "dslint.fix.handles" in result.stderr
    assert "libcst.matchers" not in result.stderr
