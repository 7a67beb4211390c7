"""DSL301: scripts without a main guard, whose workers read what the module level computed.

A hazard is a run of statements, and an expression that a worker evaluates. Hazards share no names, so any
may be combined, and their statements are interleaved.
"""

import random
from typing import NamedTuple

from .programs import Program, module, pick, worker_count


class Part(NamedTuple):
    statements: tuple[str, ...] = ()
    read: str = ""
    # The value differs from run to run, so only its agreement with the main process is printed.
    varies: bool = False
    # Statements between building the loader and iterating it, and after that.
    late: tuple[str, ...] = ()
    end: tuple[str, ...] = ()
    modules: tuple[tuple[str, str], ...] = ()
    entry: str = ""


def _part(*statements, **rest):
    return Part(statements, **rest)


_GENERATORS = (
    {"seed": "random.seed(3)", "draw": "random.randrange(999)", "shuffle": "random.shuffle"},
    {"seed": "np.random.seed(3)", "draw": "int(np.random.randint(999))", "shuffle": "np.random.shuffle"},
    {
        "seed": "torch.manual_seed(3)",
        "draw": "int(torch.randint(999, ()))",
        "shuffle": "random.Random(1).shuffle",
    },
)
_OWN_GENERATORS = (
    {"make": "random.Random(5)", "own_draw": "rng.randrange(999)"},
    {"make": "np.random.default_rng(5)", "own_draw": "int(rng.integers(999))"},
    {"make": "torch.Generator().manual_seed(5)", "own_draw": "int(torch.randint(999, (), generator=rng))"},
)

_ORDINARY = (
    _part("SCALE = 3", read="index * SCALE"),
    _part(
        'CLASSES = ["cat", "dog"]',
        "table = {n: name for n, name in enumerate(CLASSES)}",
        read="table[index % 2]",
    ),
    _part('print("starting")'),
    _part("torch.manual_seed(0)", "weights = torch.rand(2)", end=("print(weights.tolist())",)),
    _part("history = []", end=("history.append(len(loader))", "print(history)")),
    _part("def double(number):\n    return 2 * number", read="double(index)"),
    _part(end=('Path("result.txt").write_text(str(len(loader)))',)),
)

