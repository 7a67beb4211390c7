"""Methods of unknown values, where the name or a default says what they give."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.values import (
    FROM_CUT_OFF,
    FROM_PICKLE,
    FROM_PLUG_IN_NAME,
    FROM_UNSEEN,
    Const,
    DictView,
    Objects,
    Sequence,
    Unknown,
    Value,
    number,
    option,
    part_of,
    text_of,
)
from dslint.diagnostic import Location

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter

_TAKE_APART = ("split", "rsplit", "partition", "rpartition")


def method(
    vm: Interpreter, receiver: Unknown, name: str, arguments: Arguments, span: Location
) -> Value | None:
    if name in vm.program.libraries.members["gives-objects"]:
        return Objects("list", receiver.taint & ~FROM_UNSEEN)
    if receiver.taint & FROM_CUT_OFF and name in vm.program.libraries.members["gives-own-data"]:
        return Unknown((receiver.taint | vm.library.consume(arguments.values(), span)) & ~FROM_CUT_OFF)
    if name in _TAKE_APART and (text := text_of(default := vm.conditions.presumed(receiver))) and default:
        parts = vm.operators.string_method(default, name, arguments, span)
        if "." in text and isinstance(parts, Sequence):  # a dotted name, whose parts are options too
            return Sequence("list", map(option, parts.slots.values()))
    if (
        name in _TAKE_APART
        and text_of(arguments.get(0)) in (".", ":")
        and vm.conditions.is_opted_into(receiver)
    ):
        return Unknown(receiver.taint | FROM_PLUG_IN_NAME)
    if name in ("get", "pop") and (key := text_of(arguments.get(0))):
        return _get(receiver, key, arguments.get(1, "default"))
    return None


def view(vm: Interpreter, table: Unknown, name: str, span: Location) -> Value:
    """`keys()`, `values()` or `items()`. Only those of what a data file gave are known to be a dict's."""
    if table.layout and table.layout.kind == "objects" and not table.taint & FROM_PICKLE:
        return DictView(vm.program.libraries.handles[f"dict-{name}"], span, table.taint)
    return part_of(table, table.taint)


def _get(table: Unknown, key: str, fallback: Value | None) -> Value | None:
    """A setting with a fallback is an option. The table most likely has it, so that default is a guess."""
    if key in table.slots:
        return None
    if isinstance(fallback, Unknown) and fallback.default:
        fallback = fallback.default
    if not isinstance(fallback, Const) or fallback.value is None:
        return table.answer(key) if fallback is None else None
    if fallback.value:
        return option(fallback, is_guess=True)
    return number() if type(fallback.value) is int else None
