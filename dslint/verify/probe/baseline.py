"""What a loader gives without workers: the values to expect, and which of them are stable."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import os
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch.utils.data import dataloader
from torch.utils.data._utils import worker as torch_worker

from . import fetching, fields, forks, randomness
from .fetching import WORKERS, Watched

COMPARED_BATCHES = 4
STREAM_BATCHES = 64
_internals: Any = dataloader


class Reading(NamedTuple):
    """One pass without workers. A map-style dataset fills `batches`, and a stream `samples`."""

    batches: dict[int, dict[str, fields.Field]]
    samples: list[tuple[str, str]]
    has_ended: bool = False


def is_iterable(loader: Any) -> bool:
    return bool(loader._dataset_kind == _internals._DatasetKind.Iterable)


def draw_indices(loader: Any) -> list[Any]:
    """Batches of indices: one for each worker to start on, under its own seeds, then those to compare."""
    if is_iterable(loader):
        return []
    drawn = list(itertools.islice(loader._index_sampler, WORKERS + COMPARED_BATCHES))
    return list(itertools.islice(itertools.cycle(drawn), WORKERS + COMPARED_BATCHES))


def plain_fetcher(loader: Any) -> Any:
    options = (loader.dataset, loader._auto_collation, loader.collate_fn, loader.drop_last)
    fetchers = _internals._utils.fetch
    return (fetchers._IterableDatasetFetcher if is_iterable(loader) else fetchers._MapDatasetFetcher)(
        *options
    )


def _stand_in(loader: Any, worker: int, workers: int, salt: int) -> Watched:
    """Start as a worker does, so that `worker_init_fn` and `get_worker_info` behave."""
    seed = randomness.seed_of((salt, worker))
    randomness.reseed(randomness.generators(), seed)
    vars(torch_worker)["_worker_info"] = SimpleNamespace(
        id=worker, num_workers=workers, seed=seed, dataset=loader.dataset
    )
    if loader.worker_init_fn:
        loader.worker_init_fn(worker)
    return Watched(lambda: plain_fetcher(loader), is_iterable=is_iterable(loader), is_real=False)


@contextlib.contextmanager
def standing_in() -> Iterator[None]:
    """Read in the script's own process, and leave it a main process afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as in a worker, so that sums round alike
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        vars(torch_worker)["_worker_info"] = None
        fetching.forget_worker()


def read_copies(loader: Any) -> tuple[list[Any], list[Reading]]:
    """Indices and baselines, in a process that must be left as it was found."""
    indices = draw_indices(loader)
    try:
        with standing_in(), randomness.restored():
            twins = [copy.copy(loader), copy.copy(loader)]
            for twin in twins:
                vars(twin)["dataset"] = copy.deepcopy(loader.dataset)
            readings = [read_all(twin, indices, salt, in_forks=False) for salt, twin in enumerate(twins)]
    except Exception:
        return indices, []
    return indices, [reading for reading in readings if isinstance(reading, Reading)]


def first_batches(loader: Any, indices: list[Any]) -> list[Any]:
    fetcher = plain_fetcher(loader)
    return [fetcher.fetch(places) for places in itertools.islice(indices or loader._index_sampler, 2)]


def read_share(loader: Any, indices: list[Any], worker: int, salt: int) -> Reading:
    """Read one worker's batches. An odd salt reverses them, which shows what depends on order."""
    if is_iterable(loader):
        return _read_stream(loader, salt)
    fetcher = _stand_in(loader, worker, WORKERS, salt)
    first, *rest = range(worker, len(indices), WORKERS)
    order = [first, *(reversed(rest) if salt % 2 else rest)]
    return Reading({at: fields.take_apart(fetcher.fetch(indices[at])) for at in order}, [])


def _read_stream(loader: Any, salt: int) -> Reading:
    fetcher = _stand_in(loader, 0, 1, salt)
    batches = {}
    for at, places in enumerate(itertools.islice(loader._index_sampler, STREAM_BATCHES)):
        try:
            batch = fetcher.fetch(places)
        except StopIteration:
            break
        if at < COMPARED_BATCHES:
            batches[at] = fields.take_apart(batch)
    return Reading(batches, fetcher.samples, fetcher.has_ended)


def read_all(loader: Any, indices: list[Any], salt: int, *, in_forks: bool) -> Reading | forks.Failure:
    whole = Reading({}, [])
    for worker in range(1 if is_iterable(loader) else WORKERS):
        read = functools.partial(read_share, loader, indices, worker, salt)
        share = forks.run(lambda _, read=read: read()) if in_forks else read()  # type: ignore[misc]
        if isinstance(share, forks.Failure):
            return share
        whole = share._replace(batches={**whole.batches, **share.batches})
    return whole


def moved_files(loader: Any, indices: list[Any]) -> list[str]:
    """The inherited files whose offset fetching moves. Racing for it would rarely show."""
    if not forks.inherited_files():
        return []

    def fetch_and_look(files: list[forks.OpenFile], *, parked: bool) -> list[str]:
        # From its true offset a sequential read shows; from past the end, any seek does.
        start = {file: os.fstat(file.descriptor).st_size + 4097 if parked else file.offset for file in files}
        for file, offset in start.items():
            os.lseek(file.descriptor, offset, os.SEEK_SET)
        with contextlib.suppress(Exception):  # a parked file gives nonsense
            read_share(loader, indices, 0, 0)
        return [
            file.path for file, offset in start.items() if os.lseek(file.descriptor, 0, os.SEEK_CUR) != offset
        ]

    moved: set[str] = set()
    for parked in (False, True):
        found = forks.run(functools.partial(fetch_and_look, parked=parked))
        moved.update(() if isinstance(found, forks.Failure) else found)
    return sorted(moved)
