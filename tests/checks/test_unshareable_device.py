"""MPS and XPU tensors in workers. `<<faulty|safe>>` marks where a program differs from its twin."""

import json
import re
import textwrap

import pytest

import dslint
from dslint.analysis.loading.other_gpus import SHORT_RUN_STEPS

PROGRAM = """\
import argparse, sys, torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
MPS, CUDA = torch.backends.mps.is_available, torch.cuda.is_available
{top}
class Data(Dataset):
    def __init__(self):
{init}
    def __len__(self): return 8
    def __getitem__(self, i):
{item}
if __name__ == "__main__":
    for batch in DataLoader(Data(), num_workers={workers}, {options}): pass
"""
CHOICE = re.compile(r"<<(.*?)\|(.*?)>>", re.DOTALL)
HOLDS = "self.x = torch.zeros(8).to(DEVICE)"
PREFERS_MPS = "DEVICE = torch.device('mps' if MPS() else 'cpu')"


def program(init="pass", item="return i", *, top="", workers=2, options=""):
    init, item = (textwrap.indent(code, " " * 8) for code in (init, item))
    return PROGRAM.format(top=top, init=init, item=item, workers=workers, options=options)


TWINS = {
    "numbered": program("self.x = torch.zeros(8, device='<<xpu:1|cpu>>')"),
    "method": program("self.x = torch.zeros(8).<<xpu|cpu>>()"),
    "formatted": program("self.x = torch.zeros(8).to(f'xpu:{input()}')<<|.cpu()>>"),
    "module": program("self.net = nn.Linear(2, 2).to('<<mps|cpu>>')"),
    "computed": program("self.x = nn.Linear(2, 2).to('mps')(torch.zeros(2, device='mps'))<<|.cpu()>>"),
    "option": program(
        "self.x = torch.zeros(8).to(parser.parse_args().device)",
        top="parser = argparse.ArgumentParser()\nparser.add_argument('--device', default='<<mps|cpu>>')",
    ),
    "helper": program(
        HOLDS,
        top="def pick(): return '<<xpu|cpu>>' if torch.xpu.is_available() else 'cpu'\nDEVICE = pick()",
    ),
    "no workers on that device": program(
        HOLDS, top=PREFERS_MPS, workers="<<2|0>> if DEVICE.type == 'mps' else 2"
    ),
    "no workers on an equal device": program(
        HOLDS, top=PREFERS_MPS, workers="0 if DEVICE == torch.device('<<cpu|mps>>') else 2"
    ),
    "no workers on macOS": program(
        HOLDS, top=PREFERS_MPS, workers="0 if sys.platform == '<<win32|darwin>>' else 2"
    ),
    "no workers on Darwin": program(
        HOLDS,
        top=f"from platform import system\n{PREFERS_MPS}",
        workers="0 if system() == '<<Windows|Darwin>>' else 2",
    ),
    "no workers where it is built": program(
        HOLDS, top=PREFERS_MPS, workers="<<2|0>> if torch.backends.mps.is_built() else 2"
    ),
    "forked and unused": program(
        HOLDS,
        "return <<self.x[i]|i>>",
        top=PREFERS_MPS,
        options="multiprocessing_context='fork' if MPS() else None",
    ),
    "returned": program(item="return {'x': torch.ones(2).to(DEVICE).sin()<<|.cpu()>>}", top=PREFERS_MPS),
    "brought back in a forked worker": program(
        item="return torch.ones(2, device='xpu').cpu()", options="multiprocessing_context='<<fork|spawn>>'"
    ),
    "collated": program(
        top="def collate(rows): return torch.tensor(rows, device='<<mps|cpu>>')", options="collate_fn=collate"
    ),
}


@pytest.fixture
def codes(project, monkeypatch):
    monkeypatch.setenv("DSLINT_DEBUG", "1")
    return lambda text: [found.code for found in dslint.check([project.write({"train.py": text}).root])]


