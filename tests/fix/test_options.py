"""The fix for DSL306 cures a program that fails, and leaves alone one that may work."""

import pytest

HEAD = "import torch\nfrom torch.utils.data import DataLoader\n"
CODE = "DSL306"
ARGS = HEAD + (
    "import argparse, os\n"
    "parser = argparse.ArgumentParser()\n"
    "parser.add_argument('--workers', type=int, default=0)\n"
    "parser.add_argument('--timeout', type=int, default=5)\n"
    "args = parser.parse_args()\n"
)
IDLE = "DataLoader([1], persistent_workers=True)"
MAKE = HEAD + f"def make():\n    return {IDLE}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("num_workers=n, persistent_workers=True", "num_workers=n, persistent_workers=n > 0"),
        (
            "num_workers=n, prefetch_factor=4, timeout=5",
            "num_workers=n, prefetch_factor=4 if n > 0 else None, timeout=5 if n > 0 else 0",
        ),
        ("timeout=5, prefetch_factor=4, num_workers=0", "num_workers=0"),
        ("timeout=5, prefetch_factor=4, shuffle=True", "shuffle=True"),
        ("\n    timeout=5,\n    shuffle=True,\n", "\n    shuffle=True,\n"),
        ("num_workers=0, **shared", 'num_workers=0, **{**shared, "prefetch_factor": None, "timeout": 0}'),
        (
            "num_workers=n, prefetch_factor=8 if n > 0 else 2",
            "num_workers=n, prefetch_factor=8 if n > 0 else None",
        ),
        ("1, False, None, None, 0, None, False, False, 5", "1, False, None, None, 0, None, False, False, 0"),
        (
            "num_workers=count(), prefetch_factor=2, timeout=5",
            (
                "num_workers=(workers := count()), prefetch_factor=2 if workers > 0 else None, "
                "timeout=5 if workers > 0 else 0"
            ),
        ),
    ],
)
def test_option_follows_the_count(fixed, before, after):
    program = HEAD + "n = 0\nshared = dict(prefetch_factor=2, timeout=3)\ndef count():\n    return 0\n"
    program += "list(DataLoader([1],%s))\n"
    gap = "" if before.startswith("\n") else " "
    assert fixed(program % (gap + before), CODE) == program % (gap + after)


def test_shared_options_are_overridden_at_each_idle_loader(fixed):
    calls = "".join(f"DataLoader([1], num_workers={n}, **shared)\n" for n in (0, 2, 0))
    text = fixed(HEAD + 'shared = {"persistent_workers": True}\n' + calls, CODE)
    assert text.endswith(calls.replace("0, **shared", '0, **{**shared, "persistent_workers": False}'))


TWO = "a = DataLoader([1], shuffle=True, **o)\nb = DataLoader([2], **o)\nfor x in a: pass\nlist(b)\n"


@pytest.mark.parametrize(
    "body",
    [
        "o = {'num_workers': 0, 'persistent_workers': True}\n" + TWO,
        "o = dict(persistent_workers=True, prefetch_factor=2, timeout=9)\n" + TWO,
        "o = dict(num_workers=args.workers, persistent_workers=True, prefetch_factor=2)\n" + TWO,
        "o = dict(num_workers=int(os.environ.get('N', 0)), timeout=args.timeout)\n" + TWO,
        "o = {}\no['prefetch_factor'] = 2\no.update(persistent_workers=True)\n" + TWO,
        "o = dict(persistent_workers=True)\n" + TWO.replace("**o", "num_workers=args.workers, **o"),
        "o = dict(persistent_workers=True)\n" + TWO.replace("**o", "**o, num_workers=args.workers"),
        "o = dict(persistent_workers=True)\nc = dict(num_workers=args.workers)\n"
        + TWO.replace("**o", "**o, **c"),
        "o = dict(num_workers=args.workers)\n" + TWO.replace("**o", "persistent_workers=True, **o"),
        "o = dict(num_workers=args.workers, timeout=3)\n" + TWO.replace("**o", "prefetch_factor=2, **o"),
        "def o():\n    return dict(timeout=4)\n" + TWO.replace("**o", "num_workers=args.workers, **o()"),
        (
            "def make(d, **kw):\n    return DataLoader(d, **kw)\n"
            "list(make([1], persistent_workers=True))\nlist(make([1], num_workers=args.workers, timeout=3))\n"
        ),
        (
            "class Data:\n    def __init__(self, n):\n"
            "        self.options = dict(num_workers=n, persistent_workers=True, prefetch_factor=3)\n"
            "    def train(self):\n        return DataLoader([1], **self.options)\n"
            "    def val(self):\n        return DataLoader([1], **self.options)\n"
            "data = Data(args.workers)\nlist(data.train()), list(data.val())\n"
        ),
        "list(DataLoader([1], num_workers=args.workers, sampler=sorted([0]), timeout=args.timeout))\n",
        (
            "list(DataLoader([1], num_workers=min(4, args.workers), multiprocessing_context='spawn'))\n"
            "list(DataLoader([1], multiprocessing_context=torch.multiprocessing.get_context('spawn')))\n"
        ),
    ],
)
def test_usual_shapes_are_cured(fixed, body):
    fixed(ARGS + body, CODE)


