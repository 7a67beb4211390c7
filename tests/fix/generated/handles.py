"""DSL201: datasets that open a handle in the constructor, and what makes opening it again go wrong.

`$a` is the path to open, or the list of them, and `$b` holds other data. `$file` and `$spare` name the two
files. Each hazard fills slots of the templates.
"""

import re

from .formats import data_file
from .handle_kinds import KINDS
from .programs import ENTRIES, Program, merged, module, pick, worker_count

_CLASS = """
$top


$decorator
class Rows($base):
    $fields

    $constructor
        $before_opening
        $opening
        $after_opening

    $access

    $methods
"""
_SCRIPT = """
$dataset


$subclass


$entry
"""
_MAIN = """$prepare
$before
$construction
$setup
$after
$disturb
loader = DataLoader($sent, batch_size=2, num_workers=$workers, collate_fn=list)
for batch in loader:
    print(batch)
$end"""
_DEFAULTS = {
    "base": "Dataset",
    "constructor": "def __init__(self, $parameter$more):",
    "parameter": "path",
    "more": "",
    "path": "path",
    "argument": "$a",
    "cls": "Rows",
    "construction": "rows = $cls($argument)",
    "sent": "rows",
    "access": "def __len__(self):\n    return $length\n\ndef __getitem__(self, index):\n    $reading",
    "length": "6",
    "main": _MAIN,
}

# What ordinary programs do too.
_HABITS = (
    {},
    {"prepare": ["Path($file).write_bytes(Path($spare).read_bytes())"]},
    {"after_opening": ["self.count = 6"], "length": "self.count"},
    {"after": ["print(len(rows))"]},
    {"end": ["print(len(loader))"]},
    {"sent": "Subset(rows, range(4))"},
)

_CONFIG = {"parameter": "config", "path": 'config["path"]', "argument": "config"}
_CONFIG |= {"before": ['config = {"path": $a}']}
_STORED = {"before_opening": ["self.path = path"], "path": "self.path"}
_PATHS = {
    "config-changed": merged(_CONFIG, {"after": ['config["path"] = $b']}),
    "config-changed-by-helper": merged(
        _CONFIG,
        {
            "subclass": ["def retarget(settings):\n    settings.update(path=$b)"],
            "after": ["retarget(config)"],
        },
    ),
    "namespace-changed": {
        "parameter": "args",
        "path": "args.path",
        "argument": "args",
        "before": ["args = argparse.Namespace(path=$a)"],
        "after": ["args.path = $b"],
    },
    "path-from-iterator": {"path": "next(path)", "argument": "iter([$a, $b, $b])"},
    "path-popped": {"path": "path.pop()", "argument": "[$b, $b, $a]"},
    "path-from-noisy-call": {
        "top": ['def located(name):\n    print("locating")\n    return name'],
        "path": "located(path)",
    },
    "parameter-rebound": {"after_opening": ["path = $b", "self.name = path"]},
    "attribute-changed-in-constructor": merged(_STORED, {"after_opening": ["self.path = $b"]}),
    "attribute-changed-by-caller": merged(_STORED, {"after": ["rows.path = $b"]}),
    "attribute-changed-by-method": merged(
        _STORED, {"methods": ["def rename(self, to):\n    self.path = to"], "after": ["rows.rename($b)"]}
    ),
    "class-attribute-changed": {
        "top": ["class Settings:\n    path = None"],
        "before_opening": ["Settings.path = path"],
        "path": "Settings.path",
        "after_opening": ["Settings.path = $b"],
    },
    "private-names-taken": {
        "after_opening": [f"self.{name} = $b" for name in ("_path", "_src", "_src_pid", "_src_path", "_pid")],
        "end": ["print(rows._path, rows._src, rows._src_pid, rows._src_path, rows._pid)"],
    },
    "second-dataset": {"after": ["other = $cls($b)"]},
}
_OF_ONE_PATH = {
    "environment-changed": {
        "before": ['os.environ["ROWS"] = $a'],
        "path": 'os.environ["ROWS"]',
        "after": ['os.environ["ROWS"] = $b'],
    },
}
_OF_MANY_PATHS = {
    "list-changed": {"before": ["paths = $a"], "argument": "paths", "after": ["paths.reverse()"]},
    "paths-from-generator": {"argument": "(name for name in $a)"},
    "paths-from-map": {"argument": "map(str, $a)"},
}

