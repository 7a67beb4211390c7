"""Follow values through small programs: the language, imports, each rule's edges, and the bounds."""

import textwrap

import pytest

import dslint

HEAD = """\
import argparse, copy, copyreg, dataclasses, functools, multiprocessing, os, pickle, sqlite3
from multiprocessing.reduction import ForkingPickler
from unittest import mock
import h5py, numpy as np, torch
from torch.utils.data import *
from torch.utils.data import DataLoader, Dataset
"""
BOX = """\
class Box:
    def __init__(self, x=None): self.x = x
    def __len__(self): return 4
    def __getitem__(self, i): return self.x[i]
"""
RUN = "def run(data, n=2, **options):\n    for batch in DataLoader(data, num_workers=n, **options): pass\n"
GUARD = 'if __name__ == "__main__":\n'
LOOP = "for batch in DataLoader([1, 2], num_workers=2): pass\n"
TENSORS = pytest.mark.parametrize(
    ("tensor", "expected"),
    [("torch.ones(4).cuda()", ["DSL101 error"]), ("torch.ones(4)", [])],
    ids=["gpu", "cpu"],
)


@pytest.fixture
def lint(project, monkeypatch):
    monkeypatch.setenv("DSLINT_DEBUG", "1")

    def findings(files):
        project.write(files)
        return sorted(f"{found.code} {found.severity}" for found in dslint.check([project.root]))

    return findings


def script(main, top=""):
    return f"{HEAD}{BOX}{RUN}{top}\n{GUARD}{textwrap.indent(main, '    ')}\n"


def table(cases):
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