@pytest.mark.parametrize(
    "rest",
    [
        "try:\n    make()\nexcept KeyboardInterrupt:\n    pass\nfinally:\n    print()\n",
        "try:\n    make()\nexcept (OSError, RuntimeError):\n    pass\n",
        "try:\n    make()\nexcept Exception as e:\n    print(e)\n    raise\n",
        "import sys\ntry:\n    make()\nexcept ValueError:\n    sys.exit(1)\n",
        "try:\n    import x\nexcept Exception:\n    make()\n",
        (
            "import contextlib\nwith contextlib.suppress(KeyError), torch.no_grad(), open('f') as f:\n"
            "    make()\n"
        ),
        (
            "def timed(f):\n    def run():\n        return f()\n    return run\n@timed\ndef go():\n"
            "    make()\ngo()\n"
        ),
        "@torch.no_grad()\ndef go():\n    make()\ngo()\n",
        "import fire\nif __name__ == '__main__':\n    fire.Fire(make)\n",
        "loader = make()\ntry:\n    list(loader)\nexcept Exception:\n    pass\n",
        (
            "class T:\n    def __init__(self):\n        self.a = make()\nt = T()\ntry:\n    t.fit()\n"
            "except Exception:\n    pass\n"
        ),
    ],
)
def test_handlers_that_cannot_keep_the_program_going_are_no_obstacle(fixed, rest):
    assert "persistent" not in fixed(MAKE + rest, CODE)


CAUGHT = "try:\n    %s\nexcept ValueError:\n    pass\n"


