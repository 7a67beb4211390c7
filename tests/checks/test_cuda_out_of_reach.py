"""A forked worker fails on a CUDA value only if it touches it."""

import textwrap

import pytest

import dslint

PROGRAM = """\
import copy, operator, torch, torchvision, mystery
from torch.utils.data import DataLoader, Dataset, Subset
MEAN = torch.zeros(8).cuda()
class Data({base}):
    def __init__(self):
        self.rows, self.mean = list(range(8)), MEAN
        {init}
    def __len__(self): return 8
    def on_gpu(self, batch): return batch - self.mean
    def __getitem__(self, i):
{item}
if __name__ == "__main__":
    data = Data()
    for batch in DataLoader({sent}, num_workers=2, {options}): data.on_gpu(batch)
"""


def program(item="return self.rows[i]", *, base="Dataset", init="", sent="data", options=""):
    return PROGRAM.format(
        item=textwrap.indent(item, " " * 8), base=base, init=init, sent=sent, options=options
    )


OUT_OF_REACH = {
    "for the training loop": program(),
    "in a subset": program(sent="Subset(data, [0, 1])"),
    "beside a library's call": program("return torch.tensor(self.rows[i])"),
    "beside an unknown call": program("return mystery.load(self.rows[i])"),
}
WITHIN_REACH = {
    "returned as it is": program("return self.mean"),
    "by another name": program("return self.same", init="self.same = self.mean"),
    "in a list": program("return self.all", init="self.all = [self.mean]"),
    "as a global": program("return MEAN"),
    "by a computed name": program("return getattr(self, input())"),
    "by vars": program("return vars(self)[input()]"),
    "by the object's dict": program("return dict(self.__dict__)"),
    "by attrgetter": program("return operator.attrgetter('mean')(self)"),
    "in a copy": program("return copy.deepcopy(self).rows[i]"),
    "in a handler": program("try: return self.rows[i]\nexcept IndexError: return self.mean"),
    "by a handler's method": program("try: return self.rows[i]\nexcept IndexError: return self.on_gpu(0)"),
    "kept in a closure": program("return self.step(i)", init="self.step = mystery.Step(lambda x: self.mean)"),
    "in a library's transform": program(
        "return self.step(image=i)",
        init="import albumentations as A; self.step = A.Compose([A.Lambda(image=self.on_gpu)])",
    ),
    "handed to unknown code": program("return mystery.load(self, i)"),
    "handed on inside a dict": program("return mystery.load({'owner': self})"),
    "as a method for unknown code": program("return mystery.apply(self.on_gpu, i)"),
    "in a closure for unknown code": program("return mystery.apply(lambda x: self.on_gpu(x), i)"),
    "kept by unknown code": program("return self.step(i)", init="self.step = mystery.Step(self.on_gpu)"),
    "by a library's base": program("return super().__getitem__(i)", base="mystery.Base"),
    "by the collate function": program(options="collate_fn=data.on_gpu"),
    "by a worker's start": program(options="worker_init_fn=mystery.Start(data)"),
}


def findings(project, text):
    return [found for found in dslint.check(project.write({"train.py": text}).root) if found.code == "DSL101"]


@pytest.mark.parametrize("name", OUT_OF_REACH)
def test_it_matters_only_where_it_is_pickled(project, name):
    (found,) = findings(project, OUT_OF_REACH[name])
    assert found.start_methods == ("forkserver", "spawn")
    assert "fork:" not in found.detail


@pytest.mark.parametrize("name", WITHIN_REACH)
def test_fork_stays_wherever_a_worker_could_get_at_it(project, name):
    (found,) = findings(project, WITHIN_REACH[name])
    assert "fork" in found.start_methods


def test_a_loader_that_forks_is_spared(project):
    assert findings(project, program(options="multiprocessing_context='fork'")) == []


@pytest.mark.parametrize(
    ("item", "detail"),
    [
        ("return self.mean[i]", "Under fork: "),
        ("return mystery.load(self)", "Under fork, only if a worker touches"),
    ],
)
def test_the_finding_says_whether_a_forked_worker_was_seen_to_touch_it(project, item, detail):
    (found,) = findings(project, program(item))
    assert found.detail.startswith(detail)
