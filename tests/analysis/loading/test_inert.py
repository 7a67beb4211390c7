"""A dataset's method is skipped only if it cannot change what is sent."""

import textwrap

import pytest

import dslint
from dslint.syntax.unit import Unit

PROGRAM = """
import zipfile
from torch.utils.data import Dataset

class Pages(Dataset):
    def __init__(self, path):
        self.path, self.open = path, []
        self.prepare()

    def prepare(self):
{}

    def helper(self):
        self.archive = zipfile.ZipFile(self.path)

    def __getitem__(self, index):
        return index

def add_to(files):
    files.append(zipfile.ZipFile("a.zip"))

def fill(owner):
    owner.archive = zipfile.ZipFile("a.zip")
"""


def check(folder, body):
    (folder / "data.py").write_text(PROGRAM.format(textwrap.indent(body, " " * 8)))
    return [finding.code for finding in dslint.check([folder])]


@pytest.mark.parametrize(
    "body",
    [
        "self.archive = zipfile.ZipFile(self.path)",
        "self.archive: object = zipfile.ZipFile(self.path)",
        "count, self.archive = 1, zipfile.ZipFile(self.path)",
        "self.archive, count = zipfile.ZipFile(self.path), 1",
        "self.open.append(zipfile.ZipFile(self.path))",
        "self.open += [zipfile.ZipFile(self.path)]",
        "if self.path: self.archive = zipfile.ZipFile(self.path)",
        "with zipfile.ZipFile(self.path) as self.archive:\n    pass",
        "kept = self.open\nkept.append(zipfile.ZipFile(self.path))",
        "setattr(self, 'archive', zipfile.ZipFile(self.path))",
        "self.helper()",
        "fill(self)",
        "add_to(self.open)",
        "count = 1; self.archive = zipfile.ZipFile(self.path)",
        "self . archive = zipfile.ZipFile(self.path)",
        "(self).open.append(zipfile.ZipFile(self.path))",
        "self.archive \\\n    = zipfile.ZipFile(self.path)",
        "(\n    count,\n    self.archive,\n) = 1, zipfile.ZipFile(self.path)",
        "return self.open.append(zipfile.ZipFile(self.path))",
        "count, kept = 1, self.open\nkept += [zipfile.ZipFile(self.path)]",
    ],
)
def test_a_method_that_stores_is_followed(tmp_path, body):
    assert check(tmp_path, body) == ["DSL201"]


def test_a_helper_that_releases_the_handle_is_followed_whatever_it_calls_the_dataset(tmp_path):
    release = "\n    def release(self):\n        self.archive = None\n"
    program = PROGRAM.format(f"        self.helper()\n        finish(self)\n{release}")
    (tmp_path / "data.py").write_text(program + "\ndef finish(dataset):\n    return dataset.release()\n")
    assert dslint.check([tmp_path]) == []


def test_a_method_that_only_works_on_files_is_not_parsed(tmp_path, monkeypatch):
    parsed, parse = [], Unit._parse
    monkeypatch.setattr(
        Unit, "_parse", lambda unit, code, *rest: parsed.append(code) or parse(unit, code, *rest)
    )
    assert check(tmp_path, "with zipfile.ZipFile(self.path) as archive:\n    archive.extractall()") == []
    assert parsed
    assert not any("extractall" in code for code in parsed)
