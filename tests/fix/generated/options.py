"""DSL306: loaders with an option that needs workers, in programs that may depend on its refusal or value."""

from .programs import ENTRIES, SAFE, Program, merged, module, pick

_SCRIPT = """
ROWS = list(range(6))
$top


def show(batches):
    print([batch.tolist() for batch in batches])


$builder


$entry
"""
_MAIN = "$count\n$before\n$attempt\n$end"
_WORK = "$construction\nshow(loader)\n$sharing\n$after"
_CALL = "DataLoader(ROWS, batch_size=2, $options)"
_OPTIONS = {
    "persistent_workers": "True",
    "prefetch_factor": "4",
    "timeout": "100",
    "multiprocessing_context": '"fork"',
}

# `$zero` is 0, but for the run that gives the truth.
_COUNTS = (
    {"workers": "$zero"},
    {"count": ["workers = $zero"], "workers": "workers"},
    {"top": ["WORKERS = $zero"], "workers": "WORKERS"},
    {
        "count": [
            "parser = argparse.ArgumentParser()",
            'parser.add_argument("--workers", type=int, default=$zero)',
            "args = parser.parse_args()",
        ],
        "workers": "args.workers",
    },
)
_SHAPES = (
    {},
    {
        "builder": "def make_loader(n):\n    return DataLoader(ROWS, batch_size=2, num_workers=n, $given)",
        "call": "make_loader($workers)",
    },
    {"before": ["options = dict(num_workers=$workers, $given)"], "options": "**options"},
    {
        "before": ['options = {"num_workers": $workers, "$option": $value}'],
        "options": "**options",
        "sharing": "show(DataLoader(ROWS, batch_size=3, **options))",
    },
    {
        "before": ['options = {"$option": $value}'],
        "options": "num_workers=$workers, **options",
        "sharing": "show(DataLoader(ROWS, num_workers=1, **options))",
    },
)

_FALLBACK = "    show(DataLoader(ROWS, batch_size=3))"
# With one of these, a program works as it is.
_WORKING = {
    "caught": {"attempt": f"try:\n    $work\nexcept $error:\n{_FALLBACK}"},
    "caught-broadly": {"attempt": f"try:\n    $work\nexcept Exception:\n{_FALLBACK}"},
    "caught-by-bare-except": {"attempt": f"try:\n    $work\nexcept:\n{_FALLBACK}"},
    "caught-by-alias": {
        "top": ["REFUSALS = (KeyError, $error)"],
        "attempt": f"try:\n    $work\nexcept REFUSALS:\n{_FALLBACK}",
    },
    "caught-in-caller": {
        "attempt": f"def train():\n    $work\n\ntry:\n    train()\nexcept $error:\n{_FALLBACK}"
    },
    "caught-in-other-file": {
        "top": ["from careful import attempt"],
        "attempt": "def train():\n    $work\n\nattempt(train)",
        "modules": [
            (
                "careful.py",
                'def attempt(job):\n    try:\n        job()\n    except $error:\n        print("refused")',
            )
        ],
    },
    "caught-by-decorator": {
        "top": [
            (
                "def forgiving(job):\n    def wrapper():\n        try:\n            job()\n"
                '        except $error:\n            print("refused")\n\n    return wrapper'
            )
        ],
        "attempt": "@forgiving\ndef train():\n    $work\n\ntrain()",
    },
    "suppressed": {"attempt": "with contextlib.suppress($error):\n    $work"},
    "swallowed-by-exit": {
        "top": [
            (
                "class Quiet:\n    def __enter__(self):\n        pass\n\n"
                "    def __exit__(self, kind, *_):\n        print(kind)\n        return True"
            )
        ],
        "attempt": "with Quiet():\n    $work",
    },
    "swallowed-by-finally": {
        "attempt": "def train():\n    try:\n        $work\n    finally:\n        return\n\ntrain()"
    },
    "assert-raises": {"attempt": "with unittest.TestCase().assertRaises($error):\n    $work"},
    "assert-raises-callable": {
        "attempt": "def train():\n    $work\n\nunittest.TestCase().assertRaises($error, train)"
    },
    "expected-failure": {
        "attempt": "class Refusal(unittest.TestCase):\n    @unittest.expectedFailure\n"
        "    def runTest(self):\n        $work\n\nprint(Refusal().run().wasSuccessful())"
    },
    "ends-a-thread": {
        "attempt": "def train():\n    $work\n\nthread = threading.Thread(target=train)\n"
        "thread.start()\nthread.join()"
    },
    # Only iterating refuses a timeout, so these two raise nothing.
    "never-iterated": {
        "option": "timeout",
        "value": "100",
        "work": "$construction\nprint(loader.timeout)\n$after",
    },
    "workers-set-later": {
        "option": "timeout",
        "value": "100",
        "construction": "loader = $call\nloader.num_workers, loader.prefetch_factor = 1, 2",
        "sharing": "",
        "after": ["print(loader.timeout)"],
    },
}
_READS = {
    "read-back": {"after": ["print(bool(loader.$option))"]},
    "read-by-getattr": {"after": ['print(bool(getattr(loader, "$option")))']},
    "read-by-helper": {
        "top": ["def describe(it):\n    print(bool(it.$option))"],
        "after": ["describe(loader)"],
    },
    "read-through-vars": {"after": ['print([bool(v) for k, v in vars(loader).items() if "$option" in k])']},
    "lent-to-second-loader": {
        "after": [
            "second = DataLoader(ROWS, num_workers=1, $option=loader.$option)",
            "print(bool(second.$option))",
        ]
    },
}
_EFFECTS = {
    "count-prints": {"top": ['def cores():\n    print("counting")\n    return $zero'], "workers": "cores()"},
    "count-popped": {
        "count": ["counts = [5, $zero]"],
        "workers": "counts.pop()",
        "end": ["print(counts[:1])"],
    },
    "count-from-property": {
        "top": [
            'class Machine:\n    @property\n    def cores(self):\n        print("asked")',
            "        return $zero\n",
            "machine = Machine()",
        ],
        "workers": "machine.cores",
    },
    "value-prints": {
        "top": ['def noted(it):\n    print("noted")\n    return it'],
        "given": "$option=noted($value)",
    },
    "value-named": {"given": "$option=(chosen := $value)"},
}
_GROUPS = [_WORKING, _READS, _EFFECTS]


def hazards(_seed):
    return _GROUPS


def program(seed, names):
    option = pick(seed, "option", _OPTIONS)
    slots = merged(
        {"main": _MAIN, "work": _WORK, "attempt": "$work", "construction": "loader = $call", "call": _CALL},
        {"option": option, "value": _OPTIONS[option], "given": "$option=$value"},
        {"options": "num_workers=$workers, $given", "entry": pick(seed, "entry", ENTRIES)},
        pick(seed, "count", _COUNTS),
        pick(seed, "shape", _SHAPES),
        *(group[name] for group in _GROUPS for name in group if name in names),
    )
    slots["error"] = "AssertionError" if slots["option"] == "timeout" else "ValueError"
    files = {name: module(text, slots) for name, text in slots.get("modules", ())}
    files["train.py"] = module(_SCRIPT, slots | {"zero": "0"})
    works = not _WORKING.keys().isdisjoint(names)
    stand_ins = {} if works else {"train.py": module(_SCRIPT, slots | {"zero": "1"})}
    return Program(files, SAFE, stand_ins=stand_ins)
