"""A role is what a library function does. `[calls]` in the tables gives each name its role."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.values import Unknown, Value, taint_of
from dslint.diagnostic import Location

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter


class Call(NamedTuple):
    """A call of a library function. A method's receiver is its first argument."""

    vm: Interpreter
    name: str
    arguments: Arguments
    span: Location

    def argument(self, position: int | None, name: str = "") -> Value:
        return self.arguments.get(position, name) or Unknown()

    @property
    def taint(self) -> int:
        return taint_of(self.arguments.values())


Role: TypeAlias = Callable[[Call], Value]
