"""Hand a loader its own sampler's batches for as long as the time budget allows."""

from __future__ import annotations

import copy
import itertools
import math
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from torch.utils.data import RandomSampler, SequentialSampler

from . import channel
from .fetching import plain

_FIRST_EPOCH_SHARE = 0.8
_LOOK_AHEAD_SHARE = 0.15
_FULL_BUDGETS = 30
"""With `--full`, a stream of unknown length gets this many budgets, in case it has no end."""


class Listing(NamedTuple):
    """An epoch's batches of indices, or the first of them."""

    batches: list[Any]
    is_cut: bool


class Listed:
    """A sampler that gives epochs which were listed before, in turn."""

    def __init__(self, epochs: list[Listing]) -> None:
        self._epochs, self._length = itertools.cycle(epochs), len(epochs[0].batches)
        self.is_cut = any(epoch.is_cut for epoch in epochs)

    def __iter__(self) -> Iterator[Any]:
        yield from next(self._epochs).batches  # Not before it is started: torch makes spare iterators.

    def __len__(self) -> int:
        return self._length


def with_sampler(loader: Any, epochs: list[Listing]) -> Any:
    """A copy of the loader. torch refuses to set a sampler on a finished one."""
    twin = copy.copy(loader)
    vars(twin)["batch_sampler" if twin._auto_collation else "sampler"] = Listed(epochs)
    return twin


class Schedule:
    """One epoch's indices. `spent` is the time that earlier epochs took. Starting workers takes none."""

    def __init__(
        self, loader: Any, workers: int, total: int | None, *, is_iterable: bool, spent: float | None = None
    ) -> None:
        self._loader, self._sampler = loader, loader._index_sampler
        self._workers, self._is_iterable, self._is_first = workers, is_iterable, spent is None
        self._spent = spent or 0.0
        self._created, self._began = time.time(), math.inf
        self._is_endless = False
        self._next_look = 0.0
        self.received = 0
        self.given: list[Any] = []
        self.total = total
        """How many batches an epoch is said to have."""
        self.is_cut = type(self._sampler) is Listed and self._sampler.is_cut
        self.is_spread = False
        self.error: Exception | None = None
        """What the sampler raised."""

    def __iter__(self) -> Iterator[Any]:
        try:
            return self._noting(self._batches(iter(self._sampler)))
        except Exception as error:
            self.error = error
            raise

    def __len__(self) -> int:
        return len(self._sampler)

    def arrived(self) -> None:
        self.received += 1
        if self.received == self._workers:
            self._began = time.monotonic()

    @property
    def elapsed(self) -> float:
        return max(time.monotonic() - self._began, 0.0)

    def _noting(self, batches: Iterator[Any]) -> Iterator[Any]:
        try:
            for indices in batches:
                # A sampler may fill one list again and again.
                is_same = self._is_iterable and self.given
                self.given.append(
                    self.given[0] if is_same else indices[:] if type(indices) is list else indices
                )
                yield indices
        except Exception as error:
            self.error = error
            raise

    def _allowance(self) -> float:
        budget: float = channel.config["budget"]
        if channel.config["full"] and not self._seems_endless():
            return math.inf if self.total is not None else budget * _FULL_BUDGETS
        return budget * _FIRST_EPOCH_SHARE if self._is_first else budget - self._spent

    def _seems_endless(self) -> bool:
        """A stream that every worker reads in full is longer than it says, but not by this much."""
        if self.total is not None:
            return len(self.given) > (self.total + 1) * (self._workers + 1)
        if self.elapsed >= self._next_look and not self._is_endless:
            self._is_endless = bool(channel.events_since("endless", self._created))
            self._next_look = self.elapsed * 2 + 0.2
        return self._is_endless

    def _batches(self, batches: Iterator[Any]) -> Iterator[Any]:
        for indices in batches:
            if self._is_first and not self._is_iterable and self._will_not_fit():
                yield from self._spread(itertools.chain([indices], batches))
                return
            if self.elapsed > max(self._allowance(), 0) and len(self.given) >= 2 * self._workers:
                self.is_cut = True
                return
            yield indices

    def _will_not_fit(self) -> bool:
        allowance, timed = self._allowance(), self.received - self._workers
        if self.elapsed < allowance / 4 or timed < 1:
            return False
        if self.total is None or len(self.given) > self.total:
            return self.elapsed > allowance / 2
        return self.elapsed / timed * (self.total - self._workers) > allowance

    def _spread(self, batches: Iterator[Any]) -> Iterator[Any]:
        """The batches with the dataset's two ends first, and then ever finer between them."""
        self.is_spread = True
        rest, deadline = [], time.monotonic() + self._allowance() * _LOOK_AHEAD_SHARE
        for indices in batches:
            rest.append(indices[:] if type(indices) is list else indices)
            if time.monotonic() > deadline:
                self.is_cut = True
                rest = self._evenly(indices) or rest
                break
        ends = list(dict.fromkeys([*_extremes(rest), len(rest) - 1]))
        yield from (rest[at] for at in ends)
        for at in ever_finer(len(rest)):
            if self.elapsed > self._allowance():
                self.is_cut = True
                return
            if at not in ends:
                yield rest[at]

    def _evenly(self, example: Any) -> list[Any]:
        """Batches across a dataset that is too long to list, if its sampler would give any index."""
        loader = self._loader
        if type(loader.sampler) not in (SequentialSampler, RandomSampler) or loader.batch_size is None:
            return []
        size, count = len(example), 1024
        starts = (max(len(loader.dataset) - size, 0) * at // (count - 1) for at in range(count))
        return [list(range(start, start + size)) for start in starts]


def numbers_in(indices: Any) -> list[int]:
    given = plain(indices)
    return [index for index in (given if isinstance(given, list) else [given]) if type(index) is int]


def _extremes(batches: list[Any]) -> list[int]:
    """Which batches hold the lowest and the highest index."""
    if not numbers_in(batches[0]):
        return []
    lists = (
        batches if type(batches[0]) is list and type(batches[0][0]) is int else list(map(numbers_in, batches))
    )
    places = [at for at, indices in enumerate(lists) if indices]
    return [min(places, key=lambda at: min(lists[at])), max(places, key=lambda at: max(lists[at]))]


def ever_finer(count: int) -> Iterator[int]:
    """Each number below `count`: 0, the half, the quarters and so on."""
    step = 1 << count.bit_length()
    yield 0
    while step > 1:
        yield from range(step // 2, count, step)
        step //= 2
