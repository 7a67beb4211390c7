"""Name each sample so that the name means the same on every rank."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dslint.verify.ranks.records import Record, Share

_MOSTLY = 0.9
_FIRST = 8


@dataclass(frozen=True)
class Reading:
    """One rank's epoch. `samples` names those of the `count` that could be identified, in order."""

    samples: Sequence[Hashable]
    count: int
    batches: int
    batch_size: int
    is_whole: bool
    unnamed: int = 0
    """So few may go without a name, and the reading still count as identified."""
    items: int | None = None
    """How many batches a stream yielded, if `samples` are their rows."""

    @cached_property
    def distinct(self) -> frozenset[Hashable]:
        return frozenset(self.samples)

    @property
    def repeats(self) -> int:
        return len(self.samples) - len(self.distinct)

    @property
    def is_identified(self) -> bool:
        return len(self.samples) + self.unnamed >= self.count


@dataclass(frozen=True)
class Dealing:
    """How a loader's samples went to the ranks: for each epoch, a reading by rank."""

    epochs: list[dict[int, Reading]]
    workers: int = 1
    """How many processes of each rank make batches from a share of their own."""
    held: dict[int, int] | None = None
    """How many samples each rank's dataset has. None for a stream."""
    is_one_dataset: bool = False
    """All ranks hold the same samples, in the same order."""
    is_drawn: bool = False
    """Its samples are drawn at random, and nothing in them says where they are from."""
    is_endless: bool = False
    """It is a stream whose code shows that it never ends."""

    @property
    def common_length(self) -> int | None:
        """How many samples there are, if all ranks hold the same."""
        return max(self.held.values()) if self.held and self.is_one_dataset else None


def union(readings: Iterable[Reading]) -> set[Hashable]:
    return set().union(*(reading.distinct for reading in readings))


def dealing_of(record: Record) -> Dealing:
    shares = dict(sorted(record.shares.items()))
    if "workers" not in next(iter(shares.values())):
        return _of_indices(record, shares)
    return replace(_of_streams(shares), is_endless=all(share["is_endless"] for share in shares.values()))


def has_one_source(shares: dict[int, Share]) -> bool:
    """Whether an index means the same sample on every rank."""
    first, *others = (dict(share["digests"]) for share in shares.values())
    is_alike = all(first.get(index, own) == own for other in others for index, own in other.items())
    return is_alike and len({share["length"] for share in shares.values()}) == 1


def _of_indices(record: Record, shares: dict[int, Share]) -> Dealing:
    is_one_source = has_one_source(shares)
    digests = {} if is_one_source else {rank: dict(share["digests"]) for rank, share in shares.items()}

    def reading(rank: int, epoch: dict[str, Any]) -> Reading:
        indices = epoch["indices"]
        named = indices if is_one_source else [digests[rank][at] for at in indices if at in digests[rank]]
        return Reading(named, len(indices), epoch["batches"], epoch["batch_size"], epoch["is_whole"])

    listed = [[*share["epochs"]] for share in shares.values()]
    run = [[each["epoch"] for each in record.epochs_run(rank) if each["epoch"]] for rank in shares]
    # What the program's own loop made of the sampler is better than what dslint made of it.
    if min(map(len, run)) >= 2:
        listed = run
    held = [share["held"] for share in shares.values()]
    first_batches = [share.get("first_batch") for share in shares.values()]
    return Dealing(
        [
            dict(zip(shares, map(reading, shares, epochs), strict=True))
            for epochs in zip(*listed, strict=False)
        ],
        held={
            rank: share["length"] if share["held"] is None else len(share["held"])
            for rank, share in shares.items()
        },
        is_one_dataset=is_one_source and all(each == held[0] for each in held),
        is_drawn=len(set(first_batches)) == len(shares) > 1
        and any(share.get("is_random") for share in shares.values()),
    )


def _of_streams(shares: dict[int, Share]) -> Dealing:
    """By the fields that random numbers leave alone or, failing that, under fixed random numbers."""
    workers = max(max(share["workers"] for share in shares.values()), 1)
    epochs = [{rank: share["epochs"][at] for rank, share in shares.items()} for at in range(2)]
    is_random = any(share["is_random"] for share in shares.values())
    stable = [name for name in _fields(epochs[0]) if _comes_again(epochs, name)]
    is_all_stable = len(stable) == len(_fields(epochs[0]))
    as_read = [_readings(epoch, stable if is_all_stable else None) for epoch in epochs]
    first = [reading.samples[:_FIRST] for reading in as_read[0].values()]
    if is_all_stable or all(samples == first[0] for samples in first):
        return Dealing(as_read, workers)
    by_stable = [_readings(epoch, stable) for epoch in epochs]
    if stable and _tells_apart(by_stable[0]):
        return Dealing(by_stable, workers)
    if all("frozen" in share for share in shares.values()):
        frozen = _readings({rank: share["frozen"] for rank, share in shares.items()}, None)
        # Each worker's first sample is drawn before the numbers are fixed.
        named = {
            rank: replace(each, samples=each.samples[workers:], unnamed=workers)
            for rank, each in frozen.items()
        }
        if _tells_apart(frozen) and all(
            each.count == as_read[0][rank].count or not each.is_whole for rank, each in frozen.items()
        ):
            return Dealing([named], workers)
        return Dealing(as_read, workers, is_drawn=True)
    return Dealing(as_read, workers, is_drawn=is_random)


def _fields(epoch: dict[int, dict[str, Any]]) -> list[str]:
    """Those that every sample has."""
    first = next(iter(epoch.values()))["fields"]
    return [
        name
        for name in first
        if all(len(each["fields"].get(name, ())) == len(each["samples"]) for each in epoch.values())
    ]


def _comes_again(epochs: list[dict[int, dict[str, Any]]], name: str) -> bool:
    """Noise and time stamps do not. Rows count too, since shuffling makes new batches of them."""

    def values(epoch: dict[int, dict[str, Any]]) -> set[int]:
        return {
            value
            for each in epoch.values()
            for value in each["rows"].get(f"{name}[:]") or each["fields"].get(name, ())
        }

    first, second = map(values, epochs)
    return len(first & second) * 2 >= min(len(first), len(second))


def _readings(epoch: dict[int, dict[str, Any]], names: list[str] | None) -> dict[int, Reading]:
    """By these fields, or by all."""

    def reading(own: dict[str, Any]) -> Reading:
        samples = (
            list(zip(*(own["fields"].get(name, ()) for name in names), strict=False))
            if names
            else own["samples"]
        )
        columns = [own["rows"].get(f"{name}[:]", ()) for name in names or ()]
        rows = list(zip(*columns, strict=False))
        # A stream may yield whole batches, which shuffling never makes twice.
        is_batched = len(rows) > len(samples) and all(len(column) == len(rows) for column in columns)
        if is_batched and len(set(rows)) >= _MOSTLY * len(rows):
            size = -(-len(rows) // len(samples))
            return Reading(rows, len(rows), own["batches"], size, own["is_whole"], items=len(samples))
        return Reading(samples, len(samples), own["batches"], own["batch_size"], own["is_whole"])

    return {rank: reading(own) for rank, own in epoch.items()}


def _tells_apart(readings: dict[int, Reading]) -> bool:
    return all(len(each.distinct) >= _MOSTLY * each.count for each in readings.values())
