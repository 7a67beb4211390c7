"""`dslint verify --ranks`, with real ranks. Starting them costs seconds, so a program holds many loaders."""

import json
import signal
import subprocess
import sys
import time

import psutil
import pytest

from dslint.verify.results import Loader, Trial, VerificationReport

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and the keeper")

HEAD = """
import itertools, os, random, socket, sys, time
import torch, torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset, DistributedSampler, IterableDataset
from torch.utils.data import get_worker_info, random_split

class Items(Dataset):
    def __init__(self, ids):
        self.ids = list(ids)

    def __len__(self):
        return len(self.ids)

    def __getitem__(self, index):
        return self.ids[index] + torch.rand(1) / 10

class Stream(IterableDataset):
    def __init__(self, ids_of):
        self.ids_of = ids_of

    def __iter__(self):
        worker = get_worker_info()
        ids = self.ids_of(*((worker.id, worker.num_workers) if worker else (0, 1)))
        return (torch.tensor([float(each)]) for each in ids)

def join():
    dist.init_process_group("nccl")
    rank = dist.get_rank()
    torch.cuda.set_device(rank)
    model = DistributedDataParallel(torch.nn.Linear(1, 1).cuda(), device_ids=[rank])
    assert model.module.weight.device == torch.device("cuda", rank)
    return rank, dist.get_world_size(), model
"""
FAULTY = """
rank, ranks, model = join()
torch.manual_seed(rank)
data, own = Items(range(64)), Items(range(100, 164)[rank::ranks])
kept, held_out = random_split(Items(range(200, 300)), [80, 20])
same = DataLoader(Items(range(300, 332)), 4)
overlapping = DataLoader(data, 4, sampler=DistributedSampler(data, seed=rank))
halved = DataLoader(own, 4, sampler=DistributedSampler(own))
uneven = DataLoader(Items(range(400, 433)[rank::ranks]), 4)
leaking = DataLoader(kept, 4, shuffle=True)
validation = DataLoader(held_out, 4)
for epoch in range(2):
    overlapping.sampler.set_epoch(epoch)
    halved.sampler.set_epoch(epoch)
    for loader in (same, overlapping, halved, uneven, leaking):
        for batch in loader:
            model(batch.cuda()).mean().backward()
    with torch.no_grad():
        for batch in validation:
            model.module(batch.cuda())
"""
HEALTHY = """
rank, ranks, model = join()
assert os.environ["MASTER_ADDR"] == "127.0.0.1" and "TORCHELASTIC_RUN_ID" in os.environ
torch.manual_seed(rank)
data = Items(range(33))
train_padded = DataLoader(data, 4, sampler=DistributedSampler(data), num_workers=2)
train_independent = DataLoader(Items(range(100, 164)), 4, shuffle=True)
share = lambda worker, workers: range(200 + rank * workers + worker, 264, ranks * workers)
train_stream = DataLoader(Stream(share), 4, num_workers=2)
whole = DataLoader(Items(range(300, 316)), 4)
unpadded = DataLoader(Items(range(400, 417)[rank::ranks]), 4)
for epoch in range(2):
    train_padded.sampler.set_epoch(epoch)
    for batch in train_padded:
        open("checkpoint", "w").close()
        model(batch.cuda()).mean().backward()
    with torch.no_grad():
        scores = [model.module(batch) for batch in unpadded]
"""
ORDER = """
rank, ranks, model = join()
data = Items(range(32))
never_told = DataLoader(data, 4, sampler=DistributedSampler(data))
told = DataLoader(data, 4, sampler=DistributedSampler(data))
in_order = DataLoader(data, 4, sampler=DistributedSampler(data, shuffle=False))
for epoch in range(2):
    told.sampler.set_epoch(epoch)
    for batch in never_told:
        model(batch.cuda()).mean().backward()
    for batch in itertools.chain(told, in_order):
        model(batch.cuda()).mean().backward()
"""
SPAWNING = """
def main(rank, ranks, port):
    dist.init_process_group("nccl", f"tcp://localhost:{port}", rank=rank, world_size=ranks)
    assert os.environ["MASTER_ADDR"] == "127.0.0.1"
    torch.manual_seed(0)
    model = torch.nn.Linear(1, 1).cuda()
    train_all = DataLoader(Items(range(-32, 0)), 4)
    endless = DataLoader(Stream(lambda worker, workers: overlapping(rank, worker, workers)), 4)
    for batch in itertools.chain(endless, train_all):
        model(batch.cuda()).mean().backward()
        dist.all_reduce(model.weight.grad)

def overlapping(rank, worker, workers):
    return (4 * step + rank + offset for step in itertools.count(worker, workers) for offset in (0, 1))

if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    torch.multiprocessing.start_processes(main, (2, port), nprocs=2, start_method="fork")
"""
LIGHTNING = """
import lightning

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def setup(self, stage):
        self.kept, self.held_out = random_split(Items(range(100)), [80, 20], torch.Generator())

    def train_dataloader(self):
        stream = DataLoader(Stream(lambda worker, workers: range(200 + worker, 232, workers)), 4)
        indexed = DataLoader(self.kept, 4, shuffle=True)
        return [stream, indexed]

    def val_dataloader(self):
        validation = DataLoader(self.held_out, 4)
        return validation

    def validation_step(self, batch):
        self.layer(batch)

    def training_step(self, batches):
        return self.layer(batches[0]).mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

lightning.Trainer(accelerator="gpu", devices=2, logger=False, enable_checkpointing=False).fit(Model())
"""
# Rank 1 leaves a detached child, and never joins the collective that rank 0 waits in.
STUCK = """
rank, ranks, model = join()
data = Items(range(8))
for batch in DataLoader(data, 4, sampler=DistributedSampler(data)):
    if rank == 1 and os.fork() == 0:
        os.setsid()
    with open(sys.argv[1], "a") as file:
        print(os.getpid(), os.getppid(), file=file)
    time.sleep(100 * rank)
    dist.barrier()
"""
UNENDED = """
rank, ranks, model = join()

class Cycling(Stream):
    def __iter__(self):
        while True:
            yield from super().__iter__()

class Long(Stream):
    def __iter__(self):
        try:
            while True:
                yield from super().__iter__()
                raise EOFError
        except EOFError:
            pass

class Forever:
    def __iter__(self):
        return itertools.cycle(range(rank, 32, ranks))

fresh = DataLoader(Cycling(lambda at, of: itertools.count(rank * of + at, ranks * of)), 4, num_workers=1)
long = DataLoader(Long(lambda at, of: range(-rank * of - at - 1, -(10**7), -ranks * of)), 4)
halved = DataLoader(Cycling(lambda at, of: [n / 100 for n in range(32)][rank::ranks][rank::ranks][at::of]), 4)
cycling = DataLoader(Cycling(lambda at, of: [n / 100 for n in range(101, 133)][rank::ranks][at::of]), 4)
sampled = DataLoader(Items(n / 1000 for n in range(3001, 3033)), 4, sampler=Forever())
for loader in (fresh, long, halved, cycling, sampled):
    for batch in loader:
        model(batch.cuda()).mean().backward()
"""
TWO_ONLY = """
rank, ranks, model = join()
assert ranks == 2
data = Items(range(64))
stream = DataLoader(Stream(lambda worker, workers: range(100 + rank, 132, 4)[worker::workers]), 4)
sliced = DataLoader(Items(range(200 + rank, 232, 4)), 4)
short = DataLoader(data, 4, sampler=range(rank, 52, ranks))
divided = DataLoader(data, 4, sampler=DistributedSampler(data))
for loader in (stream, sliced, short, divided):
    for batch in loader:
        model(batch.cuda()).mean().backward()
"""
QUICK = ["--start-method", "fork", "--device", "simulated"]


