"""Say why a run with workers ended early, and whether the loader fails without them too."""

from __future__ import annotations

import contextlib
import multiprocessing
import re
import time
from typing import Any

from .. import channel, frames, walk
from ..epochs import EndedEarlyError, RealRun
from ..references import Failure
from ..stand_in import Lap, sent_by
from .case import Case, NeedsOwnProcess

_NO_ROOM = re.compile(
    r"unable to (allocate|write to file|resize file).*(torch_|shared memory).*No space|[Bb]us error"
)
_IN_PIN_THREAD = re.compile(r"Caught \w+ in pin memory thread")
_OTHER_BATCHES = 3


def explain(case: Case, error: Exception) -> None:
    run, message = case.run, frames.describe(error)
    if _during("hang", run):
        return  # The supervisor ended the workers, and reports that itself.
    causes, lost = _during("error", run), _during("lost-batch", run)
    when = f"in epoch {len(run.epochs)}" if len(run.epochs) > 1 else ""
    if full := next(filter(_NO_ROOM.search, [message, *(event["message"] for event in lost + causes)]), None):
        case.report("shared-memory", full)
    elif sampler := run.epochs[-1].schedule.error:
        _sampler_failed(case, sampler)
    elif lost:
        case.report(
            "hang", f"a batch cannot be pickled, so the loader waits for it for ever: {lost[0]['message']}"
        )
    elif causes:
        # Workers run ahead, so the first error to be raised need not be the first that happened.
        cause = next((event for event in causes if event["message"].partition(": ")[2] in message), causes[0])
        _worker_failed(case, cause, when, is_silent=isinstance(error, EndedEarlyError))
    elif case.method != "fork" and (path := walk.unpicklable(sent_by(run.loader))):
        case.report(
            "unpicklable", f"`{path}` cannot be pickled{' ' * bool(when)}{when}: {message}", path=path
        )
        _start_empty_worker(case)
    else:
        _died(case, error, when)


def _during(event: str, run: RealRun) -> list[dict[str, Any]]:
    return channel.events_since(event, run.began, run.ended)


def _sampler_failed(case: Case, error: Exception) -> None:
    failure = Failure(frames.describe(error), frames.of_error(error))
    if case.run.epochs[0].batches or "device type for generator" in failure.message:
        case.report("crash", failure.message, frames=failure.frames, without_workers=True)
    else:
        case.doubt = failure._replace(message=f"it fails without workers too: {failure.message}")


def _worker_failed(case: Case, cause: dict[str, Any], when: str, *, is_silent: bool) -> None:
    is_reading = cause.get("stage") in ("sample", "collate")
    alone = _fails_alone(case, cause["message"], cause["stage"]) if is_reading else False
    place = " ".join(filter(None, [cause.get("place") and f"at {cause['place']}", when]))
    context = ", ".join(filter(None, [place, "without workers too" * alone]))
    message = cause["message"] + (f" ({context})" if context else "")
    if is_silent:
        kind, message = "wrong-data", f"the epoch ends early, with no error, after {message}"
    elif alone and cause["stage"] == "collate":
        kind, message = "uncollatable", f"samples cannot be put into one batch: {message}"
    elif alone and not case.run.epochs[0].batches and not _another_batch_works(case):
        # Most likely the data is not there, which says nothing of the loader.
        case.doubt = Failure(f"it fails without workers too: {cause['message']}", cause["frames"])
        return
    else:
        kind = "crash"
    case.report(kind, message, frames=cause["frames"], without_workers=alone)


def _fails_alone(case: Case, message: str, stage: str) -> bool:
    run = case.run
    if case.method == "fork" and walk.pipes_and_sockets(case.held):
        return False  # The workers have used it up, so nothing can be learned.
    last = run.epochs[-1]
    pending = range(len(last.batches), len(last.schedule.given))
    lap = Lap(0, None, [], last.shared_seed) if run.is_iterable else case.lap(len(run.epochs) - 1, pending)
    if run.is_iterable and not last.batches:
        lap = lap._replace(indices=last.schedule.given)
    found = case.read_alone([lap], case.real_seconds, reseeds_all=len(last.batches) >= run.workers)
    errors = {message.partition(":")[0]}
    if stage == "collate" and errors == {"AttributeError"}:
        errors.add("TypeError")  # torch asks each item for its size only in a worker, and so fails earlier.
    is_same = isinstance(found, Failure) and found.message.partition(":")[0] in errors
    if is_same and case.is_forked:
        raise NeedsOwnProcess  # The fork itself may be the cause, as it is with CUDA.
    return is_same


def _another_batch_works(case: Case) -> bool:
    count = 0 if case.run.is_iterable else len(case.run.epochs[0].schedule.given)
    return any(
        not isinstance(case.read_alone([case.lap(0, [at])], case.budget), Failure)
        for at in range(1, count)[-_OTHER_BATCHES:]
    )


def _start_empty_worker(case: Case) -> None:
    """Pickling failed before any worker began, which would hide that none can import the script."""
    channel.emit("progress")
    began = time.time()
    context: Any = multiprocessing.get_context(case.method)
    worker = context.Process(target=int, daemon=True)
    with contextlib.suppress(Exception):
        worker.start()
        worker.join()
    for cause in channel.events_since("error", began)[:1]:
        case.report("crash", cause["message"], frames=cause["frames"])


def _died(case: Case, error: Exception, when: str) -> None:
    """A worker ended with no exception, or the main process could not take its batch."""
    message, stack = frames.describe(error), frames.of_error(error)
    if _IN_PIN_THREAD.match(str(error)):
        message += " (in the thread that pins batches)"
    for pid in case.run.epochs[-1].pids:
        dump = ""
        with (
            contextlib.suppress(OSError),
            open(channel.path_of(f"fault-{pid}.txt"), errors="replace") as file,
        ):
            dump = file.read()
        if dump or re.search(rf"\b{pid}\b", message):
            doing = channel.status_of(channel.config["folder"], pid) or ""
            how = dump.partition("\n")[0].rpartition(": ")[2] or re.sub(r" ?\(pid.*?\d\)", "", message)
            message = f"a worker died: {how}" + (f" (at {doing})" if " " in doing else "")
            stack = frames.parse_stack_dump(dump, frames.library_folders()) or stack
            break
    # A bus error may show only in the worker's dump, if torch first noticed that it had gone.
    kind = "shared-memory" if _NO_ROOM.search(message) else "crash"
    case.report(kind, f"{message} ({when})" if when else message, frames=stack)