@pytest.mark.parametrize("name", TWINS)
def test_twins(codes, name):
    assert codes(CHOICE.sub(r"\1", TWINS[name])) == ["DSL105"]
    assert codes(CHOICE.sub(r"\2", TWINS[name])) == []


LONG_CUDA_RUN = "model = nn.Linear(2, 2).cuda() if CUDA() else None\n" + "pause = 0\n" * SHORT_RUN_STEPS
ANY_GPU = "DEVICE = torch.device('cuda' if CUDA() else 'mps' if MPS() else 'cpu')"
ZEROS = "self.x = torch.zeros(8)\n"
TREATED_APART = {
    "chosen for the data alone": program(HOLDS, top=PREFERS_MPS),
    "chosen by a helper": program(
        HOLDS, top="def pick():\n    if MPS(): return 'mps'\n    return 'cpu'\nDEVICE = pick()"
    ),
    "chosen in a class": program(
        HOLDS.replace("DEVICE", "Config.device"), top="class Config:\n    device = 'mps' if MPS() else 'cpu'"
    ),
    "moved on a branch": program(ZEROS + "if MPS(): self.x = self.x.to(DEVICE)", top=f"MPS()\n{ANY_GPU}"),
    "moved by a helper": program(
        ZEROS + "if has_mps: self.x = put(self.x, DEVICE)",
        top=f"has_mps = MPS()\n{ANY_GPU}\ndef put(x, where): return x.to(where)",
    ),
    "moved after a return": program(
        ZEROS + "if DEVICE.type != 'mps': return\nself.x = self.x.to(DEVICE)", top=f"MPS()\n{ANY_GPU}"
    ),
    "moved in a worker": program(
        item="return torch.ones(2, device=[None, DEVICE][1] if MPS() else None)", top=ANY_GPU
    ),
}


@pytest.mark.parametrize("name", TREATED_APART)
def test_a_long_program_that_treats_the_device_apart_from_cuda(codes, name):
    text = TREATED_APART[name].replace("class Data(", LONG_CUDA_RUN + "class Data(")
    assert codes(text) == ["DSL105"]


@pytest.mark.parametrize(("init", "runs"), [("pass", 1), (HOLDS, 2)], ids=["no GPU data", "GPU data"])
def test_a_long_program_that_treats_gpus_alike_is_run_again_only_if_workers_get_one(
    codes, monkeypatch, init, runs
):
    from dslint.analysis.language.imports import Imports

    started, run_entry = [], Imports.run_entry
    monkeypatch.setattr(Imports, "run_entry", lambda self: started.append(self) or run_entry(self))
    monkeypatch.setattr("dslint.engine.pool.process_count", lambda: 1)
    codes(program(init, top=f"if MPS(): torch.mps.empty_cache()\n{ANY_GPU}\n{LONG_CUDA_RUN}"))
    assert len(started) == runs


@pytest.mark.parametrize(
    "device", ["'mps' if MPS() else 'cuda'", "'cuda' if CUDA() else 'mps' if MPS() else 'cpu'"]
)
def test_the_cuda_side_of_a_line_speaks_for_both(codes, device):
    assert codes(program(HOLDS, top=f"DEVICE = {device}")) == ["DSL101"]


def test_other_rules_do_not_take_it_for_cuda(codes):
    made = program(item="return torch.ones(2, device='mps')", workers=0, options="pin_memory=True")
    assert codes(made) == []
    assert codes(program(top="torch.set_default_device('mps')")) == []


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (program(HOLDS, top=PREFERS_MPS, workers=0), "unsafe"),
        (program(item="return torch.ones(2).to(DEVICE).cpu()", top=PREFERS_MPS), "unknown"),
        (program("self.x = torch.zeros(8).to(DEVICE).cpu()", top=PREFERS_MPS), "safe"),
    ],
    ids=["held", "used", "neither"],
)
def test_verdict_of_the_loader(project, text, verdict):
    (loader,) = json.loads(project.write({"train.py": text}).run("loaders", "--output-format", "json").stdout)
    assert loader["start_methods"]["spawn"]["verdict"] == verdict
