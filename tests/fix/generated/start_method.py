"""DSL304: scripts that set the start method at import, where other code may depend on when that happens."""

from .programs import Program, merged, module, pick

_SCRIPT = """
$before
$setting
$between


class Rows(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return $item


def main():
    $first
    print(mp.get_start_method())
    print(list(DataLoader(Rows(), batch_size=2, num_workers=$workers, collate_fn=list)))


$entry
"""
_DEFAULTS = {
    "setting": "$call",
    "call": "mp.set_start_method($method)",
    "method": '"spawn"',
    "item": "index",
    "entry": 'if __name__ == "__main__":\n    main()',
}
_HABITS = (
    {},
    {"before": ['METHOD = "spawn"'], "method": "METHOD"},
    {"between": ["SCALE = 3"], "item": "index * SCALE"},
    {"call": "torch.multiprocessing.set_start_method($method)"},
)
_ARGUMENTS = {
    "method-rebound": {"before": ['HOW = "spawn"'], "method": "HOW", "between": ['HOW = "fork"']},
    "method-popped": {
        "before": ['METHODS = ["fork", "spawn"]'],
        "method": "METHODS.pop()",
        "between": ["LEFT = len(METHODS)"],
        "item": "index + LEFT",
    },
    "method-from-config": {
        "before": ['CONFIG = {"start": "spawn"}'],
        "method": 'CONFIG["start"]',
        "between": ["CONFIG.clear()"],
    },
}
_NEIGHBOURS = {
    "method-read-between": {"between": ["CHOSEN = mp.get_start_method()"], "first": ["print(CHOSEN)"]},
    "lock-made-between": {"between": ["LOCK = mp.Lock()"]},
    "method-read-in-default": {
        "between": ["def chosen(method=mp.get_start_method()):\n    return method"],
        "first": ["print(chosen())"],
    },
    "method-read-in-class-body": {
        "between": ["class Settings:\n    method = mp.get_start_method()"],
        "first": ["print(Settings.method)"],
    },
    "method-read-by-import": {
        "between": ["import shared"],
        "first": ["print(shared.METHOD)"],
        "modules": [("shared.py", "METHOD = mp.get_start_method()")],
    },
}
_PLACES = {
    "set-under-condition": {"setting": "if len(sys.argv) == 1:\n    $call"},
    "set-on-shared-line": {"setting": "$call; SIZE = 2", "first": ["print(SIZE)"]},
    "set-by-helper": {"setting": "def configure():\n    $call\n\n\nconfigure()"},
    "guard-with-condition": {"entry": 'if __name__ == "__main__" and len(sys.argv) == 1:\n    main()'},
    "imported-by-launcher": {
        "script": "launch.py",
        "modules": [("launch.py", 'import train\n\nif __name__ == "__main__":\n    train.main()')],
    },
}
_GROUPS = [_ARGUMENTS, _NEIGHBOURS, _PLACES]


def hazards(_seed):
    return _GROUPS


def program(seed, names):
    slots = merged(
        _DEFAULTS,
        pick(seed, "habit", _HABITS),
        *(group[name] for group in _GROUPS for name in group if name in names),
    )
    files = {name: module(text, slots) for name, text in slots.get("modules", ())}
    return Program(
        files | {"train.py": module(_SCRIPT, slots | {"workers": "1"})},
        entry=slots.get("script", "train.py"),
        stand_ins={"train.py": module(_SCRIPT, slots | {"workers": "0"})},
        sets_start_method=True,
    )
