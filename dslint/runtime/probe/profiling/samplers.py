"""Sample the running thread's stack, with the time that passed there and the part of it spent computing."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from typing import NamedTuple

from .. import channel
from ..frames import DUMPED_FRAME

Place = tuple[str, int, str]
_SIGNAL_INTERVAL = 0.0031
"""No round number, which a dataset's own rhythm might match."""
_THREAD_INTERVAL = 0.0005
_SWITCH_INTERVAL = 0.00002
"""With Python's 5 ms, a thread's samples would gather at the lines that give up the interpreter's lock."""


class Sample(NamedTuple):
    """The stack has its innermost frame first."""

    stack: list[Place]
    seconds: float
    computing: float


def sampled(work: Callable[[], object]) -> list[Sample]:
    """Signals are exact, but Windows has none, and only the main thread gets them."""
    has_signals = sys.platform != "win32" and threading.current_thread() is threading.main_thread()
    return _by_signals(work) if has_signals else _by_thread(work)


def _by_signals(work: Callable[[], object]) -> list[Sample]:
    """faulthandler writes the stack at once. Python runs a handler only later, perhaps on another line.

    That handler notes the time, since signals merge while a process waits for a disk.
    """
    if sys.platform == "win32":
        return []
    folder = channel.config["folder"]
    with tempfile.TemporaryFile(dir=folder) as by_clock, tempfile.TemporaryFile(dir=folder) as by_core:
        marks = [(0, _unqueued_time())]
        timers = {
            signal.SIGALRM: (signal.ITIMER_REAL, by_clock),
            signal.SIGPROF: (signal.ITIMER_PROF, by_core),
        }

        def mark(*_: object) -> None:
            marks.append((os.lseek(by_clock.fileno(), 0, os.SEEK_CUR), _unqueued_time()))

        previous, computed = signal.signal(signal.SIGALRM, mark), -time.process_time()
        for number, (timer, file) in timers.items():
            faulthandler.register(number, file, all_threads=False, chain=number == signal.SIGALRM)
            signal.setitimer(timer, _SIGNAL_INTERVAL, _SIGNAL_INTERVAL)
        try:
            work()
        finally:
            for number, (timer, file) in timers.items():
                signal.setitimer(timer, 0)
                faulthandler.unregister(number)
                file.seek(0)
            signal.signal(signal.SIGALRM, previous)
        computed += time.process_time()
        passing, computing = by_clock.read(), _stacks(by_core.read())
    samples = [Sample(stack, 0, computed / len(computing)) for stack in computing]
    marks.sort()
    for (start, before), (end, after) in zip(marks, marks[1:]):
        stacks = _stacks(passing[start:end])
        samples += [Sample(stack, max(after - before, 0) / len(stacks), 0) for stack in stacks]
    return samples


def _stacks(dumps: bytes) -> list[list[Place]]:
    return [
        [(file, int(row), function) for file, row, function in DUMPED_FRAME.findall(dump)]
        for dump in dumps.decode("unicode_escape", "replace").split("Stack (most recent call first)")[1:]
    ]


def _unqueued_time() -> float:
    """Time in the queue for a core is the machine's load, not the line's waiting. Linux tells it."""
    queued = 0
    with contextlib.suppress(OSError), open("/proc/thread-self/schedstat", "rb", buffering=0) as file:
        queued = int(file.read(128).split()[1])
    return time.perf_counter() - queued / 1e9


def _by_thread(work: Callable[[], object]) -> list[Sample]:
    watched, is_done = threading.get_ident(), threading.Event()
    samples: list[Sample] = []

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), time.process_time() - time.thread_time()

    def watch() -> None:
        before = clocks()
        while not is_done.wait(_THREAD_INTERVAL):
            steps = traceback.walk_stack(sys._current_frames()[watched])
            stack = [(frame.f_code.co_filename, row or 0, frame.f_code.co_name) for frame, row in steps]
            after = clocks()
            samples.append(Sample(stack, after[0] - before[0], after[1] - before[1]))
            before = after

    thread, interval = threading.Thread(target=watch, daemon=True), sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    thread.start()
    try:
        work()
    finally:
        is_done.set()
        thread.join()
        sys.setswitchinterval(interval)
    return samples
