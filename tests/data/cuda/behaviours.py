"""What CUDA is expected to do, simulated or real. Prints {name: "ok" or a traceback} as JSON.

Each behaviour runs in its own fork of a process that has not touched CUDA.
"""

import copy
import io
import json
import os
import pickle
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import torch
from torch.utils.data import DataLoader, TensorDataset

from dslint.runtime.probe import device

FORK_ERROR = ("Cannot re-initialize CUDA in forked subprocess", "CUDA error: initialization error")
BEHAVIOURS = []


def behaviour(function):
    BEHAVIOURS.append(function)
    return function


def fails(action, *messages):
    try:
        action()
    except (RuntimeError, TypeError) as error:
        assert any(message in str(error) for message in messages), error
    else:
        raise AssertionError(f"did not raise {messages[0]}")


def load(dataset, method="fork", **options):
    return list(DataLoader(dataset, batch_size=2, num_workers=1, multiprocessing_context=method, **options))


def in_forked_worker(action):
    def collate(rows):
        action()
        return rows

    assert load([1, 2], collate_fn=collate) == [[1, 2]]


def saved(value):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return file


def describe(rows):
    return [(row.is_cuda, row.item()) for row in rows], torch.ones(1).cuda().item()


@behaviour
def placement():
    cpu = torch.ones(2, 2)
    gpu = cpu.cuda()
    on_gpu = [
        gpu[0], gpu + 1, gpu.half(), cpu.to(0), cpu.to(gpu), cpu.type_as(gpu), torch.cat([gpu, gpu]),
        gpu.new_zeros(1), gpu.max(0).indices, torch.as_tensor(cpu, device="cuda"), copy.deepcopy(gpu),
        torch.cuda.FloatTensor([1]), cpu.type(torch.cuda.LongTensor), cpu.to(device=torch.device(0)),
        torch.nn.Linear(1, 1).to(0).weight, torch.nn.Linear(1, 1, device="cuda").bias,
        pickle.loads(pickle.dumps(gpu)), torch.load(saved(gpu)), torch.load(saved(cpu), map_location="cuda"),
        torch.load(saved(cpu), map_location=lambda storage, _: storage.cuda()),
        ThreadPoolExecutor().submit(lambda: cpu.cuda()).result(),
        torch.nn.LazyLinear(1).cuda()(gpu),
    ]
    on_cpu = [
        cpu, gpu.cpu(), gpu.to("cpu"), gpu.to(cpu), torch.empty(2, 2).copy_(gpu), cpu.pin_memory(),
        torch.zeros_like(gpu, device="cpu"), gpu.type(torch.FloatTensor), torch.nn.Linear(1, 1).cuda().cpu().bias,
        torch.load(saved(gpu), map_location="cpu"), torch.load(saved(gpu), map_location={"cuda:0": "cpu"}),
    ]
    assert [n for n, x in enumerate(on_gpu) if str(x.device) != "cuda:0" or not x.is_cuda] == []
    assert [n for n, x in enumerate(on_cpu) if str(x.device) != "cpu" or x.is_cuda] == []
    assert gpu.type() == "torch.cuda.FloatTensor"
    assert gpu.add_(1).sum().item() == 8 and cpu.sum().item() == 4
    fails(gpu.numpy, "can't convert cuda:0 device type tensor to numpy")


@behaviour
def training():
    assert torch.cuda.is_available()
    if hasattr(torch, "accelerator"):
        assert torch.accelerator.is_available() and torch.accelerator.current_accelerator().type == "cuda"
    torch.cuda.set_device(0)
    torch.manual_seed(0)
    torch.cuda.manual_seed_all(0)
    torch.cuda.set_rng_state_all(torch.cuda.get_rng_state_all())
    torch.backends.cudnn.benchmark = True
    assert torch.cuda.get_device_name(0) and torch.cuda.max_memory_allocated() >= 0
    for optimizer_class in (torch.optim.SGD, torch.optim.AdamW):
        model = torch.nn.DataParallel(torch.nn.Linear(2, 1), device_ids=[0]).cuda()
        before = model.module.bias.item()
        optimizer = optimizer_class(model.parameters(), lr=0.1)
        scaler = getattr(torch.amp, "GradScaler", torch.cuda.amp.GradScaler)(init_scale=2.0)
        with torch.autocast("cuda"):
            loss = model(torch.ones(4, 2)).mean()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10)
        scaler.step(optimizer)
        scaler.update()
        torch.cuda.synchronize()
        assert model.module.bias.grad.is_cuda and model.module.bias.item() < before


@behaviour
def streams():
    stream = torch.cuda.Stream()
    with torch.cuda.device(0), torch.cuda.stream(stream):
        batch = torch.ones(2).cuda(non_blocking=True)
    torch.cuda.current_stream().wait_stream(stream)
    batch.record_stream(torch.cuda.current_stream())
    assert batch.tolist() == [1, 1]


