"""Read a loader's data in one process: as one of its workers would, or as it does without any."""

from __future__ import annotations

import contextlib
import itertools
import os
import random
import sys
import time
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch.utils.data import IterDataPipe, MapDataPipe, dataloader, graph_settings
from torch.utils.data._utils import worker as torch_worker

from . import channel, endless, fields, frames, randomness, walk
from .epochs import Batch, is_iterable
from .fetching import Draw, Pass, Reader, Watched
from .references import inherited_files

_internals: Any = dataloader
_BATCHES_WITH_HEADS = 1_000


class Lap(NamedTuple):
    """One epoch's batches of indices, and where each stood in that epoch. None reads a stream to its end."""

    epoch: int
    indices: list[Any] | None
    positions: list[int] = []  # noqa: RUF012
    shared_seed: int | None = None


class Turn(NamedTuple):
    """What one process reads. With no `workers`, it is the main process."""

    laps: list[Lap]
    seconds: float
    worker: int = 0
    workers: int = 0
    base_seed: int = 0
    is_frozen: bool = False
    reseeds_all: bool = False
    """Seed even the first batch from its indices."""


class Reading(NamedTuple):
    """One lap, which is short if the time ran out."""

    batches: list[Batch]
    account: Pass


def sent_by(loader: Any) -> dict[str, Any]:
    return {key: getattr(loader, key) for key in ("dataset", "collate_fn", "worker_init_fn")}


def sampler_reaches_dataset(loader: Any) -> bool:
    """Whether the user's own sampler holds the dataset, and so may change it between batches."""
    held = [value for _, value in walk.everything({"": loader._index_sampler}, limit=200)]
    is_shared = torch.distributed.is_available() and torch.distributed.is_initialized()
    for sampler in held if not is_shared else ():  # A collective in a forked copy would reach other ranks.
        code = getattr(getattr(type(sampler), "__iter__", None), "__code__", None)
        is_own = code and sampler is not loader.dataset and frames.is_users(code.co_filename)
        if is_own and any(value is loader.dataset for _, value in walk.attributes(sampler)):
            return True
    return False


def begin(loader: Any, turn: Turn) -> Reader:
    """Start as torch's worker does, so that its seeds, `worker_init_fn` and `get_worker_info` agree."""
    seed = turn.base_seed + turn.worker
    randomness.control_entropy(seed)
    random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(vars(torch_worker)["_generate_state"](turn.base_seed, turn.worker))
    _seed_pipe(loader, turn.laps[0])
    if turn.workers:
        info = SimpleNamespace(id=turn.worker, num_workers=turn.workers, seed=seed, dataset=loader.dataset)
        vars(torch_worker)["_worker_info"] = info
        if isinstance(loader.dataset, (IterDataPipe, MapDataPipe)):
            ranks = _internals._get_distributed_settings()
            _internals._sharding_worker_init_fn(loader.worker_init_fn, *ranks, turn.worker)
        elif loader.worker_init_fn:
            loader.worker_init_fn(turn.worker)
    reader = Reader(sent_by(loader))
    reader.is_frozen = turn.is_frozen
    if turn.reseeds_all:
        reader.generators = [generator for _, generator in reader.named_generators()]
    return reader


def _seed_pipe(loader: Any, lap: Lap) -> None:
    if lap.shared_seed is not None:
        graph_settings.apply_random_seed(loader.dataset, torch.Generator().manual_seed(lap.shared_seed))


def fetcher_of(loader: Any) -> Any:
    fetchers = _internals._utils.fetch
    kind = fetchers._IterableDatasetFetcher if is_iterable(loader) else fetchers._MapDatasetFetcher
    return kind(loader.dataset, loader._auto_collation, loader.collate_fn, loader.drop_last)


def _watched(loader: Any, reader: Reader) -> Watched:
    return Watched(reader, lambda: fetcher_of(loader), is_iterable=is_iterable(loader))


class _Sampler:
    """Runs the user's sampler alongside, only for what it does to the dataset."""

    def __init__(self, loader: Any, lengths: list[int]) -> None:
        self._sampler, self._lengths = loader._index_sampler, lengths
        self._steps: Iterator[Any] = iter(())
        self._epoch, self._position = -1, -1

    def move_to(self, epoch: int, position: int) -> None:
        while self._epoch < epoch:
            self._skip(self._lengths[self._epoch] if self._epoch >= 0 else 0)
            self._steps, self._epoch, self._position = iter(self._sampler), self._epoch + 1, -1
        self._skip(position - self._position)
        self._position = position

    def _skip(self, count: int) -> None:
        next(itertools.islice(self._steps, count, count), None)


