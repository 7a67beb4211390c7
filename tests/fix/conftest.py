"""Ask for one rule's fix in this process, and hold `--fix` to what a plain check offers."""

from functools import partial

import pytest

import dslint
from dslint.cli.fixing import mend_paths
from dslint.settings.config import Overrides


def _findings(project, files, code):
    project.write({"train.py": files} if isinstance(files, str) else files)
    found = [finding for finding in dslint.check(project.root, cache=False) if finding.code == code]
    assert found, f"the program has no {code}"
    return found


def _fixed(project, files, code):
    """The text of train.py once every finding, each of which must offer a fix, is fixed."""
    for finding in _findings(project, files, code):
        assert finding.fix, finding.help
    mended = mend_paths([str(project.root)], Overrides(), True, {})
    assert not mended.left_out, mended.left_out[0][1]
    for change in mended.changes:
        with open(change.path, "wb") as file:
            file.write(change.after)
    assert code not in [finding.code for finding in dslint.check(project.root, cache=False)]
    return (project.root / "train.py").read_text(encoding="utf-8")


def _refused(project, files, code):
    """The reasons why no finding has a fix."""
    found = _findings(project, files, code)
    assert [finding.fix for finding in found if finding.fix] == []
    reasons = "\n".join(finding.help.partition("no automatic fix, because ")[2] for finding in found)
    assert "dslint failed" not in reasons
    return reasons


@pytest.fixture
def fixed(project):
    return partial(_fixed, project)


@pytest.fixture
def refused(project):
    return partial(_refused, project)
