"""Examine one loader: read it with real workers, put the checks to that run, and report."""

from __future__ import annotations

import contextlib
import multiprocessing
import traceback
from collections.abc import Iterator
from functools import partial
from typing import Any

from . import channel, device, stand_in, stored, walk
from .checks import crashes, draws, drift, history, resources, streams, values
from .checks.case import Case, Finding, NeedsOwnProcess
from .epochs import RealRun
from .fetching import plain
from .references import Failure, Forks, InProcess

_MAX_GPU_PATHS = 3
_MAX_CHANGES = 20
_PATIENCE_FOR_LENGTH = 3.0
_PATIENCE_FOR_DIGESTS = 10.0


def start_method(loader: Any) -> str:
    context = loader.multiprocessing_context
    chosen = context.get_start_method() if context else multiprocessing.get_start_method(allow_none=True)
    return str(chosen or channel.config["method"])


def _digest_shared_data(loader: Any) -> dict[str, object]:
    return stored.shared_digests(stand_in.sent_by(loader))


class Examination:
    """With `must_keep`, the loader's objects are needed afterwards, so this process reads only copies.

    With `is_shared_out`, what the workers of a stream leave out is read by those of other ranks.
    """

    def __init__(self, name: str, loader: Any, *, must_keep: bool, is_shared_out: bool = False) -> None:
        self._is_shared_out = is_shared_out
        self.name, self._loader, self._must_keep = name, loader, must_keep
        self._method = start_method(loader)
        self.run = RealRun(loader)
        self._held: list[tuple[str, Any]] = []
        self._free_shared_memory = resources.free_shared_memory()
        self._overwritten: list[str] = []
        """The data in shared memory that the workers changed."""
        self._used_cuda = False
        self._from_forks: Case | None = None
        self._is_done = False

    def start(self) -> None:
        """Run the workers, and conclude at once if forked copies can answer every question."""
        self._announce("probing")
        with self._own_failures_reported():
            forks = self._read_with_workers()
            if forks:
                self._from_forks = Case(self.run, self._method, self._held, forks)
                with contextlib.closing(forks), contextlib.suppress(NeedsOwnProcess):
                    self._conclude(self._from_forks)
        channel.emit("paused")

    def finish(self) -> None:
        """Conclude by reading in this process, which may change what a later loader's workers inherit."""
        if not self._is_done:
            self._announce("resumed")
            is_stateful = any(log.changes for log in self.run.logs)
            here = InProcess(
                self._loader, copies=self._must_keep or is_stateful, may_change=not self._must_keep
            )
            case = Case(self.run, self._method, self._held, here)
            with self._own_failures_reported():
                self._conclude(case)

    def _announce(self, event: str) -> None:
        channel.emit(event, loader=self.name, method=self._method, advisory=self._loader.num_workers == 0)

    @contextlib.contextmanager
    def _own_failures_reported(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            self._end(Failure(f"dslint itself failed, at {place.name}:{place.lineno}: {error!r}"))

    def _read_with_workers(self) -> Forks | None:
        sent = stand_in.sent_by(self._loader)
        self._held = walk.everything(sent)
        for path in walk.on_gpu(self._held, sent)[:_MAX_GPU_PATHS]:
            self._used_cuda = True
            self._report(Finding("cuda-held", f"`{path}` is a CUDA tensor, and is sent to the workers", path))
        forks = Forks(self._loader, walk.pipes_and_sockets(self._held)) if device.can_fork() else None
        uses = device.simulated_uses()
        before = self._shared_digests(forks)
        self.run.read(self._length(forks))
        after = self._shared_digests(forks)
        self._overwritten = [path for path, old in before.items() if old and after.get(path, old) != old]
        errors = channel.events_since("error", self.run.began) if self.run.error else []
        self._used_cuda |= (
            device.simulated_uses() > uses
            or any(log.used_cuda for log in self.run.logs)
            or any(event.get("used_cuda") or "CUDA" in event["message"] for event in errors)
        )
        return forks

    def _shared_digests(self, forks: Forks | None) -> dict[str, object]:
        if not stored.shared_arrays(self._held):
            return {}
        if not forks:
            return _digest_shared_data(self._loader)
        (digests,) = forks.run([_digest_shared_data], _PATIENCE_FOR_DIGESTS)
        return {} if isinstance(digests, Failure) else dict(digests)

    def _length(self, forks: Forks | None) -> int | None:
        """Not asked here if that can be helped: a stream may count its samples by using up its source."""
        if forks:
            (length,) = forks.run([len], _PATIENCE_FOR_LENGTH)
            return None if isinstance(length, Failure) else int(length)
        with contextlib.suppress(Exception):
            return None if self.run.is_iterable else len(self._loader)
        return None

    def _conclude(self, case: Case) -> None:
        run = self.run
        channel.emit("comparing")
        if failures := channel.events_since("own-failure", run.began, run.ended):
            self._end(Failure(f"dslint itself failed in reading a batch: {failures[0]['message']}"))
            return
        if self._from_forks and case is not self._from_forks:  # Only forks can see offsets.
            case.findings += [found for found in self._from_forks.findings if found.kind == "shared-offset"]
            case.checked |= self._from_forks.checked & {"offsets"}
        else:
            resources.check_offsets(case)
        if run.error:
            crashes.explain(case, run.error)
        elif not run.epochs[0].batches and not run.is_iterable:
            case.doubt = Failure("it gives no batches")
        elif not run.logs:
            case.doubt = Failure("its workers ended without telling dslint what they read")
        else:
            self._check_data(case)
        if self._loader.num_workers == 0 and not any(found.without_workers for found in case.findings):
            self._check_as_built(case)
        faults = [found for found in case.findings if not found.is_suspicion]
        if not any(found.without_workers or self._loader.num_workers for found in faults):
            drift.check(case, self._overwritten)
        for finding in case.findings:
            self._report(finding)
        self._end(case.doubt, case)

    def _check_data(self, case: Case) -> None:
        run = self.run
        if any(epoch.batches for epoch in run.epochs):
            values.check(case)
        if not case.findings:
            if run.is_iterable:
                streams.check(case)
                if self._is_shared_out:
                    case.findings = [found for found in case.findings if found.kind != "wrong-data"]
            else:
                history.check(case)
                draws.check(case)
        if not run.epochs[0].batches:
            case.doubt = Failure("it gives no batches")
        if self._method == "forkserver" and device.server_imports_script():
            case.checked.add("preload")
        resources.check_growth(case)
        resources.check_shared_memory(case, self._free_shared_memory)
        case.checked |= {"epochs"} if all(epoch.is_whole for epoch in run.epochs) else set()
        for path, before, after in list({c.path: c for log in run.logs for c in log.changes}.values())[
            :_MAX_CHANGES
        ]:
            message = f"a worker changed `{path}` from {before} to {after}, which the main process never sees"
            case.report("lost-state", message, path=path, is_suspicion=True)

    def _check_as_built(self, case: Case) -> None:
        """This is what the user runs. Some options fail with no workers at all."""
        was_read = self.run.error is None
        seconds = 0 if was_read else case.budget
        (found,) = case.ask([partial(stand_in.as_built, seconds=seconds)], seconds)
        if not isinstance(found, Failure) or case.doubt:
            return
        if case.is_forked and found.is_exception:
            raise NeedsOwnProcess
        self._used_cuda |= "cuda" in found.message.lower()
        if found.is_exception:
            case.report("crash", found.message, frames=found.frames, without_workers=True)
        else:
            case.doubt = Failure(f"it could not be read as it is built, without workers: {found.message}")

    def _report(self, finding: Finding) -> None:
        channel.emit(
            "suspicion" if finding.is_suspicion else "fault",
            loader=self.name,
            kind=finding.kind,
            message=finding.message,
            path=finding.path,
            frames=finding.frames,
            advisory=self._loader.num_workers == 0 and not finding.without_workers,
        )

    def _end(self, doubt: Failure | None, case: Case | None = None) -> None:
        self._is_done = True
        channel.emit(
            "probed",
            loader=self.name,
            reason=doubt.message if doubt else "",
            frames=doubt.frames if doubt else (),
            notes=list(dict.fromkeys(case.notes)) if case else [],
            checked=sorted(case.checked) if case else [],
            simulated=self._used_cuda and device.is_simulated(),
            coverage=_coverage(case) if case and case.run.epochs[0].batches else None,
        )


def _coverage(case: Case) -> dict[str, Any]:
    run = case.run
    whole = [epoch.is_whole and (run.error is None or epoch is not run.epochs[-1]) for epoch in run.epochs]
    samples, total = _samples(case)
    return {
        "workers": run.workers,
        "epochs": len(run.epochs),
        "whole_epochs": whole.index(False) if False in whole else len(whole),
        "samples": samples,
        "total": total,
        "batches": sum(len(epoch.batches) for epoch in run.epochs),
        "compared": case.compared_batches,
        "spread": run.epochs[0].schedule.is_spread and not whole[0],
    }


def _samples(case: Case) -> tuple[int, int | None]:
    """How many different samples were read, and how many there are, if that is known."""
    run = case.run
    if run.is_iterable:
        counted = sum(len(each.samples) for each in run.epochs[0].passes)
        return counted or len(run.epochs[0].batches) * (run.loader.batch_size or 1), case.stream_length
    seen: set[object] = set()
    for epoch in run.epochs:
        for indices in map(plain, epoch.schedule.given[: len(epoch.batches)]):
            seen.update(
                i if type(i) is int else repr(i) for i in (indices if type(indices) is list else [indices])
            )
    try:
        return len(seen), len(run.loader.dataset)
    except Exception:
        return len(seen), None
