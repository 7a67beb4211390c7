"""Find a sampler or a stream that should shuffle, and gives the program's own loop one order every epoch."""

from __future__ import annotations

from dslint.verify.ranks.outcome import Outcome
from dslint.verify.ranks.records import Record, Share

_MIN_SAMPLES = 8
"""Fewer may come in the same order by chance."""
_FINGERPRINT = 8


def check(records: list[Record], outcome: Outcome, cut_short: str) -> None:
    """`records` were built by the same calls, as a loader that is made anew for each epoch is.

    `cut_short` says why the loop did not run its course, if it did not.
    """
    first = records[0]
    fields = sorted({name for share in first.shares.values() for name in _shuffled_fields(share)})
    orders = [
        [
            (*(each["order"].get(name) for name in fields), *_fingerprint(record.shares[rank]))
            for record in records
            for each in record.epochs_run(rank)
        ]
        for rank in first.shares
    ]
    epochs = min(map(len, orders))
    samples = sum(
        len(share["epochs"][0].get("indices") or share["epochs"][0].get("samples", ()))
        for share in first.shares.values()
    )
    if epochs < 2 and fields and cut_short:
        outcome.withhold_pass(f"its order could not be judged, as {cut_short}")
    elif epochs < 2 and fields:
        outcome.notes.append("Its order was not judged, as the program did not run two epochs of it.")
    elif fields and all(len(set(own)) == 1 for own in orders):
        if samples < _MIN_SAMPLES:
            outcome.notes.append("Its order was not judged, as it has so few samples.")
        else:
            when = "both epochs" if epochs == 2 else f"all {epochs} epochs"
            outcome.report("same-order", f"it should shuffle, but each rank read the same order in {when}")
    elif epochs >= 2:
        outcome.checked.add("rank-order")


def _shuffled_fields(share: Share) -> list[str]:
    """Those whose order changes when dslint sets the epoch. A sampler has one, with no name."""
    first, second = share["epochs"]
    if "indices" in first:
        return [""] * (first["indices"][:100] != second["indices"][:100])
    if "orders" not in share or (
        first["samples"][:_MIN_SAMPLES] != second["samples"][:_MIN_SAMPLES] and not share["is_random"]
    ):
        return []  # It has no `set_epoch`, or counts the epochs itself.
    once, again, later = share["orders"]
    return [name for name, order in once.items() if order == again.get(name) != later.get(name)]


def _fingerprint(share: Share) -> list[int]:
    """The same indices into other data are another order."""
    return [
        *(digest for _, digest in share.get("digests", ())[:_FINGERPRINT]),
        hash(tuple(share.get("held") or ())),
    ]
