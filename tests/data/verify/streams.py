"""Iterable datasets. Each says what a run under fork must find in it: a kind and words of its message."""

import itertools
import random
import time

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info


def share(items):
    info = get_worker_info()
    return items[info.id :: info.num_workers] if info else items


def shuffled(items, size=16):
    buffer = []
    for item in items:
        buffer.append(item)
        if len(buffer) == size:
            yield buffer.pop(random.randrange(size))
    yield from buffer


def noisy(row):
    return torch.full((3,), float(row)) + torch.randn(3)


class Stream(IterableDataset):
    options = {}


class ShardedAndShuffled(Stream):
    options = {"drop_last": True, "num_workers": 3}

    def __iter__(self):
        return shuffled((noisy(row), row % 3, time.time()) for row in share(range(101)))


class ShardedNoise(Stream):
    def __iter__(self):
        return map(noisy, share(range(60)))


class Synthetic(Stream):
    def __iter__(self):
        return (torch.randn(3) for _ in range(40))


class NumbersItsSteps(Stream):
    def __iter__(self):
        return enumerate(share(range(60)))


class PacksTokens(Stream):
    def __iter__(self):
        tokens = [token for row in share(range(50)) for token in range(row * 10, row * 10 + 7)]
        return (torch.tensor(tokens[at : at + 16]) for at in range(0, len(tokens) - 15, 16))


class YieldsBatches(Stream):
    options = {"batch_size": None}

    def __iter__(self):
        rows = share(range(100))
        return (torch.tensor(rows[at : at + 8]) for at in range(0, len(rows) - 7, 8))


class ShufflesAlike(Stream):
    options = {"persistent_workers": True}

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def __iter__(self):
        return iter(share(self.rng.permutation(40)))


class OwnEntropy(Stream):
    def __iter__(self):
        rng = np.random.default_rng()
        return ((rng.random(3), row) for row in share(range(40)))


def take_share(number):
    dataset = get_worker_info().dataset
    dataset.rows = share(dataset.rows)


class SharedOutAtStart(Stream):
    options, rows = {"worker_init_fn": take_share}, range(40)

    def __iter__(self):
        return iter(self.rows)


class EndlessShards(Stream):
    def __iter__(self):
        while True:
            first = random.randrange(20) * 20
            yield from range(first, first + 20)


class EndlessAndSharded(Stream):
    def __iter__(self):
        for row in itertools.count():
            yield from map(noisy, share(range(row * 8, row * 8 + 8)))


class LongAndSplitInHalves(Stream):
    def __iter__(self):
        info = get_worker_info()
        return ((row, info.id if info else 0) for row in range(info.id * 10**8 if info else 0, 10**9))


class LongAndPacked(Stream):
    def __iter__(self):
        rows = iter(share(range(10**9)))
        return (torch.tensor(pair) for pair in zip(rows, rows))


class CountsByReading(Stream):
    def __init__(self):
        self.rows = (row for row in range(40))

    def __len__(self):
        return sum(1 for _ in self.rows)

    def __iter__(self):
        return iter(share(list(self.rows)))


class UnshardedNoise(Stream):
    finds = "duplicates", "of 60 samples, 60 came again"

    def __iter__(self):
        return map(noisy, range(60))


class UnshardedBehindABuffer(Stream):
    finds = "duplicates", "of 60 samples, 60 came again"

    def __iter__(self):
        return shuffled((noisy(row), row % 3) for row in range(60))


class ShuffledThenShardedNoise(Stream):
    finds = "duplicates", "never came"

    def __iter__(self):
        return map(noisy, share(random.sample(range(200), 200)))


class ShuffledThenShardedBatches(Stream):
    finds, options = ("duplicates", "never came"), {"batch_size": None}

    def __iter__(self):
        rows = share(random.sample(range(400), 400))
        return (torch.tensor(rows[at : at + 4]) for at in range(0, len(rows), 4))


class DropsTheRemainder(Stream):
    finds, options = ("wrong-data", "of 43 samples, 3 never came (such as 40)"), {"num_workers": 4}

    def __iter__(self):
        info = get_worker_info()
        return iter(range(info.id * 10, info.id * 10 + 10) if info else range(43))


class LosesNoise(Stream):
    finds = "wrong-data", "never came"

    def __iter__(self):
        return map(noisy, share(share(range(80))))


class UsedUp(Stream):
    finds, options = ("wrong-data", "in epoch 2, 40 never came"), {"persistent_workers": True}
    rows = None

    def __iter__(self):
        self.rows = self.rows or iter(share(range(40)))
        return self.rows


class EndlessAndUnsharded(Stream):
    finds = "duplicates", "workers gave the same"

    def __iter__(self):
        return itertools.cycle(range(50))


class LongAndUnsharded(Stream):
    finds = "duplicates", "came from several workers"

    def __iter__(self):
        return shuffled(range(10**9))


class LongAndShardedTwice(Stream):
    finds = "wrong-data", "never came (such as"

    def __iter__(self):
        return iter(share(share(range(10**9))))


class LongUnshardedNoise(Stream):
    finds = "duplicates", "came from several workers"

    def __iter__(self):
        return map(noisy, range(10**9))


class SeedsEachPassAlike(Stream):
    finds = "same-random", "workers drew the same numbers for `sample[1]`"

    def __iter__(self):
        rng = random.Random(0)
        for row in share(range(40)):
            yield row, rng.random()


class CountsItsPasses(Stream):
    finds, passes = ("lost-state", "the second epoch repeats the first"), 0

    def __init__(self):
        self.passes = 0

    def __iter__(self):
        self.passes += 1
        return iter(share(random.Random(self.passes).sample(range(40), 40)))


class BreaksLate(Stream):
    finds = "crash", "at sample 25 of its stream, without workers too"

    def __iter__(self):
        return (1 / (row - 50) for row in share(range(60)))


KINDS = Stream.__subclasses__()

if __name__ == "__main__":
    loaders = [DataLoader(kind(), **{"batch_size": 4, "num_workers": 2, **kind.options}) for kind in KINDS]
    iter(loaders[0])
