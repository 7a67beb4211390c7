"""Datasets that reading changes, in loaders that keep the change. Each says what a run under fork must find."""

import ctypes
import itertools
import multiprocessing
import random
import time
import uuid

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset

DRIFT = "sample-drift"
NO_WORKERS = {"num_workers": 0, "persistent_workers": False}
NEW_WORKERS = {"persistent_workers": False}
KINDS = []


class Rows:
    options = {}

    def __init_subclass__(cls):
        KINDS.append(cls)

    def __init__(self):
        self.rows = torch.arange(1.0, 25.0).reshape(8, 3)
        self.records = [{"size": at + 1.5, "label": at, "ids": [at, 1, 2, 3, 4]} for at in range(8)]
        self.cache, self.calls, self.visits, self.buffer = {}, 0, [0] * 8, torch.ones(3)

    def __len__(self):
        return 8


class HalvesThroughOut(Rows):
    finds = DRIFT, "changes `dataset.rows`, and the change lasts; `batch` for index"

    def __getitem__(self, index):
        row = self.rows[index]
        torch.mul(row, 0.5, out=row)
        return row.clone()


class HalvesWithoutWorkers(HalvesThroughOut):
    options = {**NO_WORKERS, "shuffle": True}


class HalvesSharedMemory(HalvesThroughOut):
    options = NEW_WORKERS

    def __init__(self):
        self.rows = torch.arange(1.0, 25.0).reshape(8, 3).share_memory_()


class NegatesASharedArray(Rows):
    finds, options = (DRIFT, "`dataset.rows`"), NEW_WORKERS

    def __init__(self):
        self.rows = np.frombuffer(multiprocessing.RawArray("d", range(1, 25))).reshape(8, 3)

    def __getitem__(self, index):
        return np.negative(self.rows[index], self.rows[index]).copy()


class ScalesAnEntry(Rows):
    finds = DRIFT, "`dataset.records[0]['size']`"

    def __getitem__(self, index):
        self.calls += 1
        self.records[index].update(size=self.records[index]["size"] * 2)
        return self.records[index]["size"], self.calls, uuid.uuid4().hex


class Appends(Rows):
    finds = DRIFT, "`dataset.records[0]['ids']`"

    def __getitem__(self, index):
        self.records[index]["ids"].append(0)
        return len(self.records[index]["ids"])


class ChangesItsCacheBehindNoise(Rows):
    finds = DRIFT, "`dataset.cache["

    def __getitem__(self, index):
        row = self.cache.setdefault(index, np.full(3, index + 1.0))
        row *= 2 if index > 5 else 1
        return row + np.random.rand(3)


class FadesToZero(Rows):
    doubt = "reading changes `dataset.rows`"

    def __getitem__(self, index):
        return self.rows[index].div_(1e30).clone()


class FadesInSharedMemory(FadesToZero):
    doubt, options = "workers changed `dataset.rows`", NEW_WORKERS
    __init__ = HalvesSharedMemory.__init__


class ShiftsItsLabels(Rows):
    doubt = "reading changes `dataset.records[0]['label']`"

    def __getitem__(self, index):
        self.records[index]["label"] -= 1
        return self.records[index]["label"]


class ShiftsOneLabel(Rows):
    doubt, options = "reading changes `dataset.records[5]['label']`", {"batch_size": 8}

    def __getitem__(self, index):
        self.records[index]["label"] -= index == 5
        return self.records[index]["label"]


class WalksAtRandom(Rows):
    doubt = "reading changes `dataset.rows`"

    def __getitem__(self, index):
        return self.rows[index].add_(torch.randn(3)).clone()


class CountsVisits(Rows):
    doubt = "reading changes `dataset.visits[0]`"

    def __getitem__(self, index):
        self.visits[index] += 1
        return self.rows[index] * self.visits[index]


class KeepsItsStateOutOfSight(Rows):
    doubt = "a sample changes with each reading"

    def __init__(self):
        self.rows = [itertools.count(at) for at in range(8)]

    def __getitem__(self, index):
        return next(self.rows[index])


class HalvesInAStream(Rows, IterableDataset):
    doubt = "reading changes `dataset.rows`"

    def __iter__(self):
        self.calls += 1
        return (self.rows[at].mul_(0.5).clone() for at in random.Random(self.calls).sample(range(8), 8))


class Clips(Rows):
    def __getitem__(self, index):
        return self.rows[index].clamp_(max=9) + torch.rand(3), time.time()


class FollowsACurriculum(Rows):
    def __getitem__(self, index):
        self.calls += 1
        self.last = torch.mul(self.rows[index], self.calls, out=self.buffer).clone()
        return self.last


class CountsItsEpochs(Rows):
    options = {"batch_size": 8}

    def __getitem__(self, index):
        self.calls += 1
        return index, (self.calls - 1) // 8


class DrawsFromC(Rows):
    def __getitem__(self, index):
        return self.rows[index] + ctypes.CDLL(None).rand() % 1000


class CachesWhatItDrew(Rows):
    def __getitem__(self, index):
        if index not in self.cache:
            self.cache[index] = self.rows[index] + torch.rand(3)
        return self.cache[index] + torch.rand(3)


class ShufflesItsPoints(Rows):
    def __getitem__(self, index):
        random.shuffle(self.records[index]["ids"])
        np.random.shuffle(self.rows.numpy()[index])
        return self.rows[index].clone(), self.records[index]["ids"][0]


class ReshufflesAStream(Rows, IterableDataset):
    def __iter__(self):
        self.calls += 1
        random.Random(self.calls).shuffle(self.records)
        return (record["size"] for record in self.records)


if __name__ == "__main__":
    usual = {"batch_size": 2, "num_workers": 1, "persistent_workers": True}
    loaders = [DataLoader(kind(), **{**usual, **kind.options}) for kind in KINDS]
    iter(loaders[0])
