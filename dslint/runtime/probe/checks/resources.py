"""Find what workers share or use up: file offsets, descriptors, memory and shared memory."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from functools import partial

from .. import gauges, stand_in, walk
from ..gauges import Gauge
from ..references import CAN_SEE_OFFSETS, Failure, inherited_files
from ..worker import Log
from .case import Case

_SHARED_MEMORY = "/dev/shm"
_MIN_BATCHES = 8
_MIN_DESCRIPTORS = 12
_USUAL_DESCRIPTOR_LIMIT = 1024
_MIN_MEMORY = 24 << 20
_OFFSET_BATCHES = 4


def check_offsets(case: Case) -> None:
    """One worker has no one to race with. What it leaves behind shows in its second epoch."""
    run = case.run
    if case.method != "fork" or run.workers < 2 or not run.epochs[0].schedule.given:
        return
    if not CAN_SEE_OFFSETS or not case.is_forked:
        case.notes.append("Shared file offsets were not checked: that needs a forked copy, on Linux.")
        return
    case.checked.add("offsets")
    if not inherited_files():
        return
    count = len(run.epochs[0].schedule.given)
    lap = case.lap(0, sorted({count * at // _OFFSET_BATCHES for at in range(_OFFSET_BATCHES)}))
    turn = stand_in.Turn([lap], case.budget / 4, 0, run.workers, run.epochs[0].base_seed)
    found = case.ask(
        [partial(stand_in.moved_files, turn=turn, parked=parked) for parked in (False, True)], turn.seconds
    )
    for file in sorted({file for files in found if not isinstance(files, Failure) for file in files}):
        path = walk.holder_of(file, case.held)
        if walk.has_process_lock(case.held):
            case.notes.append(f"Workers share the offset of {file}; that is safe only under the lock.")
        else:
            holder = f" through `{path}`" if path else ""
            case.report(
                "shared-offset",
                f"workers share one offset in {file}{holder}, and each read moves it",
                path=path,
            )


def check_growth(case: Case) -> None:
    if not gauges.CAN_MEASURE:
        case.notes.append("Descriptors and memory were not measured: that needs Linux.")
        return
    run = case.run
    # Workers that persist may fill a cache in their first epoch.
    epoch = 2 if run.persists else 1
    log = run.logs[0]
    readings = [gauge for gauge in log.gauges if gauge.epoch == epoch]
    if not readings or readings[-1].batches < _MIN_BATCHES or (run.persists and not run.epochs[0].is_whole):
        return
    batches = readings[-1].batches - readings[0].batches
    path, holder = _growing(log)
    descriptors = _steady_growth(readings, lambda gauge: gauge.descriptors)
    in_an_epoch = descriptors / batches * (run.epochs[0].schedule.total or 0) / run.workers
    is_reopening = log.open_files < readings[-1].descriptors - descriptors / 2
    if descriptors >= _MIN_DESCRIPTORS and (
        is_reopening or max(in_an_epoch, descriptors) > _USUAL_DESCRIPTOR_LIMIT
    ):
        message = f"a worker's open files rose by {descriptors:,} in {batches:,} batches{holder}"
        case.report("descriptor-leak", message, path=path)
    memory = _steady_growth(readings, lambda gauge: gauge.memory)
    if memory >= max(_MIN_MEMORY, 4 * run.largest_batch):
        message = (
            f"a worker's memory rose by {_size(memory)} in {batches:,} batches, and was still rising{holder}"
        )
        case.report("memory-leak", message, path=path)


def _steady_growth(readings: list[Gauge], measure: Callable[[Gauge], int]) -> int:
    """How much it rose, if it kept pace through each third of the batches. Otherwise 0."""
    first, last = readings[0], readings[-1]
    marks = [min(readings, key=lambda gauge: abs(gauge.batches - last.batches * at / 3)) for at in (1, 2)]
    total = measure(last) - measure(first)
    pace = total / (last.batches - first.batches)
    steps = zip([first, *marks], [*marks, last])
    is_steady = all(
        measure(end) - measure(start) >= pace * (end.batches - start.batches) / 2 for start, end in steps
    )
    return total if is_steady else 0


def _growing(log: Log) -> tuple[str | None, str]:
    sizes = [change for change in log.changes if change.after.endswith(" items")]
    most = max(sizes, key=lambda change: int(change.after.split()[0].replace(",", "")), default=None)
    return (most.path, f", while `{most.path}` grew to {most.after}") if most else (None, "")


def free_shared_memory() -> int | None:
    return shutil.disk_usage(_SHARED_MEMORY).free if os.path.isdir(_SHARED_MEMORY) else None


def check_shared_memory(case: Case, free: int | None) -> None:
    """Workers fill their queues while a training step runs, as they never do for a loop this quick."""
    run = case.run
    first = run.epochs[0]
    waiting = run.workers * run.prefetch + 1
    count = min(waiting, len(first.batches)) if first.is_whole else waiting
    if free is not None and count * run.largest_batch > free:
        message = (
            f"{count} batches of {_size(run.largest_batch)} can be on their "
            f"way at once, and {_SHARED_MEMORY} has {_size(free)} free"
        )
        case.report("shared-memory", message)


def _size(count: float) -> str:
    return f"{count / (1 << 30):.1f} GiB" if count >= 1 << 30 else f"{count / (1 << 20):.1f} MiB"
