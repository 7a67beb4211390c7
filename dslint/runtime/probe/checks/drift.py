"""Find samples that reading them changes. A stand-in changes them just as a worker does, so the two agree."""

from __future__ import annotations

from functools import partial
from typing import Any

from .. import rereading, stored
from ..overwrites import Role
from ..references import Failure
from ..rereading import Explanation, Rounds, differing
from ..schedule import ever_finer, numbers_in
from ..stand_in import Lap, Turn
from .case import Case, label
from .values import difference, is_incidental

KIND = "sample-drift"
_ROUND_SHARE = 0.03
_MAX_BATCHES = 64
_SECONDS_TO_EXPLAIN = 30.0
_EFFECTS = ("lost-state", "wrong-data")
"""What the same change looks like in workers that a loader is only tried with."""


def check(case: Case, overwritten: list[str]) -> None:
    """`overwritten` names the data in shared memory that the real workers changed."""
    run, loader = case.run, case.run.loader
    # Shared data that drifts differs in every reading, which has raised a doubt without naming the cause.
    if not stored.shared_arrays(case.held) and (case.doubt or not _keeps_changes(case)):
        return
    lap = Lap(0, _batches(case), [], run.epochs[0].shared_seed)
    turn = Turn([lap], case.budget * _ROUND_SHARE, 0, loader.num_workers, run.epochs[0].base_seed)
    (rounds,) = case.ask([partial(rereading.read_rounds, turn=turn)], case.budget + run.seconds)
    if isinstance(rounds, Failure):
        case.notes.append(f"Samples were not read again to see whether they change: {rounds.message}")
    elif not rounds.error:
        _check_rounds(case, turn._replace(laps=[lap._replace(indices=rounds.indices)]), rounds)
    elif _keeps_changes(case) and not run.is_iterable:
        _suspect(case, f"a sample fails when it is read again: {rounds.error}")
    # Shared data has been read many times by now, and may have faded to where it changes no more.
    if overwritten and (paths := sorted(case.warmed_up | case.unstable)) and not case.doubt:
        _suspect(case, f"{label(paths[0])} differs between readings, and workers changed `{overwritten[0]}`")


def _keeps_changes(case: Case) -> bool:
    return case.run.persists or case.run.loader.num_workers == 0


def _batches(case: Case) -> list[Any]:
    """Batches from all over the epoch, no two of which have a sample in common."""
    given = case.run.epochs[0].schedule.given
    if case.run.is_iterable:
        return given[:_MAX_BATCHES]
    chosen: list[Any] = []
    taken: set[int] = set()
    for at in dict.fromkeys([0, len(given) - 1, *ever_finer(len(given))]) if given else ():
        if taken.isdisjoint(numbers := numbers_in(given[at])):
            taken.update(numbers)
            chosen.append(given[at])
        if len(chosen) == _MAX_BATCHES:
            break
    if (
        len(chosen) == 1
        and case.run.loader.batch_sampler
        and type(only := chosen[0]) is list
        and len(only) > 1
    ):
        return [only[: len(only) // 2], only[len(only) // 2 :]]  # so that they can be read in another order
    return chosen


def _check_rounds(case: Case, turn: Turn, rounds: Rounds) -> None:
    first, second, third = rounds.readings
    stamps = {path for batch in first[:1] for path, field in batch.items() if is_incidental(field)}
    growing = differing(second, third) - stamps
    settling = differing(first, second) - stamps - growing
    for paths in filter(None, (growing, settling)):
        job = partial(rereading.explain, turn=turn, warms_up=paths is growing)
        (found,) = case.ask([job], _SECONDS_TO_EXPLAIN)
        if isinstance(found, Failure):
            why = f"dslint could not find out why: {found.message}"
            _suspect(case, f"{_shown(case, rounds, paths)}; {why}")
        elif _judge(case, rounds, paths, found, goes_on=paths is growing):
            return
        elif others := sorted(paths - case.unstable):
            case.notes.append(
                f"{label(others[0])} differs when it is read again, "
                "as with a counter, a cache or a shuffle: no stored sample was seen to cause that."
            )


def _judge(case: Case, rounds: Rounds, paths: set[str], found: Explanation, *, goes_on: bool) -> bool:
    """Returns whether anything speaks against a pass."""
    lasting = {
        role: overwrite
        for role, overwrite in found.overwrites.items()
        if _keeps_changes(case) or overwrite.is_shared
    }
    sure = lasting.get(Role.SAMPLE)
    if sure and goes_on and (own := paths & sure.fields & found.in_any_order):
        case.findings = [each for each in case.findings if each.kind not in _EFFECTS]
        message = f"reading a sample changes `{sure.path}`, and the change lasts; {_shown(case, rounds, own)}"
        case.report(KIND, message, path=sure.path, without_workers=True)
        return True
    first, hidden = rounds.readings[0], paths - found.repeatable
    arrays = {path for batch in first for path in hidden if path in batch and batch[path].width > 1}
    for role, overwrite in sorted(lasting.items(), reverse=True):
        own = paths & overwrite.fields
        if role is Role.ENTRY:
            own &= found.in_any_order if goes_on else set()
        elif role is Role.SAMPLE:
            own = own or arrays
        if own:
            _suspect(case, f"reading changes `{overwrite.path}`; {_shown(case, rounds, own)}")
            return True
    if not _keeps_changes(case) or not goes_on:
        return False
    # Only a sample's own readings change it: a counter or a generator would move with the others' too.
    own = set() if case.run.is_iterable else hidden - differing(first, found.backwards)
    if own := own or (hidden - case.unstable if found.is_blind else set()):
        _suspect(
            case, f"a sample changes with each reading, for a cause out of sight; {_shown(case, rounds, own)}"
        )
    return bool(own)


def _shown(case: Case, rounds: Rounds, paths: set[str]) -> str:
    path, at, old, new = next(
        (path, at, one.get(path), other.get(path))
        for path in sorted(paths)
        for earlier, later in zip(rounds.readings, rounds.readings[1:])
        for at, (one, other) in enumerate(zip(earlier, later))
        if path in differing([one], [other])
    )
    indices = None if case.run.is_iterable else rounds.indices[at]
    return difference(path, indices, at, old, new, ", read again under the same seeds")


def _suspect(case: Case, message: str) -> None:
    """It may be meant, so it is no pass, and a fault only if a rule predicts it."""
    case.report(KIND, message, without_workers=True, is_suspicion=True)
    case.doubt = case.doubt or Failure(f"{message}. Unless that is meant, work on a copy of the sample")