def verify(project, program, *args):
    project.write({"train.py": HEAD + program})
    result = project.run("verify", "train.py", *QUICK, "--output-format", "json", *args, timeout=300)
    report = json.loads(result.stdout)
    assert report["status"] == result.returncode
    return report


def trials(report):
    """By the variable that holds the loader."""
    assert report["problems"] == []
    return {loader["frames"][-1]["code"].split()[0]: loader["trials"][0] for loader in report["loaders"]}


def kinds(report):
    return {name: [fault["kind"] for fault in trial["faults"]] for name, trial in trials(report).items()}


def test_each_fault_is_found(project):
    report = verify(project, FAULTY, "--ranks", 2, "--later-loaders")
    assert kinds(report) == {
        "same": ["same-batches"],
        "overlapping": ["overlapping-shares", "unread-samples"],
        "halved": ["unread-samples"],
        "uneven": ["uneven-batches"],
        "leaking": ["overlapping-shares"],
        "validation": ["validation-leak"],
    }
    found = trials(report)
    assert found["uneven"]["shares"] == {
        "samples": [17, 16],
        "batches": [5, 4],
        "distinct": 33,
        "whole": True,
    }
    assert (
        found["halved"]["faults"][0]["message"] == "the ranks read 32 samples, where a single rank reads 64"
    )
    assert report["ranks"] == {"count": 2, "launcher": "torchrun", "backend": "gloo", "replaced_nccl": True}
    assert report["status"] == 1


