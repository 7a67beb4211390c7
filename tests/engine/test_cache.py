"""Whatever happens to the cache or the project, the command prints what it would with no cache."""

import os
import pickle
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

FAULT = ["DSL201"]
FAULTY = """\
import h5py

class Scans:
    def __init__(self):
        self.file = h5py.File("a.h5", "r")

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return self.file["x"][index]
"""
SAFE = FAULTY.replace("h5py.File", "h5py.Nile")
TRAIN = """\
from torch.utils.data import DataLoader
from data import Scans

if __name__ == "__main__":
    list(DataLoader(Scans(), num_workers=2))
"""
CHOSEN = "import data, yaml\n" + TRAIN.replace(
    "Scans()", "getattr(data, yaml.safe_load(open('conf/a.yaml'))['kind'])()"
)
TABLE = '[libraries.handles.nile]\nname = "a river"\ncalls = ["h5py.Nile"]\npickle = "TypeError: no"\n'
LOOSE = {"data.py": FAULTY, "train.py": TRAIN}
MARKED = {**LOOSE, "dslint.toml": ""}
IGNORING = {**MARKED, ".git/HEAD": "ref: refs/heads/main\n", ".gitignore": "data.py\ndata/\n"}
CHOOSING = {**MARKED, "train.py": CHOSEN, "data.py": FAULTY + SAFE.replace("Scans", "Plain")}
SHADOW = {"data/__init__.py": SAFE}


class Change(NamedTuple):
    """Files, then the files written over them (None removes one), and whether the fault is there first."""

    files: dict
    edits: dict
    is_faulty_first: bool = True
    path: str = "."


CHANGES = {
    "same size": Change(MARKED, {"data.py": SAFE}),
    "same size, not named": Change(MARKED, {"data.py": SAFE}, path="train.py"),
    "start methods": Change(MARKED, {"dslint.toml": 'start-methods = ["fork"]\n'}, path="train.py"),
    "ignored rule": Change(MARKED, {"dslint.toml": 'ignore = ["DSL201"]\n'}),
    "per-file ignore": Change(MARKED, {"dslint.toml": '[per-file-ignores]\n"data.py" = ["DSL201"]\n'}),
    "new settings": Change(LOOSE, {"pyproject.toml": '[tool.dslint]\nignore = ["DSL201"]\n'}),
    "library table": Change({**MARKED, "data.py": SAFE}, {"dslint.toml": TABLE}, False),
    "suppression": Change(MARKED, {"data.py": FAULTY.replace('"r")', '"r")  # noqa: DSL201')}),
    "new package": Change(MARKED, SHADOW),
    "new module": Change({"dslint.toml": "", "train.py": TRAIN}, {"data.py": FAULTY}, False),
    "removed package": Change({**MARKED, **SHADOW}, {"data/__init__.py": None}, False),
    "lone file, edited import": Change(LOOSE, {"data.py": SAFE}, path="train.py"),
    "lone file, new package": Change(LOOSE, SHADOW, path="train.py"),
    "lone file, new module": Change({"train.py": TRAIN}, {"data.py": FAULTY}, False, "train.py"),
    "git-ignored, edited": Change(IGNORING, {"data.py": SAFE}),
    "git-ignored, new package": Change(IGNORING, SHADOW),
    "git-ignored, new module": Change(
        {name: text for name, text in IGNORING.items() if name != "data.py"}, {"data.py": FAULTY}, False
    ),
    "excluded, edited": Change({**MARKED, "dslint.toml": 'exclude = ["data.py"]\n'}, {"data.py": SAFE}),
    "yaml, edited": Change({**CHOOSING, "conf/a.yaml": "kind: Scans\n"}, {"conf/a.yaml": "kind: Plain\n"}),
}


class Trap:
    """Makes a folder when it is unpickled."""

    def __reduce__(self):
        return os.mkdir, ("unpickled",)


DAMAGE = {
    "garbage": lambda data: bytes(range(256)),
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "altered": lambda data: data.replace(b"DSL201", b"DSL101").replace(b"h5py", b"h6py"),
    "other JSON": lambda data: b'{"a": [1]}',
    "pickle": lambda data: pickle.dumps(Trap()),
}
OTHERS = ["flags", "file in its place", "read-only", "folders in its files' places", "at once"]