# Each leaves a dataset that holds TENSOR in `d`.
FLOWS = {
    "chained assignment": "a = b = TENSOR\nd = Box(b)",
    "annotated assignment": "a: object = TENSOR\nd = Box(a)",
    "walrus": "if (a := TENSOR) is not None: d = Box(a)",
    "set from outside": "d = Box()\nalias = d\nalias.x = TENSOR",
    "setattr": "d = Box()\nsetattr(d, 'x', TENSOR)",
    "instance dict": "d = Box()\nd.__dict__.update(x=TENSOR)",
    "append": "a = []\nd = Box(a)\na.append(TENSOR)",
    "extend in place": "a = []\na += [TENSOR]\nd = Box(a)",
    "dict item": "a = {'k': TENSOR, 'j': 1}\nd = Box(a.get('k'))",
    "setdefault": "a = {}\na.setdefault('k', []).append(TENSOR)\nd = Box(a)",
    "list comprehension": "d = Box([TENSOR for _ in os.listdir()])",
    "dict comprehension": "d = Box({k: v for k, v in {'a': TENSOR}.items()})",
    "generator expression": "d = Box(tuple(TENSOR for _ in range(3)))",
    "map": "d = Box(list(map(lambda p: TENSOR, os.listdir())))",
    "unpacking": "a, (b, *c) = 1, (2, TENSOR)\nd = Box(c)",
    "zip": "for i, (a, b) in enumerate(zip([1], [TENSOR])): d = Box(b)",
    "with": "class M:\n def __enter__(s): return TENSOR\n def __exit__(s, *e): pass\n"
    "with M() as a: d = Box(a)",
    "contextmanager": "import contextlib\n@contextlib.contextmanager\ndef m(): yield TENSOR\n"
    "with m() as a: d = Box(a)",
    "branch": "if os.path.exists('a'): a = TENSOR\nelse: a = [1]\nd = Box(a)",
    "match": "match input():\n case 'a': a = TENSOR\n case _: a = [1]\nd = Box(a)",
    "try": "try: a = TENSOR\nexcept OSError: a = None\nfinally: d = Box(a)",
    "while": "a = []\nwhile len(a) < 9: a.append(TENSOR)\nd = Box(a)",
    "closure": "def outer(a): return lambda: Box(a)\nd = outer(TENSOR)()",
    "nonlocal": "def f():\n a = None\n def g():\n  nonlocal a\n  a = TENSOR\n g()\n return a\nd = Box(f())",
    "global": "def f():\n global a\n a = TENSOR\nf()\nd = Box(a)",
    "default": "def f(a=TENSOR): return Box(a)\nd = f()",
    "args": "def f(*a): return Box(*a)\nd = f(TENSOR)",
    "kwargs": "def f(**k): return Box(**k)\nd = f(x=TENSOR)",
    "yield": "def f(): yield TENSOR\ndef g(): yield from f()\nd = Box(next(g()))",
    "decorator": "def w(f):\n @functools.wraps(f)\n def g(*a): return f(*a)\n return g\n"
    "@w\ndef h(a): return Box(a)\nd = h(TENSOR)",
    "super": "class B(Box):\n def __init__(s): super(B, s).__init__(TENSOR)\nd = B()",
    "mixin": "class M:\n def __init__(s): super().__init__(TENSOR)\nclass B(M, Box): pass\nd = B()",
    "property": "class H:\n @property\n def p(s): return TENSOR\nd = Box(H().p)",
    "setter": "class B(Box):\n @property\n def p(s): return s.x\n @p.setter\n def p(s, v): s.x = v\n"
    "d = B()\nd.p = TENSOR",
    "class method": "class B(Box):\n @classmethod\n def of(c, a): return c(a)\nd = B.of(TENSOR)",
    "static method": "class F:\n @staticmethod\n def of(a): return Box(a)\nd = F().of(TENSOR)",
    "dataclass": "@dataclasses.dataclass\nclass C:\n n: int\n a: object\nd = Box(C(1, TENSOR).a)",
    "default factory": "@dataclasses.dataclass\nclass C:\n"
    " a: object = dataclasses.field(default_factory=lambda: TENSOR)\nd = Box(C().a)",
    "post init": "@dataclasses.dataclass\nclass C:\n def __post_init__(s): s.a = TENSOR\nd = Box(C())",
    "named tuple": "import collections\nP = collections.namedtuple('P', 'a b')\nd = Box(P(1, b=TENSOR)[1])",
    "named tuple unpacked": "import typing\nclass P(typing.NamedTuple):\n a: int\n b: object\n"
    "a, b = P(1, TENSOR)\nd = Box(b)",
    "namespace": "import types\nd = Box(types.SimpleNamespace(a=TENSOR).a)",
    "partial": "d = functools.partial(Box, x=TENSOR)()",
    "registry": "d = {'box': Box}['box'](TENSOR)",
    "deepcopy": "d = copy.deepcopy(Box(TENSOR))",
    "random_split": "d, _ = random_split(Box(TENSOR), [2, 2])",
    "Subset": "d = Subset(Box(TENSOR), [0])",
    "ConcatDataset": "d = ConcatDataset([Box([1]), Box(TENSOR)])",
    "added datasets": "d = TensorDataset(torch.ones(4)) + TensorDataset(TENSOR)",
    "StackDataset": "d = StackDataset(a=Box(TENSOR))",
    "Compose": "from torchvision import transforms\nd = Box(transforms.Compose([Box(TENSOR)]))",
}


@TENSORS
@table(FLOWS)
def test_value_reaches_the_loader(lint, case, tensor, expected):
    found = lint({"train.py": script(case.replace("TENSOR", tensor) + "\nrun(d)")})
    # Some cases define a class under the guard, which is a fault of its own.
    assert [finding for finding in found if finding != "DSL303 error"] == expected


# The script, how it gets `make`, where `make` is defined, and other files.
IMPORTS = {
    "alias": ("t.py", "import lib as m\nmake = m.make", "lib.py", {}),
    "renamed": ("t.py", "from lib import make as m\nmake = m", "lib.py", {}),
    "star": ("t.py", "from lib import *", "lib.py", {}),
    "dotted without init": ("t.py", "import p.q.lib\nmake = p.q.lib.make", "p/q/lib.py", {}),
    "re-export": ("t.py", "from p import make", "p/lib.py", {"p/__init__.py": "from .lib import *"}),
    "relative": ("t.py", "from p.q.r import make", "p/lib.py", {"p/q/r.py": "from ..lib import make"}),
    "own folder": ("b/t.py", "from lib import make", "b/lib.py", {"lib.py": "def make(): return [1]"}),
    "src layout": ("bin/t.py", "from p.lib import make", "src/p/lib.py", {"src/p/__init__.py": ""}),
    "sys.path": ("a/t.py", "import sys\nsys.path.append('../b')\nfrom lib import make", "b/lib.py", {}),
    "importlib": ("t.py", "import importlib\nmake = importlib.import_module('lib').make", "lib.py", {}),
    "cycle": ("t.py", "from a import make", "lib.py", {"a.py": "import t, a\nfrom lib import make"}),
    "inheritance": ("t.py", "import lib\nclass make(lib.Base): pass", "lib.py", {}),
}