_FILES = {
    "file-replaced": {"disturb": ["os.replace($spare, $file)"]},
    "file-moved-over": {"disturb": ["shutil.move($spare, $file)"]},
    "file-removed": {"disturb": ["os.remove($file)"]},
    "file-unlinked": {"disturb": ["Path($file).unlink()"]},
    "file-renamed": {"disturb": ['Path($file).rename("used")']},
    "file-removed-by-constructor": {"after_opening": ["if os.path.exists($file):\n    os.unlink($file)"]},
    "file-replaced-in-other-file": {
        "subclass": ["import tidy"],
        "disturb": ["tidy.publish($spare, $file)"],
        "modules": [("tidy.py", "def publish(new, old):\n    os.rename(new, old)")],
    },
    "files-swept": {"disturb": ['for stale in Path(".").glob("a.*"):\n    stale.unlink()']},
    "directory-changed": {"disturb": ['os.chdir("elsewhere")']},
    "missing-file-caught": {
        "end": [
            'os.chdir("empty")',
            'try:\n    $cls($argument)\nexcept Exception:\n    print("no data")\nelse:\n    print("data")',
        ]
    },
}
_OF_ONE_FILE = {
    "temporary-folder-left": {
        "prepare": ["scratch = tempfile.TemporaryDirectory()", "copied = shutil.copy($file, scratch.name)"],
        "a": "copied",
        "construction": "with scratch:\n    rows = $cls($argument)",
    },
    "temporary-file-left": {
        "prepare": ["scratch = tempfile.NamedTemporaryFile()", "shutil.copy($file, scratch.name)"],
        "a": "scratch.name",
        "disturb": ["scratch.close()"],
    },
    "temporary-folder-collected": {
        "prepare": ["scratch = tempfile.TemporaryDirectory()", "copied = shutil.copy($file, scratch.name)"],
        "a": "copied",
        "disturb": ["scratch = None"],
    },
    "folder-removed": {"a": 'os.path.join("elsewhere", $file)', "disturb": ['shutil.rmtree("elsewhere")']},
    "link-retargeted": {
        "prepare": ['os.symlink($file, "latest")'],
        "a": '"latest"',
        "disturb": ['os.symlink($spare, "next")', 'os.replace("next", "latest")'],
    },
}

_LOGGED = {"workers": "1", "log": ['self.log.write(f"read {index}\\n")', "self.log.flush()"]}
_LOGGED |= {"after": ['rows.log.write("header\\n")', "rows.log.flush()"]}
_LOGS = {
    "log-mode-parameter": merged(
        _LOGGED, {"more": ', mode="w"', "before_opening": ['self.log = open("run.log", mode)']}
    ),
    "log-mode-global": merged(
        _LOGGED, {"top": ['MODE = "w"'], "before_opening": ['self.log = open("run.log", mode=MODE)']}
    ),
    "log-mode-chosen": merged(
        _LOGGED,
        {"more": ", resume=False", "before_opening": ['self.log = open("run.log", "a" if resume else "w")']},
    ),
    "log-mode-in-keywords": merged(
        _LOGGED, {"top": ['HOW = {"mode": "w"}'], "before_opening": ['self.log = open("run.log", **HOW)']}
    ),
}

# `$change` is one of the kind's set-up statements.
_SETUPS = {
    "set-up-in-constructor": {"it": "self.src", "after_opening": ["$change"]},
    "set-up-through-local": {"it": "handle", "after_opening": ["handle = self.src", "$change"]},
    "set-up-in-method": {
        "it": "self.src",
        "methods": ["def prepare(self):\n    $change"],
        "setup": ["rows.prepare()"],
    },
    "set-up-in-helper": {
        "it": "handle",
        "top": ["def configure(handle):\n    $change"],
        "after_opening": ["configure(self.src)"],
    },
    "set-up-by-caller": {"it": "rows.src", "setup": ["$change"]},
    "set-up-through-alias": {"it": "handle", "setup": ["handle = rows.src", "$change"]},
    "set-up-in-loop": {"it": "each.src", "setup": ["for each in [rows]:\n    $change"]},
    "set-up-through-getter": {
        "it": "rows.handle()",
        "methods": ["def handle(self):\n    return self.src"],
        "setup": ["$change"],
    },
    "set-up-through-getattr": {"it": 'getattr(rows, "src")', "setup": ["$change"]},
    "set-up-in-other-file": {
        "it": "dataset.src",
        "subclass": ["import tuning"],
        "setup": ["tuning.tune(rows)"],
        "modules": [("tuning.py", "def tune(dataset):\n    $change")],
    },
}