@pytest.fixture(scope="module")
def aged(tmp_path_factory):
    """Every test's project, old enough for the cache to trust its stamps. One wait serves them all."""
    top = tmp_path_factory.mktemp("aged").resolve()
    projects = dict.fromkeys([*DAMAGE, *OTHERS], MARKED) | {name: c.files for name, c in CHANGES.items()}
    for name, files in projects.items():
        for relative, text in files.items():
            path = top / name / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
    time.sleep(2.5)
    return top


@pytest.fixture
def settled(aged, project):
    return lambda name: type(project)(aged / name)


def cache_files(project):
    files = [path for path in (project.root / ".dslint_cache").rglob("*") if path.is_file()]
    entries = [path for path in files if path.name != ".gitignore"]
    assert entries
    return entries


def codes(findings):
    return [finding["code"] for finding in findings]


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_seen(settled, name):
    project, change = settled(name), CHANGES[name]
    before, after = (FAULT, []) if change.is_faulty_first else ([], FAULT)
    assert project.codes(change.path) == before
    for relative, text in change.edits.items():
        if text is None:
            (project.root / relative).unlink()
        else:
            project.write({relative: text})
    assert project.codes(change.path) == after


def test_edits_of_the_same_size_and_time_are_seen(project):
    file = project.write(MARKED).root / "data.py"
    stamp = file.stat().st_mtime_ns
    for text, expected in [(FAULTY, FAULT), (SAFE, []), (FAULTY, FAULT)]:
        project.write({"data.py": text})
        os.utime(file, ns=(stamp, stamp))
        assert project.codes() == expected


def test_other_flags_and_paths_get_their_own_answer(settled):
    project = settled("flags")
    assert project.codes() == FAULT
    assert project.codes("--ignore", "DSL201") == []
    assert project.codes("--start-method", "fork") == []
    assert project.codes("train.py") == FAULT
    assert project.codes("--stdin-filename", "data.py", "-", stdin=SAFE) == []
    assert project.codes() == FAULT


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_cache_is_worked_out_again(settled, name):
    project = settled(name)
    expected = project.findings()
    assert codes(expected) == FAULT
    for path in cache_files(project):
        path.write_bytes(DAMAGE[name](path.read_bytes()))
    assert project.findings() == expected
    assert project.findings() == expected
    assert not (project.root / "unpickled").exists()


def test_a_file_in_the_folders_place_is_left_alone(settled):
    project = settled("file in its place").write({".dslint_cache": "mine"})
    assert project.codes() == FAULT
    assert (project.root / ".dslint_cache").read_text() == "mine"


def test_entries_that_can_be_neither_read_nor_replaced(settled):
    project = settled("folders in its files' places")
    expected = project.findings()
    for path in cache_files(project):
        path.unlink()
        path.mkdir()
    assert project.findings() == expected


def test_a_read_only_cache_gives_no_stale_answer(settled):
    project = settled("read-only")
    assert project.codes() == FAULT
    folders = {path.parent for path in cache_files(project)}
    try:
        for folder in folders:
            folder.chmod(0o555)
        assert project.write({"data.py": SAFE}).codes() == []
    finally:
        for folder in folders:
            folder.chmod(0o755)


def test_runs_at_once(settled):
    project = settled("at once")
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda _: project.findings(), range(3)))
    assert codes(together[0]) == FAULT
    assert together == [project.findings()] * 3


@pytest.mark.skipif(shutil.which("git") is None, reason="needs git")
def test_git_status_stays_clean(project):
    def git(*words):
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        return subprocess.check_output(["git", *words], cwd=project.root, env=env, text=True)

    project.write(MARKED)
    git("init", "--quiet")
    git("add", ".")
    before = git("status", "--porcelain")
    assert project.codes() == FAULT
    assert cache_files(project)
    assert git("status", "--porcelain") == before


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_linked_cache_hides_no_other_folder_from_git(split_fault):
    (split_fault.root / ".dslint_cache").symlink_to(split_fault.root)
    assert split_fault.codes() == ["DSL201"]
    assert not (split_fault.root / ".gitignore").exists()