_HAZARDS = {
    "seed-then-draw": _part("$seed", "offset = $draw", read="offset"),
    "draw-between": _part("$seed", "print($draw)", "second = $draw", read="second"),
    "draw-discarded": _part("$seed", "unused = $draw", "kept = $draw", read="kept"),
    "draw-after-kept": _part("$seed", "early = $draw", "print($draw)", read="early", end=("print($draw)",)),
    "seed-in-helper": _part("def set_seed():\n    $seed", "set_seed()", "drawn = $draw", read="drawn"),
    "seed-in-other-file": _part(
        "import seeding",
        "seeding.seed_all()",
        "sampled = $draw",
        read="sampled",
        modules=(("seeding.py", "def seed_all():\n    $seed"),),
    ),
    "model-draws": _part(
        "torch.manual_seed(1)", "model = torch.nn.Linear(2, 2)", "noise = torch.rand(1)", read="noise.item()"
    ),
    "shuffle-then-split": _part(
        "$seed", "ids = list(range(9))", "$shuffle(ids)", "train_ids = ids[:4]", read="train_ids[index]"
    ),
    "random-split": _part(
        "torch.manual_seed(2)", "half, rest = random_split(range(8), [4, 4])", read="half[index]"
    ),
    "shared-generator": _part("rng = $make", "print($own_draw)", "shift = $own_draw", read="shift"),
    "draw-in-class-body": _part("$seed", "class Noise:\n    level = $draw", read="Noise.level"),
    "draw-in-default": _part("$seed", "def jitter(by=$draw):\n    return by", read="jitter()"),
    "unseeded": _part("luck = random.random()", read="luck", varies=True),
    "time": _part("STARTED = time.time_ns()", read="STARTED", varies=True),
    "uuid": _part("RUN = uuid.uuid4().hex", read="RUN", varies=True),
    "process-id": _part("OWNER = os.getpid()", read="OWNER", varies=True),
    "temporary-folder": _part("WORK = tempfile.TemporaryDirectory()", read="WORK.name", varies=True),
    "set-order": _part('words = list({"ant", "bee", "cow", "doe", "eel"})', read="words[index]"),
    "set-order-in-table": _part(
        'tags = "ant bee cow doe eel".split()',
        "codes = {tag: n for n, tag in enumerate(set(tags))}",
        read="codes[tags[index]]",
    ),
    "alias": _part("sizes = [4, 3, 2, 1]", "view = sizes", "view.sort()", read="sizes[index]"),
    "alias-in-container": _part(
        "inner = [0]", 'outer = {"k": inner}', 'outer["k"].append(1)', read="len(inner)"
    ),
    "array-view": _part("grid = np.arange(4)", "corner = grid[:2]", "corner += 10", read="int(grid[index])"),
    "tensor-in-place": _part("means = torch.ones(4)", "means.mul_(3)", read="means[index].item()"),
    "out-argument": _part("sums = np.ones(4)", "np.cumsum(sums, out=sums)", read="float(sums[index])"),
    "bound-method": _part("queue = []", "push = queue.append", "push(7)", read="len(queue)"),
    "loop-variable": _part(
        'records = [{"n": n} for n in range(4)]',
        'for record in records:\n    record["n"] += 10',
        read='records[index]["n"]',
    ),
    "loop-variable-read": _part("for last in range(3):\n    print(last)", read="last"),
    "loop-fills-and-prints": _part(
        "squares = []", "for n in range(4):\n    squares.append(n * n)\n    print(n)", read="squares[index]"
    ),
    "helper-mutates": _part(
        "def pad(items):\n    items.insert(0, -1)",
        "tokens = [1, 2, 3, 4]",
        "pad(tokens)",
        read="tokens[index]",
    ),
    "helper-mutates-and-returns": _part(
        "stock = [1, 2, 3, 4, 5]",
        "def take():\n    return stock.pop(0)",
        "taken = take()",
        read="stock[index]",
    ),
    "iterator-advanced": _part(
        "lines = iter(range(9))", "header = next(lines)", "body = list(lines)", read="body[0]"
    ),
    "class-attribute": _part("class Options:\n    gain = 1", "Options.gain = 5", read="Options.gain"),
    "class-counts-instances": _part(
        "class Counted:\n    made = 0\n\n    def __init__(self):\n        Counted.made += 1",
        "first = Counted()",
        read="Counted.made",
    ),
    "default-argument": _part(
        "limit = 2",
        "def clip(n, top=limit):\n    return min(n, top)",
        "limit = 9",
        read="(clip(index), limit)",
    ),
    "mutable-default": _part(
        "def remember(item=None, seen=[]):\n    if item:\n        seen.append(item)\n    return len(seen)",
        'remember("x")',
        read="remember()",
    ),
    "registry-call": _part(
        "REGISTRY = {}",
        "def register(name, value):\n    REGISTRY[name] = value",
        'register("a", 1)',
        read="sorted(REGISTRY)",
    ),
    "registry-decorator": _part(
        "STEPS = []",
        "def step(function):\n    STEPS.append(function.__name__)\n    return function",
        'STEPS.append("first")',
        "@step\ndef crop():\n    pass",
        read="tuple(STEPS)",
    ),
    "registry-in-other-file": _part(
        "import settings",
        'settings.choose("fast")',
        read='settings.CHOSEN["mode"]',
        modules=(
            ("settings.py", 'CHOSEN = {"mode": "slow"}\n\n\ndef choose(mode):\n    CHOSEN["mode"] = mode'),
        ),
    ),
    "library-setting": _part("torch.set_default_dtype(torch.float64)", read="str(torch.zeros(1).dtype)"),
    "environment-appended": _part(
        'os.environ["STAGES"] = os.environ.get("STAGES", "") + "x"', read='os.environ["STAGES"]'
    ),
    "environment-read-at-import": _part(
        'os.environ["LEVEL"] = "2"',
        "import levels",
        read="levels.LEVEL",
        modules=(("levels.py", 'LEVEL = os.environ.get("LEVEL", "0")'),),
    ),
    "rebound-before-iterating": _part('phase = "init"', read="phase", late=('phase = "train"',)),
    "rebound-after-iterating": _part('stage = "train"', read="stage", end=('stage = "test"', "print(stage)")),
    "mutated-after-iterating": _part("pool = [1, 2]", read="len(pool)", end=("pool.clear()", "print(pool)")),
    "rebound-from-loader": _part("steps = 0", read="steps", late=("steps = len(loader)",)),
    "deleted-after-iterating": _part("cache = [5]", read="cache[0]", end=("del cache",)),
    "rebound-between-epochs": _part("epoch = 0", read="epoch", end=("epoch = 1", "$loop")),
    "global-statement": _part(
        "rate = 1", "def set_rate(to):\n    global rate\n    rate = to", "set_rate(4)", read="rate"
    ),
    "global-created-by-function": _part(
        "def load():\n    global vocab\n    vocab = [7]", "load()", read="vocab[0]"
    ),
    "global-counter": _part(
        "calls = 0", "def count():\n    global calls\n    calls += 1", end=("count()", "print(calls)")
    ),
    "function-reads-result": _part(
        "def report():\n    print(batches)", end=("batches = len(loader)", "report()")
    ),
    "name-through-globals": _part("hidden = 6", read='globals()["hidden"]'),
    "name-through-eval": _part(end=("score = len(loader)", 'print([eval("score") for _ in range(1)])')),
    "name-through-main-module": _part(
        "import peek",
        "depth = 8",
        end=("print(peek.depth())",),
        modules=(("peek.py", "def depth():\n    import __main__\n\n    return __main__.depth"),),
    ),
    "file-written-then-read": _part(
        'Path("ids.txt").write_text("4 5 6 7")',
        'listed = Path("ids.txt").read_text().split()',
        read="listed[index]",
    ),
    "file-appended-then-read": _part(
        'with open("runs.txt", "a") as runs:\n    runs.write("run\\n")',
        'with open("runs.txt") as runs:\n    run_count = len(runs.readlines())',
        read="run_count",
    ),
    "file-read-then-overwritten": _part(
        'resumed = os.path.exists("state.txt")', 'Path("state.txt").write_text("on")', read="resumed"
    ),
    "file-read-then-removed": _part(
        'np.save("mean.npy", np.arange(4))',
        'mean = np.load("mean.npy")',
        'os.remove("mean.npy")',
        read="int(mean[index])",
    ),
    "folder-listed": _part(
        'os.mkdir("shards")',
        'shards = os.listdir("shards")',
        'Path("shards/new").touch()',
        read="len(shards)",
    ),
    "log-emptied": _part(
        'log = open("train.log", "w")',
        'print("begun", file=log, flush=True)',
        read="log.name",
        end=("log.close()",),
    ),
    "log-never-closed": _part(
        'notes = open("notes.log", "w")', 'notes.write("kept")', end=("print(len(loader))",)
    ),
    "logging-to-file": _part(
        'logging.basicConfig(filename="app.log", filemode="w", level=logging.INFO)', 'logging.info("begun")'
    ),
    "directory-changed": _part(
        'os.makedirs("out", exist_ok=True)', 'os.chdir("out")', read='os.path.isdir("out")'
    ),
    "value-from-printing-call": _part(
        'def measure():\n    print("measuring")\n    return 4', "width = measure()", read="width"
    ),
    "print-in-class-body": _part('class Loud:\n    print("defining")\n    size = 2', read="Loud.size"),
    "definition-repeated": _part(
        "def label():\n    return 1", "print(label())", "def label():\n    return 2", read="label()"
    ),
    "definition-under-condition": _part(
        'if len(sys.argv) == 1:\n    print("defaults")\n\n    def weigh(n):\n        return n + 1',
        read="weigh(index)",
    ),
    "definition-after-iterating": _part(
        end=("seen = len(loader)", "class Summary:\n    size = seen", "print(Summary.size)")
    ),
    "builtin-shadowed-later": _part("print(max(1, 2))", end=("max = len(loader)", "print(max)")),
    "import-after-iterating": _part(
        end=("import chatty", "print(chatty.N)"), modules=(("chatty.py", 'print("imported")\nN = 1'),)
    ),
    "star-import": _part(end=("from extras import *", "print(EXTRA)"), modules=(("extras.py", "EXTRA = 1"),)),
    "multi-line-string": _part(end=('print("""two\nlines""")',)),
}
_GUARDS = {
    "guard-at-end": _part(end=('if __name__ == "__main__":\n    print("done")',)),
    "guard-at-start": _part("mode = 0", 'if __name__ == "__main__":\n    print("begin")', read="mode"),
    "guard-sets-value": _part("bias = 0", 'if __name__ == "__main__":\n    bias = 1', read="bias"),
    "guard-with-else": _part('if __name__ == "__main__":\n    print("script")\nelse:\n    imported = True'),
    "guard-calls-main": _part(
        "def main():\n    print(len(loader))", end=('if __name__ == "__main__":\n    main()',)
    ),
    "main-is-taken": _part('main = "resnet"', read="main"),
    "imported-for-its-names": _part(
        entry="evaluate.py",
        modules=(
            ("evaluate.py", 'if __name__ == "__main__":\n    import train\n\n    print(len(train.loader))'),
        ),
    ),
}

