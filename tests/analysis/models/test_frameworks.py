"""Each framework's way to a loader, as a faulty program and a safe twin that differs in one place."""

import textwrap

import pytest

import dslint

PRELUDE = """
import h5py, torch
from torch.utils.data import DataLoader, Dataset

class Plain(Dataset):
    def __getitem__(self, i):
        return i

class OnGpu(Dataset):
    def __getitem__(self, i):
        return torch.zeros(3).cuda()

def same(x):
    return x

def to_gpu(x):
    return torch.zeros(3).cuda()
"""
DATA_MODULE = """
import {} as L
class Data(L.LightningDataModule):
    def __init__(self, workers=0):
        super().__init__()
        self.save_hyperparameters()
    def setup(self, stage):
        if stage == "fit":
            self.train = {}
    def train_dataloader(self):
        return DataLoader(self.train, num_workers=self.hparams.workers)
"""
TRAINER = "from transformers import Trainer, TrainingArguments\n"
UNGUARDED, CUDA, LAMBDA = "DSL301", "DSL102", "DSL402"


def main(*lines):
    return '\nif __name__ == "__main__":\n' + textwrap.indent("\n".join(lines), "    ")


def loop(dataset):
    return f"for batch in DataLoader({dataset}, num_workers=2): pass"


# Each has a code, a program with a gap marked @, and what fills the gap in the faulty and the safe twin.
TWINS = {
    "lightning-unguarded-fit": (
        UNGUARDED,
        DATA_MODULE.format("lightning", "Plain()") + "@L.Trainer().fit(model, Data(workers=2))",
        "",
        'if __name__ == "__main__": ',
    ),
    "lightning-hparams": (
        CUDA,
        DATA_MODULE.format("pytorch_lightning", "OnGpu()")
        + main("L.Trainer().fit(model, datamodule=Data(workers=@))"),
        "2",
        "0",
    ),
    "lightning-strategy": (
        LAMBDA,
        "import lightning as L"
        + main(
            "loader = DataLoader(Plain(), num_workers=2, collate_fn=lambda x: x)",
            "L.Trainer(strategy='@').fit(model, [loader])",
        ),
        "ddp_spawn",
        "ddp_fork",
    ),
    "fabric-launch": (
        UNGUARDED,
        (
            "from lightning import Fabric\n"
            "def run(fabric, workers):\n"
            "    for batch in fabric.setup_dataloaders(DataLoader(Plain(), num_workers=workers)): pass\n"
            "Fabric().launch(run, @)"
        ),
        "2",
        "0",
    ),
    "trainer-workers": (
        CUDA,
        TRAINER
        + main("Trainer(model, TrainingArguments(dataloader_pin_memory=False@), None, OnGpu()).train()"),
        ", dataloader_num_workers=2",
        "",
    ),
    "trainer-collator": (
        LAMBDA,
        "import transformers as T"
        + main(
            "args = T.Seq2SeqTrainingArguments(dataloader_num_workers=2)",
            "T.Seq2SeqTrainer(args=args, data_collator=@).predict(Plain())",
        ),
        "lambda x: x",
        "same",
    ),
    "trainer-own-loader": (
        LAMBDA,
        TRAINER
        + "class Own(Trainer):\n    def @(self):\n        return DataLoader(self.train_dataset)"
        + main("Own(model, TrainingArguments(dataloader_num_workers=2), lambda x: x, Plain()).train()"),
        "spare_loader",
        "get_train_dataloader",
    ),
    "datasets-transform": (
        LAMBDA,
        "from datasets import load_dataset"
        + main("data = load_dataset('x').@(lambda x: x)", loop("data['train'].shuffle()")),
        "with_transform",
        "map",
    ),
    "datasets-set-transform": (
        CUDA,
        "from datasets import load_dataset"
        + main("data = load_dataset('x')", "data['@'].set_transform(to_gpu)", loop("data['train']")),
        "train",
        "test",
    ),
    "datasets-streaming": (
        LAMBDA,
        "import datasets" + main(loop("datasets.load_dataset('x', streaming=@)['train'].map(lambda x: x)")),
        "True",
        "False",
    ),
    "datasets-shards-itself": (
        "DSL501",
        "import datasets\n"
        "class Packed(torch.utils.data.IterableDataset):\n"
        "    def __iter__(self):\n        for row in @:\n            yield torch.zeros(3)"
        + main(loop("Packed()")),
        "[1, 2]",
        "datasets.load_dataset('x', split='train', streaming=True).map(same)",
    ),
    "monai-shards-itself": (
        "DSL501",
        "import monai\n"
        "class Scans(monai.data.IterableDataset):\n    def __iter__(self):\n        yield from @"
        + main(loop("Scans([1, 2])")),
        "self.data",
        "super().__iter__()",
    ),
    "accelerate-prepare": (
        UNGUARDED,
        (
            "from accelerate import Accelerator\n"
            "model, loader = Accelerator().prepare(model, DataLoader(Plain(), num_workers=@))\n"
            "for batch in loader: pass"
        ),
        "2",
        "0",
    ),
    "notebook-launcher": (
        LAMBDA,
        "from accelerate import notebook_launcher\n"
        "def run(data):\n    for batch in DataLoader(data, num_workers=2, collate_fn=lambda x: x): pass"
        + main("notebook_launcher(run, (Plain(),), num_processes=@)"),
        "1",
        "2",
    ),
    "timm": (
        CUDA,
        "from timm.data import create_loader" + main("create_loader(OnGpu(), 224, 8@)"),
        "",
        ", num_workers=0",
    ),
    "geometric-get": (
        CUDA,
        "import torch_geometric as G\n"
        "class Graphs(G.data.Dataset):\n    def @(self, i):\n        return to_gpu(i)"
        + main("G.loader.DataLoader(Graphs('root').shuffle()[:80], num_workers=2)"),
        "get",
        "preview",
    ),
    "geometric-pre-transform": (
        CUDA,
        "from torch_geometric.datasets import TUDataset" + main(loop("TUDataset('root', 'MUTAG', @=to_gpu)")),
        "transform",
        "pre_transform",
    ),
    "monai": (
        CUDA,
        "from monai import data, transforms"
        + main("data.DataLoader(data.Dataset([1], transforms.Compose([transforms.Lambdad('x', @)])), 2)"),
        "to_gpu",
        "same",
    ),
    "fastai": (
        CUDA,
        "import fastai.data.load as F" + main("F.DataLoader(OnGpu(), 8, @, timeout=5)"),
        "2",
        "0",
    ),
    "mmengine": (
        CUDA,
        "from mmengine.dataset import BaseDataset" + main(loop("BaseDataset('a.json', pipeline=[@])")),
        "to_gpu",
        "same",
    ),
    "torchaudio": (
        CUDA,
        (
            "import torchaudio\n"
            "class Speech(torchaudio.datasets.LIBRISPEECH):\n"
            "    def __getitem__(self, i):\n        return @(i)"
        ),
        "to_gpu",
        "same",
    ),
    "torchdata": (
        CUDA,
        "from torchdata.stateful_dataloader import StatefulDataLoader"
        + main("StatefulDataLoader(OnGpu(), num_workers=@)"),
        "2",
        "0",
    ),
    "webdataset": (
        LAMBDA,
        "import webdataset as wds"
        + main("wds.WebLoader(wds.WebDataset('a.tar').shuffle(9).map(@).batched(4), num_workers=2)"),
        "lambda x: x",
        "same",
    ),
}


def codes(project, program):
    project.write({"train.py": PRELUDE + program + "\n"})
    return [finding.code for finding in dslint.check([project.root]) if finding.severity != "note"]


@pytest.mark.parametrize("name", TWINS)
def test_twins(name, project):
    code, program, faulty, safe = TWINS[name]
    if "OnGpu()" not in program:
        program += "\nDataLoader(OnGpu())"  # or else the class is checked alone, and reported
    assert codes(project, program.replace("@", faulty)) == [code]
    assert codes(project, program.replace("@", safe)) == []


def test_own_datasets_module_is_not_taken_for_the_library(project):
    project.write(
        {
            "datasets.py": "import torch\ndef to_gpu(x):\n    return torch.zeros(3).cuda()\n",
            "tools/__init__.py": "",
        }
    )
    program = "from torch.utils.data import DataLoader\nfrom datasets import to_gpu\n"
    project.write({"tools/run.py": program + main("DataLoader([1], num_workers=2, collate_fn=to_gpu)")})
    assert [finding.code for finding in dslint.check([project.root])] == [CUDA]