@behaviour
def forked_worker_cannot_read_inherited_tensor():
    rows = torch.ones(4).cuda()
    fails(lambda: load(TensorDataset(rows)), *FORK_ERROR)
    fails(lambda: in_forked_worker(rows.cpu), *FORK_ERROR)
    assert load(TensorDataset(rows.cpu()))[0][0].tolist() == [1, 1]


@behaviour
def forked_worker_cannot_start_cuda_after_is_available():
    assert torch.cuda.is_available()
    for action in (
        lambda: torch.ones(1).cuda(),
        lambda: torch.ones(1).to(0),
        lambda: torch.ones(1, device="cuda"),
        lambda: torch.cuda.FloatTensor([1]),
        lambda: torch.cuda.set_device(0),
        lambda: torch.load(saved(torch.ones(1)), map_location="cuda"),
    ):
        fails(lambda: in_forked_worker(action), *FORK_ERROR)


@behaviour
def forked_worker_cannot_pin():
    assert torch.cuda.is_available()
    fails(lambda: in_forked_worker(torch.ones(1).pin_memory), "CUDA driver initialization failed", *FORK_ERROR)
    torch.ones(1).cuda()
    fails(lambda: in_forked_worker(torch.ones(1).pin_memory), *FORK_ERROR)


@behaviour
def is_available_shows_only_in_a_fork():
    assert not device._spoils_forks()
    assert torch.cuda.is_available() and not torch.cuda.is_initialized()
    assert device._spoils_forks()


@behaviour
def forked_worker_cannot_load_file_saved_from_gpu():
    file = saved(torch.ones(1).cuda())
    fails(lambda: in_forked_worker(lambda: torch.load(file)), *FORK_ERROR)
    in_forked_worker(lambda: torch.load(file, map_location="cpu"))


@behaviour
def first_epoch_passes_when_cuda_starts_late():
    in_forked_worker(lambda: torch.ones(1).cuda())
    torch.ones(1).cuda()
    fails(lambda: in_forked_worker(lambda: torch.ones(1).cuda()), *FORK_ERROR)


@behaviour
def harmless_calls_work_in_forked_worker():
    torch.ones(1).cuda()
    in_forked_worker(lambda: torch.device("cuda"))
    in_forked_worker(torch.cuda.is_available)
    in_forked_worker(lambda: torch.cuda.manual_seed(0))
    in_forked_worker(torch.cuda.empty_cache)


@behaviour
def spawned_worker_receives_cuda_tensors():
    rows = list(torch.arange(2.0).cuda())
    assert load(rows, "spawn", collate_fn=describe) == [([(True, 0), (True, 1)], 1)]


@behaviour
def forkserver_worker_receives_cuda_tensors():
    rows = list(torch.arange(2.0).cuda())
    loader = DataLoader(rows, batch_size=2, num_workers=1, multiprocessing_context="forkserver")
    for batch in loader:  # The worker must outlive the use of its batch.
        assert batch.is_cuda and batch.tolist() == [0, 1]


@behaviour
def pinning():
    assert load(torch.ones(2), pin_memory=True)[0].tolist() == [1, 1]
    loader = DataLoader(torch.ones(2).cuda(), pin_memory=True)
    fails(lambda: list(loader), "cannot pin 'torch.cuda.FloatTensor' only dense CPU tensors can be pinned")


@behaviour
def default_device():
    with torch.device("cuda"):
        assert torch.ones(1).is_cuda
    assert not torch.ones(1).is_cuda
    torch.set_default_device("cuda")
    fails(lambda: list(DataLoader(range(4), shuffle=True)), "Expected a 'cuda' device type for generator")
    batches = DataLoader(range(4), shuffle=True, generator=torch.Generator("cuda"))
    assert sorted(batch.item() for batch in batches) == [0, 1, 2, 3]


@behaviour
def cpu_program():
    generator = torch.Generator().manual_seed(1)
    assert isinstance(torch.default_generator, torch.Generator) and type(generator) is torch._C.Generator
    assert sorted(torch.cat(load(range(4), shuffle=True, generator=generator)).tolist()) == [0, 1, 2, 3]
    rows = torch.ones(2)
    assert rows.to("cpu") is rows and rows.type() == "torch.FloatTensor" and rows.numpy().sum() == 2
    assert not torch.cuda.is_initialized()


def outcome(function):
    reader, writer = os.pipe()
    child = os.fork()
    if not child:
        try:
            function()
            text = "ok"
        except Exception:
            text = traceback.format_exc()
        os.write(writer, text.encode()[-4000:])
        os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    return os.read(reader, 4000).decode() or "died"


if __name__ == "__main__":
    json.dump({function.__name__: outcome(function) for function in BEHAVIOURS}, sys.stdout)
