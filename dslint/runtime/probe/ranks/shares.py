"""Read one rank's share of a loader, as plain data. `dslint.verify.ranks.records` describes it."""

from __future__ import annotations

import contextlib
import itertools
import random
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from .. import channel, device, fields, frames, randomness, stand_in, walk
from ..epochs import RealRun, is_iterable
from ..fetching import Pass, plain
from ..references import Failure, Forks, InProcess, Job
from ..schedule import Listing
from ..stand_in import Lap, Turn
from ..tally import ROWS, WHOLE
from . import contents, samplers

Record = dict[str, Any]
_FIRST_BATCHES = 16


class UnreadableError(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def read(loader: Any, *, is_reached: bool) -> tuple[Record, list[Listing]]:
    """With the two epochs of a map-style loader's sampler, if they could be listed."""
    listings: list[Listing] = []
    try:
        if is_iterable(loader):
            with randomness.restored():
                return _stream(loader), []
        listings = samplers.two_epochs(loader, is_reached=is_reached)
        with randomness.restored():
            return _indexed(loader, listings), listings
    except UnreadableError as error:
        return {"error": {"message": error.failure.message, "frames": error.failure.frames}}, listings
    except Exception as error:
        return {"error": {"message": frames.describe(error), "frames": frames.of_error(error)}}, listings


def _ask(loader: Any, jobs: Sequence[Job], seconds: float) -> list[Any]:
    """Read in copies of the program, so that nothing is opened or used up in the program itself."""
    found: list[Any] = []
    if device.can_fork():
        cut = walk.pipes_and_sockets(walk.everything(stand_in.sent_by(loader)))
        with contextlib.closing(Forks(loader, cut)) as forks:
            found = forks.run(jobs, seconds + channel.config["timeout"] / 2)
    if not found or ("CUDA" in repr(_failure_in(found)) and not loader.num_workers):
        found = InProcess(loader, copies=True, may_change=False).run(jobs, seconds)
    if failure := _failure_in(found):
        raise UnreadableError(failure)
    return found


def _failure_in(found: list[Any]) -> Any:
    errors = (each.get("error") if type(each) is dict else None for each in found)
    failures = [each for each in found if isinstance(each, Failure)]
    failures += [Failure(**error) for error in errors if error and "CUDA" in error["message"]]
    return next(iter(failures), None)


def _seconds() -> float:
    return float(channel.config["budget"] * (30 if channel.config["full"] else 0.5))


def _base_seed(loader: Any) -> int:
    """As torch draws it for each epoch."""
    return int(torch.empty((), dtype=torch.int64, device="cpu").random_(generator=loader.generator).item())


def _in_source(indices: list[int], kept: list[int] | None) -> list[int]:
    return indices if kept is None else [kept[at] if at >= 0 else at for at in indices]


def epoch_of(loader: Any, listing: Listing) -> Record:
    indices = samplers.flatten(listing.batches)
    return {
        "indices": _in_source(indices, contents.source_of(loader.dataset)[1]),
        "batches": len(listing.batches),
        "batch_size": len(samplers.flatten(listing.batches[:1])),
        "is_whole": not listing.is_cut,
    }


def _indexed(loader: Any, listings: list[Listing]) -> Record:
    source, kept = contents.source_of(loader.dataset)
    epochs = [epoch_of(loader, listing) for listing in listings]
    length = len(source) if hasattr(type(source), "__len__") else 0
    offered = samplers.offered(loader)
    takes_lists = not loader._auto_collation and type(plain(next(iter(listings[0].batches), 0))) is list
    job = partial(
        contents.digests,
        share=epochs[0]["indices"],
        length=length,
        seconds=_seconds(),
        takes_lists=takes_lists,
    )
    record: Record = {
        "epochs": epochs,
        "length": length,
        "held": kept if offered is None else _in_source(offered, kept),
        "covers_dataset": samplers.covers_dataset(loader),
        "replicas": samplers.replicas(loader),
        "is_wrapped": offered is not None,
        "is_shuffled": samplers.is_shuffled(loader),
        **_ask(loader, [job], _seconds())[0],
    }
    if (
        len({digest for _, digest in record["digests"]}) * 2 <= len(record["digests"])
        and listings[0].batches
        and not record["error"]
    ):
        # The index says little, so the random numbers may decide what this rank reads.
        seeds: Record = {"base_seed": _base_seed(loader), "state": random.getstate()}
        first = partial(contents.first_batch, indices=listings[0].batches[0])
        jobs = [partial(first, **seeds), partial(first, base_seed=0, state=None)]
        record["first_batch"], reseeded = _ask(loader, jobs, _seconds())
        record["is_random"] = record["first_batch"] != reseeded
    return record


def _stream(loader: Any) -> Record:
    workers: int = loader.num_workers
    if workers:
        run = RealRun(loader)
        run.read(None)
        if run.error or not run.logs:
            message = frames.describe(run.error) if run.error else "its workers left no account"
            raise UnreadableError(Failure(message))
        epochs, seed = [epoch.passes for epoch in run.epochs], run.epochs[0].base_seed
        shared = run.epochs[0].shared_seed
        is_endless = {each["pid"] for each in channel.events_since("endless", run.began)} >= set(
            run.epochs[0].pids
        )
    else:
        seed, shared = _base_seed(loader), None
        (found,) = _ask(loader, [partial(_without_workers, state=random.getstate())], 2 * _seconds())
        epochs, is_endless = [[each] for each in found], found[0].is_endless
    record: Record = {"epochs": [_stream_epoch(loader, passes) for passes in epochs], "workers": workers}
    record |= {"is_random": any(each.draws for each in epochs[0]), "is_endless": is_endless}
    lap = Lap(0, None, [], shared)
    with contextlib.suppress(UnreadableError):
        if record["is_random"]:
            turns = [Turn([lap], _seconds(), at, workers, seed, is_frozen=True) for at in range(workers or 1)]
            record["frozen"] = _stream_epoch(loader, _stand_ins(loader, turns))
        if workers and all(each.has_ended for each in epochs[0]):
            (alone,) = _stand_ins(loader, [Turn([lap], _seconds(), 0, 1, seed)])
            record["without_workers"] = len(alone.samples)
    return record


def _without_workers(loader: Any, state: Any) -> list[Pass]:
    """Two epochs under the rank's own random numbers. `state` is that of `random`, which a fork reseeds."""
    random.setstate(state)
    return stand_in.read_as_it_stands(loader, epochs=2, seconds=_seconds())


def _stand_ins(loader: Any, turns: list[Turn]) -> list[Pass]:
    readings = _ask(loader, [partial(stand_in.read, turn=turn) for turn in turns], turns[0].seconds)
    return [laps[0].account for laps in readings]


def _stream_epoch(loader: Any, passes: list[Pass]) -> Record:
    """Workers' samples take turns, so that the start is the same however far each worker got."""
    is_whole = all(each.has_ended for each in passes)
    columns = {}
    for name in dict.fromkeys(name for each in passes for name in each.samples.columns):
        lanes = [each.samples.columns.get(name, ()) for each in passes]
        depth = min((len(lane) for lane, each in zip(lanes, passes) if not each.has_ended), default=None)
        turns = itertools.islice(itertools.zip_longest(*lanes), depth)
        columns[name] = [digest for turn in turns for digest in turn if digest is not None]
    return {
        "samples": columns.pop(WHOLE),
        "fields": {name: column for name, column in columns.items() if not name.endswith(ROWS)},
        "rows": {name: column for name, column in columns.items() if name.endswith(ROWS)},
        "batches": sum(each.batches for each in passes),
        "batch_size": loader.batch_size or 1,
        "is_whole": is_whole,
    }


def start_of_stream(loader: Any, epoch: int | None = None) -> dict[str, int]:
    """A digest of each field's first values, as things stand or after the dataset's `set_epoch(epoch)`."""
    turn = Turn([Lap(0, list(itertools.islice(loader._index_sampler, _FIRST_BATCHES)))], _seconds())
    turn = turn._replace(workers=loader.num_workers, base_seed=_base_seed(loader))
    try:
        return dict(_ask(loader, [partial(_start_of_stream, turn=turn, epoch=epoch)], _seconds())[0])
    except UnreadableError:
        return {}


def _start_of_stream(loader: Any, turn: Turn, epoch: int | None) -> list[tuple[str, int]]:
    if epoch is not None:
        loader.dataset.set_epoch(epoch)
    columns = stand_in.read(loader, turn)[0].account.samples.columns
    return [(name, fields.digest(column.tobytes())) for name, column in columns.items()]
