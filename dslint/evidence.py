"""What a rule knows about a finding beyond its words. Fixes read this, and never a message."""

from __future__ import annotations

from types import UnionType
from typing import Any, NamedTuple, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

from dslint.diagnostic import Diagnostic

Evidence: TypeAlias = tuple[Any, ...]
"""A named tuple that a rule declares. It holds strings, numbers, None, and tuples, named or not, of those."""
T = TypeVar("T")


class Finding(NamedTuple):
    """A diagnostic, with evidence from each loader and entry point that led to it."""

    diagnostic: Diagnostic
    evidence: tuple[Evidence, ...] = ()


IN_PACKAGE: Evidence = ("in an installed package",)
"""The cause is in code that is not the user's to edit."""


def frozen(stored: Any) -> Any:
    """JSON's lists as tuples, which then equal the named tuples that were stored."""
    return tuple(map(frozen, stored)) if isinstance(stored, list) else stored


def typed(kind: type[T], plain: Any) -> T:
    """Give evidence its field names back, which the cache does not keep."""
    if not isinstance(plain, tuple):
        return plain  # type: ignore[no-any-return]
    inner = get_args(kind)
    if get_origin(kind) in (Union, UnionType):  # `X | None`
        return typed(inner[0], plain)  # type: ignore[no-any-return]
    if get_origin(kind) is tuple:
        kinds = [inner[0]] * len(plain) if inner[-1] is ... else inner
        return tuple(map(typed, kinds, plain))  # type: ignore[return-value]
    return kind(*map(typed, get_type_hints(kind).values(), plain))
