"""Find ranks that read the same batches, shares that overlap, and samples that no rank reads."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from dslint.report.display import counted
from dslint.verify.ranks import unended
from dslint.verify.ranks.identity import Dealing, Reading, union
from dslint.verify.ranks.outcome import Outcome
from dslint.verify.ranks.records import Record

_MIN_FOR_ORDER = 32
_NEARLY_IN_PLACE = 0.1
"""Independent shuffles put a sample a third of an epoch apart, on average."""
_TRIMMED = 0.1
"""A sampler of the user's own may drop this much, to fill its batches or buckets."""
_Epoch = dict[int, Reading]


def alike(epoch: _Epoch) -> list[list[int]]:
    """The ranks, in groups that read the same samples in the same order, or nearly so."""
    groups: list[list[int]] = []
    for rank, reading in epoch.items():
        group = next((group for group in groups if _is_alike(epoch[group[0]], reading)), None)
        if group is None:
            groups.append(group := [])
        group.append(rank)
    return groups


def _is_alike(ours: Reading, theirs: Reading) -> bool:
    common = min(len(ours.samples), len(theirs.samples))
    if not common or (ours.is_whole and theirs.is_whole and abs(ours.count - theirs.count) > ours.batch_size):
        return False
    if ours.samples[:common] == theirs.samples[:common]:
        return True
    # A small shuffle buffer hides little.
    places = {sample: at for at, sample in enumerate(ours.samples[:common])}
    moves = [
        abs(places[sample] - at) for at, sample in enumerate(theirs.samples[:common]) if sample in places
    ]
    is_telling = common >= _MIN_FOR_ORDER and min(len(places), len(moves)) >= 0.9 * common
    return is_telling and sum(moves) < _NEARLY_IN_PLACE * common * len(moves)


def named(ranks: Iterable[int]) -> str:
    *most, last = map(str, ranks)
    return f"ranks {', '.join(most)} and {last}" if most else f"rank {last}"


