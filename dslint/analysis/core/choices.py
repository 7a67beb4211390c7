"""Combine and narrow values that depend on conditions."""

from __future__ import annotations

from collections.abc import Iterable

from dslint.analysis.core.values import (
    ALWAYS,
    MISSING,
    Choice,
    Const,
    Guard,
    Instance,
    Lazy,
    Member,
    Tensor,
    Text,
    Unknown,
    Value,
    left_out,
    number,
    taint_of,
)

MAX_CONSTANTS = 8
MAX_OPTIONS = 48


def conflicts(guard: Guard, path: Guard) -> bool:
    if len(guard) > len(path):
        guard, path = path, guard
    for atom in guard:  # noqa: SIM110 - this is the analysis's hottest loop
        if -atom in path:
            return True
    return False


def options_of(value: Value) -> tuple[tuple[Guard, Value], ...]:
    return value.options if type(value) is Choice else ((ALWAYS, value),)


def possibilities(value: Value | None) -> list[Value]:
    if type(value) is Choice:
        return [item for _, item in value.options if item is not MISSING]
    return [] if value is None or value is MISSING else [value]


def is_simple(value: Value) -> bool:
    """Whether it can hold no object."""
    if type(value) is Choice:
        return all(is_simple(item) for _, item in value.options)
    if type(value) is Unknown or type(value) is Tensor or type(value) is Text:
        return not value.slots
    if type(value) is Member:
        return not value.slots and isinstance(value.receiver, (Unknown, Instance))
    return type(value) is Const or value is MISSING


def is_same(one: Value, other: Value) -> bool:
    """Whether setting a slot that holds `one` to `other` changes nothing."""
    if one is other or (type(one) is Lazy and type(other) is Lazy):
        return True
    return isinstance(one, Const) and isinstance(other, Const) and one.value == other.value


def choose(options: Iterable[tuple[Guard, Value]]) -> Value:
    """One value that stands for all the options."""
    merged: dict[object, tuple[Guard, Value]] = {}
    for outer, value in options:
        for inner, item in value.options if type(value) is Choice else ((ALWAYS, value),):
            if inner and outer and conflicts(inner, outer):
                continue
            guard = outer | inner if inner else outer
            key: object = item
            if type(item) is Const:
                key = (type(item.value), item.value, item.taint)
            # Values of which nothing is known beyond their taint are all alike.
            elif type(item) is Unknown:
                if not (item.slots or item.default or item.is_index or item.is_positive):
                    key = int if item.is_number else Unknown
            elif type(item) is Tensor and not item.slots:
                key = Tensor
            elif type(item) is Tensor and not item.may_be_module:
                key = (item.taint, *item.slots.items())
            elif type(item) is Text and not item.slots:
                key = (item.pieces, item.spelling, item.is_path, item.taint)
            if key in merged:
                earlier, other = merged[key]
                guard &= earlier
                if other is not item and key in (int, Unknown, Tensor):
                    item = (number if key is int else Tensor if key is Tensor else Unknown)(
                        item.taint | other.taint
                    )
            merged[key] = (guard, item)
    kept = list(merged.values())
    if len(kept) > MAX_CONSTANTS:
        simple = [item for _, item in kept if is_simple(item) and item is not MISSING]
        if len(simple) > MAX_CONSTANTS:
            kept = [entry for entry in kept if not is_simple(entry[1]) or entry[1] is MISSING]
            kept.insert(0, (ALWAYS, Unknown(taint_of(simple))))
        if len(kept) > MAX_OPTIONS:
            kept[MAX_OPTIONS:] = [(ALWAYS, left_out())]
    if not kept:
        return MISSING
    return kept[0][1] if len(kept) == 1 and not kept[0][0] else Choice(tuple(kept))


def either(values: Iterable[Value]) -> Value:
    return choose((ALWAYS, value) for value in values)


def narrow(value: Value, path: Guard) -> Value:
    """`value` without the options that cannot hold on this path."""
    if type(value) is not Choice:
        return value
    if value.excluded_by.isdisjoint(path) and len(value.options) > 1:
        return value
    live = [entry for entry in value.options if not conflicts(entry[0], path)]
    if len(live) == 1 and (live[0][0] <= path or len(value.options) > 1 or live[0][1] is MISSING):
        return live[0][1]
    if len(live) == len(value.options):
        return value
    return Choice(tuple(live)) if live else MISSING


def may_be_missing(value: Value) -> bool:
    return value is MISSING or (type(value) is Choice and any(item is MISSING for _, item in value.options))


def or_else(value: Value, fallback: Value) -> Value:
    """`value`, with `fallback` wherever it is missing."""
    if not may_be_missing(value):
        return value
    return choose((guard, fallback if item is MISSING else item) for guard, item in options_of(value))


def present(value: Value) -> Value:
    """`value` where it exists at all."""
    if value is MISSING or not may_be_missing(value):
        return value
    return choose(entry for entry in options_of(value) if entry[1] is not MISSING)
