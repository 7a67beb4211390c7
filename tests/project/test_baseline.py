"""`--baseline` and `--update-baseline`, through the real command."""

import json

import pytest

UPDATE = ("--baseline", "known.json", "--update-baseline")


def script(*classes, workers=2):
    """Each class has the same faulty line."""
    body = (
        "    def __init__(self):\n        self.file = open('a.txt')\n"
        "    def __len__(self):\n        return 8\n"
        "    def __getitem__(self, index):\n        return self.file.readline()\n"
    )
    return (
        "from torch.utils.data import DataLoader\n"
        + "".join(f"class {name}:\n{body}" for name in classes)
        + "if __name__ == '__main__':\n"
        + "".join(f"    list(DataLoader({name}(), num_workers={workers}))\n" for name in classes)
    )


def accepted(project):
    findings = json.loads((project.root / "known.json").read_text())["findings"]
    return [(entry["path"], entry["count"]) for entry in findings]


@pytest.fixture
def adopted(project):
    project.write({"dslint.toml": 'baseline = "known.json"', "b.py": script("B"), "src/a.py": script("A")})
    result = project.run("--update-baseline")
    assert (result.returncode, result.stdout) == (0, "known.json now holds 2 findings.\n")
    return project


def test_entries_survive_moved_lines_renames_and_another_folder(adopted):
    adopted.write({"src/a.py": "import os\n\n" + script("Renamed").replace("    ", "\t")})
    assert adopted.run().returncode == 0
    assert adopted.codes(cwd="src") == []


def test_a_second_identical_line_is_new(adopted):
    adopted.write({"b.py": script("Above", "B")})
    [finding] = adopted.findings()
    assert "`Above.file`" in finding["message"]


def test_equal_findings_are_counted(project):
    comment = "x = 1  # dslint: ignore[shared-handle]\n"
    project.write({"a.py": comment * 2}).run(*UPDATE)
    assert accepted(project) == [("a.py", 2)]
    assert project.write({"a.py": comment * 3}).codes("--baseline", "known.json") == ["DSL002"]


def test_a_finding_that_grows_graver_is_new(project):
    project.write({"a.py": script("A", workers=0)}).run(*UPDATE)
    assert accepted(project) == [("a.py", 1)]
    assert project.write({"a.py": script("A")}).codes("--baseline", "known.json") == ["DSL201"]


def test_an_update_drops_only_what_it_checked(adopted):
    adopted.write({"b.py": "", "src/a.py": ""})
    adopted.run("--update-baseline", "--select", "DSL101")
    assert accepted(adopted) == [("b.py", 1), ("src/a.py", 1)]
    adopted.run("--update-baseline", "src")
    assert accepted(adopted) == [("b.py", 1)]
    (adopted.root / "b.py").unlink()
    adopted.run("--update-baseline")
    assert accepted(adopted) == []


def test_updating_from_the_other_end_of_a_fault_does_not_count_it_twice(split_fault):
    split_fault.run(*UPDATE)
    split_fault.run(*UPDATE, "train.py")
    assert accepted(split_fault) == [("data.py", 1)]


def test_an_update_keeps_the_entries_of_a_file_that_does_not_parse(adopted):
    adopted.write({"b.py": script("B") + "def ("}).run("--update-baseline")
    assert adopted.write({"b.py": script("B")}).codes() == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<<<<<<< HEAD", "not valid JSON"),
        (b"[]", "expected an object"),
        (b'{"version": 2}', "upgrade dslint"),
        (b'{"version": 1, "findings": [{"path": 1}]}', "finding 1 needs"),
    ],
)
def test_a_bad_file_is_an_error_and_is_left_alone(split_fault, content, cause):
    split_fault.write({"known.json": content})
    for args in (UPDATE, UPDATE[:2]):
        result = split_fault.run(*args)
        assert result.returncode == 2
        assert "known.json" in result.stderr
        assert cause in result.stderr
    assert (split_fault.root / "known.json").read_bytes() == content


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (UPDATE[:2], "create it with --update-baseline"),
        (UPDATE[2:], "needs --baseline"),
        (("--baseline", "no/known.json", "--update-baseline"), "cannot write"),
    ],
)
def test_misuse_is_explained(split_fault, args, cause):
    result = split_fault.run(*args)
    assert result.returncode == 2
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("changes", "is_hidden"),
    [
        ({"message": "other words"}, True),
        ({"severity": "warning"}, True),
        ({"code": "DSL202"}, True),
        ({"source": "return self.file.readline()"}, True),
        ({"severity": "note"}, False),
        ({"source": "return 8"}, False),
    ],
)
def test_an_earlier_release_may_have_told_the_same_fault_otherwise(project, changes, is_hidden):
    project.write({"a.py": script("A")}).run(*UPDATE)
    (entry,) = json.loads((project.root / "known.json").read_bytes())["findings"]
    project.write({"known.json": json.dumps({"version": 1, "findings": [entry | changes]})})
    assert project.codes("--baseline", "known.json") == ["DSL201"] * (not is_hidden)
