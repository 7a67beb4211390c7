"""The cache stays small, and removes nothing that is not its own."""

import os
import sys
import time

import pytest

from dslint.engine import entry
from dslint.project.run import run
from dslint.settings.config import Overrides

OTHER = "0123456789ab"
ENTRY = "0" * 32
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")


def check(project):
    return [found.code for found in run([str(project.root)], Overrides(), {}).diagnostics]


def edit(project, line):
    with (project.root / "data.py").open("a") as file:
        file.write(f"{line}\n")
    assert check(project) == ["DSL201"]


def own_folder(project):
    (folder,) = (path for path in (project.root / ".dslint_cache").iterdir() if path.is_dir())
    return folder


def installation(folder, days_unused, names=(ENTRY, "outcomes")):
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).touch()
    os.utime(folder, (time.time() - days_unused * 86_400,) * 2)
    return folder


def litter(folder):
    paths = [folder / f"{number:032x}" for number in range(100)]
    for path in paths:
        path.touch()
    return paths


@pytest.mark.parametrize("line", ["x = {}", "# remark {}"])
def test_edits_do_not_pile_up(split_fault, line):
    for number in range(50):
        edit(split_fault, line.format(number))
    assert len(list(own_folder(split_fault).iterdir())) < 50


def test_what_is_current_is_kept(split_fault, monkeypatch):
    check(split_fault)
    stale = litter(own_folder(split_fault))
    edit(split_fault, "def unused():\n    x = 1")
    assert not any(path.exists() for path in stale)
    monkeypatch.setattr(entry, "outcome_of", None)
    edit(split_fault, "    x = 2")


def test_other_installations_go_after_a_week(split_fault):
    top = split_fault.root / ".dslint_cache"
    old, recent = installation(top / OTHER, 8), installation(top / OTHER[::-1], 6)
    foreign, mixed = installation(top / "notes", 8), installation(top / ("a" * 12), 8, [ENTRY, "notes.txt"])
    check(split_fault)
    assert not old.exists()
    assert all(path.exists() for path in (recent / ENTRY, foreign / ENTRY, mixed / "notes.txt"))


def test_a_folder_that_is_only_read_counts_as_used(split_fault):
    time.sleep(2.5)  # until the files' times can be trusted
    check(split_fault)
    os.utime(own_folder(split_fault), (0, 0))
    check(split_fault)
    assert own_folder(split_fault).stat().st_mtime > 0


@needs_links
def test_a_linked_installation_is_left_alone(split_fault, tmp_path):
    elsewhere = installation(tmp_path / "elsewhere", 8)
    link = split_fault.root / ".dslint_cache" / OTHER
    link.parent.mkdir()
    link.symlink_to(elsewhere)
    os.utime(link, (0, 0), follow_symlinks=False)
    check(split_fault)
    assert (link / ENTRY).exists()


@needs_links
@pytest.mark.parametrize("is_top", [True, False])
def test_nothing_is_removed_through_a_link(split_fault, tmp_path, is_top):
    check(split_fault)
    own = own_folder(split_fault)
    linked = own.parent if is_top else own
    linked.symlink_to(linked.rename(tmp_path / "elsewhere"))
    kept = [*litter(own), installation(own.parent / OTHER, 8) / ENTRY]
    edit(split_fault, "x = 1")
    assert all(path.exists() for path in kept)
