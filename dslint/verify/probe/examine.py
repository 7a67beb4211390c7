"""Probe one loader: read it without workers, then with two, and report what differs."""

from __future__ import annotations

import contextlib
import copy
import glob
import itertools
import multiprocessing
import os
import re
import time
from collections.abc import Iterable
from typing import Any

from torch.utils.data import dataloader

from . import baseline, channel, compare, device, fields, forks, frames, walk
from .baseline import Reading
from .compare import Finding
from .fetching import WORKERS

_internals: Any = dataloader
_NEED_TWO_WORKERS = ("duplicates", "same-random", "shared-offset")
_EXTRA_BASELINES = range(2, 8)
_MAX_GPU_PATHS = 3


def start_method(loader: Any) -> str:
    context = loader.multiprocessing_context
    chosen = context.get_start_method() if context else multiprocessing.get_start_method(allow_none=True)
    return str(chosen or channel.config["method"])


class Examination:
    """`stored` has indices and baselines from separate runs, where this process cannot be forked."""

    def __init__(self, name: str, loader: Any, stored: tuple[list[Any], list[Reading]] | None) -> None:
        self.name = name
        self.loader = loader
        self.stored = stored
        self.method = start_method(loader)
        self.sent = {key: getattr(loader, key) for key in ("dataset", "collate_fn", "worker_init_fn")}
        self.held = walk.everything(self.sent)
        self.indices: list[Any] = []
        self.baselines: list[Reading] = []
        self.batches: list[Any] = []
        self.notes: list[str] = []
        self.has_failed = False

    def run(self) -> None:
        channel.emit("probing", loader=self.name, method=self.method, advisory=self.loader.num_workers == 0)
        reason = self._examine()
        verdict = "failed" if self.has_failed else "inconclusive" if reason else "passed"
        simulated = device.was_simulated()
        channel.emit(
            "probed", loader=self.name, verdict=verdict, reason=reason, notes=self.notes, simulated=simulated
        )

    def _examine(self) -> str:
        """Returns the reason if nothing can be said."""
        for path in walk.on_gpu(self.held, self.sent)[:_MAX_GPU_PATHS]:
            self._report(Finding("cuda-held", f"`{path}` is a CUDA tensor, and is sent to the workers", path))
        try:
            self._take_baselines()
        except Exception as error:
            return self._fails_without_workers(error)
        if not self.indices and not baseline.is_iterable(self.loader):
            return "the dataset is empty"
        began = time.time()
        try:
            self._read_with_workers()
        except Exception as error:
            if not self.baselines and (plain := self._plain_error()):
                return f"it fails without workers too: {frames.describe(plain)}"
            self._report_crash(error, began)
        else:
            self._compare(began)
        if self.loader.num_workers == 0:
            self._read_as_built()
        return ""

    def _fails_without_workers(self, error: Exception) -> str:
        """The sampler failed, which is the loader's fault only if a device set-up causes it."""
        if "device type for generator" in str(error):
            self._report(Finding("crash", frames.describe(error)), frames.of_error(error), always=True)
        return f"it fails without workers too: {frames.describe(error)}"

    def _take_baselines(self) -> None:
        if self.stored:
            self.indices, self.baselines = self.stored
            if self.method == "fork":
                self.notes.append("Shared file offsets were not checked: the program could not be forked.")
            if not self.baselines:
                self.notes.append("Values were not compared, as they could not be read without workers.")
            return
        self.indices = baseline.draw_indices(self.loader)
        if not self.indices and not baseline.is_iterable(self.loader):
            return
        if stream := walk.pipe_or_socket(self.held):
            self.notes.append(
                f"Values were not compared: reading `{stream}`, a pipe or socket, would use it up."
            )
            return
        self._add_baselines(range(2))
        if self.method == "fork" and self.baselines:
            self._check_offsets()

    def _add_baselines(self, salts: Iterable[int]) -> None:
        for salt in salts:
            reading = baseline.read_all(self.loader, self.indices, salt, in_forks=True)
            if isinstance(reading, forks.Failure):
                self.notes.append(
                    f"Values were not compared, as they could not be read without workers: {reading.message}"
                )
                self.baselines = []
                return
            self.baselines.append(reading)

    def _check_offsets(self) -> None:
        if not forks.CAN_SEE_OFFSETS:
            self.notes.append("Shared file offsets were not checked: that needs Linux.")
            return
        for file in baseline.moved_files(self.loader, self.indices):
            path = walk.holder_of(file, self.held)
            if walk.has_process_lock(self.held):
                self.notes.append(f"Workers share the offset of {file}; that is safe only under the lock.")
            else:
                holder = f" through `{path}`" if path else ""
                self._report(
                    Finding(
                        "shared-offset",
                        f"workers share one offset in {file}{holder}, and each read moves it",
                        path,
                    )
                )

    def _read_with_workers(self) -> None:
        twin = copy.copy(self.loader)
        settings = vars(twin)  # torch refuses to set these on a finished loader
        settings.update(num_workers=WORKERS, prefetch_factor=2, persistent_workers=False, in_order=True)
        if self.indices:
            settings["batch_sampler" if twin._auto_collation else "sampler"] = self.indices
        iterator = _internals._MultiProcessingDataLoaderIter(twin)
        try:
            for batch in itertools.islice(iterator, len(self.indices) or baseline.STREAM_BATCHES + WORKERS):
                channel.emit("progress")
                if len(self.batches) < WORKERS + baseline.COMPARED_BATCHES:
                    self.batches.append(batch)
        finally:
            _stop(iterator)

    def _compare(self, began: float) -> None:
        got = [fields.take_apart(batch) for batch in self.batches]
        if baseline.is_iterable(self.loader):
            found = list(compare.streams(channel.from_other_processes("items", began), self.baselines))
        else:
            found = list(compare.draws(channel.from_other_processes("draws", began)))
        if not self.stored and any(compare.batches(self.indices, got, self.baselines)):
            self._add_baselines(_EXTRA_BASELINES)  # two readings of a random field may agree by chance
        found += itertools.islice(compare.batches(self.indices, got, self.baselines), 1)
        for finding in found:
            self._report(finding)

    def _plain_error(self) -> Exception | None:
        """What fetching raises in this very process. Only asked at the end, as it may open handles."""
        try:
            fetcher = baseline.plain_fetcher(self.loader)
            for indices in self.indices or itertools.islice(self.loader._index_sampler, 1):
                fetcher.fetch(indices)
        except StopIteration:
            return None
        except Exception as error:
            # A dataset may count on `worker_init_fn`, which does not run here.
            return (
                error
                if self.loader.worker_init_fn is None or isinstance(error, (OSError, ImportError))
                else None
            )
        return None

    def _read_as_built(self) -> None:
        """Some options fail with no workers at all."""
        if self.baselines:
            try:
                next(_internals._SingleProcessDataLoaderIter(self.loader), None)
            except Exception as error:
                if not self._plain_error():
                    self._report(
                        Finding("crash", frames.describe(error)), frames.of_error(error), always=True
                    )

    def _report_crash(self, error: Exception, began: float) -> None:
        message = frames.describe(error)
        causes = channel.from_other_processes("error", began)
        if not causes and re.search(
            "exited unexpectedly|killed by signal|BrokenPipe|ConnectionReset|EOFError", message
        ):
            time.sleep(0.3)  # a dying worker may still be writing
            causes = channel.from_other_processes("error", began)
        if lost := channel.from_other_processes("lost-batch", began):
            self._report(
                Finding(
                    "hang",
                    f"a batch cannot be pickled, so the loader waits for it for ever: {lost[0]['message']}",
                )
            )
        elif causes:
            self._report(Finding("crash", causes[0]["message"]), causes[0]["frames"])
        elif self.method != "fork" and (path := walk.unpicklable(self.sent)):
            self._report(Finding("unpicklable", f"`{path}` cannot be pickled: {message}", path))
            self._start_empty_worker()
        else:
            signal, stack = _fatal_signal(began)
            self._report(
                Finding("crash", f"a worker died: {signal}" if signal else message),
                stack or frames.of_error(error),
            )

    def _start_empty_worker(self) -> None:
        """Pickling failed before any worker began, which would hide that none can import the script."""
        channel.emit("progress")
        began = time.time()
        worker = multiprocessing.get_context(self.method).Process(target=int, daemon=True)  # type: ignore[attr-defined]
        with contextlib.suppress(Exception):
            worker.start()
            worker.join()
        for cause in channel.from_other_processes("error", began)[:1]:
            self._report(Finding("crash", cause["message"]), cause["frames"])

    def _report(
        self, finding: Finding, stack: list[dict[str, Any]] | None = None, *, always: bool = False
    ) -> None:
        self.has_failed = True
        needed = WORKERS if finding.kind in _NEED_TWO_WORKERS else 1
        advisory = self.loader.num_workers < needed and not always
        channel.emit("fault", loader=self.name, frames=stack or [], advisory=advisory, **finding._asdict())


def _stop(iterator: Any) -> None:
    """End the workers at once: one may be stuck, and torch would wait seconds for it."""
    with contextlib.suppress(Exception):
        if iterator._worker_pids_set:
            iterator._worker_pids_set = False
            _internals._utils.signal_handling._remove_worker_pids(id(iterator))
    if hasattr(iterator, "_pin_memory_thread"):
        iterator._pin_memory_thread_done_event.set()
        iterator._pin_memory_thread.join(6)
    iterator._shutdown = True
    for worker in iterator._workers:
        worker.kill()
        worker.join(1)


def _fatal_signal(since: float) -> tuple[str, list[dict[str, Any]]]:
    """The signal that killed a worker, and where the worker was."""
    for path in glob.glob(os.path.join(glob.escape(channel.config["folder"]), "fault-*.txt")):
        if os.path.getsize(path) and os.path.getmtime(path) >= since - 1:
            with open(path, encoding="utf-8", errors="replace") as file:
                dump = file.read()
            signal = dump.partition("\n")[0].rpartition(": ")[2]
            return signal, frames.parse_stack_dump(dump, frames.library_folders())
    return "", []
