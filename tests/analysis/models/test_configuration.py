"""Settings from click, files and Hydra, and edits of `sys.path`, decide what reaches a worker."""

import os

import pytest

from dslint.engine import analyse
from dslint.engine.memory import Memory
from dslint.index.data_files import DataFiles
from dslint.settings.config import Settings
from dslint.source.project import Project

DATA = """
import h5py

class Faulty:
    def __init__(self, path="a.h5"):
        self.file = h5py.File(path, "r")

    def __getitem__(self, index):
        return self.file["x"][index]

class Safe:
    def __getitem__(self, index):
        return index
"""
HEADER = """
import json, os, sys, click, hydra, yaml, data
from argparse import ArgumentParser
from pathlib import Path
from omegaconf import OmegaConf
from torch.utils.data import DataLoader
from yacs.config import CfgNode

def train(kind):
    list(DataLoader(getattr(data, kind)(), num_workers=2))
"""
GUARD = "\nif __name__ == '__main__':\n    main()\n"
FILES = {
    "conf/a.yaml": "data: {kind: KIND}\nsame: ${data.kind}\n",
    "conf/a.json": '{"kind": "KIND"}',
    "conf/main.yaml": "defaults: [{loader: other}, {trial: one}, {optional local: x}, _self_]\nname: KIND\n",
    "conf/trial/one.yaml": "# @package _global_\ndefaults: [{override /loader: plain}]\n",
    "conf/loader/base.yaml": "_target_: torch.utils.data.DataLoader\n_partial_: true\nnum_workers: 2\n",
    "conf/loader/plain.yaml": "defaults: [base]\ndataset:\n  _target_: data.${name}\n",
    "Faulty/lib/scans.py": DATA + "Scans = Faulty\n",
    "Safe/lib/scans.py": DATA + "Scans = Safe\n",
}
USE_SCANS = "\nfrom scans import Scans\ndef main(): list(DataLoader(Scans(), num_workers=2))"
PROGRAMS = {
    "click": "@click.command()\n@click.option('-k', '--the-kind', default='KIND')\n"
    "def main(the_kind): train(the_kind)",
    "click keywords": "@click.command()\n@click.option('--x', 'kind', default='KIND')\n"
    "def main(**options): train(options['kind'])",
    "yaml": "def main(): train(yaml.safe_load(open('conf/a.yaml'))['data']['kind'])",
    "default path": """def main():
    parser = ArgumentParser()
    parser.add_argument('--config', default='conf/a.json')
    with open(parser.parse_args().config) as file:
        train(json.loads(file.read())['kind'])""",
    "omegaconf": """def main():
    base = OmegaConf.load(Path(__file__).resolve().parent / 'conf' / 'a.yaml')
    train(OmegaConf.merge(base, OmegaConf.from_cli()).same)""",
    "hydra": "@hydra.main(config_path='conf', config_name='main')\n"
    "def main(cfg): list(hydra.utils.instantiate(cfg.loader)(batch_size=2))",
    "yacs": """def main():
    cfg = CfgNode()
    cfg.data = CfgNode()
    cfg.data.kind = 'Safe'
    cfg.merge_from_file('conf/a.yaml')
    train(cfg.clone().data.kind)""",
    "insert": "sys.path.insert(0, os.path.join(os.path.dirname(__file__), 'KIND', 'lib'))" + USE_SCANS,
    "parents": "sys.path.append(str(Path(__file__).parents[0] / 'KIND/lib'))" + USE_SCANS,
    "append": "sys.path.append('./KIND/lib')" + USE_SCANS,
}


def write(project, kind, script):
    files = {**FILES, "data.py": DATA, "train.py": script + GUARD}
    return project.write({name: text.replace("KIND", kind) for name, text in files.items()})


def codes(project, memory=None):
    files = Project(str(project.root), map(str, project.root.rglob("*.py")))
    analysis = analyse(files, Settings(), memory or Memory())
    assert analysis.unchecked == []
    return [diagnostic.code for diagnostic in analysis.diagnostics]


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize(("kind", "expected"), [("Faulty", ["DSL201"]), ("Safe", [])])
def test_the_setting_chooses_the_dataset(project, name, kind, expected):
    assert codes(write(project, kind, HEADER + PROGRAMS[name])) == expected


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_changed_removed_or_new_file_is_seen(project, tmp_path, on_disk):
    kept = Memory()

    def check():
        return codes(project, Memory(str(tmp_path / "cache")) if on_disk else kept)

    write(project, "Safe", "import hydra\n" + PROGRAMS["hydra"])
    assert check() == []
    project.write({"conf/main.yaml": FILES["conf/main.yaml"].replace("KIND", "Faulty")})
    assert check() == ["DSL201"]
    (project.root / "conf/loader/base.yaml").unlink()
    assert check() == []
    project.write({"conf/loader/base.yaml": FILES["conf/loader/base.yaml"]})
    assert check() == ["DSL201"]


BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
UNREADABLE = {
    "bomb": BOMB,
    "cycle": "a: &a [*a]",
    "deep": "a: " + "[" * 600,
    "large": "a: " + "x" * 70_000,
    "object": "a: !!python/name:builtins.len",
    "date": "a: 2020-13-45",
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreasonable_file_is_not_read(project, name):
    project.write({"a.yaml": UNREADABLE[name]})
    assert DataFiles(str(project.root)).table(str(project.root / "a.yaml")) is None


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_only_files_inside_the_project_are_read(project):
    project.write({"in.yaml": "a: 1", "../out.yaml": "a: 1"})
    outside, link = project.root.parent / "out.yaml", project.root / "link.yaml"
    link.symlink_to(outside)
    files = DataFiles(str(project.root))
    found = [files.table(str(path)) for path in (project.root / "in.yaml", outside, link)]
    assert found == [{"a": 1}, None, None]


def test_circular_references_leave_the_rest_usable(project):
    write(project, "Faulty", HEADER + PROGRAMS["hydra"])
    loops = "defaults: [main, {loader: plain}]\nname: Faulty\nx: ['${x}', '${x}']\ny: ${y}${y}\n"
    project.write({"conf/main.yaml": loops})
    assert codes(project) == ["DSL201"]
