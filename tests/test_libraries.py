"""The shipped library tables are well formed, and users' tables extend them or get a clear refusal."""

import re
from collections import Counter
from pathlib import Path

import pytest
import tomli

import dslint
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
    page = (Path(__file__).parents[1] / "docs" / "libraries.md").read_text(encoding="utf-8")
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


def test_no_shipped_name_is_hidden_by_an_alias():
    """Aliases apply to each prefix in turn, so an entry under an aliased prefix could never match."""
    known = libraries.load({})
    tables = (known.loaders, known.datasets, known.wrappers, known.calls, known.openers)
    names = [name for table in tables for name in table.names()]
    hidden = [name for name in names for alias in known.aliases if f"{name}.".startswith(f"{alias}.")]
    hidden += [name for name in known.aliases for alias in known.aliases if name.startswith(f"{alias}.")]
    assert hidden == []


LOOP = "list(DataLoader({}, num_workers=2))".format
BUILT = "X([1], num_workers=2, worker_init_fn=F)"
# An import of X, and a use of it that sends F to workers.
SPELLINGS = [
    ("torch_geometric.data import DataListLoader", BUILT),
    ("torch_geometric.loader.neighbor_loader import NeighborLoader", BUILT),
    ("torchdata.stateful_dataloader.stateful_dataloader import StatefulDataLoader", BUILT),
    ("webdataset.compat import WebDataset", LOOP("X('a.tar').rename_keys(a='b').rsample().map(F)")),
    ("monai.transforms import LambdaD", LOOP("[X('image', F)]")),
    ("mmengine.dataset.dataset_wrapper import RepeatDataset", LOOP("X([F], 2)")),
    ("torch_geometric.datasets import TUDataset", LOOP("X('root', 'MUTAG', transform=F).copy()")),
    ("datasets.arrow_dataset import Dataset", LOOP("X.from_csv('a').flatten_indices().with_transform(F)")),
    ("datasets.load import load_dataset", LOOP("X('a', streaming=True).map(F).decode(False)")),
]


def codes(project, imported, *lines):
    head = f"from torch.utils.data import DataLoader\nfrom {imported} as X\nif __name__ == '__main__':"
    project.write({"train.py": "\n    ".join([head, *lines])})
    return [finding.code for finding in dslint.check([project.root], cache=False)]


@pytest.mark.parametrize(("imported", "use"), SPELLINGS, ids=[imported for imported, _ in SPELLINGS])
def test_other_spellings_and_chained_methods_are_followed(project, imported, use):
    assert codes(project, imported, "F = lambda x: x", use) == ["DSL402"]
    assert codes(project, imported, "F = abs", use) == []


@pytest.mark.parametrize(("argument", "expected"), [("is_valid_file", []), ("transform", ["DSL402"])])
def test_image_folder_from_its_own_module_keeps_only_what_it_stores(project, argument, expected):
    use = LOOP(f"X('root', {argument}=lambda x: x)")
    assert codes(project, "torchvision.datasets.folder import ImageFolder", use) == expected


@pytest.mark.parametrize(("changed", "expected"), [("cfg.clone()", []), ("cfg", ["DSL306"])])
def test_yacs_clone_is_another_node(project, changed, expected):
    lines = ["cfg = X()", "cfg.data = X()", "cfg.data.workers = 2", f"{changed}.data.workers = 0"]
    use = "DataLoader([1], num_workers=cfg.data.workers, persistent_workers=True)"
    assert codes(project, "yacs.config import CfgNode", *lines, use) == expected
