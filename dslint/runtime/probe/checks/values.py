"""Compare each worker's batches with the same ones, read under the same seeds by a stand-in."""

from __future__ import annotations

import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from .. import walk
from ..fetching import describe, plain
from ..fields import Field
from ..references import Failure
from ..stand_in import Reading, Turn
from .case import Case, NeedsOwnProcess, label

UNCOMPARED = "values could not be compared: "
_SECOND_LOOKS = 5
_MIN_BATCHES_LOOKED_AT = 8
_MAX_SUSPECTS = 3
_DAY = 86_400
_CLOCK_TICK = 1.1


class Pair(NamedTuple):
    """One field of one batch, as the worker gave it and as its stand-in did."""

    path: str
    turn: Turn
    lap: int
    at: int
    actual: Field | None
    expected: Field | None
    has_other_seeds: bool

    @property
    def agrees(self) -> bool:
        return self.expected is not None and self.expected.equals(self.actual)

    @property
    def epoch(self) -> int:
        return self.turn.laps[self.lap].epoch


def check(case: Case) -> None:
    turns = [turn for turn in case.turns() if any(lap.indices for lap in turn.laps)]
    readings = _read_all(case, turns)
    if readings is None:
        return
    began = time.monotonic()
    agreed: Counter[tuple[str, int]] = Counter()
    differing: dict[str, list[Pair]] = {}
    for turn, laps in zip(turns, readings):
        case.compared_batches += sum(len(reading.batches) for reading in laps)
        for pair in _pairs(case, turn, laps):
            if not pair.agrees:
                differing.setdefault(pair.path, []).append(pair)
            elif pair.expected and pair.expected.rows:
                agreed[pair.path, pair.epoch] += 1
    for path, pairs in differing.items():
        suspects = [pair for pair in pairs if not pair.has_other_seeds]
        is_warm_up = (
            agreed[path, 1] and len(suspects) > agreed[path, 0] and not any(p.epoch for p in suspects)
        )
        if is_warm_up:
            case.warmed_up.add(path)
            case.notes.append(
                f"{label(path)} differs in the first epoch only, as when a cache on disk is filled."
            )
        elif not suspects:
            case.unstable |= set() if agreed[path, 0] + agreed[path, 1] else {path}
        elif is_incidental(suspects[0].expected) or case.findings:
            case.unstable.add(path)
        else:
            _look_again(case, suspects, began)
    _weigh(case, differing, {path for (path, _), count in agreed.items() if count})


def _read_all(case: Case, turns: list[Turn]) -> list[list[Reading]] | None:
    run, readings = case.run, []
    for first in range(0, len(turns), run.workers):  # as many at once as the loader runs
        readings += case.read(turns[first : first + run.workers])
    for at, turn in enumerate(turns):
        if isinstance(readings[at], Failure) and readings[at].is_exception:
            (readings[at],) = case.read([turn])  # Stand-ins may have got in each other's way.
        if isinstance(readings[at], Failure):
            _cannot_read(case, readings[at])
            return None
    return readings


def _cannot_read(case: Case, failure: Failure) -> None:
    pipes = list(walk.pipes_and_sockets(case.held).values()) if case.method == "fork" else []
    if case.is_forked and not pipes:
        raise NeedsOwnProcess
    if pipes and case.run.workers > 1 and failure.is_exception:
        case.report(
            "shared-offset",
            f"workers share one pipe or socket, `{pipes[0]}`, and read from it",
            path=pipes[0],
        )
    cause = f"reading `{pipes[0]}`, a pipe or socket, would use it up" if pipes else failure.message
    case.doubt = Failure(UNCOMPARED + cause, () if pipes else failure.frames)


def _pairs(case: Case, turn: Turn, readings: list[Reading]) -> Iterator[Pair]:
    real = case.run.epochs[turn.laps[0].epoch].passes[turn.worker]
    # A generator that each process seeds for itself at import cannot be followed by a stand-in.
    has_other_seeds = sorted(draw.after for draw in real.draws) != sorted(
        d.after for d in readings[0].account.draws
    )
    for number, (lap, reading) in enumerate(zip(turn.laps, readings)):
        for at, expected in enumerate(reading.batches):
            actual = case.run.epochs[lap.epoch].batches[lap.positions[at]]
            is_excused = has_other_seeds and (case.run.is_iterable or (number, at) == (0, 0))
            for path in {**expected, **actual}:
                yield Pair(path, turn, number, at, actual.get(path), expected.get(path), is_excused)


def is_incidental(field: Field | None) -> bool:
    """Whether it looks like the time of day or this process's id, which two readings may share."""
    now, today = time.time(), time.localtime()
    head = field.heads[0] if field and field.heads else ()
    if isinstance(head, str):
        if time.strftime("%Y-%m-%d", today) in head or re.search(r"\b\d\d:\d\d\b", head):
            return True
        head = [float(number) for number in re.findall(r"^\d+\.?\d*$", head)]
    return any(
        number == os.getpid() or any(abs(number / unit - now) < _DAY for unit in (1, 1e3, 1e6, 1e9))
        for number in head
        if not isinstance(number, complex)
    )