def read(loader: Any, turn: Turn, sampler_lengths: list[int] | None = None) -> list[Reading]:
    """With `sampler_lengths`, each epoch's count of batches, the sampler runs too."""
    sampler = _Sampler(loader, sampler_lengths) if sampler_lengths else None
    reader = begin(loader, turn)
    readings: list[Reading] = []
    deadline = time.monotonic() + turn.seconds
    for lap in turn.laps:
        if readings:
            _seed_pipe(loader, lap)
        fetcher = _watched(loader, reader)
        readings.append(reading := Reading([], reader.passes[-1]))
        steps: Iterable[Any] = loader._index_sampler if lap.indices is None else lap.indices
        for at, indices in enumerate(steps):
            if sampler:
                sampler.move_to(lap.epoch, lap.positions[at])
            try:
                batch = fetcher.fetch(indices)
            except StopIteration:
                if not is_iterable(loader):
                    raise
                break
            if lap.indices is not None:
                reading.batches.append(fields.take_apart(batch, with_heads=at < _BATCHES_WITH_HEADS))
            channel.progress()
            if time.monotonic() > deadline:
                return readings
    return readings


def read_as_it_stands(loader: Any, epochs: int, seconds: float) -> list[Pass]:
    """Read a stream as the main process would, with its generators as they are."""
    reader = Reader(sent_by(loader))
    if isinstance(loader.dataset, IterDataPipe):
        graph_settings.apply_sharding(loader.dataset, *_internals._get_distributed_settings())
    for epoch in range(epochs):
        _seed_pipe(loader, Lap(epoch, None, [], epoch if isinstance(loader.dataset, IterDataPipe) else None))
        fetcher, deadline = _watched(loader, reader), time.monotonic() + seconds
        with contextlib.suppress(StopIteration):
            for indices in loader._index_sampler:
                fetcher.fetch(indices)
                channel.progress()
                if time.monotonic() > deadline:
                    reader.passes[-1].is_endless = endless.is_endless(fetcher.stream)
                    break
    return reader.passes


def draws_after_changing(loader: Any, turn: Turn, name: str, seed: int, batches_before: int) -> list[Draw]:
    """Give the generators of that name another state, read one batch, and return what it drew."""
    reader = begin(loader, turn)
    draws: list[Draw] = []
    fetcher = _watched(loader, reader).fetcher
    indices = (turn.laps[0].indices or [])[0]
    for _ in range(batches_before):
        fetcher.fetch(indices)
    for found, generator in reader.named_generators():
        if found == name:
            randomness.seed_one(generator, seed)
    with reader.noting_draws(draws):
        fetcher.fetch(indices)
    return [draw for draw in draws if draw.name == name]


def as_built(loader: Any, seconds: float) -> int:
    """Iterate a loader that has no workers, twice. Returns the number of batches."""
    count = 0
    for _ in range(2):
        deadline = time.monotonic() + seconds / 2
        for _ in _internals._SingleProcessDataLoaderIter(loader):
            count += 1
            channel.progress()
            if time.monotonic() > deadline:
                break
    return count


def moved_files(loader: Any, turn: Turn, *, parked: bool) -> list[str]:
    """The inherited files whose offset a batch moves. Racing for it would rarely show.

    From its true offset a sequential read shows; parked past the end, any seek does.
    """
    start = {}
    for descriptor in inherited_files():
        beyond = os.fstat(descriptor).st_size + 4097
        start[descriptor] = os.lseek(
            descriptor, beyond if parked else 0, os.SEEK_SET if parked else os.SEEK_CUR
        )
    paths = {descriptor: os.readlink(f"/proc/self/fd/{descriptor}") for descriptor in start}
    # A reader that opens its own file closes the inherited descriptor, whose number is then used again.
    copies = {descriptor: os.dup(descriptor) for descriptor in start}
    with contextlib.suppress(Exception):  # a parked file gives nonsense
        read(loader, turn)
    return [paths[at] for at, offset in start.items() if os.lseek(copies[at], 0, os.SEEK_CUR) != offset]