@dataclass
class Sharing:
    """`epochs` have one rank for each group that may read alike. The callables run the program again."""

    record: Record
    dealing: Dealing
    epochs: list[_Epoch]
    outcome: Outcome
    read_alone: Callable[[], list[Reading]]
    is_made_anew: Callable[[], bool]

    def check(self) -> None:
        if self.dealing.is_drawn:
            self.outcome.leave_out("whether the shares overlap, as the samples seem drawn at random")
        for number, epoch in enumerate(self.epochs):
            when = f" in epoch {number + 1}" if number else ""
            if len(epoch) > 1 and not self.dealing.is_drawn and self._check_overlap(epoch, when):
                return
        whole = [epoch for epoch in self.epochs if all(reading.is_whole for reading in epoch.values())]
        if whole:
            self._check_unread(whole[0])
        else:
            unended.check(self.dealing, self.epochs[0].values(), self.outcome, self.read_alone)

    @cached_property
    def _alone(self) -> Reading | None:
        return next((reading for reading in self.read_alone() if reading.is_whole), None)

    def _says(self, fact: str) -> bool:
        return all(share.get(fact) for share in self.record.shares.values())

    @property
    def _held(self) -> int | None:
        return self.dealing.common_length

    def _round(self, epoch: _Epoch) -> int:
        """The samples in one batch from each process that makes batches."""
        return (
            len(self.record.shares) * self.dealing.workers * max(each.batch_size for each in epoch.values())
        )

    def _check_overlap(self, epoch: _Epoch, when: str) -> bool:
        readings, distinct = list(epoch.values()), len(union(epoch.values()))
        overlap = sum(len(reading.distinct) for reading in readings) - distinct
        total = sum(reading.count for reading in readings)
        is_whole = all(reading.is_whole and reading.is_identified for reading in readings)
        if not is_whole and all(reading.is_whole for reading in readings):
            self.outcome.withhold_pass(
                "the ranks hold different data, and only a part was searched for overlaps; `--full` reads on"
            )
        if overlap < len(self.record.shares):
            return False
        if not all(reading.is_whole for reading in readings):
            return self._check_overlap_of_starts(epoch, when)
        if self._is_padding(epoch, overlap):
            return False
        if not self._is_mistaken(epoch, overlap, is_whole=is_whole):
            return False
        ranks = max(
            combinations(epoch, 2), key=lambda pair: len(epoch[pair[0]].distinct & epoch[pair[1]].distinct)
        )
        both = len(epoch[ranks[0]].distinct & epoch[ranks[1]].distinct)
        message = f"{named(ranks)} both read {'' if is_whole else 'at least '}{counted(both, 'sample')}{when}"
        if is_whole:
            message += f", so the ranks' {total:,} are only {distinct:,} different ones"
        self.outcome.report("overlapping-shares", message)
        if self._held and self._says("covers_dataset") and self._held - distinct >= len(epoch):
            self.outcome.report(
                "unread-samples", f"no rank reads {self._held - distinct:,} of {self._held:,} samples{when}"
            )
        return True

    def _check_overlap_of_starts(self, epoch: _Epoch, when: str) -> bool:
        """Ranks that each draw from a whole stream overlap too, but at unrelated places in it."""
        starts = {rank: _places_until_repeat(reading) for rank, reading in epoch.items()}
        for ranks in combinations(starts if self.dealing.held is None else (), 2):
            common = min(len(starts[rank]) for rank in ranks)
            ours, theirs = (starts[rank] for rank in ranks)
            pairs = [(at, theirs[sample]) for sample, at in ours.items() if sample in theirs]
            moves = [abs(here - there) for here, there in pairs if max(here, there) < common]
            is_telling = len(moves) >= max(_MIN_FOR_ORDER / 2, common * _NEARLY_IN_PLACE)
            message = f"{named(ranks)} both read {len(moves):,} of their first {common:,} samples{when}"
            if is_telling and sum(moves) < _NEARLY_IN_PLACE * common * len(moves):
                self.outcome.report("overlapping-shares", message)
                return True
            if is_telling and not any(reading.repeats for reading in epoch.values()):
                self.outcome.suspect("overlapping-shares", message, "each is meant to draw from all the data")
        return False

    def _is_padding(self, epoch: _Epoch, overlap: int) -> bool:
        """Filling the last batches repeats a few samples, but never leaves one out."""
        if overlap >= self._round(epoch):
            return False
        distinct = len(union(epoch.values()))
        if self._held:
            return distinct >= self._held
        return distinct >= len(self._alone.distinct) if self._alone else overlap * 10 <= distinct

    def _is_mistaken(self, epoch: _Epoch, overlap: int, *, is_whole: bool) -> bool:
        """Whether the ranks were meant to divide the data, and not each to draw from all of it."""
        readings, distinct = list(epoch.values()), len(union(epoch.values()))
        total, least = sum(each.count for each in readings), min(each.count for each in readings)
        has_repeats = overlap <= 5 * sum(reading.repeats for reading in readings)
        if self._says("covers_dataset") and not has_repeats:
            return True
        is_all_on_each = is_whole and distinct - least <= min(self._round(epoch) // len(epoch), distinct // 5)
        alone = None if is_all_on_each and distinct == self._held else self._alone
        expected = alone.count if alone else self._held
        is_divided = expected is not None and total <= 1.25 * expected
        if has_repeats or (alone and alone.repeats * 4 >= overlap):
            # Sampling with replacement, or rows that the data has twice.
            is_short = alone and is_whole and distinct < len(alone.distinct) - 2 * math.sqrt(total)
            return bool(is_divided and is_short)
        if not alone and _is_side_by_side(readings, overlap):
            return False
        is_fixed = len(self.epochs) > 1 and all(
            self.epochs[0][rank].distinct == self.epochs[1][rank].distinct for rank in epoch
        )
        if is_divided or (is_whole and not is_all_on_each and (is_fixed or expected is None)):
            return True
        self.outcome.notes.append("Each rank draws from all the data by itself, so their samples overlap.")
        return False

    def _check_unread(self, epoch: _Epoch) -> None:
        readings, held = list(epoch.values()), self._held
        read = sum(reading.count for reading in readings)
        is_full = all(each.count == each.batches * each.batch_size for each in readings)
        slack = (self._round(epoch) if is_full else len(self.record.shares) * self.dealing.workers) - 1

        def is_short(whole: int, spared: float = 0) -> bool:
            return whole - read > max(min(slack, (whole - 1) // 2), spared, len(self.record.shares) - 1)

        if held is not None and not is_short(held):
            return
        if held is not None and self._says("covers_dataset"):
            unread = held - len(union(readings))  # Padding counts as read, but adds nothing.
            message = f"no rank reads {unread:,} of {held:,} samples"
            replicas, ranks = next(iter(self.record.shares.values()))["replicas"], len(self.record.shares)
            why = f": its sampler divides them among {replicas} ranks, and {ranks} read it" * (
                replicas > ranks
            )
            self.outcome.report("unread-samples", message + why)
        elif (alone := self._alone) and (alone.items is None) == (readings[0].items is None):
            sizes = {sum(each.count for each in other.values()) for other in self.epochs}
            varies = len(sizes) > 1 or len({each.count for each in self.read_alone() if each.is_whole}) > 1
            message = f"the ranks read {read:,} samples, where a single rank reads {alone.count:,}"
            if is_short(
                alone.count, max(3 * math.sqrt(alone.count) * varies, _TRIMMED * alone.count * bool(held))
            ):
                self.outcome.report("unread-samples", message)
            elif is_short(alone.count):
                self.outcome.notes.append(f"{message.capitalize()}.")
        else:
            self._check_unread_within(epoch, read)

    def _check_unread_within(self, epoch: _Epoch, read: int) -> None:
        """With no run of one rank to go by, only a second division by the number of ranks is a sure fault."""
        held, ranks = self.dealing.held, len(self.record.shares)
        whole = self._held or (sum(held.values()) if held else 0)
        message = f"no rank reads {whole - read:,} of {whole:,} samples"
        is_halved = read * ranks < whole + self._round(epoch) * ranks and read < whole * 0.75
        if self._held and whole - read <= _TRIMMED * whole:
            self.outcome.notes.append(f"{message.capitalize()}.")
        elif self._held or (is_halved and not (self._says("covers_dataset") or self._says("is_wrapped"))):
            self.outcome.suspect("unread-samples", message, "the sampler is meant to leave them out")
        elif self.is_made_anew():
            self.outcome.leave_out("samples that no rank reads, as each run makes up new ones")
        elif is_halved:
            why = "each rank has data of its own and reads only a share of that"
            self.outcome.report("unread-samples", f"{why}, so {message}")
        elif self._alone:
            self.outcome.lack_reference("a single rank's samples have another form")
        elif self.read_alone():
            self.outcome.lack_reference("a single rank's epoch did not end in time; `--full` reads on")
        else:
            self.outcome.lack_reference("the program does not run with one rank")


def _places_until_repeat(reading: Reading) -> dict[Hashable, int]:
    places: dict[Hashable, int] = {}
    for at, sample in enumerate(reading.samples):
        if places.setdefault(sample, at) != at:
            break
    return places


def _is_side_by_side(readings: Sequence[Reading], overlap: int) -> bool:
    """Repeated augmentation gives several ranks one sample in the same step, on purpose."""
    steps = zip(*(reading.samples for reading in readings), strict=False)
    return sum(len(step) - len(set(step)) for step in steps) * 2 >= overlap > _MIN_FOR_ORDER / 4
