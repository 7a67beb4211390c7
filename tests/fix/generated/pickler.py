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
# The usual patch puts in dill, which the tests do not install, so the ordinary one sets a protocol.
_DEFAULTS = {
    "main": _MAIN,
    "item": "index",
    "target": "pickle",
    "name": "HIGHEST_PROTOCOL",
    "replacement": "2",
}
_PATCHES = ("$target.$name = $replacement", 'setattr($target, "$name", $replacement)')

_OF_QUEUES = {"target": "ForkingPickler", "name": "dumps"}
_REPLACEMENTS = {
    "patch-changes-batches": {
        **_OF_QUEUES,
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
        **_OF_QUEUES,
        "top": [
            "CALLS = []\n\n",
            "def counted(value, protocol=None):\n    CALLS.append(1)\n    return pickle.dumps(value)",
        ],
        "replacement": "counted",
        "end": ["print(bool(CALLS))"],
    },
    "patch-changes-saved-file": {
        "name": "dumps",
        "replacement": "functools.partial(pickle.dumps, protocol=2)",
        "end": ['Path("cache.pkl").write_bytes(pickle.dumps([1, 2]))'],
    },
    "protocol-of-saved-file": {
        "end": ['Path("cache.pkl").write_bytes(pickle.dumps([1, 2], pickle.HIGHEST_PROTOCOL))']
    },
    "protocol-of-checkpoint": {
        "end": ['torch.save([1, 2], "model.pt", pickle_protocol=pickle.HIGHEST_PROTOCOL)']
    },
    "patch-made-by-call-with-effect": {
        **_OF_QUEUES,
        "top": ['def choose():\n    os.environ["PICKLER"] = "plain"\n    return pickle.dumps'],
        "replacement": "choose()",
        "end": ['print(os.environ.get("PICKLER"))'],
    },
}
_USES = {
    "patch-compared": {"before": ["stock = $target.$name"], "end": ["print($target.$name == stock)"]},
    "patch-undone": {
        "before": ["saved = $target.$name"],
        "end": ["$target.$name = saved", 'print("undone")'],
    },
    "patch-binds-a-name": {
        "patch": "chosen = $target.$name = $replacement",
        "end": ["print(callable(chosen))"],
    },
    "patch-alone-in-block": {"patch": "if len(sys.argv) == 1:\n    $target.$name = $replacement"},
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