def test_sound_loaders_pass_and_the_report_says_what_it_rests_on(project):
    result = project.write({"train.py": HEAD + HEALTHY}).run("verify", "--ranks", 2, *QUICK, "train.py")
    assert result.returncode == 0, result.stdout
    assert "2 ranks, gloo in place of NCCL, no GPU used: any CUDA is simulated" in result.stdout
    assert "2 ranks: 17 samples each, 33 different ones in all" in result.stdout
    assert "was not judged: that needs `--later-loaders`" in result.stdout
    assert "not checked: whether ranks should divide it, as it is taken for validation" in result.stdout
    assert result.stdout.endswith("No fault in 5 loaders; 1 checked only in part.\n")
    assert not (project.root / "checkpoint").exists()


def test_check_confirms_a_finding_about_the_order(project):
    project.write({"train.py": HEAD + ORDER})
    result = project.run("check", "--verify", "--ranks", 2, "--later-loaders", *QUICK, "--output-format=json")
    assert [(each["code"], each["verdict"]) for each in json.loads(result.stdout)] == [
        ("DSL702", "confirmed")
    ]
    assert "same-order" in result.stderr
    assert "1 of 3 loaders failed." in result.stderr


def test_ranks_that_the_program_starts_are_followed(project):
    report = verify(project, SPAWNING, "--ranks", 2, "--budget", 1)
    assert kinds(report) == {"endless": ["overlapping-shares"], "train_all": ["same-batches"]}
    assert (report["ranks"]["launcher"], report["written"]) == ("program", [])


def test_shares_that_do_not_end_pass_only_for_what_was_seen(project):
    report = verify(project, UNENDED, "--ranks", 2, "--budget", 0.6)
    found = trials(report)
    assert {name: (trial["result"], len(trial["unchecked"])) for name, trial in found.items()} == {
        "fresh": ("passed", 1),
        "long": ("inconclusive", 0),
        "halved": ("failed", 0),
        "cycling": ("passed", 0),
        "sampled": ("passed", 1),
    }
    assert found["fresh"]["unchecked"] == ["samples that no rank reads, as the stream has no end"]
    assert "no epoch ended in time" in found["long"]["reason"]
    assert "repeating 16 samples, where a single rank reads 32" in found["halved"]["faults"][0]["message"]


def test_a_pass_names_what_it_left_out():
    trial = Trial("fork", "passed", unchecked=("samples that no rank reads, as the stream has no end",))
    text = repr(VerificationReport("train.py", (Loader("Stream", 2, (), (trial,)),)))
    assert "passed\n  not checked: samples that no rank reads, as the stream has no end\n" in text
    assert text.endswith("No fault in 1 loader; 1 checked only in part.")


