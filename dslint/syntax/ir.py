"""The small immutable form of Python that the analysis interprets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from dslint.diagnostic import Location


class Literal(NamedTuple):
    value: str | float | bool | None


class Opaque(NamedTuple):
    """An expression whose value the analysis has no use for, such as bytes or `...`."""


class Name(NamedTuple):
    name: str
    span: Location


class Attribute(NamedTuple):
    value: Expr
    name: str
    span: Location


class Subscript(NamedTuple):
    value: Expr
    key: Expr
    span: Location


class Slice(NamedTuple):
    bounds: tuple[Expr, ...]
    is_axes: bool = False
    """It is the keys of `a[i, j]`, and not the bounds of `a[i:j]`."""


class Argument(NamedTuple):
    value: Expr
    keyword: str | None
    stars: int
    span: Location


class Call(NamedTuple):
    callee: Expr
    arguments: tuple[Argument, ...]
    span: Location


class Starred(NamedTuple):
    value: Expr


class Display(NamedTuple):
    """A list, tuple or set written out."""

    kind: str
    items: tuple[Expr, ...]
    span: Location


class DictEntry(NamedTuple):
    """One `key: value` of a dict; `**value` has no key."""

    key: Expr | None
    value: Expr
    span: Location


class DictDisplay(NamedTuple):
    entries: tuple[DictEntry, ...]
    span: Location


class Binary(NamedTuple):
    """Arithmetic. `operator` is libcst's name for it, such as `Add`."""

    operator: str
    left: Expr
    right: Expr
    span: Location


class Compare(NamedTuple):
    operator: str
    left: Expr
    right: Expr
    span: Location


class Logical(NamedTuple):
    is_and: bool
    left: Expr
    right: Expr


class Not(NamedTuple):
    value: Expr


class Conditional(NamedTuple):
    test: Expr
    then: Expr
    otherwise: Expr


class Clause(NamedTuple):
    target: Expr
    source: Expr
    tests: tuple[Expr, ...]
    span: Location


class Comprehension(NamedTuple):
    """`kind` is list, set, dict or generator. Only a dict has a `key`."""

    kind: str
    key: Expr | None
    element: Expr
    clauses: tuple[Clause, ...]
    span: Location


class Format(NamedTuple):
    parts: tuple[Expr, ...]


class Walrus(NamedTuple):
    target: Name
    value: Expr


class Yield(NamedTuple):
    value: Expr
    delegates: bool
    span: Location


class Parameter(NamedTuple):
    """`kind` is positional, keyword, `*` or `**`."""

    name: str
    kind: str
    default: Expr | None


class FunctionDef(NamedTuple):
    """A `def`, or a lambda (named `<lambda>`). The span of a `def` ends with its name."""

    name: str
    parameters: tuple[Parameter, ...]
    body: Block
    decorators: tuple[Expr, ...]
    is_generator: bool
    global_names: tuple[str, ...]
    nonlocal_names: tuple[str, ...]
    span: Location

    @property
    def is_decorated(self) -> bool:
        return bool(self.decorators)


class ClassDef(NamedTuple):
    """`fields` are the annotated names, in order, which a dataclass turns into parameters."""

    name: str
    bases: tuple[Expr, ...]
    body: Block
    decorators: tuple[Expr, ...]
    fields: tuple[str, ...]
    span: Location
    keywords: tuple[tuple[str, Expr], ...] = ()

    @property
    def is_decorated(self) -> bool:
        return bool(self.decorators)


class Deferred(NamedTuple):
    """A definition that stays unparsed until the analysis reaches it."""

    name: str
    is_class: bool
    is_decorated: bool
    first_row: int
    last_row: int
    span: Location

    def blank(self) -> FunctionDef | ClassDef:
        """Stands in for a definition that cannot be read: nothing is known of what it does."""
        if self.is_class:
            return ClassDef(self.name, (Opaque(),), (), (), (), self.span)
        return FunctionDef(self.name, (), (Return(Opaque()),), (), False, (), (), self.span)


class Assign(NamedTuple):
    targets: tuple[Expr, ...]
    value: Expr
    span: Location


class Update(NamedTuple):
    """An augmented assignment."""

    operator: str
    target: Expr
    value: Expr
    span: Location


class Evaluate(NamedTuple):
    value: Expr


class Delete(NamedTuple):
    target: Expr
    span: Location


class Return(NamedTuple):
    value: Expr


class Jump(NamedTuple):
    """`kind` is raise, break or continue."""

    kind: str


class If(NamedTuple):
    test: Expr
    then: Block
    otherwise: Block


class For(NamedTuple):
    """`counters` are the names that the body updates in place. The span is the source's."""

    target: Expr
    source: Expr
    body: Block
    otherwise: Block
    counters: tuple[str, ...]
    span: Location


class While(NamedTuple):
    test: Expr
    body: Block
    counters: tuple[str, ...]
    span: Location


class With(NamedTuple):
    manager: Expr
    target: Expr | None
    body: Block
    span: Location


class Handler(NamedTuple):
    """`catches` has the last part of each exception's name, and is empty for a bare `except`."""

    catches: tuple[str, ...]
    body: Block


class Try(NamedTuple):
    body: Block
    handlers: tuple[Handler, ...]
    otherwise: Block
    final: Block


class Import(NamedTuple):
    """`import module`, or `from module import name` where `name` may be `*`."""

    module: str
    level: int
    name: str | None
    alias: str | None
    span: Location


Expr: TypeAlias = (
    Literal
    | Opaque
    | Name
    | Attribute
    | Subscript
    | Slice
    | Call
    | Starred
    | Display
    | DictDisplay
    | Binary
    | Compare
    | Logical
    | Not
    | Conditional
    | Comprehension
    | Format
    | Walrus
    | Yield
    | FunctionDef
)
Definition: TypeAlias = FunctionDef | ClassDef | Deferred
Statement: TypeAlias = (
    Definition | Assign | Update | Evaluate | Delete | Return | Jump | If | For | While | With | Try | Import
)
Block: TypeAlias = tuple[Statement, ...]

NONE = Literal(None)


def walk(root: object, skip: tuple[type, ...] = ()) -> Iterator[object]:
    """A node or a block and all that it holds, in the order written, but for nodes of the types to skip."""
    pending = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, tuple) and not isinstance(node, (Location, *skip)):
            yield node
            pending += reversed(node)
