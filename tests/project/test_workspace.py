"""Which files form a project, and which of them are named."""

import ntpath
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from dslint import DslintError
from dslint.project.workspace import plan
from dslint.settings.config import Overrides
from dslint.source import globs


@pytest.fixture
def layout(project, monkeypatch):
    """Plan some paths, and return (root, files, named) for each project, relative to the sandbox."""
    monkeypatch.chdir(project.root)

    def relative(paths):
        return sorted(os.path.relpath(path).replace(os.sep, "/") for path in paths)

    def describe(*paths, **options):
        jobs = plan(paths, Overrides(None, options), {})
        return [(*relative([p.root]), relative(p.files), relative(p.named)) for p, _, _ in jobs]

    return describe


def empty(*names):
    return dict.fromkeys(names, "")


@pytest.mark.parametrize(
    "marker",
    [{".git/HEAD": ""}, {".git": "gitdir: x"}, {"dslint.toml": ""}, {"pyproject.toml": "[tool.dslint]"}],
)
def test_named_file_brings_in_its_project(project, layout, marker):
    project.write({**marker, **empty("a.py", "pkg/b.py", "pkg/c.ipynb", "notes.txt")})
    everything = ["a.py", "pkg/b.py", "pkg/c.ipynb"]
    assert layout("pkg/b.py") == [(".", everything, ["pkg/b.py"])]
    assert layout("pkg") == [(".", everything, everything[1:])]


def test_without_a_project(project, layout):
    project.write({"pyproject.toml": "[not valid", **empty("a.py", "b.py", "pkg/c.py", "pkg2/d.py")})
    assert layout("a.py") == [(".", ["a.py"], ["a.py"])]
    assert layout("pkg", "pkg2") == [
        ("pkg", ["pkg/c.py"], ["pkg/c.py"]),
        ("pkg2", ["pkg2/d.py"], ["pkg2/d.py"]),
    ]
    assert layout("pkg", "a.py", "a.py") == [(".", ["a.py", "pkg/c.py"], ["a.py", "pkg/c.py"])]


def test_inner_settings_make_another_project(project, layout):
    project.write(empty(".git/HEAD", "a.py", "module/.git", "module/m.py", "sub/dslint.toml", "sub/b.py"))
    outer, inner = ["a.py", "module/m.py"], ("sub", ["sub/b.py"], ["sub/b.py"])
    assert layout(".") == layout(".", "sub/b.py") == [(".", outer, outer), inner]
    assert layout("sub/b.py", "a.py") == [inner, (".", outer, ["a.py"])]
    assert layout("a.py") == [(".", outer, ["a.py"])]


def test_folder_of_clones(project, layout):
    project.write(empty("one/.git/HEAD", "one/a.py", "two/.git/HEAD", "two/a.py"))
    assert [(root, files) for root, files, _ in layout(".")] == [
        (".", []),
        ("one", ["one/a.py"]),
        ("two", ["two/a.py"]),
    ]