@TENSORS
@table(IMPORTS)
def test_value_crosses_files(lint, case, tensor, expected):
    entry, imports, home, others = case
    library = f"import torch\n{BOX}class Base(Box):\n def __init__(s): s.x = {tensor}\n"
    library += "def make(): return Base()\n"
    assert lint({entry: script("run(make())", imports), home: library, **others}) == expected


def dataset(init="pass", item="return 1", more="", base=""):
    return (
        f"class D({base}):\n def __init__(s): {init}\n def __len__(s): return 4\n"
        f" def __getitem__(s, i):\n  {item}\n{more}\n"
    )


def option(declaration, use):
    return f"p = argparse.ArgumentParser()\np.add_argument({declaration})\na = p.parse_args()\n{use}"


GPU = "Box(torch.ones(4).cuda())"
ON_DEVICE = "run(Box(torch.ones(4).to(a.device)))"
FILE = "s.f = open('a', 'rb')"
READ = "s.f.seek(i); return s.f.read(1)"
H5 = "s.f = h5py.File('a')"
FORK = "run(D(), multiprocessing_context='fork')"
SPAWN = "run(D(), multiprocessing_context='spawn')"
# Definitions, the guarded code, and the findings.
RULES = {
    "no workers": ("", f"run({GPU}, 0)", "DSL101 note"),
    "unknown workers": ("", f"run({GPU}, int(input()))", "DSL101 warning"),
    "workers option": ("", option("'--n-jobs', default=4", f"run({GPU}, a.n_jobs)"), "DSL101 error"),
    "workers option at 0": ("", option("'-j', default=0", f"run({GPU}, a.j)"), "DSL101 warning"),
    "device option": ("", option("'--device', default='cuda:0'", ON_DEVICE), "DSL101 error"),
    "cpu-only option": ("", option("'--device', default='cpu', choices=['cpu']", ON_DEVICE)),
    "cuda if available": (
        "at = torch.device('cuda' if torch.cuda.is_available() else 'cpu')",
        "run(Box(torch.ones(4, device=at)))",
        "DSL101 error",
    ),
    "unknown device": ("import elsewhere as a", ON_DEVICE),
    "dtype": ("", "run(Box(torch.ones(4).to(torch.half)))"),
    "brought back": ("", f"d = {GPU}\nd.x = d.x.cpu()\nrun(d)"),
    "module moved later": ("", "m = torch.nn.Linear(1, 1)\nd = Box(m)\nm.cuda()\nrun(d)", "DSL101 error"),
    "module moved back": ("", "m = torch.nn.Linear(1, 1).cuda()\nd = Box(m)\nm.cpu()\nrun(d)"),
    "two loaders": ("", f"d = {GPU}\nrun(d, 0)\nrun(d)\nrun(d, 3)", "DSL101 error"),
    "sampler": ("", f"run([1], sampler={GPU})"),
    "loader subclass": (
        "class L(DataLoader):\n def __init__(s, d, **k): super().__init__(d, num_workers=2, **k)",
        f"list(L({GPU}))",
        "DSL101 error",
    ),
    "dataset alone": (dataset("s.x = torch.ones(1).cuda()", base="Dataset"), "pass", "DSL101 warning"),
    **{
        f"worker runs {code}": (dataset(item=f"return {code}"), "run(D())", "DSL102 error")
        for code in [
            "torch.ones(1).to(0)",
            "torch.ones(1, device='cuda')",
            "torch.cuda.FloatTensor(1)",
            "torch.ones(1).type(torch.cuda.FloatTensor)",
            "torch.load('a', map_location='cuda')",
            "torch.ones(1).pin_memory()",
            "torch.cuda.set_device(0)",
        ]
    },
    "cupy": ("import cupy\n" + dataset(item="return cupy.zeros(1)"), "run(D())", "DSL102 error"),
    "global tensor": ("G = torch.ones(4).cuda()\n" + dataset(item="return G[i]"), "run(D())", "DSL102 error"),
    "harmless call": (dataset(item="return torch.cuda.is_available()"), "run(D())"),
    "main-only method": (dataset(more=" def show(s): torch.ones(1).cuda()"), "D().show()\nrun(D())"),
    "cuda without workers": (dataset(item="return torch.ones(1).cuda()"), "run(D(), 0)", "DSL102 note"),
    "spawned on purpose": (dataset(item="return torch.ones(1).cuda()"), SPAWN, "DSL102 warning"),
    "getitems": (dataset(more=" def __getitems__(s, i): return torch.ones(1).cuda()"), FORK, "DSL102 error"),
    "collate": ("def c(b): return torch.tensor(b).cuda()", "run([1], collate_fn=c)", "DSL102 error"),
    "worker init": ("def w(i): torch.cuda.set_device(i)", "run([1], worker_init_fn=w)", "DSL102 error"),
    "shared offset": (dataset(FILE, READ), FORK, "DSL201 error"),
    "one forked worker": (dataset(FILE, READ), "run(D(), 1, multiprocessing_context='fork')"),
    "one spawned worker": (dataset(FILE, READ), "run(D(), 1)", "DSL201 error"),
    "handle without workers": (dataset(FILE, READ), "run(D(), 0)", "DSL201 note"),
    "lock around reads": (
        dataset(
            "s.f = open('a', 'rb', buffering=0); s.lock = multiprocessing.Lock()", f"with s.lock: {READ}"
        ),
        FORK,
    ),
    "thread lock around reads": (
        "import threading\n" + dataset(f"{FILE}; s.lock = threading.Lock()", f"with s.lock: {READ}"),
        FORK,
        "DSL201 error",
    ),
    "global handle": ("F = open('a')\n" + dataset(item="return F.readline()"), FORK, "DSL201 error"),
    "global handle reopened": ("F = open('a')\n" + dataset(item="return F.readline()"), SPAWN),
    "unused global handle": ("F = open('a')\n" + dataset(), "run(D())"),
    "closed handle": (dataset(f"{FILE}; s.f.close()"), SPAWN, "DSL201 error"),
    "deleted handle": (dataset(f"{FILE}; del s.f"), "run(D())"),
    "part of a handle": (dataset("s.x = h5py.File('a')['x']"), SPAWN, "DSL201 error"),
    "copy from a handle": (dataset("s.x = h5py.File('a')['x'][:]"), SPAWN),
    "cursor": (dataset("s.c = sqlite3.connect('a').cursor()"), SPAWN, "DSL201 error"),
    "memory map": (dataset("s.x = np.load('a.npy', mmap_mode='r')", "return s.x[i]"), "run(D())"),
    "reduce": (dataset(H5, more=" def __reduce__(s): return D, ()"), SPAWN),
    "reduce keeps it": (dataset(H5, more=" def __reduce__(s): return Box, (s.f,)"), SPAWN, "DSL201 error"),
    "getstate": (dataset(H5, more=" def __getstate__(s): return {**s.__dict__, 'f': None}"), SPAWN),
    "fork ignores reduce": (dataset(FILE, READ, " def __reduce__(s): return D, ()"), FORK, "DSL201 error"),
    "lazy handle": (dataset("s.f = None", f"if s.f is None: {FILE}\n  {READ}"), "run(D())"),
    "unguarded call": ("run([1])", "pass", "DSL301 error"),
    "unguarded unknown count": ("run([1], int(input()))", "pass", "DSL301 warning"),
    "unguarded without workers": ("run([1], 0)", "pass"),
    "unguarded fork": ("run([1], multiprocessing_context='fork')", "pass"),
    "only built at import": ("loader = DataLoader([1], num_workers=2)", "list(loader)"),
    "assigned": ("import dill", "ForkingPickler.dumps = dill.dumps", "DSL401 error"),
    "setattr": ("import dill", "setattr(pickle, 'Pickler', dill.Pickler)", "DSL401 error"),
    "mock.patch": ("", "with mock.patch('pickle.dumps', print): run([1])", "DSL401 error"),
    "patch.object": ("", "mock.patch.object(ForkingPickler, 'dumps', print).start()", "DSL401 error"),
    "patch decorator": ("@mock.patch('pickle.dumps', print)\ndef f(): run([1])", "f()", "DSL401 error"),
    "other mock": ("", "with mock.patch('os.getcwd'): pickle.dumps(1)"),
    "constant": ("", "pickle.DEFAULT_PROTOCOL = 4", "DSL401 warning"),
    "reducer table": ("", "ForkingPickler._extra_reducers[Box] = print\nrun([1])", "DSL401 warning"),
    "registered": ("", "ForkingPickler.register(Box, print)\ncopyreg.pickle(Box, print)"),
    "subclassed": ("class P(ForkingPickler): pass", "P.dumps = print"),
    "unpickler restored": ("", "old = pickle.Unpickler\npickle.Unpickler = Box\npickle.Unpickler = old"),
    "loading side": ("", "pickle.load = functools.partial(pickle.load, encoding='latin1')"),
}


