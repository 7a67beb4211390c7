"""Which findings a comment reaches, and when the comment is itself reported."""

import pytest

from dslint import Diagnostic, Location, Related
from dslint.project.suppression import apply_suppressions
from dslint.source.project import Project

IGNORE = "# dslint: ignore[shared-handle]"
SELECTED = {"DSL001", "DSL002", "DSL101", "DSL201"}


def finding(path, row, cell=None, code="DSL201", related=()):
    return Diagnostic(code, "", "error", "", Location(str(path), cell, row, 1, row, 2), "", related=related)


def remaining(project, *findings, selected=SELECTED):
    files = Project(str(project.root), map(str, project.root.iterdir()))
    return apply_suppressions(findings, files, selected, files.files)


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        (f"FAULT  {IGNORE} read-only", []),
        ("FAULT  #dslint:ignore[dsl201]", []),
        (f"FAULT  # type: ignore  {IGNORE}", []),
        (f"{IGNORE}\nFAULT", []),
        (f"if a:\n    b\n{IGNORE} a reason\n# that goes on\nFAULT", []),
        (f"{IGNORE}\nx = f(\n    FAULT,\n)", []),
        (f"x = f(\n    FAULT,\n)  {IGNORE}", []),
        (f"x = f(  {IGNORE}\n\n    FAULT,\n)", []),
        (f"{IGNORE}\n@decorated\nclass FAULT: ...", []),
        ("FAULT\n\n# dslint: ignore-file[DSL201]", []),
        ("FAULT  # noqa: E501, DSL201", []),
        ("FAULT  # NOQA:DSL201 why", []),
        ("FAULT  # noqa", ["DSL201"]),
        ("FAULT  # noqa: DSL101", ["DSL201"]),
        ("# noqa: DSL201\nFAULT", ["DSL201"]),
        (f"FAULT = '{IGNORE}'", ["DSL201"]),
        (f"'''\n{IGNORE}'''\nFAULT", ["DSL201"]),
        (f"other  {IGNORE}\nFAULT", ["DSL201", "DSL002"]),
        (f"{IGNORE}\n\nFAULT", ["DSL201", "DSL002"]),
        (f"FAULT\n{IGNORE}", ["DSL201", "DSL002"]),
        (f"{IGNORE}\ndef f():\n    FAULT", ["DSL201", "DSL002"]),
        ("FAULT  # dslint: ignore[DSL101, DSL201]", ["DSL002"]),
        ("FAULT  # dslint: ignore[DSL101, DSL201, unused-suppression]", []),
        ("FAULT  # dslint: ignore[DSL301, DSL201]", []),
    ],
)
def test_reach(project, text, codes):
    project.write({"a.py": text})
    row = text[: text.index("FAULT")].count("\n") + 1
    assert [d.code for d in remaining(project, finding(project.root / "a.py", row))] == codes


@pytest.mark.parametrize(
    ("comment", "codes"), [(IGNORE, []), ("# dslint: ignore-file[DSL201]", ["DSL201", "DSL002"])]
)
def test_related_location(project, comment, codes):
    project.write({"a.py": "opened", "b.py": f"sent  {comment}"})
    step = Related(finding(project.root / "b.py", 1).location, "sent here")
    assert [d.code for d in remaining(project, finding(project.root / "a.py", 1, related=(step,)))] == codes


def test_comment_stays_in_its_cell(project):
    project.write({"a.ipynb": [f"!echo it's\nx = 1  {IGNORE}", "\ny = 1", f"%time z = 1  {IGNORE}"]})
    path = project.root / "a.ipynb"
    kept, idle = remaining(project, finding(path, 2, cell=1), finding(path, 2, cell=2))
    assert kept.location.cell == 2
    assert idle.location == (str(path), 3, 1, 14, 1, 14 + len(IGNORE))


@pytest.mark.parametrize(
    ("comment", "message"),
    [
        (IGNORE, "the suppression of `shared-handle` hides nothing"),
        ("# dslint: ignore", "this suppression names no rule"),
        ("# dslint: ignore[]", "this suppression names no rule"),
        ("# dslint: ignore[shared-handel]", "unknown rule `shared-handel`; did you mean `shared-handle`?"),
    ],
)
def test_idle_comment(project, comment, message):
    project.write({"a.py": comment})
    (idle,) = remaining(project)
    assert idle.message.endswith(message)
    assert remaining(project, selected={"DSL201"}) == []


def test_unclosed_bracket_does_not_swallow_the_next_comment(project):
    project.write({"a.py": f"x = 1  # dslint: ignore[{IGNORE}"})
    (idle,) = remaining(project, finding(project.root / "a.py", 1))
    assert idle.message == "this suppression names no rule"


def test_long_gap_before_a_stray_character(project):
    project.write({"a.py": f"x = 1  {IGNORE}\ny{' ' * 500_000}'".encode()})
    assert remaining(project, finding(project.root / "a.py", 1)) == []


def test_file_that_does_not_parse(project):
    project.write({"a.py": f"# dslint: ignore-file[DSL001]\nx = 1  {IGNORE}\ny = ('''"})
    assert remaining(project, finding(project.root / "a.py", 3, code="DSL001")) == []
