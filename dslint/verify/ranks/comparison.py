"""Put each question about ranks to each loader, as far as its part in the training allows."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from dslint.report.display import counted
from dslint.verify.ranks import leaks, order
from dslint.verify.ranks.identity import Dealing, Reading, dealing_of, union
from dslint.verify.ranks.outcome import Outcome
from dslint.verify.ranks.records import TRAINING, VALIDATION, Record
from dslint.verify.ranks.reference import References
from dslint.verify.ranks.sharing import Sharing, alike, named
from dslint.verify.results import Shares

_LATER = "`--later-loaders` shows whether it trains"


class Comparison:
    """`cut_short` says why the run ended early, if it did."""

    def __init__(
        self, records: dict[str, Record], ranks: int, references: References, cut_short: str
    ) -> None:
        self._records, self._ranks = list(records.values()), ranks
        self._references, self._cut_short = references, cut_short
        self._outcomes = {name: Outcome() for name in records}

    def outcomes(self, *, loop_ran: bool) -> dict[str, Outcome]:
        readable = [record for record in self._records if self._is_readable(record)]
        common = [record for record in readable if len(record.shares) > 1]
        for record in common:
            self._compare(record)
        for training in (record for record in common if self._role(record) != VALIDATION):
            for other in readable:
                if other is not training and self._role(other) != TRAINING and self._leads(training):
                    leaks.check(training, other, self._outcomes[other.name])
                    found = self._outcomes[other.name].faults[-1:]
                    # A finding about the split may name either loader.
                    self._outcomes[training.name].suspicions += [
                        f for f in found if f.kind == "validation-leak"
                    ]
        if loop_ran:
            self._check_order([record for record in common if self._role(record) != VALIDATION])
        return self._outcomes

    def _is_readable(self, record: Record) -> bool:
        outcome = self._outcomes[record.name]
        for rank, share in sorted(record.shares.items()):
            if error := share.get("error"):
                outcome.doubt = f"rank {rank} could not read its share: {error['message']}"
                outcome.doubt_frames = error["frames"]
                return False
        if len(record.shares) < self._ranks:
            absent = named(rank for rank in range(self._ranks) if rank not in record.shares)
            if self._role(record) == TRAINING and record.is_replicated:
                outcome.doubt = f"{absent} did not get to it"
            else:
                outcome.notes.append(f"It was not seen on {absent}.")
        return True

    def _role(self, record: Record) -> str:
        """A loop that has run its course without training on it settles what names left open."""
        others_train = any(each["trained"] for other in self._records for each in other.passes)
        is_idle = others_train and any(each["ended"] for each in record.passes)
        return record.role or (VALIDATION if is_idle else "")

    def _leads(self, record: Record) -> bool:
        """Whether it is the training loader, or the best guess at one."""
        is_open = all(self._role(other) != TRAINING for other in self._records)
        return self._role(record) == TRAINING or (is_open and not self._role(record) and record.is_reached)

    def _compare(self, record: Record) -> None:
        outcome, dealing = self._outcomes[record.name], dealing_of(record)
        outcome.checked.add("ranks")
        epochs, first = dealing.epochs, dealing.epochs[0]
        if any(share["is_dispatched"] for share in record.shares.values()):
            epochs = [{0: epoch[0]} for epoch in epochs]
            self._check_dispatch(record, dealing)
            outcome.notes.append("Rank 0 reads it, and accelerate deals its batches out.")
        else:
            outcome.shares = _shares(dealing)
            self._check_counts(record, dealing)
            groups = [[rank] for rank in first] if dealing.is_drawn else alike(first)
            self._check_alike(record, first, groups)
            epochs = [{group[0]: epoch[group[0]] for group in groups} for epoch in epochs]
        if not outcome.doubt and all(fault.kind == "uneven-batches" for fault in outcome.faults):
            is_whole_on_each = len(epochs[0]) == 1 and self._role(record) != TRAINING and outcome.shares
            alone = partial(self._references.alone, record, self._records)
            anew = partial(self._references.is_made_anew, record, self._records)
            if not is_whole_on_each:
                Sharing(record, dealing, epochs, outcome, alone, anew).check()

    def _check_dispatch(self, record: Record, dealing: Dealing) -> None:
        first, *others = dealing.epochs[0].values()
        is_random = any(share.get("is_random") for share in record.shares.values())
        if (
            not is_random
            and first.count
            and all(first.distinct.isdisjoint(other.distinct) for other in others)
            and dealing.held is None
        ):
            message = "the stream is split by rank, but accelerate reads only that of rank 0"
            lost = f", so no rank reads {counted(len(union(others)), 'sample')}" * first.is_whole
            self._outcomes[record.name].report("unread-samples", message + lost)

    def _check_alike(self, record: Record, epoch: dict[int, Reading], groups: list[list[int]]) -> None:
        outcome = self._outcomes[record.name]
        # Only the ranks that average their gradients need different data.
        peers = [use["peers"] for use in record.uses if use["peers"]] or [list(epoch)]
        among = ([rank for rank in group if rank in some] for group in groups for some in peers)
        same = max(among, key=len)
        if len(same) < 2 or self._role(record) == VALIDATION:
            return
        if (
            record.says("has_parts")
            and not record.says("peers")
            and (len(groups) > 1 or not record.is_replicated)
        ):
            outcome.notes.append(
                f"{named(same).capitalize()} hold parts of one model, and read the same data."
            )
            return
        ours, theirs = (epoch[rank].samples for rank in same[:2])
        nearly = "nearly " * any(a != b for a, b in zip(ours, theirs, strict=False))
        amount = f"{epoch[same[0]].count:,} " * epoch[same[0]].is_whole
        message = f"{named(same)} read the same {amount}samples in {nearly}the same order"
        is_shuffled = any(share.get("is_shuffled") for share in record.shares.values())
        others_train = any(self._role(other) == TRAINING for other in self._records if other is not record)
        if not self._role(record) and others_train and not is_shuffled:
            outcome.leave_out(f"whether ranks should divide it, as it is taken for validation; {_LATER}")
        elif not record.is_replicated and record.seems_split_by_hand:
            outcome.notes.append(f"{message.capitalize()}.")
            outcome.leave_out("whether ranks should divide it, as their weights seem parts of one model")
        elif not record.is_replicated:
            unless = "they hold parts of one model: no data-parallel wrapper had been made by then"
            outcome.suspect("same-batches", message, unless)
        elif self._role(record) or (is_shuffled and not others_train):
            outcome.report("same-batches", message)
        else:
            outcome.suspect("same-batches", message, f"it only validates; {_LATER}")

    def _check_counts(self, record: Record, dealing: Dealing) -> None:
        outcome = self._outcomes[record.name]
        for number, epoch in enumerate(dealing.epochs):
            most = max(epoch, key=lambda rank: epoch[rank].batches)
            ended = [rank for rank in epoch if epoch[rank].is_whole]
            least = min(ended, key=lambda rank: epoch[rank].batches, default=most)
            if epoch[least].batches == epoch[most].batches:
                continue
            when = f" in epoch {number + 1}" if number else ""
            count = f"{'' if epoch[most].is_whole else 'at least '}{epoch[most].batches:,}"
            message = f"rank {most} has {count} batches and rank {least} has {epoch[least].batches:,}{when}"
            is_meant = record.says("joins") or record.pace == "counted" or self._role(record) == VALIDATION
            if is_meant or not (self._leads(record) or record.is_replicated):
                outcome.notes.append(f"{message.capitalize()}.")
            elif self._leads(record) and record.pace == "whole" and record.is_replicated:
                outcome.report("uneven-batches", f"{message}, so the last step's collective waits for ever")
            else:
                outcome.suspect("uneven-batches", message, "the ranks stop together or share no collective")
            return

    def _check_order(self, records: list[Record]) -> None:
        by_calls: dict[object, list[Record]] = defaultdict(list)
        for record in records:
            by_calls[repr(record.built["frames"]), tuple(sorted(record.shares))].append(record)
        for group in by_calls.values():
            order.check(group, self._outcomes[group[0].name], self._cut_short)
            for record in group[1:]:
                self._outcomes[record.name].checked |= self._outcomes[group[0].name].checked & {"rank-order"}


def _shares(dealing: Dealing) -> Shares:
    readings = dealing.epochs[0].values()
    is_named = all(reading.is_identified and not reading.unnamed for reading in readings)
    return Shares(
        tuple(reading.count for reading in readings),
        tuple(reading.batches for reading in readings),
        len(union(readings)) if is_named and not dealing.is_drawn else None,
        all(reading.is_whole for reading in readings),
    )
