"""What the rules share: which start methods are in play, severity, and the steps of a story."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from dslint.analysis.records import Holder, LoaderRecord, Observations
from dslint.diagnostic import Diagnostic, Location, Related, Severity, StartMethod
from dslint.evidence import Finding

Methods: TypeAlias = tuple[StartMethod, ...]
Check: TypeAlias = Callable[[Observations, Methods], Iterator[Diagnostic | Finding]]
PICKLING: Methods = ("forkserver", "spawn")
_MAX_STORES = 3
_MAX_CALLS = 4


def in_play(loader: LoaderRecord, configured: Methods, among: Methods | None = None) -> Methods:
    return tuple(method for method in loader.chosen_methods or configured if among is None or method in among)


def with_workers(seen: Observations) -> Iterator[LoaderRecord]:
    return (loader for loader in seen.loaders if loader.workers.presence != "none")


def severity(loader: LoaderRecord, *, is_guess: bool = False) -> Severity:
    presence = loader.workers.presence
    if presence == "some" and (is_guess or loader.is_guess):
        return "warning"
    return "error" if presence == "some" else "warning" if presence == "possible" else "note"


def handed_over(loader: LoaderRecord) -> Related:
    if not loader.is_loader:
        return Related(loader.site, "no loader was seen to receive this dataset; one with workers would fail")
    presence, number = loader.workers
    if presence == "none":
        return Related(loader.site, "this loader has no workers, so nothing fails yet")
    if presence == "possible":
        return Related(loader.site, "sent to this loader, which fails once `num_workers` is above 0")
    return Related(loader.site, f"sent to {number or 'the'} worker{'' if number == 1 else 's'} here")


def stores(holder: Holder | None) -> list[Related]:
    return [Related(span, "stored here") for span in (holder.stored[:_MAX_STORES] if holder else ())]


def calls(trail: tuple[Location, ...], message: str = "called from here") -> list[Related]:
    """The calls that lead to the last place in `trail`, innermost first."""
    return [Related(span, message) for span in trail[-2::-1][:_MAX_CALLS]]


def step(span: Location | None, message: str) -> list[Related]:
    return [Related(span, message)] if span else []


def _contains(outer: Location, inner: Location) -> bool:
    return outer[:2] == inner[:2] and outer[2:4] <= inner[2:4] and inner[4:] <= outer[4:]


def story(location: Location, steps: Iterable[Related]) -> tuple[Related, ...]:
    """The steps that add a place. The statement that holds the finding itself adds none."""
    told: dict[Location, Related] = {}
    for related in steps:
        if related.location != location and not (
            related.message == "stored here" and _contains(related.location, location)
        ):
            told[related.location] = related
    return tuple(told.values())
