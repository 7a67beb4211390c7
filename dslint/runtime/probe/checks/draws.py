"""Find generators that give a map-style dataset the same numbers in each worker, or in each epoch."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import combinations

from .. import stand_in
from ..fetching import Draw
from ..references import Failure
from .case import Case

Drawn = list[Draw]


def check(case: Case) -> None:
    passes = [[each.draws for each in epoch.passes] for epoch in case.run.epochs]
    for name in sorted({draw.name for epoch in passes for draws in epoch for draw in draws}):
        case.checked.add("draws")
        own = [[[draw for draw in draws if draw.name == name] for draws in epoch] for epoch in passes]
        between_workers = _likeness(list(combinations(own[0], 2)))
        between_epochs = _likeness([] if case.run.persists else list(zip(*own)))
        if not between_workers and not between_epochs:
            continue
        meant = set(_explained(case, name, own[0], between_workers | between_epochs))
        if between_workers - meant:
            again = ", and again in the second epoch" if between_epochs - meant else ""
            case.report("same-random", f"workers drew the same numbers from {name}{again}")
        elif between_epochs - meant:
            case.report_unless_meant(
                "same-random", f"the second epoch drew the first one's numbers from {name}"
            )
        elif "end" in between_workers:
            case.report("same-random", f"every sample seeds {name} alike", is_suspicion=True)


def _likeness(pairs: list[tuple[Drawn, ...]]) -> set[str]:
    """Whether two first batches began with the generator in one state, or ended so."""
    found = set()
    for first, second in pairs:
        for one, other in ((one, other) for one in first for other in second):
            if one.before is not None and one.before == other.before:
                found.add("start")
            if one.after == other.after or (one.first_seed and one.first_seed == other.first_seed):
                found.add("end")
    return found


def _explained(case: Case, name: str, draws: list[Drawn], likeness: set[str]) -> Iterator[str]:
    """A common start is harmless if the first batch seeds it, and any likeness if each sample does."""
    turn = next(turn for turn in case.turns() if draws[turn.worker] or not any(draws))
    for kind, batches_before in (("end", 1), ("start", 0)):
        jobs = [
            partial(
                stand_in.draws_after_changing, turn=turn, name=name, seed=seed, batches_before=batches_before
            )
            for seed in (1, 2)
        ]
        first, second = case.ask(jobs)
        if isinstance(first, Failure) or isinstance(second, Failure):
            continue
        if {draw.after for draw in first} & {draw.after for draw in second}:
            yield from likeness if kind == "end" else ["start"]
            return
