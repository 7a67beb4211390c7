"""Fetch as a probed worker does. Real workers and their stand-ins share this code, so that they agree.

A worker's first batch is drawn under its own seeds, and shows which generators it uses. Each later batch
of a map-style dataset is seeded from its indices. A stream is never reseeded: its shares may depend on that.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from . import channel, randomness, walk
from .tally import Tally


class Draw(NamedTuple):
    """A generator that a first batch used. `before` is None if the batch made it."""

    name: str
    before: int | None
    after: int
    first_seed: str | None


class Pass:
    """What one worker did in one epoch."""

    def __init__(self) -> None:
        self.batches = 0
        self.draws: list[Draw] = []
        self.samples = Tally()
        self.has_ended = False
        self.is_endless = False
        """Whether its stream's code shows that it never ends. Only a rank's share is asked."""


class Reader:
    """One process's reading of a dataset, over one epoch or, if it persists, several."""

    def __init__(self, sent: dict[str, Any]) -> None:
        self.sent = sent
        self.passes: list[Pass] = []
        self.stage = "start"
        """What is running: start, sample or collate."""
        self.place = ""
        """Which samples those are, in words."""
        self.indices: Any = None
        self.generators: list[Any] | None = None
        self.is_frozen = False
        """Give each sample of a stream the same random numbers, so that only its source tells it apart."""

    def enter(self, stage: str, place: str) -> None:
        self.stage, self.place = stage, place

    def fetched(self) -> None:
        """Called after each batch."""

    def named_generators(self) -> list[tuple[str, Any]]:
        held = walk.everything(self.sent)
        paths = {id(value): f"`{path}`" for path, value in held}
        found = randomness.generators(value for _, value in held)
        return [(paths.get(id(each)) or randomness.name_of(each), each) for each in found]

    @contextlib.contextmanager
    def noting_draws(self, draws: list[Draw]) -> Iterator[None]:
        with channel.own_work():
            before = {id(each): (each, randomness.state_of(each)) for _, each in self.named_generators()}
        try:
            yield
        finally:
            with channel.own_work():
                named = self.named_generators()
                self.generators = [generator for _, generator in named]
                for name, generator in named:
                    _, old = before.get(id(generator), (None, None))
                    if (new := randomness.state_of(generator)) != old:
                        draws.append(Draw(name, old, new, None if old else randomness.first_seed(generator)))


class Watched:
    """Stands in for torch's fetcher, which `create` makes."""

    def __init__(self, reader: Reader, create: Callable[[], Any], *, is_iterable: bool) -> None:
        self._reader, self._is_iterable = reader, is_iterable
        self._pass = Pass()
        reader.passes.append(self._pass)
        self._first_batch = contextlib.ExitStack()
        self._is_first = reader.generators is None
        if self._is_first:  # A stream may draw as soon as it is started.
            self._first_batch.enter_context(reader.noting_draws(self._pass.draws))
        if is_iterable:
            reader.enter("sample", "the start of the stream")
        self.fetcher = create()
        self._collate, self.fetcher.collate_fn = self.fetcher.collate_fn, self._collating
        if is_iterable:
            self.stream = self.fetcher.dataset_iter
            self.fetcher.dataset_iter = self._counted()
        elif not self.fetcher.auto_collation or not getattr(self.fetcher.dataset, "__getitems__", None):
            self.fetcher.dataset = _Indexed(self.fetcher.dataset, reader)

    def _counted(self) -> Iterator[Any]:
        reader, samples, frozen = self._reader, self._pass.samples, None
        while True:
            if reader.is_frozen and len(samples):
                frozen = frozen or [generator for _, generator in reader.named_generators()]
                randomness.reseed(frozen, 0)
            reader.enter("sample", f"sample {len(samples):,} of its stream")
            try:
                sample = next(self.stream)
            except StopIteration:
                self._pass.has_ended = True
                return
            with channel.own_work():
                samples.add(sample, may_be_batch=not self.fetcher.auto_collation)
            yield sample

    def _collating(self, samples: Any) -> Any:
        reader = self._reader
        place = f"the batch that ends with {reader.place}" if self._is_iterable else describe(reader.indices)
        reader.enter("collate", place)
        return self._collate(samples)

    def fetch(self, indices: Any) -> Any:
        reader = self._reader
        reader.indices = indices
        if not self._is_iterable:
            reader.enter("sample", describe(indices))
            if not self._is_first:
                with channel.own_work():
                    randomness.reseed(reader.generators or [], randomness.seed_of(reader.place))
        try:
            batch = self.fetcher.fetch(indices)
        finally:
            self._is_first = False
            self._first_batch.close()
        self._pass.batches += 1
        reader.enter("sent", "")
        reader.fetched()
        return batch


class _Indexed:
    """A dataset that says which index it is reading."""

    def __init__(self, dataset: Any, reader: Reader) -> None:
        self._dataset, self._reader = dataset, reader

    def __getitem__(self, index: Any) -> Any:
        self._reader.enter("sample", describe(index))
        return self._dataset[index]


def plain(indices: Any) -> Any:
    """Indices as Python's own numbers and lists."""
    if hasattr(type(indices), "tolist"):
        return indices.tolist()
    return [plain(index) for index in indices] if isinstance(indices, list) else indices


def describe(indices: Any) -> str:
    given = plain(indices)
    if not isinstance(given, list):
        # An object's address would differ between the processes that seed from this.
        return f"index {given!r}".partition(" at 0x")[0]
    if len(given) == 1:
        return describe(given[0])
    shown = ", ".join(describe(index).partition(" ")[2] for index in given[:8])
    return f"indices [{shown}{', ...' if len(given) > 8 else ''}]"