# Two workers would each read every line.
_IN_ORDER = {"workers": "1", "reading": "return self.src.readline()"}
_ITERABLE = {
    "workers": "1",
    "base": "IterableDataset",
    "sent": "rows",
    "access": "def __len__(self):\n    return 6\n\ndef __iter__(self):\n    yield from self.src",
}
_POSITIONS = {
    "read-without-seek": _IN_ORDER,
    "header-skipped": merged(_IN_ORDER, {"after_opening": ["self.header = self.src.readline()"]}),
    "header-skipped-by-caller": merged(_IN_ORDER, {"after": ["rows.src.readline()"]}),
    "first-sample-peeked": merged(_IN_ORDER, {"after": ["print(rows[0])"]}),
    "seek-only-sometimes": {
        "workers": "1",
        "after_opening": ["self.src.seek(12)"],
        "reading": "if index > 2:\n    self.src.seek(index * 6)\nreturn self.src.readline()",
    },
    "position-asked": {
        "workers": "1",
        "after_opening": ["self.src.readline()"],
        "reading": "at = self.src.tell()\nself.src.seek(at)\nreturn self.src.readline()",
    },
    "iterable": _ITERABLE,
    "iterable-after-header": merged(_ITERABLE, {"after_opening": ["next(self.src)"]}),
}

_DATACLASS = {
    "constructor": "def __post_init__(self):\n    $parameter = self.given$locals",
    "fields": ["given: object", *(f"{name}: object = None" for name in ("src", "aux", "count"))],
}
_CHILD = "class Child(Rows):\n    "
_INIT = "def __init__(self, given):\n        super().__init__(given)\n        "
_STATE = """def __getstate__(self):
    return {**self.__dict__, "lock": None}

def __setstate__(self, state):
    self.__dict__.update(state, lock=threading.Lock())"""
_LOCKED = {"after_opening": ["self.lock = threading.Lock()"], "log": ["assert not self.lock.locked()"]}
_CLASSES = {
    "dataclass": {**_DATACLASS, "decorator": "@dataclasses.dataclass"},
    "slots-dataclass": {**_DATACLASS, "decorator": "@dataclasses.dataclass(slots=True)"},
    "frozen-dataclass": {**_DATACLASS, "decorator": "@dataclasses.dataclass(frozen=True)", "frozen": True},
    "slots": {"fields": ['__slots__ = ("src", "aux")']},
    "class-declares-none": {"fields": ["src = None"]},
    "subclass-shadows": {"subclass": [_CHILD + "src = None"], "cls": "Child"},
    "subclass-assigns": {"subclass": [_CHILD + _INIT + "self.src = self.src"], "cls": "Child"},
    "subclass-deletes": {
        "subclass": [_CHILD + "def release(self):\n        del self.src"],
        "cls": "Child",
        "end": ["rows.release()", 'print(hasattr(rows, "src"))'],
    },
    "subclass-in-other-file": {
        "split": True,
        "subclass": ["from child import Child"],
        "cls": "Child",
        "modules": [
            ("child.py", f"from data import Rows\n\n\n{_CHILD}def clear(self):\n        self.src = None")
        ],
        "end": ["rows.clear()", "print(rows.src)"],
    },
    "subclass-has-getstate": {
        "subclass": [_CHILD + "def __getstate__(self):\n        return dict(self.__dict__)"],
        "cls": "Child",
    },
    "own-state": merged(_LOCKED, {"methods": [_STATE]}),
    "state-as-tuple": {
        "methods": [
            "def __getstate__(self):\n    return 1, self.__dict__\n",
            "def __setstate__(self, state):\n    self.__dict__.update(state[1])",
        ]
    },
    "inherited-state": merged(
        _LOCKED, {"top": ["class Base($root):\n    $state"], "state": _STATE, "inherits": True}
    ),
    "state-from-other-file": merged(
        _LOCKED,
        {
            "top": ["from bases import Base"],
            "state": _STATE,
            "inherits": True,
            "modules": [("bases.py", "class Base($root):\n    $state")],
        },
    ),
    "getattr-delegates": {
        "methods": [
            (
                "def __getattr__(self, name):\n"
                '    if name.startswith("__") or name == "src":\n        raise AttributeError(name)\n'
                "    return getattr(self.src, name)"
            )
        ]
    },
}