def test_environments_and_checkpoints_are_skipped(project, layout):
    skipped = [
        "e/pyvenv.cfg",
        "e/x.py",
        "c/conda-meta/h",
        "c/x.py",
        ".venv/x.py",
        ".ipynb_checkpoints/x.ipynb",
    ]
    project.write(empty("a.py", "env/game.py", *skipped))
    assert layout(".")[0][1] == ["a.py", "env/game.py"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize(
    "ignores",
    [
        {".gitignore": "build/\n/a.py\n*_gen.py\n!keep_gen.py"},
        {".gitignore": "*_gen.py", "pkg/.gitignore": "!x_gen.py\ndeep"},
        {".gitignore": "*\n!*/\n!a.py"},
        {".gitignore": "pkg/*\n!pkg/deep/"},
        {".gitignore": "pkg/**/b.py\nbuild\n!build/a.py"},
        {".gitignore": b"\xef\xbb\xbfbuild\r\n!\r\nodd\\\r\n[z-a]\r\n\xff\r\n"},
        {".gitignore": "pkg/**\n!pkg/a.py"},
        {".gitignore": "deep/\n!pkg/\na.py/"},
        {".gitignore": "pkg/**/"},
        {".gitignore": f"{'?*' * 30}c\nbuild"},
        {".gitignore": f"{'*' * 60} generated {'*' * 60}\n***_gen.py"},
        {".gitignore": "build\n\ra.py"},
        {".gitignore": "deep\n!pkg/"},
        {".gitignore": "a.py\n!pkg"},
        {".git/info/exclude": "pkg/deep"},
    ],
)
def test_gitignore_agrees_with_git(project, layout, ignores):
    subprocess.run(["git", "init", "-q"], check=True)
    sources = ["a.py", "keep_gen.py", "build/a.py", "pkg/a.py", "pkg/x_gen.py", "pkg/deep/b.py"]
    project.write({**ignores, **empty(*sources)})
    listed = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard", "*.py"], text=True)
    assert layout(".")[0][1] == sorted(listed.split()) != sorted(sources)


def test_gitignore_above_the_settings(project, layout):
    project.write({".gitignore": "out/", **empty(".git/HEAD", "sub/dslint.toml", "sub/a.py", "sub/out/b.py")})
    assert layout("sub")[0][1] == ["sub/a.py"]


def test_named_paths_are_checked_even_when_ignored(project, layout):
    project.write({".gitignore": "out/", "dslint.toml": 'exclude = ["old"]'})
    project.write(empty(".git/HEAD", "a.py", "out/b.py", "old/c.py", "train"))
    assert layout("out", "old/c.py", "train")[0][2] == ["old/c.py", "out/b.py", "train"]
    assert layout("a.py", "old/c.py", force_exclude=True)[0][2] == ["a.py"]


@pytest.mark.parametrize(
    ("pattern", "excluded"),
    [
        ("old", ["old/a.py", "pkg/old/a.py"]),
        ("old/", ["old/a.py", "pkg/old/a.py"]),
        ("./old", ["old/a.py"]),
        ("pkg/*.py", ["pkg/b.py", "pkg/old/a.py"]),
        ("**/old/**", ["old/a.py", "pkg/old/a.py"]),
        ("b.*", ["b.ipynb", "pkg/b.py"]),
        ("project", []),
    ],
)
def test_exclude(project, layout, pattern, excluded):
    sources = ["b.ipynb", "old/a.py", "pkg/b.py", "pkg/old/a.py"]
    project.write(empty(*sources))
    assert layout(".", exclude=[pattern])[0][1] == [name for name in sources if name not in excluded]


def test_exclude_matches_an_accent_stored_apart(project, layout):
    project.write(empty("a.py", "donne\u0301es/b.py"))
    assert layout(".", exclude=["données"])[0][1] == ["a.py"]


def test_patterns_under_the_path_rules_of_windows(monkeypatch):
    monkeypatch.setattr(globs, "os", SimpleNamespace(path=ntpath, sep="\\", curdir=".", pardir=".."))
    patterns = ["OLD", "pkg/old", r"pkg\**\old", "../Work/pkg", r".\old", "D:/work/pkg"]
    covering = [
        p for p in patterns if globs.Globs([p], r"C:\Work").covers(r"c:\work\pkg\old\a.py", r"C:\Work")
    ]
    assert covering == patterns[:4]
    assert not globs.Globs(["work"], r"C:\Work").covers(r"c:\work\a.py", r"C:\Work")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs links and named pipes")
def test_loops_dangling_links_and_pipes_are_passed_over(project, layout):
    project.write(empty("a.py", "folder.py/b.py"))
    for link, target in {"loop": ".", "self.py": "self.py", "dangling.py": "gone", "link.py": "a.py"}.items():
        os.symlink(target, link)
    os.mkfifo("pipe.py")
    assert layout(".")[0][1] == ["a.py", "folder.py/b.py", "link.py"]


def test_missing_path(layout):
    with pytest.raises(DslintError, match=r"^gone\.py: (No such file|.*find the file|File not found)"):
        layout("gone.py")
