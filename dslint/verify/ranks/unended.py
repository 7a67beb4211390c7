"""Say what can be said of the ranks' shares where no epoch ended."""

from __future__ import annotations

from collections.abc import Callable, Collection

from dslint.verify.ranks.identity import Dealing, Reading, union
from dslint.verify.ranks.outcome import Outcome

_MIN_DISTINCT = 8
"""Fewer may be labels or padding, which repeat though the data does not."""
_CHANCE = 0.05
"""Drawing with replacement may miss this part of the data for a long time."""


def check(
    dealing: Dealing, epoch: Collection[Reading], outcome: Outcome, read_alone: Callable[[], list[Reading]]
) -> None:
    """Shares that only repeat themselves hold all that they ever will, and so can be counted."""
    if _have_gone_round(epoch) and not dealing.is_drawn:
        _check_unread(dealing, epoch, outcome, read_alone)
        if not dealing.is_endless:
            outcome.leave_out("whether the ranks end together, as the data repeats and no epoch ended")
    elif dealing.is_endless:
        outcome.leave_out("samples that no rank reads, as the stream has no end")
    else:
        outcome.withhold_pass(
            "no epoch ended in time, so samples that no rank reads and uneven counts of batches "
            "could not be seen; `--full` reads on"
        )


def _have_gone_round(readings: Collection[Reading]) -> bool:
    """Whether the second half of the reading brought next to nothing new."""
    early = {sample for each in readings for sample in each.samples[: len(each.samples) // 2]}
    is_named = all(each.is_identified for each in readings)
    return is_named and len(early) >= max(_MIN_DISTINCT, (1 - _CHANCE) * len(union(readings)))


def _check_unread(
    dealing: Dealing, epoch: Collection[Reading], outcome: Outcome, read_alone: Callable[[], list[Reading]]
) -> None:
    read = len(union(epoch))
    if dealing.common_length and read >= dealing.common_length:
        return
    alone = read_alone()[:1]
    if not alone:
        outcome.lack_reference("the program does not run with one rank")
    elif not _have_gone_round(alone):
        outcome.lack_reference("a single rank did not get through the data in time")
    else:
        whole = len(union(alone))
        message = f"the ranks keep repeating {read:,} samples, where a single rank reads {whole:,}"
        if whole - read >= len(epoch) * dealing.workers:  # Fewer are trimmed to make the shares equal.
            if whole - read > _CHANCE * whole:
                outcome.report("unread-samples", message)
            else:
                outcome.suspect("unread-samples", message, "they are drawn at random")