# How a worker comes by the value of `$row`.
_READERS = (
    {"reader": "", "item": "$row", "collate": "list"},
    {"reader": "def describe(index):\n    return $row", "item": "describe(index)", "collate": "list"},
    {
        "reader": "def collate(batch):\n    return [$row for index in batch]",
        "item": "index",
        "collate": "collate",
    },
    {
        "reader": "",
        "constructor": "def __init__(self, rows):\n    self.rows = rows",
        "argument": "[$row for index in range(4)]",
        "item": "self.rows[index]",
        "collate": "list",
    },
)
_DATASET = """class Rows(Dataset):
    $constructor

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return $item"""
_LOOP = "for batch in loader:\n    for row in batch:\n        print($shown)"


def hazards(_seed):
    return [*([name] for name in _HAZARDS), list(_GUARDS)]


def program(seed, names):
    rng = random.Random(f"{seed} ordinary")
    chosen = {f"ordinary {n}": _ORDINARY[n] for n in rng.sample(range(len(_ORDINARY)), 2)}
    chosen |= {name: part for name, part in (_HAZARDS | _GUARDS).items() if name in names}
    parts = list(chosen.values())
    reads = [part for part in parts if part.read]
    shown = [f"row[{n}] == {part.read}" if part.varies else f"row[{n}]" for n, part in enumerate(reads, 1)]
    slots = {
        "argument": "",
        **pick(seed, "generator", _GENERATORS),
        **pick(seed, "own generator", _OWN_GENERATORS),
        **pick(seed, "reader", _READERS),
        "row": f"[{', '.join(['index', *(part.read for part in reads)])}]",
        "loop": _LOOP,
        "shown": ", ".join(["row[0]", *shown]),
    }
    runs = {name: part.statements for name, part in chosen.items()} | {"dataset": (slots["reader"], _DATASET)}
    workers = worker_count(seed)
    statements = [
        *_interleaved(seed, runs),
        f"loader = DataLoader(Rows($argument), batch_size=2, num_workers={workers}, collate_fn=$collate)",
        *(statement for part in parts for statement in part.late),
        "$loop",
        *(statement for part in parts for statement in part.end),
    ]
    files = {name: module(text, slots) for part in parts for name, text in part.modules}
    files["train.py"] = module("\n".join(map(_spaced, statements)), slots)
    entry = next((part.entry for part in parts if part.entry), "train.py")
    return Program(files, entry=entry, needs_one_guard=True)


def _interleaved(seed, runs):
    """Each run keeps its own order."""
    placed = []
    for name, run in runs.items():
        rng = random.Random(f"{seed} {name}")
        placed += zip(sorted(rng.random() for _ in run), run, strict=True)
    return [statement for _, statement in sorted(placed) if statement]


def _spaced(statement):
    return f"\n\n{statement}\n\n" if statement.startswith(("def ", "class ", "@")) else statement