def _look_again(case: Case, suspects: list[Pair], began: float) -> None:
    """A difference is a fault only if further readings, one at a time, all give one value."""
    time.sleep(max(began + _CLOCK_TICK - time.monotonic(), 0))  # so that a clock in seconds has moved
    path = suspects[0].path
    earliest = {id(pair.turn): pair for pair in reversed(suspects)}
    in_order = sorted(
        earliest.values(), key=lambda pair: (pair.epoch, pair.turn.laps[pair.lap].positions[pair.at])
    )
    for pair in in_order[:_MAX_SUSPECTS]:
        versions = _versions(case, pair)
        if versions is None:
            case.doubt = Failure(
                f"{label(path)} differed from what a single process read, and could not be read again"
            )
            return
        if not all(_same(version, versions[0]) for version in versions):
            case.unstable.add(path)
            return
        expected = versions[0][pair.at]
        if _same([expected], [pair.actual]):
            continue  # The stand-ins, side by side, had spoiled each other's reading.
        if _same([expected], [pair.expected]) or _holds_after_a_tick(case, pair, expected):
            _report(case, pair._replace(expected=expected), len(suspects))
        else:
            case.unstable.add(path)
        return


def _holds_after_a_tick(case: Case, pair: Pair, expected: Field | None) -> bool:
    """The first reading differed from the later ones. That was a race, unless the clock decides the value."""
    time.sleep(_CLOCK_TICK)
    versions = _versions(case, pair)
    return bool(versions and _same([versions[0][pair.at]], [expected]))


def _versions(case: Case, pair: Pair) -> list[list[Field | None]] | None:
    """The field in that worker's batches up to the suspect, from each of several readings."""
    *earlier, lap = pair.turn.laps[: pair.lap + 1]
    count = max(pair.at + 1, _MIN_BATCHES_LOOKED_AT)
    turn = pair.turn._replace(laps=[*earlier, lap._replace(indices=(lap.indices or [])[:count])])
    versions: list[list[Field | None]] = []
    deadline = time.monotonic() + case.budget
    while len(versions) < 2 or (len(versions) < _SECOND_LOOKS and time.monotonic() < deadline):
        (readings,) = case.read([turn])
        if isinstance(readings, Failure) or len(readings) <= pair.lap or len(readings[-1].batches) <= pair.at:
            return None
        versions.append([batch.get(pair.path) for batch in readings[-1].batches])
    return versions


def _same(one: list[Field | None], other: list[Field | None]) -> bool:
    return all(first.equals(second) if first else second is None for first, second in zip(one, other))


def _report(case: Case, pair: Pair, count: int) -> None:
    lap = pair.turn.laps[pair.lap]
    indices = None if case.run.is_iterable else (lap.indices or [])[pair.at]
    when = f" in epoch {lap.epoch + 1}" if lap.epoch else ""
    text = difference(pair.path, indices, lap.positions[pair.at], pair.expected, pair.actual, when)
    is_zeroed = pair.actual and pair.actual.is_zero and pair.actual.width > 1
    more = f"; {count:,} batches differ" if count > 1 else ""
    case.report("zeros" if is_zeroed else "wrong-data", text + more)


def difference(
    path: str, indices: object, number: int, expected: Field | None, actual: Field | None, when: str = ""
) -> str:
    """`indices` is None for a stream, whose batch is then known by its `number`."""
    want, have = (field.kind if field else "nothing" for field in (expected, actual))
    if expected and actual and want == have and len(expected.rows) == len(actual.rows):
        row = next(at for at, pair in enumerate(zip(expected.digests, actual.digests)) if pair[0] != pair[1])
        if isinstance(listed := plain(indices), list) and len(listed) == len(actual.digests):
            indices = listed[row]
        want, have = expected.show(row) or "other values", actual.show(row) or "other values"
        have += " (they differ further on)" if want == have else ""
    place = f"in batch {number:,}" if indices is None else f"for {describe(indices)}"
    return f"{label(path)} {place}{when}: expected {want}, got {have}"


def _weigh(case: Case, differing: dict[str, list[Pair]], compared: set[str]) -> None:
    """Decide whether enough was compared for a pass: all arrays, and at least one field."""
    arrays = []
    for path in sorted(case.unstable):
        pairs = differing[path]
        if all(p.actual and p.expected and p.actual.is_zero and not p.expected.is_zero for p in pairs):
            if len(pairs) == case.compared_batches and pairs[0].actual and pairs[0].actual.width > 1:
                case.report(
                    "zeros", f"{label(path)} is all zeros in every batch, and never is without workers"
                )
        elif any(pair.actual and pair.actual.width > 1 for pair in pairs):
            arrays.append(path)
    if case.findings:
        return
    if arrays or not compared - case.unstable:
        paths = ", ".join(map(label, (arrays or sorted(case.unstable))[:3]))
        why = (
            f"{paths} differs each time that it is read"
            if paths
            else "the batches hold nothing that dslint can read"
        )
        case.doubt = case.doubt or Failure(f"{UNCOMPARED}{why}")
    else:
        case.checked.add("values")
        if case.unstable:
            paths = ", ".join(map(label, sorted(case.unstable)[:4]))
            case.notes.append(f"Not compared, as they differ each time that they are read: {paths}.")
