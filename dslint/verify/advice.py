"""What to do about a fault that no rule predicted."""

from __future__ import annotations

import re

_OPEN_IN_EACH_WORKER = "keep the path, and open it in each worker when it is first needed"
_KEEP_ON_CPU = "keep the data on the CPU, and move each batch to the GPU in the training loop"
# For a crash or a hang, the first pattern that its message matches decides.
_BY_MESSAGE = {
    "bootstrapping phase": 'move the code that runs the training under `if __name__ == "__main__":`',
    "context has already been set": "set the start method once, first thing under the `__main__` guard",
    "cannot pin": "turn `pin_memory` off, or keep batches on the CPU until the training loop",
    "device type for generator": "give the loader a generator on the default device",
    "CUDA": _KEEP_ON_CPU,
    "daemonic processes": "use threads in a worker, or do that work before the loader starts",
    "Can't get attribute": "define it at the top level of a `.py` file, outside the `__main__` guard",
    "Too many open files": "close each file after reading it, and keep no batches from workers",
    "batch cannot be pickled": "return only tensors, arrays, numbers, strings and containers of those",
    r"num_workers|timeout == 0|multi-process loading": "set that option only when `num_workers` is above 0",
    "without workers too": "mend or leave out that sample; workers are not the cause",
    "no worker is in": "look at the sampler, and for a patch of pickling; or raise `--timeout`",
    "^no batch": "mend what waits or loops at that line; if a batch only takes this long, raise `--timeout`",
    "in epoch 2": "open files and take locks in each worker, so that no epoch inherits them from the last",
    "a worker died": "look for a native library that is used there after a fork, or for a lack of memory",
}
_BY_KIND = {
    "crash": "it happens only in workers: look at that line for what they share, or lack of the main process",
    "hang": "mend the error in the worker, after which the loader waits for ever",
    "wrong-data": "look for state that only the main process sets, and for files that workers share",
    "zeros": _KEEP_ON_CPU,
    "duplicates": "give each worker its own share by `get_worker_info()`, of an order that all have",
    "same-random": "seed the generator in each worker from `torch.initial_seed()`, or use the global ones",
    "shared-offset": _OPEN_IN_EACH_WORKER,
    "unpicklable": "define it at module level, or make it in each worker when it is first needed",
    "cuda-held": _KEEP_ON_CPU,
    "uncollatable": "give all samples one shape and type, or pass a `collate_fn` that pads them",
    "lost-state": "keep that state in the main process or in shared memory, or set `persistent_workers=True`",
    "stale-state": "keep the value in shared memory, or make the change before workers start",
    "sample-drift": "work on a copy: `.copy()` an array, `.clone()` a tensor, `copy.deepcopy` a record",
    "descriptor-leak": "close each file after reading it, or keep one for each path",
    "memory-leak": "keep nothing from one sample to the next, or bound the cache",
    "shared-memory": "enlarge /dev/shm (Docker's `--shm-size`), or use smaller batches or fewer workers",
    "same-batches": "give each rank its own share: by a `DistributedSampler`, or in a stream by its rank",
    "unread-samples": "split the data by rank exactly once, remainder included",
    "overlapping-shares": "shuffle with one seed on all ranks, and only then take each rank's share",
    "validation-leak": "split with a generator that has the same seed on every rank",
    "same-order": "call `set_epoch(epoch)` on the sampler or the stream at the top of each epoch",
    "uneven-batches": "pad or trim the shares to as many batches, or train inside `model.join()`",
}
_BY_KIND_AND_MESSAGE = {
    (
        "wrong-data",
        "never came",
    ): "share the samples out so that each goes to exactly one worker, remainder included",
    (
        "wrong-data",
        "ends early",
    ): "catch the `StopIteration` in the dataset, where it means the end of the epoch",
    (
        "duplicates",
        "not on its index",
    ): "choose each sample by its index alone, or make this an `IterableDataset`",
    (
        "lost-state",
        "what the first epoch changed",
    ): f"if a stored sample is changed by mistake, work on a copy; if it is meant, {_BY_KIND['lost-state']}",
    **{(kind, pattern): text for kind in ("crash", "hang") for pattern, text in _BY_MESSAGE.items()},
}


def help_for(kind: str, message: str) -> str:
    matches = (
        text
        for (own, pattern), text in _BY_KIND_AND_MESSAGE.items()
        if own == kind and re.search(pattern, message)
    )
    return next(matches, _BY_KIND[kind])
