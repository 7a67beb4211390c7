"""The record of what one worker did to stored samples, and the paths that name their parts."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from dslint.analysis.core.process import Notes
from dslint.analysis.core.values import (
    Const,
    Guard,
    Hidden,
    SamplePart,
    Value,
)
from dslint.analysis.domains.arrays import axes
from dslint.analysis.language.expressions import SliceKey
from dslint.analysis.records import SampleChange
from dslint.diagnostic import Location

Path = tuple[Hashable, ...]
ANY_KEY = Hidden()
"""In a path, a key that is not a constant."""
_INVERSE = {"Add": "Subtract", "Subtract": "Add", "Multiply": "Divide", "Divide": "Multiply"}


class Span(NamedTuple):
    """A slice, as a step of a path."""

    bounds: tuple[Hashable, ...]


class Change(NamedTuple):
    part: SamplePart
    record: SampleChange
    conditions: Guard
    needs_array: bool
    """It is made with `+=` or the like, which leaves a stored number alone."""


class SampleUse(Notes):
    def __init__(self) -> None:
        self.parts: dict[Value, SamplePart] = {}
        """The stored objects that belong to a sample. A view has its part in its layout."""
        self.computed: dict[Value, Path] = {}
        """What was worked out from those, which carry no taint, each with one of its sources."""
        self.grown: dict[Value, Path] = {}
        """The values that are a part with something added, or scaled."""
        self.noise: set[Value] = set()
        """Random values that carry no taint."""
        self.ratios: set[Value] = set()
        self.changes: list[Change] = []
        self.arrays: set[Path] = set()
        """The parts that were used as only an array can be."""
        self.overwritten: list[Path] = []
        """The parts that are set afresh. An empty path is some other write, perhaps of a flag."""
        self.applied: set[tuple[Path, str, Hashable]] = set()
        self.negations: dict[Path, set[tuple[Location, ...]]] = {}
        """Where each part is negated. One place may be run several times, for several samples."""
        self.replaced: set[Path] = set()
        """The parts in whose place something grown from them was put."""
        self.touched: list[Path] = []
        self.tests: set[int] = set()
        """The conditions that depend on the sample."""
        self.tested: list[Path] = []
        """What was looked at by such tests that have only one outcome in the first epoch."""
        self.yielded: set[Hashable] = set()

    def undoes(self, path: Path, operator: str, operand: Value, trail: tuple[Location, ...]) -> bool:
        """Note an operation, and tell whether it takes back an earlier one."""
        if operator in ("Multiply", "Divide") and step_of(operand) == -1:
            self.negations.setdefault(path, set()).add(trail)
            return len(self.negations[path]) > 1
        self.applied.add((path, operator, step_of(operand)))
        return (path, _INVERSE.get(operator), step_of(operand)) in self.applied

    def growing(self) -> Iterator[SampleChange]:
        """The first change to each sample that nothing resets, or holds to a single time."""
        found: dict[Location, SampleChange] = {}
        for part, record, conditions, needs_array in self.changes:
            is_guarded = not self.tests.isdisjoint(conditions) or bool(self.tested and self.overwritten)
            if (
                not is_guarded
                and not any(overlap(part.path, path) for path in (*self.overwritten, *self.tested))
                and (not needs_array or part.path in self.arrays)
                and (not part.is_streamed or part.path[0] in self.yielded)
            ):
                found.setdefault(part.taken, record)
        return iter(found.values())


def inside(part: SamplePart, token: Hashable) -> SamplePart:
    return part._replace(path=(*part.path, token))


def step_of(key: Value | None) -> Hashable:
    """A key as a step of a path. Equal tokens are surely one place."""
    if key is None:
        return ANY_KEY
    if len(keys := axes(key)) > 1:
        return tuple(map(step_of, keys))
    if isinstance(key, SliceKey):
        return Span(tuple(map(step_of, key.bounds)))
    return key.value if isinstance(key, Const) else key


def overlap(one: Path, other: Path) -> bool:
    return one[:1] == other[:1] and all(map(_may_coincide, one[1:], other[1:]))


def _may_coincide(one: Hashable, other: Hashable) -> bool:
    if type(one) is tuple and type(other) is tuple:
        return all(map(_may_coincide, one, other))
    is_fixed = all(type(key) is str or (type(key) is int and key >= 0) for key in (one, other))
    return one == other or not is_fixed