_USES = {
    "copied": {"after": ["rows = copy.copy(rows)"]},
    "copy-shares-handle": {"end": ["print(copy.copy(rows).src is rows.src)"]},
    "caller-assigns": {"after": ["rows.src = rows.src"]},
    "caller-clears": {"end": ["rows.src = None", "print(rows.src)"]},
    "found-in-vars": {"end": ['print("src" in vars(rows))']},
    "read-first-in-main": {"after": ["print(next(iter(rows)))"]},
}
_CLOSINGS = {
    "closed-then-asked": {"end": ["rows.src.close()", "print(rows.src.closed)"]},
    "closed-by-method": {
        "methods": [
            "def close(self):\n    if self.src is not None:\n        self.src.close()\n    self.src = None"
        ],
        "end": ["rows.close()", "print(rows.src)"],
    },
}

# How a frozen dataclass sets an attribute.
_ASSIGNMENT = re.compile(r"^( *)(self|rows)\.(\w+) = (.*)$", re.MULTILINE)
_AROUND_FROZEN = r'\1object.__setattr__(\2, "\3", \4)'


def _modes(kind):
    """The hazards of a mode that is not written in the call."""
    if not kind.modes:
        return {}
    found = {
        "mode-parameter": {"more": f', mode="{kind.modes[0]}"', "mode": "mode"},
        "mode-updates": {"top": [f'MODE = "{kind.modes[1]}"'], "mode": "MODE", "workers": "1"},
    }
    if kind.modes[2:]:
        found["mode-empties"] = {
            "more": f', mode="{kind.modes[2]}"',
            "mode": "mode",
            "setup": ["rows.src.write(bytes(range(65, 101)))", "rows.src.flush()"],
        }
    return found


def _groups(kind):
    return [
        _PATHS | (_OF_MANY_PATHS if kind.many else _OF_ONE_PATH),
        _FILES | ({} if kind.many else _OF_ONE_FILE),
        _LOGS | _modes(kind),
        _SETUPS if kind.setups else {},
        _POSITIONS if kind.is_stream else {},
        _USES | (_CLOSINGS if kind.is_stream else {}),
        _CLASSES,
    ]


def _kind(seed):
    return KINDS[pick(seed, "kind", KINDS)]


def hazards(seed):
    return _groups(_kind(seed))


def program(seed, names):
    kind = _kind(seed)
    file, spare, third = (f"{stem}.{kind.suffix}" for stem in "abc")
    slots = merged(
        _DEFAULTS,
        {
            "file": f'"{file}"',
            "spare": f'"{spare}"',
            "a": f'["{file}", "{third}"]' if kind.many else "$file",
            "b": f'["{spare}", "{third}"]' if kind.many else "$spare",
            "top": [kind.helper],
            "opening": kind.opening,
            "reading": kind.reading,
            "mode": f'"{kind.modes[0]}"' if kind.modes else "",
            "change": pick(seed, "set-up", kind.setups or [""]),
            "workers": worker_count(seed),
            "entry": pick(seed, "entry", ENTRIES),
            "split": pick(seed, "split", (False, False, True)),
        },
        pick(seed, "habit", _HABITS),
        *(group[name] for group in _groups(kind) for name in group if name in names),
    )
    slots["reading"] = [*slots.get("log", ()), slots["reading"]]
    # A dataclass has no parameters to add to, so they become locals.
    slots["locals"] = slots["more"].replace(", ", "; ").replace("=", " = ")
    if slots.get("inherits"):
        slots["root"], slots["base"] = slots["base"], "Base"
    sources = _sources(slots)
    data = {"empty/note": b""}
    for number, name in enumerate((file, spare, third, f"elsewhere/{file}", f"elsewhere/{third}"), 1):
        data[name] = data_file(kind.suffix, number * 100)
    stand_ins = _sources(slots | {"workers": "0"}) if kind.shares_offset else {}
    return Program(sources | data, stand_ins=stand_ins)


def _sources(slots):
    sources = {name: module(text, slots) for name, text in slots.get("modules", ())}
    if slots["split"]:
        sources["data.py"] = module(_CLASS, slots)
    dataset = "from data import Rows" if slots["split"] else _CLASS
    sources["train.py"] = module(_SCRIPT, slots | {"dataset": dataset})
    if slots.get("frozen"):
        return {name: _ASSIGNMENT.sub(_AROUND_FROZEN, text) for name, text in sources.items()}
    return sources