@table(RULES)
def test_rule(lint, case):
    top, main, *expected = case
    assert lint({"train.py": script(main, top)}) == expected


PATCH = "import pickle, dill\npickle.Pickler = dill.Pickler\n"
USE_BOX = "list(DataLoader(Box([1]), num_workers=2))"
PROJECTS = {
    "package main": ({"p/__init__.py": "", "p/__main__.py": HEAD + LOOP},),
    "imported loop": ({"t.py": "import lib", "lib.py": HEAD + LOOP}, "DSL301 error"),
    "imported under the guard": ({"t.py": GUARD + " import lib", "lib.py": HEAD + LOOP},),
    "notebook needs no guard": ({"n.ipynb": [HEAD, LOOP]},),
    "notebook class": ({"n.ipynb": [HEAD, BOX, f"{GUARD} {USE_BOX}"]}, "DSL302 error"),
    "notebook collate": (
        {"n.ipynb": [HEAD + RUN, "def c(b): return b\nrun([1], collate_fn=c)"]},
        "DSL302 error",
    ),
    "notebook sampler": ({"n.ipynb": [HEAD + RUN, BOX, "run([1], sampler=Box([0]))"]},),
    "notebook without workers": ({"n.ipynb": [HEAD + RUN, BOX, "run(Box([0]), 0)"]},),
    "writefile": ({"n.ipynb": [HEAD, f"%%writefile m.py\n{BOX}", "from m import Box", USE_BOX]},),
    "time magic": (
        {"n.ipynb": [HEAD + RUN, "!ls\n%time x = torch.ones(4).cuda()", "run(TensorDataset(x))"]},
        "DSL101 error",
    ),
    "patch without torch": ({"t.py": PATCH},),
    "patch imported beside torch": ({"t.py": "import torch, fix", "fix.py": PATCH}, "DSL401 error"),
    "patch before torch": ({"t.py": PATCH + "import lib", "lib.py": "import torch"}, "DSL401 error"),
}


