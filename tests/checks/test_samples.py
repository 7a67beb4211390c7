"""Stored samples that are changed in place. `<<faulty|safe>>` marks where twins differ.

Each twin is also run for two epochs, so the linter is held to what NumPy and torch really do.
"""

import json
import re
import textwrap

import pytest

import dslint

HEAD = """\
import copy, dataclasses, functools, json, pickle, random
import numpy as np, torch
from torch.utils.data import DataLoader, Dataset, IterableDataset
@dataclasses.dataclass
class Record:
    box: object
def halve(x):
    x /= 2
    return x
def same(x): return x
def parsed(rows): return json.loads(json.dumps(rows))
def unpickled(data): return pickle.loads(pickle.dumps(data))
"""
CHOICE = re.compile(r"<<(.*?)\|(.*?)>>", re.DOTALL)


def program(stored, item, *, method="__getitem__(self, i)", options="", epochs=3):
    base = "IterableDataset" if "iter" in method else "Dataset"
    return (
        f"{HEAD}class Data({base}):\n    def __init__(self):\n"
        f"        self.data = {stored}\n"
        "        self.done, self.cache, self.flag = set(), {}, bool(random.random())\n"
        f"    def __len__(self): return 4\n    def {method}:\n{textwrap.indent(item, ' ' * 8)}\n"
        f"if __name__ == '__main__':\n    loader = DataLoader(Data(), {options})\n"
        f"    {'for epoch in range(3)' if epochs > 1 else 'if True'}:\n        for batch in loader: pass\n"
    )


def changing(stored, change):
    return program(stored, f"x = self.data[i]\n{change}\nreturn x")


