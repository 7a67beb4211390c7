"""Reused work must give what a fresh analysis gives."""

import pytest

from dslint.engine import analyse
from dslint.engine.memory import Memory
from dslint.settings.config import Settings
from dslint.source.project import Project
from dslint.syntax.unit import Unit


def codes(sandbox, memory, **settings):
    project = Project(str(sandbox.root), map(str, sandbox.root.rglob("*.py")))
    found = analyse(project, Settings(**settings), memory).diagnostics
    assert found == analyse(project, Settings(**settings)).diagnostics
    return [diagnostic.code for diagnostic in found]


@pytest.fixture(params=["kept", "on disk"])
def memory(request, tmp_path):
    kept = Memory()
    return lambda: kept if request.param == "kept" else Memory(str(tmp_path / "cache"))


def replace(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_an_edit_of_the_same_size_at_once_is_seen(split_fault, memory):
    assert codes(split_fault, memory()) == ["DSL201"]
    replace(split_fault.root / "data.py", "h5py.File", "h5py.Nile")
    assert codes(split_fault, memory()) == []
    replace(split_fault.root / "data.py", "h5py.Nile", "h5py.File")
    assert codes(split_fault, memory()) == ["DSL201"]


def test_a_new_file_that_changes_an_import_is_seen(split_fault, memory):
    assert codes(split_fault, memory()) == ["DSL201"]
    split_fault.write({"data/__init__.py": "class Scans(list): pass\n"})
    assert codes(split_fault, memory()) == []


def test_changed_settings_are_seen(split_fault, memory):
    assert codes(split_fault, memory()) == ["DSL201"]
    assert codes(split_fault, memory(), start_methods=("fork",)) == []


def test_only_the_edited_file_is_parsed_again(split_fault, memory, monkeypatch):
    codes(split_fault, memory())
    replace(split_fault.root / "train.py", "num_workers=2", "num_workers=3")
    parsed, parse = set(), Unit._parse
    monkeypatch.setattr(Unit, "_parse", lambda unit, *rest: parsed.add(unit.path) or parse(unit, *rest))
    project = Project(str(split_fault.root), map(str, split_fault.root.rglob("*.py")))
    (finding,) = analyse(project, Settings(), memory()).diagnostics
    assert "3 workers" in finding.related[0].message
    assert parsed == {str(split_fault.root / "train.py")}


def test_findings_move_with_their_definitions(split_fault, memory):
    assert codes(split_fault, memory()) == ["DSL201"]
    replace(split_fault.root / "data.py", "import h5py", "import os\n\nimport h5py")
    assert codes(split_fault, memory()) == ["DSL201"]
