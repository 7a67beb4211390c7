"""Settings files, flags, and the messages for wrong ones."""

import os

import pytest

from dslint import DslintError, rulebook
from dslint.settings.config import Overrides, load_settings

DEFAULT = {rule.code for rule in rulebook.RULES if rule.default}
GPU = {rule.code for rule in rulebook.RULES if rule.code.startswith("DSL1")}


@pytest.fixture
def load(project):
    def settings(text="", name="dslint.toml", **flags):
        project.write({name: text})
        return load_settings(str(project.root), Overrides(None, flags))

    return settings


def test_defaults(project, load):
    settings = load()
    assert settings.selected == DEFAULT
    assert settings.start_methods == ("fork", "forkserver", "spawn")
    assert settings.cache_dir == str(project.root / ".dslint_cache")
    assert load(no_cache=True).cache_dir is None


@pytest.mark.parametrize(
    ("text", "flags", "selected"),
    [
        ('select = ["shared-handle", "dsl301"]', {}, {"DSL201", "DSL301"}),
        ('select = ["DSL1"]\nignore = ["cuda_in_worker"]', {}, GPU - {"DSL102"}),
        ('select = ["DSL101"]\nignore = ["DSL1"]', {}, {"DSL101"}),
        ('select = ["DSL101"]\nignore = ["cuda-in-dataset"]', {}, set()),
        ('select = ["ALL"]', {}, {rule.code for rule in rulebook.RULES}),
        ('ignore = ["DSL1"]', {"ignore": ["DSL201"]}, DEFAULT - GPU - {"DSL201"}),
        ('select = ["DSL201"]\nignore = ["DSL101"]', {"select": ["DSL1"]}, GPU),
    ],
)
def test_selection(load, text, flags, selected):
    assert load(text, **flags).selected == selected


def test_own_file_comes_before_pyproject(load):
    text = '[tool.dslint]\nstart-methods = ["spawn", "fork"]'
    assert load(text, "pyproject.toml").start_methods == ("fork", "spawn")
    assert load('start-methods = ["spawn"]').start_methods == ("spawn",)
    assert load('start-methods = ["spawn"]', start_methods=["fork"]).start_methods == ("fork",)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_saved_on_windows(load, encoding):
    assert load("[tool.dslint]\r\nexit_zero = true\r\n".encode(encoding), "pyproject.toml").exit_zero


@pytest.mark.parametrize(("name", "head"), [("dslint.toml", ""), ("pyproject.toml", "[tool.dslint]\r\n")])
def test_command_takes_a_mark_crlf_underscores_and_lower_case(split_fault, name, head):
    (split_fault.root / "dslint.toml").unlink()
    text = head + 'select = ["dsl2"]\r\nexit_zero = true\r\nper_file_ignores = {"old*" = ["dsl201"]}\r\n'
    split_fault.write({name: text.encode("utf-8-sig"), "bad.py": "print 1"})
    split_fault.write({"old.py": (split_fault.root / "data.py").read_bytes()})
    result = split_fault.run("--output-format", "concise")
    assert result.returncode == 0
    assert [line.partition(":")[0] for line in result.stdout.splitlines() if "[DSL" in line] == ["data.py"]


def test_null_device_stands_for_no_settings(split_fault):
    assert split_fault.write({"dslint.toml": 'ignore = ["ALL"]'}).codes("--config", os.devnull) == ["DSL201"]


def test_library_tables_are_passed_on(load):
    settings = load('[libraries.aliases]\n"mine.Loader" = "torch.utils.data.DataLoader"')
    assert settings.libraries == {"aliases": {"mine.Loader": "torch.utils.data.DataLoader"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start-method = []", "unknown setting `start-method`; did you mean `start-methods`?"),
        ('select = ["shared-handel"]', "select: unknown rule `shared-handel`; did you mean `shared-handle`?"),
        ('ignore = [""]', "ignore: unknown rule ``; `dslint explain` lists the rules"),
        ('select = "DSL101"', "select: expected a list of strings, not 'DSL101'"),
        ('start-methods = ["spwan"]', "unknown start method `spwan`; did you mean `spawn`?"),
        ("start-methods = []", "start-methods: name at least one of fork, forkserver, spawn"),
        ('output-format = "xml"', "unknown format `xml`; choose from full, concise, json"),
        (f'exclude = ["{"**/a/" * 30}"]', "has `**/` more than 6 times"),
        ("exit-zero = 1", "exit-zero: expected true or false, not 1"),
        ("per-file-ignores = []", "per-file-ignores: expected a table, not []"),
        ('per-file-ignores = {"a.py" = ["E501"]}', "per-file-ignores: unknown rule `E501`"),
        ("[libraries.handels]", "handles"),
        ("#\nselect = [,", "not valid TOML: Invalid value (at line 2, column 11)"),
        (b"\n# \xff", ":2:3: byte 0xff is not valid utf-8"),
    ],
)
def test_wrong_settings(project, load, text, message):
    with pytest.raises(DslintError) as raised:
        load(text)
    assert str(raised.value).startswith(str(project.root / "dslint.toml"))
    assert message in str(raised.value)