ARRAY = "np.arange(2.0, 26.0, dtype=np.float32).reshape(4, 2, 3)"
TENSOR = "torch.rand(4, 2, 3)"
ROWS = "[{'box': [8.0, 4.0], 'label': 5, 'text': 'a', 'ids': [1, 2]} for _ in range(4)]"
ARRAYS = "[{'image': np.ones((2, 3))} for _ in range(4)]"
PARSED = f"parsed({ROWS})"
TWINS = {
    "array": changing(ARRAY, "<<x /= 2|x = x / 2>>"),
    "one dimension": changing("np.ones(<<(4, 2)|4>>)", "x += 1"),
    "one dimension of a tensor": changing("<<torch|np>>.ones(4)", "x += 1"),
    "index list": program(ARRAY, "x = self.data[<<i|[i]>>]\nx *= 2\nreturn x"),
    "two axes": program("np.ones((4, 2))", "x = self.data[i, <<:|0>>]\nx *= 2\nreturn x"),
    "columns by list": changing(ARRAY, "x = x[:, <<:2|[0, 1]>>]\nx *= 2"),
    "width": changing(ARRAY, "x[:, 2] -= x[<<:, 0|0, 2>>]"),
    "from other columns": changing(ARRAY, "x[:, 2:] = x[:, <<2:|:1>>] + 3"),
    "undone": changing(ARRAY, "x += 1\ny = x.copy()\n<<pass|x -= 1>>\nx = y"),
    "undone by a method": changing(TENSOR, "y = x.add_(4).clone()\n<<pass|x.sub_(4)>>\nx = y"),
    "out": changing(TENSOR, "torch.mul(x, 0.5, out=<<x|torch.empty(2, 3)>>)\nx = x.clone()"),
    "out by position": changing(ARRAY, "np.add(1, x<<, x|>>)"),
    "out by keywords": changing(TENSOR, "torch.sub(input=<<x|torch.ones(2, 3)>>, other=2, out=x)"),
    "out in a tuple": changing(ARRAY, "np.divide(x, <<2|1>>, out=(x,))"),
    "out subscripted": program(
        ARRAY, "return np.multiply(self.data[i]<<|.clip(5, 5)>>, 2, out=self.data[i])"
    ),
    "out of another column": changing(ARRAY, "np.add(x[:, <<0|1>>], 1, out=x[:, 0])"),
    "out of one input": changing(ARRAY, "np.<<sqrt|abs>>(x, x)"),
    "out clipped": changing(ARRAY, "<<x *= 2|pass>>\nnp.clip(x, 0, 999, out=x)"),
    "out centred": changing(ARRAY, "np.subtract(x, <<0.5|x.mean()>>, out=x)"),
    "out masked": changing(ARRAY, "np.multiply(x, <<2|np.eye(2, 3)>>, out=x)"),
    "out where": changing(ARRAY, "np.add(x, 99, out=x<<|, where=x < 9>>)"),
    "out grown": changing(ARRAY, "np.add(<<x|np.ones(3)>> * 2, 1, out=x)"),
    "out undone": changing(ARRAY, "y = np.add(x, 4, out=x)\nx = y.copy()\n<<pass|y -= 4>>"),
    "out refilled": changing(ARRAY, "<<pass|np.add(np.ones(3), 1, x)>>\nnp.multiply(x, 2, x)"),
    "out refilled whole": changing(ARRAY, "<<pass|np.add(np.ones(3), 1, self.data)>>\nx *= 2"),
    "truth values": changing("np.zeros((4, 3), <<float|bool>>)", "x += np.ones(3, bool)"),
    "truth values in a list": changing(
        "[torch.zeros(3, dtype=torch.<<int|bool>>) for _ in range(4)]", "x.add_(True)"
    ),
    "cast to truth values": changing("np.ones(12).astype(<<int|bool>>).reshape(4, 3)", "x += True"),
    "restored": changing(
        ROWS, "old = x['label']\nx['label'] -= 1\ny = dict(x)\n<<pass|x['label'] = old>>\nx = y"
    ),
    "tuple": changing("unpickled([<<[1]|(1,)>>] * 4)", "x += <<[2]|(2,)>>"),
    "fields": changing(
        "[Record(np.ones(2)) for _ in range(4)]", "x = <<vars|dataclasses.asdict>>(x)\nx['box'] += 1"
    ),
    "refilled": changing(ARRAY, "<<pass|self.data.fill(0)>>\nx += 1"),
    "refilled by a slice": changing(ARRAY, "<<pass|self.data[:] = 0>>\nx += 1"),
    "memoized": changing(ARRAY, "x /= 2").replace(
        "def __getitem__", "@<<same|functools.cache>>\n    def __getitem__"
    ),
    "cached": program(
        ARRAY,
        "try: return self.cache[i]\nexcept KeyError:\n    x = self.data[i]\n    x /= 2\n"
        "    <<pass|self.cache[i] = x>>\n    return x",
    ),
    "taken off again": changing(ROWS, "y = x['ids']\ny.append(0)\nx = list(y)\n<<pass|del y[-1]>>"),
    "normalised first": changing(TENSOR, "<<pass|x /= x.max()>>\nx *= 256"),
    "length tested": changing(ROWS, "n = len(x['ids'])\nif <<self.flag|n < 3>>: x['ids'].append(0)"),
    "optional field": changing(PARSED, "if <<'ids' in x|x['ids'][0] < 2>>: x['ids'][0] *= 2"),
    "reversed": changing(ARRAY, "x = x[<<:|::-1>>].reshape(-1)\nx *= 2"),
    "window": program("np.arange(9.0)", "x = self.data[i : i + 3]\nx -= <<1|0>>\nreturn x"),
    "window of a list": program(
        "<<np.array|list>>([1.0] * 9)", "x = self.data[i : i + 3]\nx[0] *= 2\nreturn x"
    ),
    "subscript": program(ARRAY, "<<self.data[i] *= 2|self.data[i] = 2>>\nreturn self.data[i]"),
    "written back": program(ARRAY, "x = self.data[i] + 1\n<<self.data[i] = x|pass>>\nreturn x"),
    "column": changing(ARRAY, "<<|x = x.copy(); >>x[:, 0] *= 2"),
    "ellipsis": changing(ARRAY, "<<|x = np.array(x); >>x[..., [0, 1]] *= 2"),
    "corners": changing(ARRAY, "x[:, 2] <<+=|=>> x[:, 0]"),
    "centred": changing(ARRAY, "x -= <<0.5|x.mean()>>"),
    "centred on a row": changing(ARRAY, "x -= <<0.5|x[0].copy()>>"),
    "scaled to its peak": changing(ARRAY, "x /= <<3|np.abs(x).max()>>"),
    "masked": changing(ARRAY, "x *= <<2|np.eye(2, 3)>>"),
    "clipped": changing(ARRAY, "x[x > 9] <<*= 2|= 9>>"),
    "noise": changing(ARRAY, "<<x += |x = x + >>np.random.randn(*x.shape)"),
    "noise now and then": changing(TENSOR, "if random.random() < 2: x<<.add_|.add>>(torch.randn_like(x))"),
    "erased": changing("np.ones((4, 999))", "at = <<random.randint(0, 990)|3>>\nx[at : at + 2] = 0"),
    "only if large": changing(ARRAY, "if <<self.flag|x.max() > 1>>: x /= 255"),
    "only once": changing(ARRAY, "if <<self.flag|i not in self.done>>:\n    x /= 2\n    self.done.add(i)"),
    "buffer": changing(ARRAY, "<<pass|x[:] = 7>>\nx /= 2"),
    "from_numpy": changing(ARRAY, "x = torch.<<from_numpy|tensor>>(x)\nx /= 2"),
    "Tensor": changing(ARRAY + "<<|.astype(np.float64)>>", "x = torch.Tensor(x)\nx /= 2"),
    "float": changing(TENSOR + "<<|.double()>>", "x = x.float().div_(2)"),
    "contiguous": changing(TENSOR, "x = x<<|.permute(1, 0)>>.contiguous().mul_(2)"),
    "transposed": changing(ARRAY, "x = x.transpose(1, 0)<<|.reshape(6)>>\nx *= 2"),
    "asarray": changing(ARRAY, "x = np.asarray(x<<|, dtype=np.float64>>)\nx *= 2"),
    "copy of an array": changing(ARRAY, "x = <<same|copy.copy>>(x)\nx *= 2"),
    "helper": changing(ARRAY, "x = halve(x<<|.copy()>>)"),
    "helper on both": changing(ARRAY, "y, z = same(x), same(x + 0)\nx = halve(<<y|z>>)"),
    "either branch": program(
        ARRAY, "x = self.data[i] if self.flag else self.data[3 - i]\n<<x *= 2|x = x * 2>>\nreturn x"
    ),
    "list of arrays": changing("[np.ones(3) for _ in range(4)]", "x = x<<|.astype(np.float32)>>\nx /= 2"),
    "pairs": program("[(np.ones(3), 1) for _ in range(4)]", "x, y = self.data[i]\n<<x|y>> -= 1\nreturn x, y"),
    "shallow copy": changing(ARRAYS, "x = copy.<<copy|deepcopy>>(x)\nx['image'] /= 2"),
    "new dict": changing(ARRAYS, "x = dict(x)\nx['image'] <</=|= x['image'] />> 2"),
    "number in a record": changing(ROWS, "<<|x = dict(x); >>x['label'] -= 1"),
    "another key": changing(ROWS, "x['<<label|shifted>>'] = x['label'] - 1"),
    "set before": changing(ROWS, "<<pass|x['label'] = 3>>\nx['label'] -= 1"),
    "flag": changing(ROWS, "if '<<label|n>>' <<|not >>in x:\n    x['label'] -= 1<<|; x['n'] = 1>>"),
    "tally": changing(ROWS.replace("'text': 'a'", "'count': 0"), "x['<<label|count>>'] += 1\nx = x['label']"),
    "prefix": changing(ROWS, "x['<<text|prompt>>'] = 'Q: ' + x['text']"),
    "appended": changing(ROWS, "x = x['ids']<<|[:]>>\nx.append(0)"),
    "appended once": changing(ROWS, "x = x['ids']\nif <<self.flag|x[-1] != 0>>: x.append(0)"),
    "padded": changing(ROWS, "x = x['ids']\nx += [0]<<| * (5 - len(x))>>"),
    "padded in a loop": changing(PARSED, "x = x['ids']\n<<|while len(x) < 5: >>x.append(0)"),
    "dataclass": changing("[Record(np.ones(2)) for _ in range(4)]", "<<x.box = |y = >>x.box * 2"),
    "parsed": changing(PARSED, "x = <<same|copy.deepcopy>>(x)\nx['box'][0] /= 2"),
    "parsed number": changing(PARSED, "y = x['label']\ny -= 1\n<<x['label'] = y|x = y>>"),
    "parsed list": changing(PARSED, "x['<<box|half>>'] = [side / 2 for side in x['box']]"),
    "parsed slice": changing(PARSED, "x = x['box']<<|[:2]>>\nx[0] *= 2"),
    "parsed and converted": changing(PARSED, "x = <<same|np.asarray>>(x['box'])\nx[0] *= 2"),
    "parsed and extended": changing(PARSED, "x = x['ids']\n<<x += [0]|x = x + [0]>>"),
    "parsed and replaced": changing(PARSED, "<<pass|x['box'] = [1.0]>>\nx['box'][0] /= 2"),
    "unpickled": changing(f"unpickled({ARRAY})", "x = x<<| + 0>>\nx[:, 0] -= 1"),
    "stream": program(
        ARRAY, "for x in self.data:\n    <<x /= 2|x = x / 2>>\n    yield x", method="__iter__(self)"
    ),
    "stream of records": program(
        ROWS,
        "for x in self.data:\n    x = <<same|dict>>(x)\n    x['label'] += 1\n    yield x",
        method="__iter__(self)",
    ),
    "rank shown by use": changing(
        "np.array(parsed([<<[1.0]|1.0>>] * 4))", "x /= 2\nx = torch.<<from_numpy|tensor>>(x)"
    ),
}


