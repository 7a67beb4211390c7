"""Findings do not depend on names, layout or order. benchmarks/transformed.py tries more seeds."""

import itertools
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

import dslint

sys.path.insert(0, str(Path(__file__).parents[1]))

from transformations import CHANGES, Program, differences, faults_of_fixing, mixture, transformed

CASES = Path(__file__).parents[1] / "cases"
NAMES = sorted(path.parent.name for path in CASES.glob("*/case.toml"))
FAULTY = [name for name in NAMES if not name.startswith("ok-")]
CASES_FOR_EACH_CHANGE = 8
WITH_PROCESSORS = "import os; os.sched_getaffinity = lambda _: range({}); from dslint.cli import main; main()"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """From a case's name to its program and findings."""
    known = {}

    def get(name):
        if name not in known:
            program = Program.read(CASES / name)
            known[name] = program, program.findings(tmp_path_factory.mktemp("original"))
        return known[name]

    return get


def changes_in_findings(original, name, changes, folder):
    program, before = original(name)
    assert before or name.startswith("ok-")
    changed = transformed(program, changes, name)
    return differences(before, changed.findings(folder), exact=changed.keeps_expressions)


@pytest.mark.parametrize("change", CHANGES)
def test_one_change_leaves_the_findings(original, tmp_path, change):
    def is_altered(name):
        program = Program.read(CASES / name)
        plain = program if change == "unparse" else transformed(program, [], name)
        return transformed(program, [change], name).files() != plain.files()

    shuffled = random.Random(change).sample(NAMES, len(NAMES))
    names = list(itertools.islice(filter(is_altered, shuffled), CASES_FOR_EACH_CHANGE))
    assert len(names) == CASES_FOR_EACH_CHANGE
    found = {name: changes_in_findings(original, name, [change], tmp_path / name) for name in names}
    assert found == {name: [] for name in names}


@pytest.mark.parametrize("name", NAMES)
def test_a_mixture_of_changes_leaves_the_findings(original, tmp_path, name):
    assert changes_in_findings(original, name, mixture(name), tmp_path) == []


def test_a_finding_that_moves_is_noticed(original):
    _, before = original("timeout-in-shared-options-with-zero-workers")
    for field in ("statement", "leaves"):
        moved = [finding._replace(**{field: frozenset({"elsewhere"})}) for finding in before]
        assert [line[0] for line in differences(before, moved, exact=True)] == ["-", "+"]


@pytest.mark.parametrize("part", range(3))
def test_fixes_converge_and_parse(tmp_path, part):
    fixed = 0
    for name in random.Random(0).sample(FAULTY, 36)[part::3]:
        program = Program.read(CASES / name)
        for label, version in (("plain", program), ("changed", transformed(program, mixture(name), name))):
            has_changed, faults = faults_of_fixing(version.write(tmp_path.resolve() / label / name))
            assert faults == [], (name, label)
            fixed += has_changed
    assert fixed >= 4


def one_project(root, names, seed):
    """Cases as the folders of one project, whose files are made in a random order."""
    files = [
        (root / name / path, content)
        for name in names
        for path, content in Program.read(CASES / name).files().items()
    ]
    for path, content in random.Random(seed).sample(files, len(files)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    (root / "dslint.toml").write_text("")
    return [path for path, _ in files]


def test_the_order_of_arguments_and_of_creation_changes_nothing(tmp_path, monkeypatch):
    names, results = random.Random(0).sample(FAULTY, 12), []
    for seed in range(3):
        root = tmp_path.resolve() / str(seed)
        paths = one_project(root, names, seed)
        monkeypatch.chdir(root)  # a fix's message may hold a relative path
        found = dslint.check(random.Random(seed).sample(paths, len(paths)) if seed else root, cache=False)
        assert len(found) >= len(names)
        results.append(repr(found).replace(repr(str(root))[1:-1], ""))
    assert results[0] == results[1] == results[2]


def test_the_hash_seed_and_the_number_of_processes_change_nothing(tmp_path):
    paths = one_project(tmp_path, NAMES, 0)
    assert sum(path.stat().st_size for path in paths if path.suffix == ".py") > 120_000  # forks at once

    def report(hash_seed, processors):
        options = ["--no-cache", "--output-format", "json", "--exit-zero"]
        return subprocess.run(
            [sys.executable, "-c", WITH_PROCESSORS.format(processors), *options],
            cwd=tmp_path,
            env={**os.environ, "PYTHONHASHSEED": str(hash_seed)},
            capture_output=True,
            check=True,
            timeout=120,
        ).stdout

    alone = report(hash_seed=1, processors=1)
    assert len(json.loads(alone)) >= len(FAULTY)
    assert report(hash_seed=2, processors=3) == alone
