"""Map-style datasets. Each says what a run under fork must find in it: a kind and words of its message."""

import datetime
import os
import random
import time
import uuid

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler, get_worker_info


class Rows(Dataset):
    size, options = 32, {}

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return torch.full((3,), float(index))


class Augmented(Rows):
    options = {"shuffle": True, "drop_last": True, "batch_size": 5}

    def __getitem__(self, index):
        noise = random.random() + np.random.rand() + np.random.default_rng().random() + random.Random().random()
        return super().__getitem__(index) + noise + torch.rand(3), random.SystemRandom().random() < 0.05


class ReseedsFromEntropy(Rows):
    def __getitem__(self, index):
        np.random.seed()
        random.seed()
        return np.random.rand(3) + random.random()


class WithReplacement(Rows):
    options = {"sampler": WeightedRandomSampler([1] * 4 + [0] * 28, 32)}


class Stamped(Rows):
    def __getitem__(self, index):
        info = get_worker_info()
        self.calls = getattr(self, "calls", 0) + 1
        stamps = int(time.time()), int(time.monotonic()), datetime.datetime.now().strftime("%H:%M")
        return super().__getitem__(index), *stamps, uuid.uuid4().hex, os.getpid(), self.calls, info.id if info else -1


class OneBatch(Rows):
    size = 3

    def __getitem__(self, index):
        return torch.rand(3)


class SeededByIndex(Rows):
    rng = np.random.default_rng(0)

    def __getitem__(self, index):
        self.rng = np.random.default_rng(index)
        np.random.seed(index // 8)
        return self.rng.random(3) + np.random.rand()


class SeedsItselfOnce(Rows):
    def __init__(self):
        self.rng, self.is_seeded = random.Random(0), False

    def __getitem__(self, index):
        if not self.is_seeded:
            self.rng.seed(torch.initial_seed())
            self.is_seeded = True
        return self.rng.random()


class SeededByItsEpoch(Rows):
    epoch, rng = 0, None

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __getitem__(self, index):
        info = get_worker_info()
        self.rng = self.rng or np.random.default_rng([self.epoch, info.id if info else 0])
        return self.rng.random(3)


def open_in_worker(number):
    get_worker_info().dataset.table = np.arange(32)


class NeedsItsInit(Rows):
    options = {"worker_init_fn": open_in_worker}

    def __getitem__(self, index):
        return self.table[index]


class CachesOnDisk(Rows):
    def __getitem__(self, index):
        if os.path.exists(f"cache/{index}.npy"):
            return np.load(f"cache/{index}.npy").astype("float32")
        exact = np.full(3, index + 0.1234567, "float32")
        np.save(f"cache/{index}.npy", exact.astype("float16"))
        return exact


class Touchy:
    def __getattribute__(self, name):
        raise RuntimeError(name)

    def __repr__(self):
        raise RuntimeError


class HoldsOddObjects(Rows):
    def __init__(self):
        np.savez("rows.npz", x=np.arange(3))
        self.archive, self.odd = np.load("rows.npz"), {Touchy(): Touchy()}


class KeepsAFileForEachShard(Rows):
    size = 400

    def __init__(self):
        self.files = {}

    def __getitem__(self, index):
        if index // 10 not in self.files:
            self.files[index // 10] = open(f"cache/{index // 10}.bin", "rb")
        return index


class CachesWhileWorkersPersist(Rows):
    size, options = 160, {"persistent_workers": True}

    def __init__(self):
        self.cache = {}

    def __getitem__(self, index):
        return self.cache.setdefault(index, np.ones(1 << 17))[:3]


class MakesGarbage(Rows):
    size = 160

    def __getitem__(self, index):
        cycle = [torch.ones(1 << 19)]
        cycle.append(cycle)
        return index


class BreaksLate(Rows):
    finds = "crash", "(at index 29, without workers too)"

    def __getitem__(self, index):
        return 1 / (index - 29)


class BreaksFirst(Rows):
    finds = "crash", "(at index 0, without workers too)"

    def __getitem__(self, index):
        return 1 / index


class StopsQuietly(Rows):
    finds = "wrong-data", "ends early"

    def __getitem__(self, index):
        return next(iter([index] * (index != 20)))


class Ragged(Rows):
    finds = "uncollatable", "indices [28, 29, 30, 31]"

    def __getitem__(self, index):
        return torch.zeros(2 + (index == 30))


class IgnoresTheIndex(Rows):
    finds, position = ("duplicates", "16 different values in 32 samples"), 0

    def __getitem__(self, index):
        self.position += 1
        return super().__getitem__(self.position), index


class SharesAGenerator(Rows):
    finds = "same-random", "workers drew the same numbers from `dataset.rng`"

    def __init__(self):
        self.rng = random.Random()

    def __getitem__(self, index):
        return [self.rng.random() for _ in range(index + 1)][0]


class SeedsByWorker(Rows):
    finds, rng = ("same-random", "the second epoch"), None
    options = {"shuffle": True}

    def __getitem__(self, index):
        info = get_worker_info()
        self.rng = self.rng or np.random.default_rng(info.id if info else 0)
        return self.rng.random(index + 3)[:3]


class ReadsOnFromLastEpoch(Rows):
    finds, options = ("wrong-data", "for index 0 in epoch 2: expected 0, got -1"), {"num_workers": 1}

    def __init__(self):
        self.file = open("cache/0.bin", "rb", buffering=0)

    def __getitem__(self, index):
        return (self.file.read(1) or [-1])[0]


class ForgetsWhatItSaw(Rows):
    finds = "lost-state", "in epoch 2: expected 1, got 0"

    def __init__(self):
        self.visits = np.zeros(32, int)

    def __getitem__(self, index):
        self.visits[index] += 1
        return self.visits[index] - 1


class LeaksFiles(Rows):
    finds, size = ("descriptor-leak", "open files rose"), 128

    def __getitem__(self, index):
        return os.open("cache/0.bin", os.O_RDONLY) * 0


class LeaksMemory(Rows):
    finds, size = ("memory-leak", "`dataset.kept` grew to 80 items"), 160

    def __init__(self):
        self.kept = []

    def __getitem__(self, index):
        self.kept.append(np.ones(1 << 17))
        return index


class NeverTheSame(Rows):
    doubt = "values could not be compared: `batch[0]` differs each time"

    def __getitem__(self, index):
        return np.frombuffer(os.urandom(8), "uint8").copy(), index


class SeededByTheClock(Rows):
    doubt = "values could not be compared"

    def __getitem__(self, index):
        time.sleep(0.02)
        return np.random.default_rng([index, int(time.time())]).random(3)


class Missing(Rows):
    doubt = "it fails without workers too: FileNotFoundError"

    def __getitem__(self, index):
        return open(f"absent/{index}").read()


KINDS = Rows.__subclasses__()

if __name__ == "__main__":
    os.mkdir("cache")
    for shard in range(40):
        with open(f"cache/{shard}.bin", "wb") as file:
            file.write(bytes(range(32)))
    loaders = [DataLoader(kind(), **{"batch_size": 4, "num_workers": 2, **kind.options}) for kind in KINDS]
    iter(loaders[0])