@pytest.mark.parametrize(
    "rest",
    [
        CAUGHT % "make()",
        "import sys\ncode = 0\ntry:\n    make()\nexcept ValueError:\n    sys.exit(code)\n",
        "class A:\n    def a(self):\n        make()\nf = getattr(A(), input())\n" + CAUGHT % "f()",
        "class A:\n    def __getattr__(self, name):\n        make()\n",
        "try:\n    make()\nexcept:\n    pass\n",
        "ERRORS = (ValueError,)\ntry:\n    make()\nexcept ERRORS:\n    pass\n",
        "import sys\ntry:\n    make()\nexcept ValueError:\n    sys.exit(0)\n",
        "def go():\n    try:\n        make()\n    finally:\n        return\ngo()\n",
        (
            "try:\n    try:\n        make()\n    except ValueError:\n        raise OSError\n"
            "except OSError:\n    pass\n"
        ),
        (
            "def go(x):\n    try:\n        make()\n    except ValueError:\n        if x:\n"
            "            return\n        raise\n"
        ),
        "import contextlib\nwith contextlib.suppress(Exception):\n    make()\n",
        "import pytest\ndef test():\n    with pytest.raises(ValueError):\n        make()\n",
        "import pytest\npytestmark = pytest.mark.xfail\ndef test():\n    make()\n",
        (
            "import unittest\nclass T(unittest.TestCase):\n    @unittest.expectedFailure\n"
            "    def test(self):\n        make()\n"
        ),
        (
            "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n"
            "        self.assertRaises(ValueError, make)\n"
        ),
        "import tenacity\n@tenacity.retry\ndef go():\n    make()\ngo()\n",
        (
            "def safe(f):\n    def run():\n        try:\n            f()\n        except Exception:\n"
            "            pass\n"
            "    return run\n@safe\ndef go():\n    make()\ngo()\n"
        ),
        (
            "def attempt(f):\n    try:\n        f()\n    except ValueError:\n        pass\n"
            "attempt(lambda: make())\n"
        ),
        (
            "class Quiet:\n    def __enter__(self): pass\n    def __exit__(self, *a):\n        return True\n"
            "with Quiet():\n    make()\n"
        ),
        (
            "import contextlib\n@contextlib.contextmanager\ndef quiet():\n    try:\n        yield\n"
            "    except ValueError:\n        pass\nwith quiet():\n    make()\n"
        ),
        "import contextlib\nwith contextlib.ExitStack() as s:\n    s.enter_context(quiet())\n    make()\n",
        (
            "ways = {'a': make}\nfor way in ways.values():\n    try:\n        way()\n"
            "    except ValueError:\n        pass\n"
        ),
        "import functools\nlater = functools.partial(make)\n" + CAUGHT % "later()",
        "def go():\n    yield make()\nitems = go()\n" + CAUGHT % "next(items)",
        "class A:\n    def __init__(self):\n        make()\nclass B(A): pass\n" + CAUGHT % "B()",
        "class A:\n    def __iter__(self):\n        return iter(make())\na = A()\n" + CAUGHT % "list(a)",
        "class A:\n    @property\n    def loader(self):\n        return make()\n" + CAUGHT % "A().loader",
        "import sys\n" + CAUGHT % "globals()[sys.argv[1]]()",
        "import threading\nthreading.Thread(target=make).start()\n",
        "WAYS = []\ndef way(f):\n    WAYS.append(f)\n    return f\n@way\ndef go():\n    make()\n"
        + CAUGHT % "WAYS[0]()",
    ],
)
def test_error_that_may_be_caught_or_expected_stays(refused, rest):
    assert "train.py:" in refused(MAKE + rest, CODE)


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (MAKE, "from train import make as build\n" + CAUGHT % "build()"),
        (MAKE, "import train\n" + CAUGHT % "train.make()"),
        (MAKE, "import train\n" + CAUGHT % "getattr(train, 'make')()"),
        (MAKE, "from train import *\n" + CAUGHT % "make()"),
        (HEAD + IDLE, CAUGHT % "import train"),
        (HEAD + f"make = lambda: {IDLE}\nmake()\n", "import train\n" + CAUGHT % "train.make()"),
        (
            HEAD + f"if __name__ == '__main__':\n    {IDLE}\n",
            "import runpy\n" + CAUGHT % "runpy.run_path('train.py', run_name='__main__')",
        ),
    ],
)
def test_error_that_another_file_catches_stays(refused, own, other):
    assert "`except` at" in refused({"train.py": own, "other.py": other}, CODE)


@pytest.mark.parametrize(
    "rest",
    [
        "print(loader.timeout)",
        "print(vars(loader))",
        "print(getattr(loader, 'timeout'))",
        "def show(l):\n    print(l.timeout)\nshow(loader)",
        "for name, l in {'a': loader}.items():\n    print(l.timeout)",
        "import copy\nprint(copy.copy(loader).timeout)",
        "loader.num_workers = 2",
        "class A: pass\na = A()\na.kept = loader\nfor v in vars(a).values():\n    print(v.timeout)",
        "import lib\nlib.clone(loader)",
        "try:\n    list(loader)\nexcept AssertionError:\n    pass",
        (
            "from tqdm import tqdm\nbar = tqdm(loader)\ntry:\n    for x in bar: pass\n"
            "except Exception:\n    pass"
        ),
    ],
)
def test_timeout_that_a_working_program_may_see_stays(refused, rest):
    refused(HEAD + "loader = DataLoader([1], timeout=5)\n" + rest, CODE)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (
            "def f():\n    print()\n    return 2\nDataLoader([1], prefetch_factor=f())",
            "`f()` may have an effect",
        ),
        ("def f():\n    return 0\nDataLoader([1], timeout=1, num_workers=f())", "cannot be evaluated twice"),
        (
            (
                "class C:\n    @property\n    def n(self):\n        print()\n        return 0\n"
                "c = C()\nDataLoader([1], timeout=1, num_workers=c.n)"
            ),
            "cannot be evaluated twice",
        ),
        (
            "class Mine(DataLoader):\n    def wait(self):\n        return self.timeout\nMine([1], timeout=3)",
            "`Mine`",
        ),
    ],
)
def test_arguments_are_evaluated_once_and_reach_torch(refused, body, reason):
    assert reason in refused(HEAD + body, CODE)


def test_error_that_a_doctest_expects_stays(refused):
    doctest = '"""\n>>> make()\nTraceback (most recent call last):\nValueError: no workers\n"""\n'
    assert "doctest" in refused(doctest + MAKE, CODE)
