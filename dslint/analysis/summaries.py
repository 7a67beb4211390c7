"""Skip a call that has been seen before with like arguments, and gave nothing but plain data."""

from __future__ import annotations

from dslint.analysis.choices import is_bland, is_simple, possibilities
from dslint.analysis.values import (
    Arguments,
    Const,
    Device,
    Function,
    Hidden,
    Instance,
    Mapping,
    Sequence,
    Store,
    Unknown,
    Value,
    tick,
)

_RUNS_BEFORE_SKIPPING = 2
_MAX_DEPTH = 2


class Summaries:
    """In a worker, objects that it made itself count as alike if they are of one class."""

    def __init__(self, *, in_worker: bool) -> None:
        self._young_since = tick() if in_worker else None
        self._seen: dict[object, tuple[int, Value]] = {}

    def key(self, function: Function, arguments: Arguments) -> object:
        values = arguments.values()
        if self._young_since is None and not all(map(is_simple, values)):
            return None  # the main process may be changing an object that is sent later
        return function, *arguments.named, *(self._likeness(value, _MAX_DEPTH) for value in values)

    def _likeness(self, value: Value, depth: int) -> object:
        if is_simple(value):
            if isinstance(value, Const):
                return value.value, value.taint
            defaults = (item.default if isinstance(item, Unknown) else item for item in possibilities(value))
            return value.taint, frozenset(item.value for item in defaults if isinstance(item, Const))
        if isinstance(value, Device):
            return value.gpu is None, Device
        if not isinstance(value, Store):
            options = possibilities(value)
            return value if options == [value] else self._kinds(options, depth)
        if self._young_since is None or value.born < self._young_since:
            return value
        if isinstance(value, Instance | Sequence | Mapping | Unknown):
            kind = value.cls if isinstance(value, Instance) else type(value)
            held = [item for item in value.slots.values() if not is_simple(item)] if depth else []
            return kind, Hidden.GPU in value.slots, self._kinds(held, depth - 1)
        return value

    def _kinds(self, values: list[Value], depth: int) -> frozenset[object]:
        return frozenset(self._likeness(value, depth) for value in values if not is_simple(value))

    def recall(self, key: object) -> Value | None:
        runs, result = self._seen.get(key, (0, None))
        if result is None or runs < _RUNS_BEFORE_SKIPPING:
            return None
        return result if isinstance(result, Const) else Unknown(result.taint)

    def remember(self, key: object, result: Value) -> None:
        is_plain = self._young_since is not None and self._is_young_data(result, _MAX_DEPTH)
        if key is None or not (is_plain or self._is_uninformative(result)):
            return
        runs, earlier = self._seen.get(key, (0, result))
        is_same = isinstance(result, Const) and isinstance(earlier, Const) and result.value == earlier.value
        self._seen[key] = runs + 1, result if is_same else Unknown(result.taint | earlier.taint)

    def _is_uninformative(self, result: Value) -> bool:
        """A choice of strings or numbers may be a device or a worker count, and must not be lost."""
        if isinstance(result, Const):
            return True
        return all(
            is_bland(item) or (isinstance(item, Const) and isinstance(item.value, bool | None))
            for item in possibilities(result)
        )

    def _is_young_data(self, value: Value, depth: int) -> bool:
        for item in possibilities(value):
            if is_simple(item):
                continue
            if not isinstance(item, Instance | Sequence | Mapping) or item.born < (self._young_since or 0):
                return False
            if depth and not all(self._is_young_data(held, depth - 1) for held in item.slots.values()):
                return False
        return True
