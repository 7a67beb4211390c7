"""The fix for DSL401 removes a patch only where nothing relies on it."""

import pytest

HEAD = "import torch\nfrom torch.utils.data import DataLoader\n"
CODE = "DSL401"
TOP = HEAD + "import dill, pickle\nfrom multiprocessing.reduction import ForkingPickler\n"
QUEUES = "ForkingPickler.dumps = dill.dumps\n"
LOOP = "if __name__ == '__main__':\n    list(DataLoader([1], num_workers=2, collate_fn=%s))\n"


def test_patches_are_removed(fixed):
    patches = "pickle.dumps = dill.dumps\nif dill:\n    pickle.dump = dill.dump\n"
    patches += "    setattr(pickle, 'Pickler', dill.Pickler)\npickle.DEFAULT_PROTOCOL = 4\n"
    assert fixed(TOP + patches, CODE) == TOP + "if dill:\n    pass\n"


def test_patch_that_was_meant_for_a_lambda_is_removed(fixed):
    assert "dumps" not in fixed(TOP + QUEUES + LOOP % "lambda rows: rows", CODE)


@pytest.mark.parametrize(
    "body",
    [
        "pickle.dumps = dill.dumps\npickle.dumps(print)\n",
        "pickle.dumps = dill.dumps\nfrom pickle import dumps as d\nd(print)\n",
        "pickle.Pickler = dill.Pickler\ntorch.save(print, 'a')\n",
        "pickle.DEFAULT_PROTOCOL = 2\nimport shelve\nshelve.open('a')\n",
        "def logged(x):\n    print(x)\npickle.dumps = logged\n",
        "pickle.dumps = dill.dumps\nimport lib\nlib.store(lambda: 1)\n",
        QUEUES + "torch.multiprocessing.get_context('fork').Pool().map(abs, [1])\n",
        QUEUES + "def collate(rows):\n    return lambda: rows\n" + LOOP % "collate",
        QUEUES + "def collate(rows):\n    class Batch: pass\n    return Batch()\n" + LOOP % "collate",
        "import multiprocessing.reduction as r\nr.dump = dill.dump\n" + LOOP % "lambda rows: rows",
        "ForkingPickler._extra_reducers.clear()\n",
    ],
)
def test_patch_that_the_program_may_rely_on_stays(refused, body):
    refused(TOP + body, CODE)
