"""Fetch as a probed worker does. Real workers and the baseline's stand-ins share this code."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch

from . import channel, fields, hooks, randomness

WORKERS = 2
_is_watched = False


def is_new_worker() -> bool:
    """True once in each worker. A loader that the worker runs itself is left alone."""
    return torch.utils.data.get_worker_info() is not None and not _is_watched


def is_in_worker() -> bool:
    return _is_watched or torch.utils.data.get_worker_info() is not None


def forget_worker() -> None:
    global _is_watched
    _is_watched = False


class Watched:
    """A fetcher that notes its generators' states in its first batch, and reseeds them for the others."""

    def __init__(self, create: Callable[[], Any], *, is_iterable: bool, is_real: bool = True) -> None:
        global _is_watched
        _is_watched = True
        self.is_real = is_real
        self.samples: list[tuple[str, str]] = []
        self.has_ended = False
        self._is_iterable = is_iterable
        self._generators: list[Any] | None = None
        self._fetcher = create()
        if is_iterable:
            self._fetcher.dataset_iter = self._noting(self._fetcher.dataset_iter)

    def _noting(self, stream: Iterator[Any]) -> Iterator[Any]:
        while True:
            try:
                sample = next(stream)
            except StopIteration:
                self.has_ended = True
                return
            self.samples.append(fields.digest(sample))
            yield sample

    def fetch(self, indices: Any) -> Any:
        try:
            return self._fetch_items(indices) if self._is_iterable else self._fetch_indexed(indices)
        except SystemExit as error:
            hooks.report(error)
            raise

    def _fetch_items(self, indices: Any) -> Any:
        known = len(self.samples)
        try:
            return self._fetcher.fetch(indices)
        finally:
            self._tell("items", samples=self.samples[known:], ended=self.has_ended)

    def _fetch_indexed(self, indices: Any) -> Any:
        if self._generators is not None:
            randomness.reseed(self._generators, randomness.seed_of(indices))
            return self._fetcher.fetch(indices)
        before = [
            (found, randomness.state_of(found)) for found in (randomness.generators() if self.is_real else ())
        ]
        batch = self._fetcher.fetch(indices)
        states = [(randomness.name_of(found), state, randomness.state_of(found)) for found, state in before]
        self._tell("draws", states=[state for state in states if state[1] != state[2]])
        self._generators = randomness.generators()
        return batch

    def _tell(self, event: str, **details: Any) -> None:
        info = torch.utils.data.get_worker_info()
        if self.is_real and info:
            channel.emit(event, worker=info.id, **details)