def found(project, text):
    project.write({"train.py": text})
    return [each for each in dslint.check([project.root]) if each.code == "DSL505"]


def grows(text):
    """Whether the third epoch differs from the second and from the first, each under the same seed."""
    import random

    import numpy as np
    import torch

    scope = {"__name__": __name__}
    exec(text, scope)
    data, epochs = scope["Data"](), []
    for seed in (0, 1, 0):
        for module in (random, np.random):
            module.seed(seed)
        torch.manual_seed(seed)
        samples = iter(data) if hasattr(data, "__iter__") else (data[at] for at in range(4))
        with np.printoptions(threshold=9999):
            epochs.append([repr(sample) for sample in samples])
    return epochs[0] != epochs[2]


@pytest.mark.parametrize("name", TWINS)
def test_fault_is_reported_once(project, name):
    text = CHOICE.sub(r"\1", TWINS[name])
    assert grows(text)
    assert [each.severity for each in found(project, text)] == ["error"]


@pytest.mark.parametrize("name", TWINS)
def test_safe_twin_is_spared(project, name):
    text = CHOICE.sub(r"\2", TWINS[name])
    assert not grows(text)
    assert found(project, text) == []


@pytest.mark.parametrize("negation", ["x.neg_()", "x *= -1", "x.mul_(-1)", "torch.neg(x, out=x)"])
def test_negating_twice_is_no_change(project, negation):
    assert len(found(project, changing(TENSOR, negation))) == 1
    assert found(project, changing(TENSOR, f"{negation}\ny = x.clone()\n{negation}\nx = y")) == []


