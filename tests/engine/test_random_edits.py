"""After any edit, the cached result is the fresh one. DSLINT_EDITS=40 makes that many in every case."""

import os
import runpy
import shutil
import time
from pathlib import Path

import pytest

differences = runpy.run_path(str(Path(__file__).with_name("random_edits.py")))["differences"]

CASES = Path(__file__).parents[1] / "cases"
AT_LENGTH = int(os.environ.get("DSLINT_EDITS", "0"))
NAMES = sorted({path.relative_to(CASES).parts[0] for path in CASES.rglob("*.py")})[:: 1 if AT_LENGTH else 6]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Copies that are old enough for the cache to trust their stamps."""
    folder = tmp_path_factory.mktemp("edits").resolve()
    for name in NAMES:
        shutil.copytree(CASES / name, folder / name, ignore=shutil.ignore_patterns(".dslint_cache"))
        (folder / name / "dslint.toml").touch()
    time.sleep(2.5)
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_the_cache_changes_no_result(cases, name):
    for fresh, cached, done in differences(cases / name, name, AT_LENGTH or 12):
        assert cached == fresh, done
