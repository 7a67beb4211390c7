"""Loaders that a framework builds or wraps, with the real frameworks."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")

DATA = """
    import lightning, torch
    from torch.utils.data import DataLoader

    class Items:
        def __init__(self, sizes):
            self.sizes = sizes

        def __len__(self):
            return len(self.sizes)

        def __getitem__(self, index):
            return torch.ones(self.sizes[index])

    class Data(lightning.LightningDataModule):
        def setup(self, stage):
            self.sizes = [4] * 6 + [4, 5]

        def train_dataloader(self):
            return DataLoader(Items(self.sizes), batch_size=2, num_workers=2)

        def val_dataloader(self):
            return [DataLoader(Items([4] * 4), batch_size=2, num_workers=1)]
    """


def results(project, *arguments):
    report = json.loads(
        project.run("verify", "--start-method=fork", "--output-format=json", *arguments).stdout
    )
    return sorted(
        (loader["workers"], trial["result"], *(fault["kind"] for fault in trial["faults"]))
        for loader in report["loaders"]
        for trial in loader["trials"] or [{"result": "never reached", "faults": []}]
    )


def test_lightning_trains_no_step_for_its_training_loader_to_be_read(project):
    script = """
        import lightning, torch
        from data import Data

        class Net(lightning.LightningModule):
            def training_step(self, batch):
                open("trained", "w").close()

            def validation_step(self, batch):
                pass

            def configure_optimizers(self):
                return torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0.1)

        if __name__ == "__main__":
            lightning.Trainer(max_epochs=1, accelerator="cpu", logger=False).fit(Net(), Data())
        """
    project.write({"data.py": DATA, "train.py": script})
    assert results(project, "train.py") == [(1, "passed"), (2, "failed", "uncollatable")]
    assert sorted(path.name for path in project.root.iterdir()) == ["data.py", "train.py"]


def test_a_data_module_is_a_target(project):
    assert results(project.write({"data.py": DATA}), "data.py:Data") == [
        (1, "passed"),
        (2, "failed", "uncollatable"),
    ]


def test_transformers_gives_both_loaders_and_accelerate_adds_none(project):
    script = """
        import torch, transformers

        def rows(sizes):
            return [{"input": torch.ones(size)} for size in sizes]

        if __name__ == "__main__":
            options = transformers.TrainingArguments("out", dataloader_num_workers=2, use_cpu=True)
            model = torch.nn.Linear(4, 1)
            data = {"train_dataset": rows([4] * 16), "eval_dataset": rows([4, 5])}
            transformers.Trainer(model, options, **data).train()
        """
    assert results(project.write({"train.py": script}), "train.py") == [
        (2, "failed", "uncollatable"),
        (2, "passed"),
    ]
    assert not list(project.root.glob("out/*"))


def test_verify_dataset_reads_a_bare_dataset_as_a_loader_with_batches_would(project):
    script = """
        import dslint, torch

        class Rows(torch.utils.data.Dataset):
            def __init__(self, is_faulty): self.is_faulty = is_faulty
            def __len__(self): return 8
            def __getitem__(self, index): return torch.ones(index + 1)
            def __getitems__(self, indices):
                if self.is_faulty and torch.utils.data.get_worker_info():
                    raise OSError("no such table")
                return [self[index] for index in indices]

        for dataset in (Rows(False), Rows(True), torch.utils.data.Subset(Rows(True), [1, 2])):
            report = dslint.verify_dataset(dataset, start_methods="fork")
            print(report.status, *(fault.kind for fault in report.faults))
        """
    project.write({"use.py": script})
    result = subprocess.run([sys.executable, "use.py"], cwd=project.root, capture_output=True, text=True)
    from torch.utils.data import Subset

    # In torch 2.0 a subset asks for one sample at a time, so no loader would meet the fault.
    in_subset = "1 crash" if hasattr(Subset, "__getitems__") else "0"
    assert result.stdout == f"0\n1 crash\n{in_subset}\n", result.stderr


def test_verify_dataset_takes_a_web_loader(project):
    script = """
        import dslint, webdataset

        for shard in range(3):
            with webdataset.TarWriter(f"{shard}.tar") as out:
                for row in range(shard * 10, shard * 10 + 10):
                    out.write({"__key__": str(row), "cls": row})
        for options in ({}, {"workersplitter": None}):
            rows = webdataset.WebDataset("{0..2}.tar", shardshuffle=False, **options).shuffle(8).decode()
            loader = webdataset.WebLoader(rows.to_tuple("cls"), batch_size=5, num_workers=3).unbatched()
            report = dslint.verify_dataset(loader, start_methods="fork")
            print(report.loaders[0].workers, report.status, *(fault.kind for fault in report.faults))
        """
    project.write({"use.py": script})
    result = subprocess.run([sys.executable, "use.py"], cwd=project.root, capture_output=True, text=True)
    assert result.stdout == "3 0\n3 1 duplicates\n", result.stderr
