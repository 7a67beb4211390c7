"""The fix for DSL301: what stays at module level, what is refused, and what real workers then read."""

import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import dslint

CASES = Path(__file__).parents[1] / "cases"
LAUNCH = """\
import multiprocessing, runpy, sys
multiprocessing.set_start_method(sys.argv.pop())
runpy.run_path("train.py", run_name="__main__")
"""
GUARD = 'if __name__ == "__main__":\n'
HEAD = """\
import argparse, json, os, random, sys, time
import numpy as np
import torch
from torch.utils.data import DataLoader
"""
ROWS = """\
class Rows:
    def __len__(self):
        return 4

    def __getitem__(self, i):
        return X[i]
"""
LOOP = "for batch in DataLoader(Rows(), num_workers=2):\n    print(batch)\n"


def script(code):
    """Workers read `X`. What follows `---` comes after the loop, and `@@` places the dataset."""
    before, _, after = textwrap.dedent(code).strip("\n").partition("\n---\n")
    before = before.replace("@@", ROWS) if "@@" in before else ROWS + before
    return f"{HEAD}{before}\n{LOOP}{after}\n"


def finding(project, text, **others):
    project.write({"train.py": text, **{f"{name}.py": code for name, code in others.items()}})
    found = dslint.check(project.root, select="DSL301", cache=False)
    return next(one for one in found if one.location.path.endswith("train.py"))


def fixed(project, text, **others):
    found = finding(project, text, **others)
    assert found.fix, found.help
    (edit,) = found.fix.edits
    rows = text.splitlines(keepends=True)
    result = "".join(rows[: edit.location.row - 1]) + edit.text + "".join(rows[edit.location.end_row - 1 :])
    assert result.count("__main__") == 1
    return result


def reason(project, text, **others):
    found = finding(project, text, **others)
    assert found.fix is None, fixed(project, text, **others)
    assert "dslint failed" not in found.help
    return found.help.partition("; no automatic fix, because ")[2]