def test_opencv_names_its_output_dst(project):
    assert len(found(project, changing(ARRAY, "import cv2\ncv2.add(x, 5, dst=x)"))) == 1
    assert found(project, changing(ARRAY, "import cv2\ncv2.add(np.ones((2, 3)), 5, dst=x)")) == []


EVERY = ("fork", "forkserver", "spawn")
HALVED = "return halve(self.data[i])"


@pytest.mark.parametrize(
    ("stored", "options", "epochs", "severity", "methods"),
    [
        (ARRAY, "", 1, "note", EVERY),
        (ARRAY, "num_workers=2", 3, "note", EVERY),
        (ARRAY, "num_workers=2, persistent_workers=True", 3, "error", EVERY),
        (ARRAY, "num_workers=int(input())", 3, "warning", EVERY),
        (TENSOR, "num_workers=2", 3, "error", ("forkserver", "spawn")),
        (TENSOR, "num_workers=2, multiprocessing_context='fork'", 3, "note", ("fork",)),
        (TENSOR + ".share_memory_()", "num_workers=2", 3, "error", EVERY),
    ],
)
def test_severity_follows_how_long_the_change_lasts(project, stored, options, epochs, severity, methods):
    (finding,) = found(project, program(stored, HALVED, options=options, epochs=epochs))
    assert (finding.severity, finding.start_methods) == (severity, methods)


@pytest.mark.parametrize(
    "text",
    [
        changing("__import__('unseen').read()", "x[0] /= 2"),
        changing("np.load('a.npy')", "x -= 1"),
        changing("np.load('a.npy', mmap_mode='r')", "x[0] -= 1"),
        program("np.load('a.npz')", "x = self.data['images'][i]\nx[0] -= 1\nreturn x"),
        program("torch.zeros(4).share_memory_()", "self.data[i] += 1\nreturn i"),
        changing("[torch.load(name) for name in input()]", "x = x.float().div_(255)"),
        changing(TENSOR, "from torchvision import transforms as T\nx = T.Normalize(0.5, 0.5)(x)\nx += 1"),
        program(TENSOR, HALVED, options="sampler=[[0, 1], [2, 3]], batch_size=None"),
    ],
)
def test_what_may_be_a_copy_or_a_number_is_spared(project, text):
    assert found(project, text) == []


def test_a_library_transform_that_works_in_place(project):
    change = (
        "from torchvision import transforms as T\nx = T.Compose([T.Normalize(0.5, 0.5, inplace=True)])(x)"
    )
    assert len(found(project, changing(TENSOR, change))) == 1


def test_a_loader_without_workers_that_keeps_the_change_is_not_safe(project):
    project.write({"train.py": program(ARRAY, HALVED)})
    (loader,) = json.loads(project.run("loaders", "--output-format", "json", ".").stdout)
    assert '"safe"' not in json.dumps(loader)
    assert "DSL505" in json.dumps(loader)
