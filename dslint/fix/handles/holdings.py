"""What an expression holds of a handle: the handle or a part of it, or a container of those."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import libcst as cst

from dslint.libraries import HandleKind, Libraries

_TEXTS = (cst.SimpleString, cst.FormattedString, cst.ConcatenatedString)


class One(NamedTuple):
    kind: HandleKind
    is_fresh: bool = False
    """A method made it for this use, so its position owes nothing to earlier ones."""


class Many(NamedTuple):
    item: Holding
    is_dict: bool = False


class Row(NamedTuple):
    """A tuple or a list display. None stands for an item that is no handle."""

    items: tuple[Holding | None, ...]


Holding: TypeAlias = One | Many | Row


def part(tables: Libraries, whole: One, member: str) -> One | None:
    """The handle that a member gives, spelled as a key of `parts` in the tables."""
    kind = whole.kind
    is_attribute = member.isidentifier() and member != "iter"
    is_named = is_attribute and member not in kind.plain and f"{member}()" not in kind.parts
    found = kind.parts.get(member) or (kind.parts.get("*") if is_named else None)
    return One(tables.handles[found], whole.is_fresh or member.endswith("()")) if found else None


def key_of(node: cst.Subscript) -> cst.BaseExpression | None:
    """None for a slice or several indices."""
    match node.slice:
        case [cst.SubscriptElement(cst.Index(key, star=None), comma=cst.MaybeSentinel.DEFAULT)]:
            return key
    return None


def subscripted(tables: Libraries, whole: One, node: cst.Subscript) -> One | None:
    """The handle that a subscript is sure to give."""
    by_name = part(tables, whole, "[str]") if isinstance(key_of(node), _TEXTS) else None
    return by_name or part(tables, whole, "[]")


def perhaps_subscripted(tables: Libraries, whole: One, node: cst.Subscript) -> One | None:
    """The handle that it gives if its key, which is no literal, is a string."""
    key = key_of(node)
    is_literal = key is None or isinstance(key, cst.Integer | cst.UnaryOperation | cst.Tuple | cst.Ellipsis)
    return None if is_literal else part(tables, whole, "[str]")


def kinds_in(holding: Holding | None) -> list[HandleKind]:
    match holding:
        case One(kind):
            return [kind]
        case Many(item):
            return kinds_in(item)
        case Row(items):
            return [kind for item in items for kind in kinds_in(item)]
    return []
