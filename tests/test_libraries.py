"""The shipped library tables are well formed, and users' tables extend them or get a clear refusal."""

import re
from collections import Counter
from pathlib import Path

import pytest
import tomli

from dslint import libraries


@pytest.mark.parametrize("name", libraries.shipped_tables())
def test_shipped_table_is_valid(name):
    table = libraries.shipped_tables()[name]
    assert table
    libraries.validate(table)


def test_no_shipped_handle_hides_another():
    ids = Counter(name for table in libraries.shipped_tables().values() for name in table.get("handles", {}))
    kinds = libraries.load({}).handles.values()
    fallbacks = Counter(call for kind in kinds if kind.when is None for call in kind.calls)
    assert [name for name, count in (ids + fallbacks).items() if count > 1] == []


def test_exact_name_beats_patterns_and_longer_pattern_beats_shorter():
    table = libraries.Table({"a.*": 1, "a.b.*": 2, "a.b.c": 3})
    assert [table.get(name) for name in ("a.x", "a.b.x", "a.b.c", "b.a")] == [1, 2, 3, None]


def test_users_kind_is_tried_before_the_shipped_fallback():
    known = libraries.load({"handles": {"mine": {"name": "a file", "calls": ["h5py.File"]}}})
    assert [kind.id for kind in known.openers.get("h5py.File")] == ["hdf5-stdio-file", "mine", "hdf5-file"]


def test_documented_tables_are_valid():
    page = (Path(__file__).parent.parent / "docs" / "libraries.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    assert blocks
    for block in blocks:
        libraries.validate(tomli.loads(block)["tool"]["dslint"]["libraries"])


def handle(**entry):
    return {"handles": {"x": {"name": "a thing", **entry}}}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"handels": {}}, "unknown key `handels`; did you mean `handles`?"),
        ({"loaders": []}, "`loaders` must be a table"),
        ({"loaders": {"a.B": 1}}, '`loaders."a.B"` must be a table'),
        ({"aliases": {"a": {"b": "c"}}}, '`aliases."a"` must be a string'),
        ({"datasets": {"a.B": {"hook": []}}}, "did you mean `hooks`?"),
        ({"calls": {"no-such-role": []}}, "unknown key `calls.no-such-role`"),
        ({"handles": {"x": {}}}, "needs a `name`"),
        (handle(calls="a.open"), '`handles."x".calls` must be a list of strings'),
        (handle(parts={"[]": "hdf5-nod"}), "did you mean `hdf5-node`?"),
        (handle(when={"argument": "mode"}), "exactly one of"),
        (handle(when={"argument": "mode", "position": -1, "equals": "r"}), "a whole number from 0"),
    ],
)
def test_bad_table_is_refused_in_one_line(table, message):
    with pytest.raises(ValueError, match=re.escape(message)) as refusal:
        libraries.validate(table)
    assert "\n" not in str(refusal.value)