@table(PROJECTS)
def test_project(lint, case):
    files, *expected = case
    assert lint(files) == expected


def test_item_assignment_alone_makes_a_script(lint):
    assert lint({"t.py": HEAD + "ForkingPickler._extra_reducers[int] = print"}) == ["DSL401 warning"]


ENDLESS = {
    "recursion": "def f(x): return f([x])",
    "mutual recursion": "def f(x): return g(x) + g(x)\ndef g(x): return f(x) + f(x)",
    "call tree": "def f0(x): return [x]\n"
    + "".join(f"def f{n + 1}(x): return [f{n}([x]), f{n}((x,)), f{n}(x)]\n" for n in range(40))
    + "f = f40",
    "endless loop": "def f(x):\n while input(): x = [x, x]",
    "nested loops": "def f(x): return [a for a in range(999) for b in range(999) for c in range(999)]",
    "doubling text": "def f(x):\n s = 'ab'\n" + " s = s + s\n" * 60 + " return s * 10**12, 9**9**9",
    "self-containing": "def f(x):\n a = [x]\n a.append(a)\n run(Box(a))",
    "recursive getattr": "class A:\n def __getattr__(s, n): return s.inner.other\ndef f(x): return A().a",
}


@table(ENDLESS)
def test_fault_is_found_after_unbounded_work(lint, case):
    assert lint({"train.py": script(f"f(1)\nrun({GPU})", case)}) == ["DSL101 error"]
