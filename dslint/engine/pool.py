"""Share a list of jobs with forked copies of this process, once there is enough to pay for them."""

from __future__ import annotations

import os
import struct
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from typing import BinaryIO, TypeVar

from dslint import threads

Job = TypeVar("Job")
Result = TypeVar("Result")

SERIAL_SECONDS = 0.03
"""Jobs run here until they have taken this long. Each copy would repeat the first one's imports."""
_MAX_PROCESSES = 8
_TICKET = struct.Struct("H")
_MAX_TICKETS = 2048  # what the smallest pipe holds


def process_count() -> int:
    """Elsewhere than on Linux, or beside a caller's threads, forking is not safe."""
    if sys.platform != "linux" or not threads.is_alone():
        return 1
    return min(len(os.sched_getaffinity(0)), _MAX_PROCESSES)


def run_all(
    jobs: Sequence[Job], work: Callable[[Job], Result], processes: int, finish: Callable[[], None]
) -> list[Result]:
    """The result of each job, in order. Each forked copy calls `finish` before it ends."""
    results: dict[int, Result] = {}
    began = time.monotonic()
    while (done := len(results)) < len(jobs):
        left = range(done, min(len(jobs), done + _MAX_TICKETS))
        is_warm = "libcst" in sys.modules or time.monotonic() - began >= SERIAL_SECONDS
        is_shared = processes > 1 and len(left) > 1 and is_warm
        if is_shared:
            results |= _share(left, lambda at: work(jobs[at]), min(processes, len(left)), finish)
        # Without copies, or for what a copy that died left undone.
        for at in left if is_shared else left[:1]:
            if at not in results:
                results[at] = work(jobs[at])
    return [results[at] for at in range(len(jobs))]


def _share(
    numbers: range, work: Callable[[int], Result], processes: int, finish: Callable[[], None]
) -> dict[int, Result]:
    import pickle  # between our own processes only; the cache never uses it

    tickets, writer = os.pipe()
    os.write(writer, b"".join(_TICKET.pack(at - numbers.start) for at in numbers))
    os.close(writer)

    def take_turns() -> dict[int, Result]:
        mine = {}
        while ticket := os.read(tickets, _TICKET.size):
            at = numbers.start + _TICKET.unpack(ticket)[0]
            mine[at] = work(at)
        return mine

    def in_copy(pipe: BinaryIO) -> None:
        answer = pickle.dumps(take_turns())
        finish()
        pipe.write(answer)

    copies = [copy for _ in range(processes - 1) if (copy := _fork(in_copy))]
    try:
        results = take_turns()
        for _, pipe in copies:
            answer = pipe.read()
            results |= pickle.loads(answer) if answer.endswith(pickle.STOP) else {}
    finally:
        os.close(tickets)
        for child, pipe in copies:
            pipe.close()
            os.kill(child, 9)
            os.waitpid(child, 0)
    return results


def _fork(work: Callable[[BinaryIO], None]) -> tuple[int, BinaryIO] | None:
    reader, writer = os.pipe()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter(
                "ignore"
            )  # the other threads are ours, and a copy needs none of their locks
            child = os.fork()
    except OSError:
        child = None
    if child == 0:
        try:
            os.close(reader)
            with open(writer, "wb") as pipe:
                work(pipe)
        finally:
            os._exit(0)
    os.close(writer)
    if child is None:
        os.close(reader)
        return None
    return child, open(reader, "rb")
