"""Find map-style datasets whose samples depend on what was read before, of which each worker sees a part."""

from __future__ import annotations

from ..epochs import Batch
from ..references import Failure
from ..stand_in import Lap, Reading
from .case import Case, label
from .values import difference, is_incidental

_TIME_SHARE = 0.3
_MIN_LOST_SHARE = 0.25


def check(case: Case) -> None:
    if not case.references.starts_afresh:
        return
    laps = [case.lap(at, range(len(epoch.batches))) for at, epoch in enumerate(case.run.epochs)]
    alone = case.read_alone(laps, case.real_seconds * _TIME_SHARE, reseeds_all=True)
    if isinstance(alone, Failure):
        return
    pairs = [_pairs(case, epoch, reading) for epoch, reading in enumerate(alone)]
    first, *second = (_differing(case, some) for some in pairs)
    _check_repeats(case, pairs[0], set(first))
    if case.run.persists or not second or not case.run.epochs[0].is_whole or not pairs[0]:
        return
    changed = [(path, at) for path, at in second[0].items() if path not in first]
    if changed and not case.findings:
        _check_lost_state(case, laps, alone[1], *changed[0])


def _check_lost_state(case: Case, laps: list[Lap], alone: Reading, path: str, at: int) -> None:
    """The field is as without workers all through the first epoch, and not in the second."""
    again = case.read_alone(laps, case.real_seconds, reseeds_all=True)
    if isinstance(again, Failure) or len(again) < 2 or len(again[1].batches) <= at:
        return
    expected, actual = alone.batches[at][path], case.run.epochs[1].batches[at].get(path)
    if expected.equals(again[1].batches[at].get(path)):
        text = difference(path, (laps[1].indices or [])[at], at, expected, actual, " in epoch 2")
        case.report("lost-state", f"what the first epoch changed was lost with its workers; {text}")


def _pairs(case: Case, epoch: int, reading: Reading) -> dict[int, tuple[Batch, Batch]]:
    """Without each worker's first batch where that is random, since it was not seeded from its indices."""
    real = case.run.epochs[epoch]
    is_random = any(each.draws for other in case.run.epochs for each in other.passes)
    start = case.run.workers if is_random else 0
    return {at: (real.batches[at], batch) for at, batch in enumerate(reading.batches) if at >= start}


def _differing(case: Case, pairs: dict[int, tuple[Batch, Batch]]) -> dict[str, int]:
    """For each field that differs, the first batch in which it does."""
    found: dict[str, int] = {}
    for at, (actual, expected) in pairs.items():
        for path, field in expected.items():
            if path not in case.unstable and not field.equals(actual.get(path)) and not is_incidental(field):
                found.setdefault(path, at)
    return found


def _check_repeats(case: Case, pairs: dict[int, tuple[Batch, Batch]], differing: set[str]) -> None:
    def rows(path: str, side: int) -> list[int]:
        return [row for pair in pairs.values() if path in pair[side] for row in pair[side][path].digests]

    paths = {path: field for _, expected in pairs.values() for path, field in expected.items()}
    varying = {path for path in paths if path not in case.unstable and len(set(rows(path, 1))) > 1}
    for path in sorted(differing):
        # A count of calls beside the data repeats between workers, and is harmless.
        is_data = paths[path].width > 1 or varying <= differing
        actual, expected = rows(path, 0), rows(path, 1)
        lost = len(set(expected)) - len(set(actual))
        if is_data and lost > 1 and lost >= len(set(expected)) * _MIN_LOST_SHARE:
            message = (
                f"{label(path)} has {len(set(actual)):,} different values in {len(actual):,} samples, and "
                f"{len(set(expected)):,} without workers: "
                "a sample depends on those read before it, not on its index"
            )
            case.report("duplicates", message)
            return
