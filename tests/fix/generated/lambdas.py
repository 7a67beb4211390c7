"""DSL402: lambdas that reach workers, in programs that may tell a lambda from what replaces it."""

from .programs import ENTRIES, Program, merged, module, pick, worker_count

_SCRIPT = """
$top


class Rows(Dataset):
    def __init__(self, transform):
        self.transform = transform

    def __len__(self):
        return 4

    def __getitem__(self, index):
        $lookup
        return $use


def train(scale):
    $before
    $definition
    $after
    loader = DataLoader(Rows(transform), batch_size=2, num_workers=$workers, collate_fn=list)
    $late
    for batch in loader:
        print(batch)
    $end


$entry
"""
_DEFAULTS = {
    "main": "train(3)",
    "definition": "transform = $function",
    "function": "lambda $parameters: $body",
    "parameters": "x",
    "use": "self.transform(index)",
}
_BODIES = (
    {"body": "x + 1"},
    {"body": "x * scale"},
    {"before": ["shift = scale + 1"], "body": "x * scale + shift"},
    {"top": ["BASE = 10"], "body": "x + BASE"},
    {"body": "[x * n for n in range(scale)]"},
)

_CAPTURES = {
    "capture-rebound": {"body": "x * scale", "after": ["scale = 7"]},
    "capture-rebound-late": {"body": "x * scale", "late": ["scale += 1"]},
    "capture-bound-later": {"body": "x + bonus", "after": ["bonus = 5"]},
    "capture-mutated": {"before": ["table = [1]"], "body": "x + sum(table)", "late": ["table.append(9)"]},
    "capture-rebound-by-closure": {
        "before": ["def grow():\n    nonlocal scale\n    scale *= 2\n"],
        "body": "x * scale",
        "late": ["grow()"],
    },
    "capture-rebound-by-walrus": {"body": "x * scale", "late": ["print([(scale := n) for n in (8, 9)])"]},
    "capture-rebound-by-with": {
        "body": "x * scale",
        "late": ["with contextlib.nullcontext(6) as scale:\n    pass"],
    },
    "capture-of-loop": {
        "body": "x + step",
        "definition": "made = []\nfor step in range(3):\n    made.append($function)\ntransform = made[0]",
    },
    "capture-of-comprehension": {
        "body": "x + step",
        "definition": "transform = [$function for step in range(3)][0]",
    },
    "capture-maybe-unbound": {
        "before": ["if scale > 5:\n    extra = 1"],
        "body": "x + extra if scale > 5 else x",
    },
    "capture-unpicklable": {"before": ["gate = threading.Lock()"], "body": "(x, gate.locked())"},
    "capture-of-local-function": {"before": ["def twice(n):\n    return 2 * n\n"], "body": "twice(x)"},
    "capture-compared-by-identity": {
        "top": ["MISSING = object()"],
        "before": ["fill = MISSING"],
        "body": "x if fill is MISSING else -1",
    },
    "capture-shadows-global": {"top": ["scale = 100"], "body": "x * scale"},
    "global-set-by-main": {
        "top": ["GAIN = 1"],
        "before": ["global GAIN", "GAIN = scale"],
        "body": "x * GAIN",
    },
    "own-locals-read": {"body": "(x * scale, list(locals()))"},
}
_SIGNATURES = {
    "default-literal": {"parameters": "x, by=2", "function": "lambda $parameters: ($body, by)"},
    "default-from-local": {
        "before": ["start = 4"],
        "function": "lambda x, start=start: ($body, start)",
        "after": ["start = 0"],
    },
    "default-prints": {
        "top": ['def chosen():\n    print("choosing")\n    return 2'],
        "before": ['print("before")'],
        "function": "lambda x, by=chosen(): ($body, by)",
    },
    "called-by-keyword": {"use": "self.transform(x=index)"},
    "keyword-named-as-capture": {
        "function": "lambda x, **rest: ($body, scale, rest)",
        "use": "self.transform(index, scale=0)",
    },
    "star-arguments": {"function": "lambda x, /, *rest, key=1: ($body, rest, key)"},
    "stored-on-class": {
        "top": ["class Holder:\n    size = 2"],
        "function": "lambda self, x: ($body, self.size)",
        "after": ["Holder.apply = transform"],
        "use": "self.transform(Holder(), index)",
        "end": ["print(Holder().apply(1))"],
    },
}
_INSPECTIONS = {
    "name-printed": {"end": ["print(transform.__name__)"]},
    "name-read-in-worker": {"lookup": ['index += self.transform.__name__ == "<lambda>"']},
    "name-with-fallback": {"end": ['print(getattr(transform, "__name__", "unnamed"))']},
    "is-function": {"lookup": ["if not inspect.isfunction(self.transform):\n    return None"]},
    "is-partial": {"lookup": ["if isinstance(self.transform, functools.partial):\n    return None"]},
    "signature-printed": {"end": ["print(inspect.signature(transform))"]},
    "arguments-counted": {"lookup": ["index += self.transform.__code__.co_argcount"]},
    "type-printed": {"end": ["print(type(transform).__name__)"]},
    "shown-in-text": {"end": ['print("lambda" in f"{transform}")']},
    "attribute-set": {"after": ["transform.offset = 2"], "lookup": ["index += self.transform.offset"]},
    "inspected-in-other-file": {
        "top": ["from naming import title"],
        "end": ["print(title(loader.dataset.transform))"],
        "modules": [("naming.py", "def title(function):\n    return function.__qualname__")],
    },
    "name-is-taken": {
        "top": [f"{name} = 1" for name in ("transform", "_transform", "partial", "transform_fn")],
        "end": ["print(_transform, partial, transform_fn)"],
    },
}
_GROUPS = [_CAPTURES, _SIGNATURES, _INSPECTIONS]


def hazards(_seed):
    return _GROUPS


def program(seed, names):
    slots = merged(
        _DEFAULTS,
        {"workers": worker_count(seed), "entry": pick(seed, "entry", ENTRIES)},
        pick(seed, "body", _BODIES),
        *(group[name] for group in _GROUPS for name in group if name in names),
    )
    files = {name: module(text, slots) for name, text in slots.get("modules", ())}
    return Program(files | {"train.py": module(_SCRIPT, slots)})
