"""Share jobs between forked copies of this process, once there is enough work to pay for them."""

from __future__ import annotations

import contextlib
import os
import sys
import time
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import BinaryIO, Generic, NamedTuple, TypeVar

from dslint import threads

Job = TypeVar("Job", bound=Hashable)
Result = TypeVar("Result")

SERIAL_SECONDS = 0.03
"""Unless they are known to be heavy, jobs run in this process until they have taken this long."""
_MAX_PROCESSES = 8


def process_count() -> int:
    """Elsewhere than on Linux, or beside a caller's threads, forking is not safe."""
    if sys.platform != "linux" or not threads.is_alone():
        return 1
    return min(len(os.sched_getaffinity(0)), _MAX_PROCESSES)


class _Copy(NamedTuple):
    pid: int
    jobs: BinaryIO
    results: BinaryIO


class Pool(Generic[Job, Result]):
    """Copies keep what they parsed from one `run` to the next, and call `finish` before they end.

    Jobs and results are pickled, between dslint's own processes only.
    """

    def __init__(
        self,
        work: Callable[[Job], Result],
        processes: int,
        *,
        is_heavy: bool = False,
        finish: Callable[[], None] = lambda: None,
    ) -> None:
        self._work, self._finish = work, finish
        self._unstarted = processes if processes > 1 else 0
        self._serial_seconds = 0 if is_heavy else SERIAL_SECONDS
        self._idle: list[_Copy] = []
        self._busy: dict[_Copy, Job] = {}
        self._done: dict[Job, Result] = {}

    def run(self, jobs: Sequence[Job], guess: Callable[[], Iterable[Job]] = tuple) -> list[Result]:
        """The result of each job. Copies that would stand idle start on what `guess` expects to come next."""
        waiting = [job for job in dict.fromkeys(jobs) if self._is_new(job)]
        spare: list[Job] | None = None
        while any(job not in self._done for job in jobs):
            may_share = self._idle or self._busy or (self._unstarted and self._serial_seconds <= 0)
            if may_share and spare is None and len(waiting) < len(self._idle) + self._unstarted:
                spare = [job for job in guess() if self._is_new(job) and job not in waiting]
            if may_share and (self._busy or self._idle or len(waiting) + len(spare or ()) > 1):
                while (queue := waiting or spare) and (copy := self._free_copy()):
                    self._send(copy, queue.pop(0))
            if self._busy:
                self._receive()
            else:  # without copies, or for what a copy that died left undone
                job = waiting.pop(0) if waiting else next(job for job in jobs if job not in self._done)
                began = time.monotonic()
                self._done[job] = self._work(job)
                self._serial_seconds -= time.monotonic() - began
        return [self._done[job] for job in jobs]

    def close(self) -> None:
        for copy in self._busy:
            os.kill(copy.pid, 9)
        self._reap([*self._idle, *self._busy])
        self._idle, self._busy = [], {}

    def _is_new(self, job: Job) -> bool:
        return job not in self._done and job not in self._busy.values()

    def _free_copy(self) -> _Copy | None:
        if self._idle:
            return self._idle.pop()
        if not self._unstarted:
            return None
        self._unstarted -= 1
        return self._fork()

    def _send(self, copy: _Copy, job: Job) -> None:
        import pickle

        self._busy[copy] = job
        with contextlib.suppress(BrokenPipeError):  # its death is noticed when the answer is read
            pickle.dump(job, copy.jobs)
            copy.jobs.flush()

    def _receive(self) -> None:
        import pickle
        import selectors

        with selectors.DefaultSelector() as selector:
            for copy in self._busy:
                selector.register(copy.results, selectors.EVENT_READ, copy)
            ready: list[_Copy] = [key.data for key, _ in selector.select()]
        for copy in ready:
            job = self._busy.pop(copy)
            try:
                self._done[job] = pickle.load(copy.results)
            except (EOFError, pickle.UnpicklingError):
                self._reap([copy])
            else:
                self._idle.append(copy)

    def _reap(self, copies: list[_Copy]) -> None:
        for copy in copies:
            with contextlib.suppress(BrokenPipeError):
                copy.jobs.close()
            copy.results.close()
        for copy in copies:
            with contextlib.suppress(ChildProcessError):  # a caller may ignore SIGCHLD
                os.waitpid(copy.pid, 0)

    def _fork(self) -> _Copy | None:
        if sys.platform == "win32":
            return None
        import pickle
        import signal

        (their_jobs, jobs), (results, their_results) = os.pipe(), os.pipe()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # a copy needs none of the locks of dslint's other threads
                pid = os.fork()
        except OSError:
            pid = None
        if pid == 0:
            try:
                # Under Python 3.14, a copy that was forked from a thread may never run the handler.
                if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                    signal.signal(signal.SIGINT, signal.SIG_DFL)
                # A copy ends when its pipe of jobs does, so only the parent may hold one open.
                for end in (jobs, results, *(copy.jobs.fileno() for copy in (*self._idle, *self._busy))):
                    os.close(end)
                with open(their_jobs, "rb") as inbox, open(their_results, "wb") as outbox:
                    while inbox.peek(1):
                        pickle.dump(self._work(pickle.load(inbox)), outbox)
                        outbox.flush()
                    self._finish()
            finally:
                os._exit(0)
        for end in (their_jobs, their_results, *((jobs, results) if pid is None else ())):
            os.close(end)
        return None if pid is None else _Copy(pid, open(jobs, "wb"), open(results, "rb"))