def output(project, method):
    pytest.importorskip("torch")
    command = [sys.executable, "-c", LAUNCH, method]
    result = subprocess.run(command, cwd=project.root, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


# A line that ends in `# main` has to be guarded, and every other top-level line has to stay.
CURED = [
    "random.seed(0)\nX = random.sample(range(9), 9)",
    "random.seed(0)\nids = list(range(9))\nrandom.shuffle(ids)\nX, v = ids[:4], ids[4:]\nprint(v)  # main",
    "np.random.seed(1)\nskipped = np.random.rand(3)\nX = np.random.rand(4)\nlater = np.random.rand()  # main",
    "torch.manual_seed(0)  # main\nrandom.seed(1)\nX = random.sample(range(9), 4)",
    "rng = np.random.default_rng(0)\nrng.random()\nX = rng.permutation(4)",
    "X = torch.randperm(4, generator=torch.Generator().manual_seed(0))",
    "X = [3, 2, 1, 0]\nalias = X\nalias.sort()",
    "X = [[0], [1], [2], [3]]\nfor row in X:\n    row.append(1)",
    "X = [0] * 4\nbox = {'x': X}\nbox['x'][0] = 1",
    "X = np.zeros(4)\nview = X[:2]\nview += 1",
    "X = {}\ndef fill(table):\n    table[0] = 1\nfill(X)",
    "def load():\n    global X\n    X = [1] * 4\nload()",
    "X = [1] * 4\nX = [2] * 4",
    "X = {}\nfor i in range(4):\n    X[i] = i\nfor i in range(2): print(i, X[i])  # main",
    "X = sorted(set('abcd'))",
    "STOP = {'a', 'b'}\nX = [c for c in 'abcdef' if c not in STOP]",
    "X = json.load(open('ids.json'))\n---\ntorch.save({}, 'model.pt')  # main",
    "X = sorted(os.listdir('data'))\nos.makedirs('runs')  # main",
    "os.environ['N'] = '4'\nX = range(int(os.environ['N']))",
    "sys.path.append('..')\ntorch.set_default_dtype(torch.float64)\nX = torch.ones(4)",
    "from PIL import ImageFile\nImageFile.LOAD_TRUNCATED_IMAGES = True\nX = 'abcd'",
    "print('start')  # main\nimport re\nX = 'abcd'\n@@",
    "X = 'abcd'\nSTAMP = time.time()  # main\nSIZE = 4\nDEVICE = torch.device('cpu')",
    "X = {0: 1, 'net': {'rate': 0.1}}\nmake(X['net']['rate'])  # main",
    """
    p = argparse.ArgumentParser()
    p.add_argument('--seed', type=int, default=0)
    p.add_argument('--sizes', nargs='+')
    args = p.parse_args()
    print(args, vars(args))  # main
    def seed_all(seed):
        random.seed(seed)
        os.environ['PYTHONHASHSEED'] = str(seed)
        torch.manual_seed(seed)
        if torch.cuda.is_available():
            torch.cuda.manual_seed_all(seed)
        torch.backends.cudnn.deterministic = True
    seed_all(args.seed)
    X = torch.rand(4)
    make(args.seed)  # main
    """,
    """
    class Vocabulary:
        def __init__(self, words):
            self.numbers = {word: n for n, word in enumerate(words)}
        def __getitem__(self, word):
            return self.numbers[word]
    X = Vocabulary([0, 1, 2, 3])
    """,
]


@pytest.mark.parametrize("code", CURED)
def test_workers_repeat_just_what_they_need(project, code):
    text = script(code)
    after = fixed(project, text).splitlines()
    for line in text.replace(LOOP, "").splitlines():
        assert not line or ("    " + line if line.endswith("# main") else line) in after, "\n".join(after)


REFUSED = [
    ("X = random.sample(range(9), 4)", "not certainly seeded"),
    ("if len(sys.argv) > 1:\n    random.seed(0)\nX = random.sample(range(9), 4)", "not certainly seeded"),
    ("np.random.seed(0)\nX = torch.rand(4)", "not certainly seeded"),
    ("SEED = None\nrandom.seed(SEED)\nX = random.sample(range(9), 4)", "not certainly seeded"),
    ("random.seed(int(time.time()))\nX = random.sample(range(9), 4)", "`time.time`"),
    ("X = np.random.default_rng().permutation(4)", "another value each time"),
    ("g = torch.Generator()\ng.seed()\nX = torch.rand(4, generator=g)", "`g.seed`"),
    ("torch.manual_seed(0)\nnet = torch.nn.Linear(1, 1)\nX = torch.rand(4)", "`torch.nn.Linear`"),
    ("random.seed(0)\nprint(random.random())\nX = random.sample(range(9), 4)", "prints"),
    ("X = list(set('abcd'))", "the order of a set"),
    ("X = sorted({'a', 'b'}, key=len)", "the order of a set"),
    ("X = sorted('abcd', key=hash)", "`hash`"),
    ("X = [os.getpid()] * 4", "`os.getpid`"),
    ("X = [__name__] * 4", "`__name__`"),
    ("X = list(DataLoader(range(4), num_workers=1))", "starts workers"),
    ("X = [1] * 4\n---\nX = [2] * 4", "starts workers"),
    ("X = [1] * 4\n---\nX.append(2)", "starts workers"),
    ("X = [1] * 4\n---\ndel X", "starts workers"),
    ("X = [1] * 4\nmystery(X)", "`mystery`"),
    ("X = [1] * 4\nadd = X.append\nadd(1)", "`add`"),
    ("X = [1] * 4\nrandom.shuffle(X)", "not certainly seeded"),
    ("X = torch.zeros(4)\ntorch.nn.init.normal_(X)", "normal_"),
    ("X = np.zeros(4)\nnp.sqrt([time.time()] * 4, out=X)", "`time.time`"),
    ("X = {}\nX[0] = []\nrow = X[0]\nrow.append(time.time())", "`time.time`"),
    ("base = [1] * 4\nX = base\nbase.append(time.time())", "`time.time`"),
    ("X = [1] * 4\ndef get():\n    return X\nget().append(time.time())", "`time.time`"),
    ("X = [1] * 4\nboxes = []\nboxes.append(X)\nboxes[0].append(time.time())", "`time.time`"),
    ("X = [[1]] * 4\nfor n, row in enumerate(X):\n    row.append(time.time())", "`time.time`"),
    ("X = [[1]] * 4\nRows()[0].append(time.time())", "`time.time`"),
    ("X = [[1]] * 4\nrow = X.copy()[0]\nrow.append(time.time())", "`time.time`"),
    ("X = [[1]] * 4\nX.pop().append(time.time())", "`time.time`"),
    ("numbers = iter(range(9))\nprint(next(numbers))\nX = list(numbers)", "prints"),
    ("numbers = (n for n in range(9))\nprint(3 in numbers)\nX = list(numbers)", "prints"),
    ("X = 'abcd'\nRows.scale = time.time()", "`time.time`"),
    ("X = 'abcd'\nfor kind in [Rows]:\n    setattr(kind, 'scale', 2)", "`setattr`"),
    ("X = 'abcd'\nglobals()['X'] = 'efgh'", "`globals`"),
    ("np.save('x', np.arange(4))\nX = np.load('x.npy')", "`np.save`"),
    ("X = json.load(open('a.json'))\nopen('a.json', 'w').write('[]')", "`open`"),
    ("X = os.listdir('data')\nopen('data/new', 'w').close()", "`open`"),
    ("X = open('a').read()\nos.chdir('data')", "`os.chdir`"),
    ("X = os.getenv('A', 'abcd')\nos.environ['A'] = 'efgh'", "`os.environ`"),
    ("log = open('log', 'w')\nX = [log.name] * 4", "writes a file"),
    ("X = torch.ones(4).cuda()", "cuda"),
    ("X = 'abcd'\nprint(torch.ones(1))\ntorch.set_default_dtype(torch.float64)", "prints"),
    ("X = 'abcd'\ntorch.set_mystery(1)", "may set something up"),
    ("X = 'abcd'\ntorch.manual_seed(0)\nprint(1)\nimport mystery", "the import on line"),
    ("X = 'abcd'\nos.system('pip install timm')\nimport timm", "runs a program"),
    ("X = 'abcd'\ndef f():\n    return 1\nprint(f())\ndef f():\n    return 2\nRows.f = f", "prints"),
    ("X = [[1]] * 4\nlist(map(lambda row: row.append(time.time()), X))", "`time.time`"),
    ("import functools\n@functools.cache\ndef X():\n    return random.random()\nX()", "not certainly seeded"),
    ("X = json.load(sys.stdin)", "`sys.stdin`"),
    ("X = open('/dev/urandom', 'rb').read(4)", "another value each time"),
    ("X = open(sys.argv[1]).read()\nrewrite(sys.argv[1])", "`rewrite`"),
    (GUARD + "    X = 'abcd'", "the guard on line"),
    ("X = 'abcd'\n" + GUARD + "    pass\nelse:\n    print(1)", "one guard"),
    (
        """
        class Table:
            rows = []
            def __init__(self):
                self.rows.append(time.time())
        X = Table.rows
        Table()
        """,
        "`time.time`",
    ),
    (
        """
        class Holder:
            def __init__(self, rows):
                self.rows = rows
            def mix(self):
                random.shuffle(self.rows)
        X = [1, 2, 3, 4]
        holder = Holder(X)
        holder.mix()
        """,
        "not certainly seeded",
    ),
    (
        """
        p = argparse.ArgumentParser()
        p.add_argument('--seed', type=int)
        random.seed(p.parse_args().seed)
        X = random.sample(range(9), 4)
        """,
        "not certainly seeded",
    ),
]


@pytest.mark.parametrize(("code", "why"), REFUSED)
def test_no_fix_where_workers_could_see_something_else(project, code, why):
    assert why in reason(project, script(code))


STATE = """\
import random
SIZE = 1
TABLE = {}
def configure(size):
    global SIZE
    SIZE = size
class Items:
    def __len__(self):
        return 4
    def __getitem__(self, i):
        return SIZE, TABLE
"""
USE = HEAD + "import data\n%s\n" + LOOP.replace("Rows", "data.Items")


@pytest.mark.parametrize("line", ["data.SIZE = %s", "data.configure(%s)", "data.TABLE[0] = %s"])
def test_state_of_another_module(project, line):
    assert f"\n{line % 2}\n" in fixed(project, USE % (line % 2), data=STATE)
    assert "`time.time`" in reason(project, USE % (line % "time.time()"), data=STATE)


def test_value_that_another_module_draws_at_import(project):
    assert "line 2 of data.py" in reason(project, USE % "", data=STATE.replace("= 1", "= random.random()"))


@pytest.mark.parametrize(
    ("other", "is_fixed"),
    [("from train import Rows", True), ("from train import batch", False), ("import train", False)],
)
def test_script_that_another_file_imports(project, other, is_fixed):
    assert bool(finding(project, script("X = 'abcd'"), other=other).fix) == is_fixed


@pytest.mark.parametrize(
    "code",
    [
        "def show():\n    print(total)\ntotal = time.time()\nshow()",
        "main = print",
        "max = max(1, 2)\nprint(max)",
        "import atexit\natexit.register(print)",
        "print(eval('1'))",
    ],
)
def test_names_stay_global_where_something_needs_that(project, code):
    text = HEAD + code + "\n" + LOOP.replace("Rows()", "[1]")
    assert "def main" not in fixed(project, text)


def test_what_each_worker_sets_for_itself_is_no_obstacle(project):
    start = "X = None\ndef start(_):\n    global X\n    X = os.urandom(4)\n    np.seterr('raise')"
    assert "def main" in fixed(project, script(start).replace("=2)", "=2, worker_init_fn=start)"))


def test_guards_are_merged_with_comments_and_strings_kept(project):
    before = HEAD + (
        f"{GUARD[:-1]}  # first\n    print(0)\n    # after\n"
        '# about\ntext = """a\n  b"""\n\n\ndef helper():\n    pass\n\n\n'
        f"list(DataLoader([1], num_workers=1))\n{GUARD}    print(text)\n"
    )
    assert fixed(project, before) == HEAD + (
        "\n\ndef helper():\n    pass\n\n\ndef main():\n    # first\n    print(0)\n    # after\n"
        '    # about\n    text = """a\n  b"""\n\n\n'
        f"    list(DataLoader([1], num_workers=1))\n    print(text)\n\n\n{GUARD}    main()\n"
    )


CIFAR = """\
'''Train CIFAR10.'''
import argparse
import os

import torch
import torch.backends.cudnn as cudnn
import torch.nn as nn
import torch.optim as optim
import torchvision
import torchvision.transforms as transforms

from models import *

parser = argparse.ArgumentParser(description='CIFAR10')
parser.add_argument('--lr', default=0.1, type=float)
parser.add_argument('--resume', '-r', action='store_true')
args = parser.parse_args()
device = 'cuda' if torch.cuda.is_available() else 'cpu'
best = 0
print('==> Preparing data..')
transform = transforms.Compose([transforms.RandomCrop(32), transforms.ToTensor()])
trainset = torchvision.datasets.CIFAR10(root='./data', download=True, transform=transform)
loader = torch.utils.data.DataLoader(trainset, batch_size=128, shuffle=True, num_workers=2)

import matplotlib.pyplot as plt

class Head(nn.Module):
    def __init__(self):
        super(Head, self).__init__()
        self.linear = nn.Linear(10, len(trainset.classes))

    def forward(self, x):
        return self.linear(x.to(device)) * args.lr

net = nn.Sequential(Net(), Head()).to(device)
if device == 'cuda':
    net = torch.nn.DataParallel(net)
    cudnn.benchmark = True
if args.resume:
    assert os.path.isdir('checkpoint')
    net.load_state_dict(torch.load('./checkpoint/ckpt.pth'))
optimizer = optim.SGD(net.parameters(), lr=args.lr)
scheduler = optim.lr_scheduler.LambdaLR(optimizer, lambda epoch: 1 / len(loader))

def train(epoch):
    global best
    for inputs, targets in loader:
        nn.functional.cross_entropy(net(inputs), targets).backward()
        optimizer.step()
    best = epoch
    torch.save(net.state_dict(), './checkpoint/ckpt.pth')

for epoch in range(200):
    train(epoch)
"""


def test_classic_training_script(project):
    models = "import torch.nn as nn\nclass Net(nn.Module):\n    def forward(self, x):\n        return x\n"
    above, below = fixed(project, CIFAR, models=models).split(GUARD)
    assert all(
        f"\n{start}" in above for start in ("args =", "device =", "class Head", "def train", "import mat")
    )
    assert all(f"    {start}" in below for start in ("print(", "trainset =", "net =", "for epoch"))


@pytest.mark.parametrize("case", ["unguarded-endless-generator", "unguarded-peek-cpu-count"])
def test_fixed_case_is_clean(project, case):
    shutil.copytree(CASES / case, project.root, dirs_exist_ok=True)
    assert project.run("--fix", "--unsafe-fixes").returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_spawned_workers_read_what_forked_ones_did(project):
    code = """
        print("start")
        random.seed(0)
        ids = list(range(100))
        alias = ids
        random.shuffle(alias)
        torch.manual_seed(1)
        net = torch.nn.Linear(1, 1)
        X = ids[:4]
        @@
        print(random.random(), net.weight.item())
        """
    project.write({"train.py": script(code)})
    before = output(project, "fork")
    assert project.run("--fix", "--unsafe-fixes").returncode == 0
    assert output(project, "spawn") == before
