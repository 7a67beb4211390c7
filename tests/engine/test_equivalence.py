"""Speed never changes a finding: each labelled case gives the same by every route."""

import shutil
import time
from pathlib import Path

import pytest

from dslint.engine import analyse
from dslint.engine.memory import Memory
from dslint.project.run import run
from dslint.project.workspace import plan
from dslint.settings.config import Overrides

CASES = Path(__file__).parents[1] / "cases"
NAMES = sorted(path.parent.name for path in CASES.glob("*/case.toml"))
UNCACHED = Overrides(options={"no-cache": True})


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Copies that are old enough for the cache to trust their stamps."""
    folder = tmp_path_factory.mktemp("equivalence").resolve() / "cases"
    shutil.copytree(CASES, folder, ignore=shutil.ignore_patterns(".dslint_cache", "__pycache__"))
    time.sleep(2.5)
    return folder


def analysed(root, memory):
    ((project, settings, _),) = plan([str(root)], UNCACHED, {})
    analysis = analyse(project, settings, memory)
    return analysis.diagnostics, analysis.unchecked


def checked(root, overrides):
    outcome = run([str(root)], overrides, {})
    return outcome.diagnostics, outcome.unchecked, outcome.file_count, list(outcome.loader_sites)


@pytest.mark.parametrize("name", NAMES)
def test_the_tuned_path_equals_parsing_and_running_everything(cases, name):
    assert analysed(cases / name, None) == analysed(cases / name, Memory(exhaustive=True))


@pytest.mark.parametrize("name", NAMES)
def test_a_warm_cache_equals_a_cold_one(cases, name):
    root = cases / name
    cold = checked(root, Overrides())
    assert name.startswith("ok-") or (root / ".dslint_cache").is_dir()
    assert checked(root, Overrides()) == cold
    assert checked(root, UNCACHED) == cold
