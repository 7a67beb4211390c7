"""What is measured in one visit to a setting, and the process in which that happens."""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import Callable
from multiprocessing import forkserver, util
from typing import Any

import torch

from .. import channel, device, frames, hooks, randomness, references
from ..examine import start_method
from . import lines
from .passes import Setting, Stopwatch

Result = dict[str, Any]
Job = Callable[[Any, Setting], Result]
_GAUGE_PATIENCE = 5.0
_MAX_EPOCHS = 20
_SHORTEST_SAMPLING, _LONGEST_REPEATING = 0.3, 1.0


def warm_up(loader: Any, setting: Setting, *, name: str, seconds: float) -> Result:
    """Bring the data into the page cache. Memory is read here, where pausing for it spoils no timing."""

    def gauge(moment: str) -> None:
        answer = channel.path_of(f"gauged-{os.getpid()}-{time.time_ns()}")
        details = {"moment": moment, "pids": watch.pids, "answer": answer}
        channel.emit("gauge", loader=name, workers=setting.workers, **details)
        deadline = time.monotonic() + _GAUGE_PATIENCE
        while not os.path.exists(answer) and time.monotonic() < deadline:
            time.sleep(0.005)

    # Workers that persist are still there to be measured at the end.
    with contextlib.closing(Stopwatch(loader, Setting(setting.workers, setting.workers > 0))) as watch:
        first = watch.read(seconds, math.inf, lambda: gauge("start"))
        gauge("end")
    return {**first._asdict(), "length": _length(loader)}


def _length(loader: Any) -> int | None:
    try:
        return len(loader)
    except Exception:
        return None


def timing(loader: Any, setting: Setting, *, seconds: float, limit: float, rounds: int = 1) -> Result:
    """The first round, with the others as its `repeats`."""
    with contextlib.closing(Stopwatch(loader, setting)) as watch:
        starts_server = start_method(loader) == "forkserver" and device.server_imports_script()
        if setting.persistent or not setting.workers or starts_server:
            watch.prime()
        first, *repeats = [_typical_pass(watch, seconds, limit) for _ in range(rounds)]
    return {**first, "repeats": repeats}


def _typical_pass(watch: Stopwatch, seconds: float, limit: float) -> Result:
    """Where epochs are short, the later ones count: they are what a long training consists of."""
    began = time.monotonic()
    passes = [watch.read(seconds, limit)]
    while passes[-1].is_whole and len(passes) < _MAX_EPOCHS and time.monotonic() - began < seconds:
        passes.append(watch.read(seconds, limit))
    later = [each for each in passes[1:] if each.batches] or passes[:1]
    return sorted(later, key=lambda each: each.seconds)[len(later) // 2]._asdict()


def slow_lines(loader: Any, setting: Setting, *, seconds: float, limit: float) -> Result:
    def read() -> None:
        deadline = time.monotonic() + min(max(seconds, _SHORTEST_SAMPLING), _LONGEST_REPEATING)
        while watch.read(seconds, limit).batches and time.monotonic() < deadline:
            pass

    with contextlib.closing(Stopwatch(loader, setting)) as watch:
        watch.prime()
        return {"lines": lines.slowest(read)}


def in_fork(job: Job, loader: Any, setting: Setting) -> Result:
    """Run the job in a copy of the program, so that what it opens or caches helps no other setting."""
    began = time.time()
    child = references.fork()
    if child == 0:
        try:
            device.forgive_fork()
            torch.set_num_threads(1)  # a pool of threads does not survive a fork
            vars(util)["_run_after_forkers"]()
            vars(forkserver)["_forkserver"]._forkserver_pid = None  # The program's is not its child.
            references.reopen_privately()
            hooks.enable_dumps()
            if not setting.workers:
                channel.set_status("start")  # If it hangs, the supervisor ends it as it would a worker.
            with device.at_full_speed():
                channel.emit("visited", result=_attempt(job, loader, setting))
        finally:
            os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    results = [event["result"] for event in channel.events_since("visited", began)]
    result: Result = results[0] if results else {"error": "", "frames": [], "status": status, "of": child}
    return result


def in_place(job: Job, loader: Any, setting: Setting) -> Result:
    with randomness.restored():
        return _attempt(job, loader, setting)


def _attempt(job: Job, loader: Any, setting: Setting) -> Result:
    try:
        return job(loader, setting)
    except (Exception, SystemExit) as error:
        return {"error": frames.describe(error), "frames": frames.of_error(error)}