def test_without_a_run_of_one_rank_only_a_dataset_that_all_hold_passes(project):
    found = trials(verify(project, TWO_ONLY, "--ranks", 2))
    assert [name for name, trial in found.items() if trial["result"] != "inconclusive"] == ["divided"]
    assert found["divided"]["result"] == "passed"
    assert found["short"]["reason"].startswith("no rank reads 12 of 64 samples, which is a fault unless")
    for name in ("stream", "sliced"):
        assert found[name]["reason"].endswith("looked for, as the program does not run with one rank")


def test_lightning_on_two_gpus_divides_an_indexed_dataset_but_no_stream(project):
    report = verify(project, LIGHTNING, "--ranks", 2)
    assert kinds(report) == {"stream": ["same-batches"], "indexed": [], "validation": []}


def test_ranks_that_only_may_hold_parts_of_a_model_do_not_pass(project):
    program = """
assert sys.argv[1:] == ["--n", "3"]  # It is short for several of the launcher's own options.
torch.manual_seed(int(os.environ["RANK"]))
model = torch.nn.Linear(1, 1)
loader = DataLoader(Items(range(32)), 4)
for batch in loader:
    model(batch).mean().backward()
"""
    trial = trials(verify(project, program, "--ranks", 2, "--", "--n", 3))["loader"]
    assert (trial["result"], "read the same 32 samples" in trial["reason"]) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("failure", "is_hinted"), [("os.environ['LOCAL_RANK']", True), ("os.environ['DATA_ROOT']", False)]
)
def test_a_missing_rank_gets_a_hint(project, failure, is_hinted):
    result = project.write({"train.py": f"import os\n{failure}\n"}).run("verify", "train.py")
    assert (result.returncode, "pass `--ranks 2`" in result.stdout) == (2, is_hinted)


def test_a_finding_about_ranks_is_no_pass_without_them(project):
    program = """
data = Items(range(32))
loader = DataLoader(data, 4, sampler=DistributedSampler(data, 2, int(os.environ.get("RANK", 0))))
model = torch.nn.Linear(1, 1)
for epoch in range(2):
    for batch in loader:
        model(batch).mean().backward()
"""
    report = verify(project, program)
    assert [(each["code"], each["verdict"]) for each in report["findings"]] == [("DSL702", "inconclusive")]
    assert (report["status"], report["ranks"]) == (2, None)


@pytest.mark.parametrize("number", [signal.SIGINT, getattr(signal, "SIGKILL", None), None])
def test_no_rank_outlives_the_command(project, tmp_path, number):
    pids = tmp_path / "pids"
    pids.touch()
    project.write({"train.py": HEAD + STUCK})
    options = ["--ranks", "2", "--later-loaders", "--timeout", "60" if number else "4", *QUICK]
    with subprocess.Popen(
        [project.command, "verify", *options, "train.py", pids],
        cwd=project.root,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    ) as process:
        while process.poll() is None and len(pids.read_text().splitlines()) < 3:
            time.sleep(0.05)
        family = [psutil.Process(pid) for pid in set(map(int, pids.read_text().split()))]
        if number:
            process.send_signal(number)
        output = process.communicate(timeout=60)[0]
    assert len(family) == 4  # The launcher, two ranks and the detached child.
    assert psutil.wait_procs(family, timeout=20 if number == signal.SIGKILL else 0)[1] == []
    assert process.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9, None: 2}[number]
    assert ("the ranks made no progress for 4 s" in output) == (number is None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("verify --ranks 1 data.py", "1 is not in the range"),
        ("verify --ranks 2 data.py:make", "--ranks needs a script or a module"),
        ("check --ranks 2", "need --verify"),
        ("check --later-loaders", "need --verify"),
    ],
)
def test_misuse_is_explained(project, arguments, message):
    result = project.write({"data.py": "def make(): ..."}).run(*arguments.split())
    assert (result.returncode, message in result.stderr) == (2, True)
