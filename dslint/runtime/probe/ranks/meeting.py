"""Ranks wait for each other through files: a collective would disturb the program's own, or hang."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Iterator
from typing import Any

from .. import channel, randomness
from .group import Place

_POLL = 0.02


class Meeting:
    def __init__(self, place: Place) -> None:
        self._rank = place.rank
        self.others = [rank for rank in range(place.ranks) if rank != place.rank]

    def post(self, topic: str, content: object = None) -> str:
        """Returns the file's path."""
        path = _path(topic, self._rank)
        with open(f"{path}.partial", "w", encoding="utf-8") as file:
            json.dump(content, file)
        os.replace(file.name, path)
        return path

    def posted(self, topic: str) -> Iterator[Any]:
        """What each rank has posted so far, this one included."""
        for rank in (self._rank, *self.others):
            with contextlib.suppress(FileNotFoundError), open(_path(topic, rank), encoding="utf-8") as file:
                yield json.load(file)

    @contextlib.contextmanager
    def busy(self) -> Iterator[None]:
        path = self.post("busy")
        try:
            yield
        finally:
            os.remove(path)

    def wait_for(self, topic: str, ranks: list[int], patience: float) -> None:
        """Time counts only while no rank is busy. A busy one that is stuck meets the supervisor's timeout."""
        posts = [_path(topic, rank) for rank in ranks]
        deadline = time.monotonic() + patience
        while not all(map(os.path.exists, posts)) and time.monotonic() < deadline:
            if any(os.path.exists(_path("busy", rank)) for rank in self.others):
                deadline = time.monotonic() + patience
            elif self._rank == 0:
                channel.progress()
            time.sleep(_POLL)


def _path(topic: str, rank: int) -> str:
    return channel.path_of(f"rank-{rank}-{randomness.seed_of(topic)}.json")
