"""Tell what a reading changed in a dataset: its samples, or state such as counters, caches and orders."""

from __future__ import annotations

import enum
import math
from collections import defaultdict
from typing import Any

import torch

from . import walk
from .stored import MISSING, Change, as_array, digest

_MAX_NUMBERS = 1 << 22


class Role(enum.IntEnum):
    STATE = 0
    ENTRY = 1
    """State in a list or a dictionary, where it may be a sample's own."""
    UNCLEAR = 2
    """A sample, or state that is kept for each sample."""
    SAMPLE = 3


def roles(changes: list[Change], random: set[str], *, is_stream: bool) -> list[Role]:
    """`random` has the patterns of the places that other seeds change otherwise."""
    groups: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        groups[change.place.pattern].append(change)
    varied = {
        pattern: len({repr(digest(c.old)) for c in group[:50]}) > 1 for pattern, group in groups.items()
    }
    found = []
    for change in changes:
        pattern = change.place.pattern
        is_alone = len(groups[pattern]) == 1
        if _is_reordered(change):
            is_shuffle = pattern in random or (is_stream and is_alone and _keeps_rows(change))
            found.append(Role.STATE if is_shuffle else Role.UNCLEAR)
        else:
            role = _role(change, is_alone=is_alone, is_varied=varied[pattern])
            if role is Role.STATE and "[]" in pattern and not is_stream:
                role = Role.ENTRY
            # A simulation, a random walk or a replay buffer is meant to move on.
            found.append(min(role, Role.UNCLEAR) if is_stream or pattern in random else role)
    return found


def _role(change: Change, *, is_alone: bool, is_varied: bool) -> Role:
    """`is_varied` says that the like places of other samples held other values, as counters seldom do."""
    old, new = change.old, change.new
    if old is MISSING or old is None or (type(old) is str and type(new) is not str and new is not MISSING):
        return Role.STATE  # A cache is filled.
    if (array := as_array(old)) is not None and math.prod(array.shape) > 1:
        return _role_of_array(array, as_array(new), is_alone=is_alone)
    if walk.is_a(old, (list, tuple, dict)) and not old:
        return Role.STATE
    if is_alone:
        return Role.STATE
    if type(old) is list and type(new) is list and len(new) > len(old) > 1:
        return Role.SAMPLE
    is_data = walk.is_a(old, (float, list, tuple, dict)) or (type(old) is str and str(old) in str(new))
    return Role.SAMPLE if is_data and is_varied and type(new) is type(old) else Role.UNCLEAR


def _role_of_array(old: Any, new: Any, *, is_alone: bool) -> Role:
    if not old.any():
        return Role.STATE
    if type(new) is not type(old) or new.shape != old.shape:
        return Role.UNCLEAR
    before = old[old != new][:_MAX_NUMBERS]
    is_varied, is_float = bool((before != before[:1]).any()), "float" in str(old.dtype)
    has_one_number_each = is_alone and math.prod(old.shape[1:]) == 1
    is_data = (is_float and is_varied) if has_one_number_each else (is_float or is_varied)
    return Role.SAMPLE if is_data else Role.UNCLEAR


def _is_reordered(change: Change) -> bool:
    if type(change.old) is list and type(change.new) is list:
        return len(change.old) > 1 and sorted(map(id, change.old)) == sorted(map(id, change.new))
    old, new = as_array(change.old), as_array(change.new)
    if old is None or type(new) is not type(old) or old.shape != new.shape:
        return False
    is_changed = old != new
    return bool(is_changed.any()) and digest(_sorted(old[is_changed])) == digest(_sorted(new[is_changed]))


def _sorted(numbers: Any) -> Any:
    return numbers.sort().values if walk.is_a(numbers, torch.Tensor) else numbers[numbers.argsort()]


def _keeps_rows(change: Change) -> bool:
    if type(change.old) is list or change.old.ndim == 1:
        return True
    return sorted(repr(digest(row)) for row in change.old) == sorted(repr(digest(row)) for row in change.new)
