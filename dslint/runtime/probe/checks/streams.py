"""Find the samples of an iterable dataset that workers lose or repeat, and the randomness that they share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from ..references import Failure
from ..stand_in import Lap, Reading
from ..tally import ROWS, WHOLE, Tally
from .case import Case, counted
from .values import UNCOMPARED

_MIN_ALIKE = 4
_MIN_OVERLAP = 10
_SECOND_OPINIONS = 2


class Count(NamedTuple):
    """How one field's values in an epoch differ from those read without workers."""

    name: str
    distinct: int
    total: int
    lost: Counter[int]
    repeated: Counter[int]


def check(case: Case) -> None:
    streams = _Streams(case)
    if case.run.epochs[0].is_whole:
        streams.check_counts()
    else:
        streams.check_start()
        case.notes.append("Lost samples were not counted, as the stream did not end in the time allowed.")
    if "counts" not in case.checked and not case.findings:
        streams.check_overlap()
    if not case.findings:
        streams.check_shared_draws()
    if all(finding.is_suspicion for finding in case.findings):
        streams.check_repeated_epoch()


class _Streams:
    def __init__(self, case: Case) -> None:
        self.case, self.run = case, case.run
        self.shares = [[each.samples for each in epoch.passes] for epoch in case.run.epochs]
        self.is_random = any(each.draws for each in case.run.epochs[0].passes)

    def _alone(self, seed: int, epochs: int = 1, **options: bool) -> list[Tally]:
        """The epochs that ended, read without workers. One process takes as long as all of them together."""
        laps = [Lap(at, None, [], self.run.epochs[at].shared_seed) for at in range(epochs)]
        seconds = max(
            self.case.real_seconds, (self.run.seconds + self.run.longest_start) * self.run.workers * 1.5
        )
        readings = self.case.read_alone(laps, seconds, seed, **options)
        return (
            []
            if isinstance(readings, Failure)
            else [r.account.samples for r in readings if r.account.has_ended]
        )

    @cached_property
    def _two_epochs_alone(self) -> list[Tally]:
        return self._alone(1, epochs=2 if self.run.epochs[1].is_whole else 1)

    def _stand_ins(self, *, to_the_end: bool, seed: int = 0, is_frozen: bool = False) -> list[Tally]:
        """The first epoch of each worker, read again."""
        turns = [
            turn._replace(
                laps=[turn.laps[0]._replace(indices=None) if to_the_end else turn.laps[0]],
                base_seed=turn.base_seed + seed * 1000,
                is_frozen=is_frozen,
            )
            for turn in self.case.turns()[: self.run.workers]
        ]
        found: list[list[Reading] | Failure] = self.case.read(turns)
        accounts = [readings[0].account for readings in found if not isinstance(readings, Failure)]
        is_complete = len(accounts) == len(turns) and (not to_the_end or all(a.has_ended for a in accounts))
        return [account.samples for account in accounts] if is_complete else []

    @cached_property
    def _frozen(self) -> list[Tally]:
        return self._stand_ins(to_the_end=self.run.epochs[0].is_whole, is_frozen=True)

    def check_counts(self) -> None:
        case, alone = self.case, self._two_epochs_alone
        if not alone:
            case.notes.append(
                "Lost samples were not looked for, as the stream could not be read whole without workers."
            )
            return
        case.stream_length = len(alone[0])
        epochs = [Tally(shares) for shares, epoch in zip(self.shares, self.run.epochs) if epoch.is_whole]
        if all(_values(epoch, WHOLE) == _values(alone[0], WHOLE) for epoch in epochs):
            self._settled(every_field=True)
            return
        other = next(iter(self._alone(2)), Tally())
        stable = [name for name in alone[0].columns if _values(alone[0], name) == _values(other, name)]
        for number, epoch in enumerate(epochs):
            if len(epoch) and number < len(alone) and _values(epoch, WHOLE) == _values(alone[number], WHOLE):
                continue  # A stream may rightly give other samples in each epoch.
            if count := _best_count(epoch, alone[0], stable):
                if (count.lost or count.repeated) and not self._is_remainder(count, alone[0]):
                    self._report(count, number, alone[0])
                    return
                self._settled(every_field=count.name == WHOLE)
            elif not self._check_unnamed(number, epoch, alone[0], other):
                return

    def check_start(self) -> None:
        """However a fixed order is shared out, its first samples are among the first of some worker."""
        run, together = self.run, Tally(self.shares[0])
        count = min(each.batches for each in run.epochs[0].passes if not each.has_ended) // 4
        if self.is_random or count < _MIN_ALIKE:
            return
        readings = self.case.read_alone([self.case.lap(0, range(count))], self.case.real_seconds)
        if isinstance(readings, Failure) or readings[0].account.draws:
            return
        alone = readings[0].account.samples
        counts = [
            Count(
                name,
                len(set(column)),
                len(column),
                Counter(set(column) - set(together.columns[name])),
                Counter(),
            )
            for name, column in alone.columns.items()
            if name in together.columns and name.removesuffix(ROWS) not in self.case.unstable
        ]
        # Where nearly none came, each worker packs or numbers its samples in its own way.
        telling = [
            each for each in counts if each.distinct - len(each.lost) >= max(each.distinct / 8, _MIN_ALIKE)
        ]
        best = max(telling, key=lambda each: (each.distinct, not each.lost), default=None)
        if best and len(best.lost) >= _MIN_OVERLAP and not self._has_foreign_samples(best.name):
            shown = next(filter(None, map(alone.examples.get, best.lost)), None)
            message = f"of the first {counted(best.total, 'sample')}, {len(best.lost):,} never came"
            self.case.report("wrong-data", message + (f" (such as {shown})" if shown else ""))

    def _has_foreign_samples(self, name: str) -> bool:
        """Whether the first worker's first samples are missing from a longer reading without workers."""
        readings = self.case.read_alone([Lap(0, None)], self.case.real_seconds / 4)
        if isinstance(readings, Failure):
            return True
        known = set(readings[0].account.samples.columns.get(name, ()))
        return not known.issuperset(self.shares[0][0].columns[name][:_MIN_OVERLAP])

    def _settled(self, *, every_field: bool) -> None:
        case = self.case
        case.checked.add("counts")
        if every_field and case.doubt and case.doubt.message.startswith(UNCOMPARED):
            case.doubt = None  # Their order could not be followed, but all the samples came.
            case.checked.add("values")

    def _is_remainder(self, count: Count, alone: Tally) -> bool:
        """A stream that yields batches or packed rows may drop each worker's last, short one."""
        if not count.name.endswith(ROWS):
            return False
        per_item = -(-count.total // max(len(alone), 1))
        limit = self.run.workers * per_item
        return per_item > 1 and max(sum(count.lost.values()), sum(count.repeated.values())) < limit

    def _report(self, count: Count, epoch: int, alone: Tally) -> None:
        def some(values: Counter[int]) -> str:
            shown = next(filter(None, map(alone.examples.get, values)), None)
            return f" (such as {shown})" if shown else ""

        lost, repeated = sum(count.lost.values()), sum(count.repeated.values())
        parts = [f"{repeated:,} came again{some(count.repeated)}"] * bool(repeated)
        parts += [f"{lost:,} never came{some(count.lost)}"] * bool(lost)
        when = f" in epoch {epoch + 1}" if epoch else ""
        message = f"of {counted(count.total, 'sample')}{when}, {' and '.join(parts)}"
        self.case.report("duplicates" if repeated else "wrong-data", message)

    def _check_unnamed(self, number: int, epoch: Tally, alone: Tally, other: Tally) -> bool:
        """No field names a sample, as when all are augmented or packed. Returns whether to go on."""
        if number == 0 and self.is_random and self._frozen and self._check_frozen():
            return not self.case.findings
        workers, missing = self.run.workers, len(alone) - len(epoch)
        if len(alone) == len(other) and (missing >= workers or not len(epoch)) and missing > 0:
            when = f" in epoch {number + 1}" if number else ""
            self.case.report(
                "wrong-data", f"of {counted(len(alone), 'sample')}{when}, {missing:,} never came"
            )
            return False
        if "counts" not in self.case.checked:
            self.case.notes.append("Samples were only counted, as nothing in them says which is which.")
            if len(alone) == len(other) and -missing > max(workers, len(alone) // 2):
                self.check_overlap()
                reason = f"workers gave {len(epoch):,} samples, where there are {len(alone):,} without them"
                self.case.doubt = self.case.doubt or Failure(reason)
        return True

    def _check_frozen(self) -> bool:
        """With the same random numbers for each, samples can be told apart. False if that fails too."""
        readings = [next(iter(self._alone(seed, is_frozen=True)), None) for seed in (1, 2)]
        if readings[0] is None or readings[1] is None:
            return False
        alone, together = readings[0], Tally(self._frozen)
        # Each reading's first sample is drawn before the numbers are fixed.
        slack = 2 * self.run.workers + 1
        names = [name for name in alone.columns if not name.endswith(ROWS)]
        names = [n for n in names if sum((_values(alone, n) - _values(readings[1], n)).values()) <= 2]
        name = max(names, key=lambda name: len(set(alone.columns[name])), default=None)
        if name is None or len(alone) <= 2 * slack:
            return False
        expected, actual = _values(alone, name), _values(together, name)
        if len(expected) <= 2:
            self.case.checked.add("counts")  # The samples are all chance, so there are none to lose.
            return len(together) >= len(alone) - slack
        repeated = Counter(
            {value: extra for value, extra in (actual - expected).items() if value in expected}
        )
        foreign = sum(count for value, count in actual.items() if value not in expected)
        if foreign > slack:
            return False
        lost = expected - actual
        if sum(repeated.values()) > slack or sum(lost.values()) > slack:
            extra = len(together) - len(alone)
            lost = lost if sum(lost.values()) > slack else Counter()
            repeated = repeated if lost or extra <= 0 else Counter({0: extra})
            self._report(Count(name, len(expected), len(alone), lost, repeated), 0, Tally())
        self.case.checked.add("counts")
        return True

    def check_overlap(self) -> None:
        """Without a whole epoch to count against, compare the workers with each other."""
        shares = self.shares[0]
        for first, second in combinations(shares, 2):
            ours, theirs = first.columns[WHOLE], second.columns[WHOLE]
            common = min(len(ours), len(theirs))
            if ours[:common] == theirs[:common] and len(set(ours[:common])) >= min(
                _MIN_ALIKE, max(common, 2)
            ):
                shown = first.examples.get(ours[0])
                start = f", starting with {shown}" if shown else ""
                self.case.report("duplicates", f"workers gave the same {counted(common, 'sample')}{start}")
                return
        for is_frozen in (False, True) if self.is_random else (False,):
            repeated = _overlap(self._frozen if is_frozen else shares, self.case.unstable)
            # Shards that are drawn with replacement meet by chance, but not under every seed.
            opinions = (
                self._stand_ins(to_the_end=False, seed=seed + 1, is_frozen=is_frozen)
                for seed in range(_SECOND_OPINIONS)
            )
            if repeated and all(_overlap(opinion, self.case.unstable) for opinion in opinions):
                total = sum(map(len, shares))
                self.case.report(
                    "duplicates", f"{repeated:,} of the first {total:,} samples came from several workers"
                )
                return

    def check_shared_draws(self) -> None:
        """A field that is random, and the same in two workers sample for sample."""
        passes = self.run.epochs[0].passes
        if not self.is_random or len(passes) < 2:
            return
        self.case.checked.add("draws")
        first, second = self.shares[0][:2]
        names = sorted({draw.name for draw in passes[0].draws})
        for path, ours in first.columns.items():
            theirs = second.columns.get(path, ours[:0])
            common = min(len(ours), len(theirs))
            is_alike = ours[:common] == theirs[:common] and len(set(ours[:common])) >= _MIN_ALIKE
            if is_alike and path != WHOLE and not path.endswith(ROWS) and self._frozen:
                kept = sum((Counter(ours) & _values(self._frozen[0], path)).values())
                if kept * 2 < len(ours):
                    self.case.report(
                        "same-random", f"workers drew the same numbers for `sample{path}` from {names[0]}"
                    )
                    return
        for draw in passes[0].draws:
            if any(draw[:2] == other[:2] and draw.before for other in passes[1].draws):
                self.case.report(
                    "same-random", f"workers started {draw.name} in one state", is_suspicion=True
                )

    def check_repeated_epoch(self) -> None:
        """Workers give the same epoch twice, where one process would not."""
        orders = [[share.columns[WHOLE] for share in shares] for shares in self.shares]
        if not self.case.references.starts_afresh or not all(epoch.is_whole for epoch in self.run.epochs):
            return
        alone = [epoch.columns[WHOLE] for epoch in self._two_epochs_alone]
        varies_alone = len(alone) == 2 and len(alone[0]) == len(alone[1]) and alone[0] != alone[1]
        if orders[0] == orders[1] and varies_alone:
            message = "the second epoch repeats the first sample for sample, and without workers it does not"
            is_lost = any(log.changes for log in self.run.logs)
            self.case.report_unless_meant("lost-state" if is_lost else "same-random", message)


def _values(tally: Tally, name: str) -> Counter[int]:
    return Counter(tally.columns.get(name, ()))


def _best_count(epoch: Tally, alone: Tally, stable: Sequence[str]) -> Count | None:
    """By the field that best tells samples apart, among those that sharing them out leaves as they are."""
    counts = []
    for name in stable:
        expected, actual = _values(alone, name), _values(epoch, name)
        if (len(expected) > 1 or name == WHOLE) and expected.keys() >= actual.keys():
            counts.append(
                Count(name, len(expected), len(alone.columns[name]), expected - actual, actual - expected)
            )
    return max(counts, key=lambda c: (c.distinct, not (c.lost or c.repeated), c.name == WHOLE), default=None)


def _overlap(shares: Sequence[Tally], unstable: set[str]) -> int:
    """How many samples two workers both gave, if that is far more than each repeats by itself."""
    keys = [_keys(share, unstable) for share in shares]
    for ours, theirs in combinations(keys, 2):
        own_repeats = len(ours) - len(set(ours)) + len(theirs) - len(set(theirs))
        both = len(set(ours) & set(theirs))
        if both >= _MIN_OVERLAP + 5 * own_repeats:
            return both
    return 0


def _keys(share: Tally, unstable: set[str]) -> Sequence[object]:
    """Whole samples, less their time stamps."""
    names = [
        name for name in sorted(share.columns) if name not in (WHOLE, *unstable) and not name.endswith(ROWS)
    ]
    return list(zip(*(share.columns[name] for name in names))) if unstable else share.columns[WHOLE]
