"""DSL401: programs that patch a pickler, and may depend on the patch."""

from .programs import ENTRIES, Program, merged, module, pick

_SCRIPT = """
$top


$before
$patch


class Rows(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return $item


$entry
"""
_MAIN = "print(list(DataLoader(Rows(), batch_size=2, num_workers=1, collate_fn=list)))\n$end"
_DEFAULTS = {"main": _MAIN, "item": "index", "target": "ForkingPickler", "replacement": "pickle.dumps"}
_PATCHES = ("$target.dumps = $replacement", 'setattr($target, "dumps", $replacement)')

_REPLACEMENTS = {
    "patch-changes-batches": {
        "top": [
            (
                "class Rounding(pickle.Pickler):\n    def reducer_override(self, value):\n"
                "        return (int, (int(value),)) if type(value) is np.float32 else NotImplemented\n\n"
            ),
            (
                "def rounded(value, protocol=None):\n    buffer = io.BytesIO()\n"
                "    Rounding(buffer, protocol).dump(value)\n    return buffer.getvalue()"
            ),
        ],
        "replacement": "rounded",
        "item": "np.float32(index + 0.5)",
    },
    "patch-counts-calls": {
        "top": [
            "CALLS = []\n\n",
            "def counted(value, protocol=None):\n    CALLS.append(1)\n    return pickle.dumps(value)",
        ],
        "replacement": "counted",
        "end": ["print(bool(CALLS))"],
    },
    "patch-changes-saved-file": {
        "target": "pickle",
        "replacement": "functools.partial(pickle.dumps, protocol=2)",
        "end": ['Path("cache.pkl").write_bytes(pickle.dumps([1, 2]))'],
    },
    "patch-made-by-call-with-effect": {
        "top": ['def choose():\n    os.environ["PICKLER"] = "plain"\n    return pickle.dumps'],
        "replacement": "choose()",
        "end": ['print(os.environ.get("PICKLER"))'],
    },
}
_USES = {
    "patch-called-directly": {"end": ["print(type($target.dumps(1)).__name__)"]},
    "patch-compared": {"before": ["stock = $target.dumps"], "end": ["print($target.dumps == stock)"]},
    "patch-undone": {
        "before": ["saved = $target.dumps"],
        "end": ["$target.dumps = saved", 'print("undone")'],
    },
    "patch-binds-a-name": {
        "patch": "dumps = $target.dumps = $replacement",
        "end": ["print(callable(dumps))"],
    },
    "patch-alone-in-block": {"patch": "if len(sys.argv) == 1:\n    $target.dumps = $replacement"},
}
_GROUPS = [_REPLACEMENTS, _USES]


def hazards(_seed):
    return _GROUPS


def program(seed, names):
    slots = merged(
        _DEFAULTS,
        {"patch": pick(seed, "patch", _PATCHES), "entry": pick(seed, "entry", ENTRIES)},
        *(group[name] for group in _GROUPS for name in group if name in names),
    )
    return Program({"train.py": module(_SCRIPT, slots)})
